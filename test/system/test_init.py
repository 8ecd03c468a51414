"""tribd --init and the NUMA warnings, on interfaces of the test's own and a made-up /sys."""

import os
import re
import signal
from pathlib import Path

import pytest

from harness import background, in_lab, run

isolated = in_lab("--bridge --hosts 1")


def enter(folder):
    """The default paths may belong to a real switch on this machine."""
    os.chdir(folder)
    run("mount -t tmpfs tmpfs /var/lib; mkdir -p /run/tributary; mount -t tmpfs tmpfs /run/tributary")


def ip(*lines):
    run(["ip", "-batch", "-"], stdin="\n".join(lines) + "\n")


def add_nics(*names):
    ip(*(f"link add {name} up type veth peer name far{i} netns leaf0" for i, name in enumerate(names)))
    run(
        ["ip", "-n", "leaf0", "-batch", "-"],
        stdin="".join(f"link set far{i} up\n" for i in range(len(names))),
    )


def draft():
    """The text, which has passed the check, its ports' devices, and why the others were left out."""
    text = run("tribd --init | tee t.conf").stdout
    assert run("tribd -c t.conf --check").stdout == "t.conf: ok\n"
    return text, re.findall(r'device = "(.*)";', text), dict(re.findall(r"# Left out: (\S+) (.*)\.", text))


@pytest.mark.sanitize
@isolated
def test_the_draft_leaves_out_what_the_machine_depends_on(tmp_path):
    enter(tmp_path)
    assert "no NIC is free" in run("tribd --init").stderr
    assert 'kind = "udp"' in draft()[0]

    add_nics("free0", "free1", "v4", "v6", "hop0", "hop1", "table", "low", "spare", "small")
    ip(
        "route add default dev v4",
        "route add ::/0 dev v6",
        "route add default metric 9 nexthop dev hop0 nexthop dev hop1",
        "route add default dev table table 7",
        "route add unreachable default metric 99",
        "route add 192.0.2.0/24 dev free1",
        "link add br0 up type bridge",
        "link set low master br0",
        "link add mv0 link br0 up type macvlan",
        "route add default dev mv0 metric 20",
        "link add br1 type bridge",
        "link set spare master br1",
        "link set small mtu 1000",
    )
    run(["ip", "link", "set", "free1", "down", "name", 'q"\\é'])
    run(["python3", "-c", "import socket; socket.sethostname('a\"b')"])
    text, devices, reasons = draft()
    assert devices == ["free0", 'q\\"\\\\é']
    assert 'name = "a\\"b";' in text
    direct = {name for name, why in reasons.items() if why == "carries the default route"}
    assert direct == {"v4", "v6", "hop0", "hop1", "table", "mv0"}
    assert {name for name, why in reasons.items() if "lies under" in why} == {"br0", "low"}
    assert "IP address" in reasons["eth0"]
    assert "MTU" in reasons["small"]

    with background("exec tribd -c t.conf") as switch:
        assert re.match(r'tribd: ready: a"b at 10.77.255.1:7640, 2 ports', switch.stderr.readline())
        switch.send_signal(signal.SIGTERM)
        assert switch.wait(30) == 0


def put(path, text):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(f"{text}\n")


def make_sysfs(cpus, devices):
    """A node for each CPU, and PCI devices as (address, class, driver, node, interface)."""
    indexes = {path.name: (path / "ifindex").read_text() for path in Path("/sys/class/net").glob("*/")}
    run("for folder in class/net bus devices/system/node; do mount -t tmpfs tmpfs /sys/$folder; done")
    for node, cpu in enumerate(cpus):
        put(f"/sys/devices/system/node/node{node}/cpulist", cpu)
    for address, kind, driver, node, interface in devices:
        device = Path("/sys/bus/pci/devices", address)
        put(device / "class", kind)
        put(device / "numa_node", node)
        (device / "driver").symlink_to(f"../../drivers/{driver}")
        (device / "subsystem").symlink_to("/sys/bus/pci")
        if interface:
            put(f"/sys/class/net/{interface}/ifindex", indexes[interface].strip())
            Path("/sys/class/net", interface, "device").symlink_to(device)


@pytest.mark.sanitize
@isolated
def test_a_machine_with_two_nodes(tmp_path):
    enter(tmp_path)
    add_nics("pf", "vf0", "near", "soft")
    ip("route add default dev vf0")
    first, last = min(os.sched_getaffinity(0)), max(os.sched_getaffinity(0))
    assert first != last
    devices = [
        ("fffe:01:00.0", "0x020000", "ice", 1, "pf"),
        ("fffe:01:01.0", "0x020000", "iavf", 1, "vf0"),
        ("fffe:02:00.0", "0x020000", "i40e", 0, "near"),
        ("fffe:03:00.0", "0x020000", "vfio-pci", 0, None),
        ("fffe:04:00.0", "0x030000", "vfio-pci", 0, None),
    ]
    make_sysfs([first, last], devices)
    Path("/sys/bus/pci/devices/fffe:01:01.0/physfn").symlink_to("../fffe:01:00.0")
    text, ports, reasons = draft()
    assert ports == ["near", "fffe:03:00.0"]
    assert "# i40e, fffe:02:00.0, node 0, link up\n" in text
    assert (reasons["pf"][:10], reasons["soft"]) == ("lies under", "is virtual")

    base = 'address = "10.9.0.1"; ports = ({ name = "p"; kind = "linux"; device = "near"; });'
    put("t.conf", f"{base} workers = [{last}];")
    checked = run("tribd -c t.conf --check")
    assert checked.stdout == "t.conf: ok\n"
    assert re.fullmatch(
        rf'tribd: warning: port "p" is on NUMA node 0, .* a CPU from {first}\n', checked.stderr
    )

    put("t.conf", base)
    assert run("tribd -c t.conf --check").stderr == ""
    with background("exec tribd -c t.conf --verbose") as switch:
        assert f"1@({first}) -m " in switch.stderr.readline()

    run("mount -t tmpfs tmpfs /sys/kernel/mm")
    for node in ("kernel/mm", "devices/system/node/node0"):
        put(f"/sys/{node}/hugepages/hugepages-2048kB/free_hugepages", 1024)
    put("t.conf", f"{base} hugepages = true;")
    with background("exec tribd -c t.conf --verbose") as switch:
        assert re.search(r" --socket-mem=[1-9]\d+ ", switch.stderr.readline())

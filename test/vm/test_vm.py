"""What needs hardware or another kernel: vfio, hugepages, NUMA, rte_flow, Linux 6.1 and systemd."""

import json
import re
import shlex
import uuid

import pytest
from guest import NICS, boot, host_mac

from harness import ROOT, wait_for

ADDRESS = "10.77.255.1"
CONF = "/etc/tributary/tribd.conf"
DROP_INS = "/run/systemd/system/tribd.service.d"
ELEMENTS = 100000


@pytest.fixture(scope="module")
def booted(tmp_path_factory):
    with boot(tmp_path_factory.mktemp("vm")) as guest:
        guest.run("modprobe -a vfio-pci tun; dpdk-hugepages.py --pagesize 2M --reserve 768M")
        yield guest


@pytest.fixture
def guest(booted):
    yield booted
    print(booted.run("journalctl -o cat -u tribd -n 40").stdout)
    booted.run(f"systemctl stop tribd; ip -all netns delete; rm -rf {DROP_INS}; systemctl daemon-reload")


def configure(guest, ports, settings=""):
    """A port is its kind, its device, and perhaps more settings."""
    listed = ", ".join(
        f'{{ name = "p{index}"; kind = "{kind}"; device = "{device}"; {" ".join(more)} }}'
        for index, (kind, device, *more) in enumerate(ports)
    )
    text = f'address = "{ADDRESS}"; mode = "adaptive"; pool = "64M"; ports = ({listed}); {settings}'
    guest.run(f"echo {shlex.quote(text)} >{CONF}")


def make_hosts(guest, interfaces):
    for index, name in enumerate(interfaces):
        guest.run(f"""
            ip netns add h{index}; ip link set {name} netns h{index}
            ip -n h{index} address add 10.77.0.{index + 1}/16 dev {name}; ip -n h{index} link set {name} up
        """)


def cabled_interfaces(guest):
    def names():
        links = {link["address"]: link["ifname"] for link in json.loads(guest.run("ip -json link").stdout)}
        found = [links.get(host_mac(index)) for index in range(len(NICS))]
        return all(found) and found

    return wait_for(names, "the hosts' NICs to leave their old namespaces", timeout=120)


def veths(guest, count):
    for index in range(count):
        guest.run(f"ip link del sw{index} 2>&- || true; ip link add sw{index} type veth peer name far{index}")
    make_hosts(guest, [f"far{index}" for index in range(count)])
    return [f"sw{index}" for index in range(count)]


def allreduce(guest, hosts):
    """Rank r gives r + 1, r + 2, ... Returns the switch's row for the group."""
    job, first = uuid.uuid4().hex, hosts * (hosts + 1) // 2
    guest.run(f"""
        export TRIB_SWITCH={ADDRESS} TRIB_SIZE={hosts} TRIB_JOB={job} TRIB_TIMEOUT=120
        for r in $(seq 0 {hosts - 1}); do
            seq $((r + 1)) $((r + {ELEMENTS})) |
                ip netns exec h$r trib allreduce --rank $r --type i64 >/tmp/$r &
            pids+=($!)
        done
        for pid in "${{pids[@]}}"; do wait $pid; done
        for r in $(seq 0 {hosts - 1}); do
            seq {first} {hosts} {first + hosts * (ELEMENTS - 1)} | cmp - /tmp/$r
        done
    """)
    (group,) = (row for row in guest.tribctl("group") if row["job"] == job)
    assert group["in_bytes"] >= hosts * ELEMENTS * 8
    return group


def test_it_is_debians_kernel(guest):
    assert guest.run("uname -r").stdout.startswith("6.1.")


def test_init_and_check_know_the_numa_nodes(guest):
    guest.run(f"dpdk-devbind.py --bind vfio-pci {' '.join(NICS)}")
    text = guest.run(f"tribd --init | tee {CONF}").stdout
    assert all(address in text for address in NICS)
    guest.run(f"tribd -c {CONF} --check")
    configure(guest, [("pci", "0000:81:00.0")], "hugepages = true; workers = [1];")
    assert "NUMA" in guest.run(f"tribd -c {CONF} --check").stderr
    configure(guest, [("pci", "0000:81:00.0")], "hugepages = true; workers = [3];")
    assert "NUMA" not in guest.run(f"tribd -c {CONF} --check").stderr


def test_pci_nics_with_hugepages_and_three_lcores(guest):
    def free_hugepages():
        return int(guest.run("awk '/HugePages_Free/ { print $2 }' /proc/meminfo").stdout)

    guest.run(f"dpdk-devbind.py --bind vfio-pci {' '.join(NICS)}")
    make_hosts(guest, cabled_interfaces(guest))
    configure(guest, [("pci", address) for address in NICS], "hugepages = true; workers = [1, 2, 3];")
    before = free_hugepages()
    guest.run("systemctl start tribd")
    assert before - free_hugepages() >= 32
    assert allreduce(guest, len(NICS))["lanes"] == 3
    assert all(port["rx_packets"] > 500 and port["tx_packets"] > 500 for port in guest.tribctl("port"))
    guest.run("systemctl stop tribd")
    assert free_hugepages() == before


def test_rte_flow_steers_on_multi_queue_tap(guest):
    configure(guest, [("tap", f"tap{index}") for index in range(2)], "workers = [1, 2, 3];")
    guest.run("systemctl start tribd")
    # The rules hang on the interface's qdisc, which a move to another namespace would remove.
    for index in range(2):
        guest.run(f"ip link add link tap{index} name on{index} type macvlan")
    make_hosts(guest, ["on0", "on1"])
    assert allreduce(guest, 2)["lanes"] == 3
    for port in guest.tribctl("port"):
        assert (port["steering"], port["handoffs"]) == ("rte_flow", 0), port
        assert port["rx_packets"] > 500


@pytest.mark.parametrize("kind", ["linux", "af_packet", "af_xdp"])
def test_kernel_ports_without_udp_gso(guest, kind):
    offloads = "tx off gso off" if kind == "af_xdp" else "tx-udp-segmentation off"
    configure(guest, [(kind, name) for name in veths(guest, 2)], "workers = [1, 2];")
    for index in range(2):
        guest.run(f"ip netns exec h{index} ethtool -K far{index} {offloads}")
    if kind == "af_xdp":
        row = re.search(r"^\| `af_xdp` ports \|(.*)", (ROOT / "docs/install.md").read_text(), re.M)[1]
        lines = shlex.join(["[Service]", *re.findall("`(.*?)`", row)])
        guest.run(f"mkdir {DROP_INS}; printf '%s\\n' {lines} >{DROP_INS}/xdp.conf; systemctl daemon-reload")
    guest.run("systemctl start tribd")
    allreduce(guest, 2)
    assert sum(port["handoffs"] for port in guest.tribctl("port")) > 0


def test_a_kernel_vlan_on_a_trunk(guest):
    trunk, access = veths(guest, 2)
    configure(guest, [("linux", trunk, "trunk = [10];"), ("linux", access, "vlan = 10;")])
    guest.run("""
        ip -n h0 address flush far0; ip -n h0 link add link far0 name far0.10 up type vlan id 10
        ip -n h0 address add 10.77.0.1/16 dev far0.10
        for r in 0 1; do ip netns exec h$r ethtool -K far$r tx-udp-segmentation off; done
        systemctl start tribd; ip netns exec h0 ping -c 1 -w 60 10.77.0.2
    """)
    allreduce(guest, 2)
    assert {row["vlan"] for row in guest.tribctl("fdb") if row["port"] == "p0"} == {10}


def test_the_unit_reloads_and_restarts_the_switch(guest):
    def main_pid():
        return int(guest.run("systemctl show -P MainPID tribd").stdout)

    ports = [("linux", name) for name in veths(guest, 2)]
    take = f"TRIB_SWITCH={ADDRESS} TRIB_TIMEOUT=120 ip netns exec h1 trib seq next n"
    state = 'state_directory = "/var/lib/tributary";'
    configure(guest, ports[:1], state)
    guest.run("systemctl start tribd")
    pid = main_pid()
    configure(guest, ports, f"{state} ageng = 5;")
    guest.run("systemctl reload tribd", status=1)
    configure(guest, ports, state)
    guest.run("systemctl reload tribd")
    assert guest.run(take).stdout == "1\n"
    assert main_pid() == pid

    guest.run(f"kill -9 {pid}")
    assert int(guest.run(take).stdout) > 1
    assert main_pid() not in (0, pid)
    guest.run("systemd-analyze security --threshold=35 tribd")

"""Changing a running switch's file, and what tribd tells systemd."""

import json
import os
import re
import signal
import socket
import time
from pathlib import Path

import pytest
from jobs import Job

from harness import background, in_lab, run, tribctl, wait_for

FILE = Path("/run/trib-lab/leaf0.conf")


def edit(*changes):
    text = FILE.read_text()
    for old, new in changes:
        assert old in text
        text = text.replace(old, new)
    FILE.write_text(text)


def reload(*changes):
    edit(*changes)
    return {
        row["setting"]: (row["old"], row["new"])
        for row in json.loads(run("tribctl --json config reload").stdout)
    }


def state():
    ports = [(row["name"], row["device"], row["mtu"]) for row in tribctl("port")]
    return tribctl("config"), tribctl("vlan"), ports, tenants()


def tenants():
    return {
        row["tenant"]: (row["limit_bytes"], row["priority"])
        for row in tribctl("pool")
        if row["scope"] == "tenant"
    }


def refused(*changes):
    """Why the switch refuses these changes. It must be as it was."""
    text, before = FILE.read_text(), state()
    edit(*changes)
    result = run("tribctl config reload", status=1)
    FILE.write_text(text)
    assert state() == before
    assert result.stderr.startswith(f"tribctl: nothing was reloaded: {FILE}")
    return result.stderr


def reaches(host):
    return run(f"ping -c 1 -W 0.3 {host}", status=None).returncode == 0


@pytest.mark.sanitize
@in_lab(
    "--hosts 3 --rate 10mbit --workers 2 --tenant a:8M --tenant b "
    "--setting ageing=300 --port-setting h2:vlan=20"
)
def test_a_reload_is_whole_and_spares_a_running_job():
    harmless = [("ageing = 300", "ageing = 60"), ("vlan = 20", "vlan = 1"), ('"8M";', '"4M"; priority = 3;')]
    spare = ("ports = (", 'ports = ({ name = "new"; kind = "linux"; device = "spare"; },')
    with Job([0, 1], TRIB_TENANT="a") as job, job.running(50_000):
        job.wait_for_progress()
        assert not reaches("h2")
        assert reload() == {}

        assert 'did you mean "ageing"' in refused(*harmless, ("ageing", "aging"))
        restart = ("hugepages = false;", 'hugepages = false; pool = "1G"; max_lease = 5;')
        assert "only a restart can change pool, max_lease;" in refused(*harmless, restart)
        assert re.search(r':\d+: port "new": no such interface', refused(*harmless, spare, ('"b"', '"c"')))
        assert 'tenant "a" has clients' in refused(*harmless, ('"a"', '"c"'))
        assert 'tenant "a" has reserved' in refused(('"8M"', '"1K"'))

        assert reload(*harmless, ('"b"', '"c"')) == {
            "ageing": (300, 60),
            "ports[h2].vlan": (20, 1),
            "tenants[a].quota": (8 << 20, 4 << 20),
            "tenants[a].priority": (0, 3),
            "tenants[b]": ("present", None),
            "tenants[c]": (None, "present"),
        }
        assert tenants() == {"a": (4 << 20, 3), "c": (256 << 20, 0)}
        wait_for(lambda: reaches("h2"), "h2 to join VLAN 1")
        assert "reloaded" in run("trib-lab log").stdout
        assert 'has no tenant "b"' in run("trib seq next --tenant b s", status=1).stderr
        assert run("trib seq next --tenant c --key-file $TRIB_KEY_FILE/b.key s").stdout == "1\n"
        assert 'tenant "c" has' in refused(('"c"', '"b"'))

        run("ip -n leaf0 link add spare type veth peer name far")
        edit(
            spare, ("ageing = 60;", 'ageing = 60; static_macs = ({ mac = "0200.0000.0001"; port = "new"; });')
        )
        os.kill(tribctl("switch")[0]["pid"], signal.SIGHUP)
        wait_for(lambda: "new" in [row["name"] for row in tribctl("port")], "the new port")
        assert [(row["mac"], row["port"]) for row in tribctl("fdb") if row["static"]] == [
            ("02:00:00:00:00:01", "new")
        ]
        assert tribctl("switch")[0]["reload_error"] is None
        assert set(reload(spare[::-1], ('port = "new"', 'port = "h2"'))) == {
            "ports[new]",
            "static_macs[02:00:00:00:00:01@1].port",
        }

        job.wait_for_progress()
        assert job.row()["epoch"] == 1


@in_lab("--hosts 1 --tenant a --tenant b")
def test_a_tenant_cannot_come_back_without_its_numbers():
    assert run("trib seq next --tenant b s").stdout == "1\n"
    edit(('"b"', '"c"'))
    run("trib-lab restart")
    assert "a new tenant needs a restart" in refused(('"c"', '"b"'))


@in_lab("--hosts 1 --setting 'log_level=\"warning\"'")
def test_the_log_level_changes_and_tenants_are_introduced():
    def log_after_a_mismatch(name):
        ranks = f"for r in 0 1; do seq 0 $r | TRIB_RANK=$r trib allreduce --group {name} & done; wait"
        run(ranks, env={"TRIB_SIZE": "2"})
        return run("trib-lab log").stdout

    assert "unheard" not in log_after_a_mismatch("unheard")
    tenant = 'tenants = ({ name = "default"; key_file = "d.key"; });'
    run(f"trib keygen {FILE.parent}/d.key")
    assert reload(('"warning";', f'"info"; {tenant}'))["log_level"] == ("warning", "info")
    os.environ["TRIB_KEY_FILE"] = f"{FILE.parent}/d.key"
    assert "logged" in log_after_a_mismatch("logged")
    assert 'has no tenant "x"' in run("trib seq next --tenant x s", status=1).stderr
    assert reload((tenant, "")) == {"tenants[default]": ("present", None)}
    assert run("trib-lab log").stdout.count("so it is open") == 2
    assert run("trib seq next --tenant x --key-file none s").stdout == "1\n"


@pytest.mark.sanitize
@pytest.mark.parametrize("address", ["@notify", "/run/trib-lab/notify"])
@in_lab("--bridge --hosts 1")
def test_systemd_is_told(address, tmp_path):
    def told():
        """The next message but for the watchdog's."""
        while (message := listener.recv(4096).decode()) == "WATCHDOG=1":
            pass
        return dict(line.split("=", 1) for line in message.split("\n"))

    os.chdir(tmp_path)
    file = Path("t\nREADY=0.conf")
    text = 'address = "127.0.0.1"; mode = "adaptive"; control_socket = "s";'
    text += 'ports = ({ name = "n"; kind = "udp"; });'
    file.write_text(text)
    listener = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
    listener.bind(address.replace("@", "\0"))
    listener.settimeout(30)
    with background(
        ["tribd", "-c", file], env={"NOTIFY_SOCKET": address, "WATCHDOG_USEC": "300000"}
    ) as switch:
        ready = told()
        assert ready["READY"] == "1"
        assert ready["STATUS"].startswith("127.0.0.1 at 127.0.0.1:7640, 1 port")
        assert [listener.recv(4096) for _ in range(2)] == [b"WATCHDOG=1"] * 2
        for change, status in (
            (b"x = \xff;", "nothing was reloaded: t?READY=0.conf:1"),
            (b"", ready["STATUS"]),
        ):
            file.write_bytes(text.encode() + change)
            before = time.monotonic_ns() // 1000
            switch.send_signal(signal.SIGHUP)
            reloading, after = told(), told()
            assert reloading["RELOADING"] == after["READY"] == "1"
            assert before <= int(reloading["MONOTONIC_USEC"]) <= time.monotonic_ns() // 1000
            assert after["STATUS"].startswith(status)
            assert bool(tribctl("switch", socket=Path("s"))[0]["reload_error"]) == bool(change)
        file.unlink()
        os.mkfifo(file)
        assert "only a regular file" in run("tribctl --socket s config reload", status=1).stderr
        assert ["RELOADING" in told(), "READY" in told()] == [True, True]
        switch.terminate()
        assert told() == {"STOPPING": "1"}
        assert switch.wait(30) == 0


@in_lab("--hosts 1")
def test_a_client_uses_the_interface_that_it_is_told():
    """The routing table prefers a dead end."""
    run(
        "ip link add wrong up type veth peer name end; ip link set end up;"
        "ip address add 192.0.2.1/24 dev wrong; ip route add 10.77.255.1 dev wrong;"
        "ip address add 10.77.0.99/16 dev eth0"
    )
    assert "10.77.255.1" in run("trib seq next --timeout 0.5 s", status=1).stderr
    assert run("trib seq next --interface eth0 s", env={"TRIB_INTERFACE": "wrong"}).stdout == "1\n"
    shown = run("TRIB_INTERFACE=10.77.0.99 trib lock l -- tribctl connection show").stdout
    assert "10.77.0.99:" in shown
    assert run("TRIB_CONFIG=/dev/stdin trib seq next s", stdin="interface = eth0\r\n").stdout == "2\n"
    for name, cause in (("end", "has no IPv4 address"), ("eth9", "is no interface")):
        message = run("trib seq next s", env={"TRIB_INTERFACE": name}, status=None).stderr
        assert re.search(rf'TRIB_INTERFACE: "{name}" {cause}.*eth0 \(10.77.0.1\)', message)
    assert run("TRIB_INTERFACE=eth0 tribd --local -- trib seq next s").stdout == "1\n"

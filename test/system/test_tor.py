"""What is expected of any ToR, with real hosts and peers: VLANs, loops, LLDP, ECN, routers and more."""

import json
import os
import re
import signal
import sys
from pathlib import Path

import pytest
from test_bridge import assert_tcp_works, on

from harness import ROOT, background, in_lab, run, tribctl, wait_for

LLDPD = ROOT / "build-peers/lldpd"


def spare(name, switch="leaf0"):
    """The lab's option for a port whose interface comes later."""
    return f"""--add-port '{switch}:name="{name}"; kind="linux"; device="{name}"; optional=true;'"""


def cable(node, name, far_node, far_name):
    run(
        f"ip -n {node} link add name {name} type veth peer name {far_name} netns {far_node};"
        f"ip -n {node} link set dev {name} up; ip -n {far_node} link set dev {far_name} up"
    )


def links(switch=None):
    return {row["port"]: row for row in tribctl("link", switch)}


def await_states(switch=None, **states):
    wait_for(lambda: all(links(switch)[port]["state"] == states[port] for port in states), f"{states}")


def drops(reason, switch=None):
    return sum(row["count"] for row in tribctl("drop", switch) if row["reason"] == reason)


def ping(host, target):
    assert "DUP" not in run(on(host, "ping", "-c", 2, "-i", 0.01, "-w", 20, target)).stdout


def assert_unreachable(host, target):
    run(on(host, "ping", "-c", 1, "-W", 0.3, target), status=1)


def assert_allreduce_works(hosts, size="1M"):
    """`trib perf` checks its results, and has no way but through the switch."""
    command = f"trib-lab each --on {hosts} -- trib perf allreduce --sizes {size} --iterations 2 --json"
    assert json.loads(run(command).stdout)[0]["checked"]


def reload(pattern, replacement, status=0):
    path = Path(os.environ["TRIB_LAB"], "leaf0.conf")
    before = path.read_text()
    text, count = re.subn(pattern, replacement, before, count=1)
    assert count == 1, before
    path.write_text(text)
    result = run("tribctl config reload", status=status)
    if status:
        path.write_text(before)
    return result


ACCESS = " ".join(f"--port-setting h{host}:vlan={10 + host % 2 * 10}" for host in range(4))
TRUNKS = " ".join(f"--port-setting {port}:trunk=[10,20]" for port in ("spine0", "leaf0", "leaf1"))


@pytest.mark.parametrize("kind", [pytest.param("linux", marks=pytest.mark.sanitize), "af_packet"])
@in_lab(f"--hosts 4 --leaves 2 --port {{kind}} {ACCESS} {TRUNKS}")
def test_vlans_keep_hosts_apart_and_carry_engine_traffic_over_trunks(kind):
    """A veth hands each tag over beside its frame, as a NIC with VLAN offload does."""
    assert_tcp_works(2, [0])
    ping(1, "10.77.0.4")
    assert_unreachable(0, "10.77.0.2")
    assert_unreachable(0, "10.77.0.4")
    mac = json.loads(run("ip -j link show eth0").stdout)[0]["address"]
    assert [(row["vlan"], row["port"]) for row in tribctl("fdb", "spine0") if row["mac"] == mac] == [
        (10, "leaf0")
    ]

    # No port between the switches takes an untagged frame, and h3 is a client of leaf0 in VLAN 20.
    assert {row["untagged"] or 0 for row in tribctl("vlan", "spine0")} == {0}
    assert_allreduce_works("0-3")
    first, second = (int(run(f"trib-lab on {host} -- trib seq next s").stdout) for host in (0, 3))
    assert second == first + 1


@pytest.mark.sanitize
@in_lab(f"--hosts 2 {spare('a')} {spare('b')}")
def test_a_loop_is_blocked_until_it_is_gone():
    await_states(a="absent", b="absent")
    cable("leaf0", "a", "leaf0", "b")
    await_states(a="forwarding", b="blocked")
    assert links()["b"]["state_reason"] == 'it forms a loop with port "a"'
    ping(0, "10.77.0.2")
    run("ip -n leaf0 link delete dev a")
    await_states(a="absent", b="absent")

    # Through an unmanaged switch, whose links stay up when the loop goes. The newer link is blocked.
    run("ip netns add hub; ip -n hub link add name hub up type bridge")
    for name in "ba":
        cable("leaf0", name, "hub", name)
        run(f"ip -n hub link set dev {name} master hub")
        wait_for(lambda name=name: links()[name]["state"] in ("forwarding", "blocked"), "the link")
    await_states(a="blocked", b="forwarding")
    assert_allreduce_works("0,1", "8")
    run("ip -n hub link set dev b nomaster")
    await_states(a="forwarding", b="forwarding")

    # A loop that lies wholly behind one port.
    run("ip -n hub link add name x master hub type veth peer name y; ip -n hub link set dev y master hub")
    run("for name in x y; do tc -n hub qdisc add dev $name root tbf rate 1mbit burst 2k limit 2k; done")
    run("ip -n hub link set dev x up; ip -n hub link set dev y up")
    wait_for(lambda: "behind it" in (links()["a"]["state_reason"] or ""), "the port to be blocked")
    run("ip -n hub link delete dev x")
    ping(0, "10.77.0.2")
    assert 'port "a" is no longer blocked' in run("trib-lab log").stdout


@in_lab(f"--hosts 2 --leaves 2 {spare('a')} {spare('a', 'leaf1')}")
def test_a_cable_between_two_racks_is_blocked_at_one_end():
    cable("leaf0", "a", "leaf1", "a")
    await_states(a="blocked")
    sent = next(port["tx_packets"] for port in tribctl("port") if port["name"] == "a")
    await_states("leaf1", a="forwarding")
    wait_for(
        lambda: next(port["tx_packets"] for port in tribctl("port") if port["name"] == "a") > sent + 7,
        "more probes than would unblock it",
    )
    assert (links()["a"]["state"], links()["a"]["loops"]) == ("blocked", 1)
    assert [row["loops"] for row in tribctl("link", "spine0")] == [0, 0]
    ping(0, "10.77.0.2")


@pytest.mark.sanitize
@in_lab("--hosts 2 --port-setting h0:vlan=30")
def test_lldpd_and_the_switch_see_each_other(tmp_path):
    assert LLDPD.exists(), "run ./run test, which unpacks lldpd"
    for name, entry in {"passwd": "_lldpd:x:0:0::/:/bin/false", "group": "_lldpd:x:0:"}.items():
        (tmp_path / name).write_text(f"{Path('/etc', name).read_text()}{entry}\n")
        run(["mount", "--bind", tmp_path / name, f"/etc/{name}"])
    env = {"LD_LIBRARY_PATH": str(next(LLDPD.glob("usr/lib/*/liblldpctl*")).parent)}
    socket, client = "/run/lldpd.socket", LLDPD / "usr/sbin/lldpcli"
    description = 'rack "7" %s%n <b>\x1b[31m é'

    def heard_by_lldpd():
        answer = run(
            [client, "-u", socket, "-f", "keyvalue", "show", "neighbors", "details"], env=env, status=None
        )
        return dict(line.removeprefix("lldp.eth0.").split("=", 1) for line in answer.stdout.splitlines())

    command = [LLDPD / "usr/sbin/lldpd", "-d", "-u", socket, "-L", client, "-I", "eth0", "-S", description]
    with background(command, env) as lldpd:
        (row,) = wait_for(lambda: tribctl("lldp"), "the switch to hear lldpd")
        mac = json.loads(run("ip -j link show eth0").stdout)[0]["address"]
        assert (row["port"], row["chassis_id"], row["port_id"]) == ("h0", mac, mac)
        assert (row["system_name"], row["port_description"], row["address"]) == ("h0", "eth0", "10.77.0.1")
        assert row["system_description"] == description.replace("\x1b", "?")

        heard = wait_for(heard_by_lldpd, "lldpd to hear the switch")
        expected = {
            "chassis.mac": "02:54:0a:4d:ff:01",
            "chassis.name": "leaf0",
            "chassis.mgmt-ip": "10.77.255.1",
            "chassis.Bridge.enabled": "on",
            "port.ifname": "h0",
            "port.ttl": "120",
            "vlan.vlan-id": "30",
        }
        assert {key: heard.get(key) for key in expected} == expected

        reload(r'(name = "h0";)', r"\1 lldp = false;")
        wait_for(lambda: not heard_by_lldpd() and not tribctl("lldp"), "both to forget")
        reload(r" lldp = false;", "")
        run([client, "-u", socket, "update"], env=env)
        wait_for(heard_by_lldpd, "lldpd to hear the switch again")
        lldpd.send_signal(signal.SIGTERM)
        wait_for(lambda: not tribctl("lldp"), "the goodbye of lldpd")


MULTICAST = """
import socket, sys
four, six = (socket.socket(family, socket.SOCK_DGRAM) for family in (socket.AF_INET, socket.AF_INET6))
own, index = socket.inet_aton(sys.argv[2]), socket.if_nametoindex("eth0")
if sys.argv[1] == "send":
    four.setsockopt(socket.IPPROTO_IP, socket.IP_MULTICAST_IF, own)
    four.sendto(b"four", ("239.1.2.3", 5004))
    six.sendto(b"six", ("ff02::1234", 5006, 0, index))
else:
    four.bind(("", 5004)), six.bind(("", 5006))
    four.setsockopt(socket.IPPROTO_IP, socket.IP_ADD_MEMBERSHIP, socket.inet_aton("239.1.2.3") + own)
    group = socket.inet_pton(socket.AF_INET6, "ff02::1234") + index.to_bytes(4, sys.byteorder)
    six.setsockopt(socket.IPPROTO_IPV6, socket.IPV6_JOIN_GROUP, group)
    print(flush=True)
    print(four.recv(9).decode(), six.recv(9).decode())
"""


@in_lab("--hosts 4 --leaves 2 --port linux,af_packet")
def test_dhcp_neighbour_discovery_and_multicast_cross_a_fabric(tmp_path):
    server = "dnsmasq -d -C /dev/null -p 0 -i eth0 -9 -5 --enable-ra --dhcp-range=10.77.9.9,10.77.9.9"
    with background(on(3, *server.split(), "--dhcp-range=fd77::,ra-only")) as dnsmasq:
        assert "started" in dnsmasq.stderr.readline()
        lease = run("busybox udhcpc -i eth0 -f -q -n -t 20 -T 1 -s /bin/true")
        assert "lease of 10.77.9.9 obtained" in lease.stderr
        wait_for(lambda: "proto ra" in run("ip -6 route").stdout, "a router advertisement")
    ping(0, "fd77::3")
    with background(on(2, sys.executable, "-c", MULTICAST, "listen", "10.77.0.3")) as listener:
        assert listener.stdout.readline() == "\n"
        run(on(0, sys.executable, "-c", MULTICAST, "send", "10.77.0.1"))
        assert listener.communicate(timeout=30)[0] == "four six\n"


def counted(host, *names):
    counters = json.loads(run(on(host, "nstat", "-asj", "-z", *names)).stdout)["kernel"]
    return [counters[name] for name in names]


FLOOD = """
import socket, sys
for family, level, option, address in [
    (socket.AF_INET, socket.IPPROTO_IP, socket.IP_TOS, "10.77.0.2"),
    (socket.AF_INET6, socket.IPPROTO_IPV6, socket.IPV6_TCLASS, "fd77::2"),
]:
    sender = socket.socket(family, socket.SOCK_DGRAM)
    sender.setsockopt(level, option, int(sys.argv[1]))
    for _ in range(int(sys.argv[2])):
        sender.sendto(bytes(1400), (address, 9))
"""


@pytest.mark.parametrize("kind", ["linux", "af_packet"])
@in_lab("""--hosts 2 --port {kind} --port-setting 'h1:ecn_threshold="32K"'""")
def test_a_congested_port_marks_what_can_take_a_mark(kind):
    def flood(ecn, count):
        run([sys.executable, "-c", FLOOD, ecn, count])
        ping(0, "10.77.0.2")  # it queues behind them
        return counted(1, "IpExtInCEPkts", "Ip6InCEPkts")

    ping(0, "fd77::2")
    assert flood(2, 200) == [0, 0]
    run("tc -n leaf0 qdisc replace dev h1 root tbf rate 10mbit burst 4k limit 2m")
    assert flood(0, 200) == [0, 0]
    assert min(marked := flood(2, 200)) > 0
    assert sum(marked) == links()["h1"]["ecn_marked"]
    assert counted(1, "IpInHdrErrors") == [0]

    assert_allreduce_works("0,1", "256K")
    assert links()["h1"]["ecn_marked"] > sum(marked) < counted(1, "IpExtInCEPkts")[0] + marked[1]


HOST_PORT = 'name="me"; kind="host"; device="trib0"; address="10.77.200.1/16"; gateway="10.77.0.2";'


@pytest.mark.sanitize
@in_lab(f"--hosts 3 --port-setting h2:outside=true --add-port '{HOST_PORT}'")
def test_routed_clients_the_server_itself_and_the_outside():
    run("ip netns add far")
    cable("h1", "wan", "far", "eth0")
    run(
        "ip -n h1 address add 10.88.0.1/24 dev wan; ip netns exec h1 sysctl -w net.ipv4.ip_forward=1;"
        "ip -n far address add 10.88.0.2/24 dev eth0; ip -n far route add default via 10.88.0.1;"
        "ip -n h1 link set dev wan mtu 1400; ip -n far link set dev eth0 mtu 1400"
    )
    rank = "trib perf allreduce --sizes 1M --iterations 2 --json --job mixed --size 3 --rank"
    with (
        background(f"ip netns exec far {rank} 1") as far,
        background(f"ip netns exec leaf0 {rank} 2") as server,
    ):
        assert json.loads(run(f"{rank} 0").stdout)[0]["checked"]
        assert far.wait(30) == server.wait(30) == 0

    # The server answers only through its host port, although its kernel sees every frame of the others.
    assert "DUP" not in run("ip netns exec far ping -c 2 -i 0.01 -w 20 10.77.200.1").stdout
    ping(0, "10.77.200.1")
    assert "02:48:0a:4d:c8:01" in run("ip neighbour show 10.77.200.1").stdout

    ping(2, "10.77.0.1")
    run("trib-lab on 2 -- trib seq next s --timeout 0.5", status=1)
    assert drops("no-engines") > 0
    reload("outside ?= ?true;", "outside = true; engines = true;")
    run("trib-lab on 2 -- trib seq next s")


@in_lab("--hosts 2 --leaves 2 --port-setting h1:outside=true")
def test_the_outside_cannot_use_the_engines_of_another_switch():
    ping(1, "leaf0")
    run("trib-lab on 1 -- trib seq next s --switch leaf0 --timeout 0.5", status=1)
    assert drops("no-engines", "leaf1") > 0
    assert [row for row in tribctl("connection") if "10.77.0.2" in str(row)] == []


@pytest.mark.parametrize("kind", [pytest.param("linux", marks=pytest.mark.sanitize), "af_xdp"])
@in_lab("--hosts 3 --workers 2 --port {kind}")
def test_ports_come_and_go_beside_a_running_job(kind):
    loop = "until read -t 0; do trib perf allreduce --sizes 256K --iterations 20 --json; done"
    job = loop.replace("trib perf", "trib-lab each -n --on 0,1 -- trib perf")
    with background(job) as running:
        for _ in range(2):
            run("ip -n leaf0 link delete dev h2")
            await_states(h2="absent")
            cable("leaf0", "h2", "h2", "eth0")
            run("ip -n h2 address add 10.77.0.3/16 dev eth0; ip neighbour flush all")
            await_states(h2="forwarding")
            ping(2, "10.77.0.1")
        run("ip -n h2 link set dev eth0 down")
        await_states(h2="down")
        assert "h2" not in {row["port"] for row in tribctl("fdb")}

        cable("leaf0", "jumbo", "h2", "jumbo")
        run("ip -n h2 link set dev jumbo mtu 9000; ip -n h2 address add 10.77.0.9/16 dev jumbo")
        added = '{ name = "new"; kind = "linux"; device = "jumbo"; mtu = 9000; },'
        reload(
            r"ports = \(", f'ports = ( {added} {{ name = "bad"; kind = "linux"; device = "nothing"; }},', 1
        )
        assert "new" not in links()
        reload(r"ports = \(", f"ports = ( {added}")
        run(on(2, "ping", "-c", 1, "-w", 20, "-M", "do", "-s", 8972, "leaf0"))
        reload(re.escape(added), "")
        assert json.loads(run("ip -j -n leaf0 link show jumbo").stdout)[0]["mtu"] == 1500
        output, errors = running.communicate("\n", 60)
        assert running.returncode == 0, errors
        assert '"checked": true' in output.replace('":t', '": t')
    assert links()["h0"]["link_changes"] <= 1


@in_lab("""--hosts 1 --add-port 'name="shared"; kind="memif"; device="/run/memif";'""")
def test_a_memif_client_may_be_killed_under_traffic_and_return():
    """testpmd joins the memif to a TAP, behind which is an ordinary host."""
    lcores = f"--lcores=(0,1)@({','.join(map(str, os.sched_getaffinity(0)))})"
    eal = f"--no-huge --no-shconf --no-pci --no-telemetry -m 96 {lcores} --vdev=net_tap0,iface=tap"
    memif = "--vdev=net_memif0,role=client,socket=/run/memif,socket-abstract=no"
    testpmd = ["dpdk-testpmd", *eal.split(), memif, "--", "--total-num-mbufs=8192", "--no-mlockall"]
    run("ip netns add far")
    for last in (False, True):
        await_states(shared="down")
        with background(["ip", "netns", "exec", "far", *testpmd], {"RUNTIME_DIRECTORY": "/dev/null"}) as peer:
            await_states(shared="forwarding")
            run("ip -n far address add 10.77.0.9/16 dev tap; ip neighbour flush all")
            ping(0, "10.77.0.9")
            if last:
                rank = "trib perf allreduce --sizes 64K --iterations 2 --json --job m --size 2 --rank"
                with background(f"ip netns exec far {rank} 1") as far:
                    assert json.loads(run(f"{rank} 0").stdout)[0]["checked"]
                    assert far.wait(30) == 0
            else:
                with background("exec ping -f -l 64 -w 20 10.77.0.9"):
                    wait_for(lambda: tribctl("port")[1]["rx_packets"] > 200, "traffic")
                    peer.kill()
                    await_states(shared="down")

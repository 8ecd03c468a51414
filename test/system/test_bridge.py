"""Ordinary traffic between hosts with their default offloads, through one switch and through a fabric."""

import hashlib
import random
import sys

import pytest

from harness import background, in_lab, run, tribctl, wait_for

ECHO = """
import socket
with socket.create_server(("::", 5001), family=socket.AF_INET6, dualstack_ipv6=True) as server:
    print(flush=True)
    while True:
        with server.accept()[0] as client:
            client.sendall(b"".join(iter(lambda: client.recv(1 << 20), b"")))
"""
CLIENT = """
import hashlib, random, socket, sys
for address in sys.argv[2:]:
    with socket.create_connection((address, 5001), timeout=60) as server:
        server.sendall(random.Random(1).randbytes(int(sys.argv[1])))
        server.shutdown(socket.SHUT_WR)
        print(hashlib.sha256(b"".join(iter(lambda: server.recv(1 << 20), b""))).hexdigest())
"""
SIZE = 4 << 20
# IPv6 announces itself to ports that are still down, and an overrun queue is TCP's business.
HARMLESS_DROPS = {"filtered", "tx-failed", "rx-full"}


def on(host, *command):
    return ["ip", "netns", "exec", f"h{host}", *command]


def assert_tcp_works(server, clients):
    """Over IPv4 and IPv6, in both directions."""
    digest = hashlib.sha256(random.Random(1).randbytes(SIZE)).hexdigest()
    addresses = [f"10.77.0.{server + 1}", f"fd77::{server + 1}"]
    with background(on(server, sys.executable, "-c", ECHO)) as echo:
        assert echo.stdout.readline() == "\n"
        for client in clients:
            assert (
                run(on(client, sys.executable, "-c", CLIENT, SIZE, *addresses)).stdout.split() == [digest] * 2
            )


def drops(switch=None):
    return {row["reason"] for row in tribctl("drop", switch) if row["count"]}


@pytest.mark.parametrize(
    "options",
    [
        pytest.param("--port linux,af_packet,tap --workers 2", marks=pytest.mark.sanitize),
        "--port linux,af_packet,linux --mtu 9000",
    ],
)
@in_lab("--hosts 6 {options}")
def test_tcp_works_between_any_two_port_kinds(options):
    assert "tcp-segmentation-offload: on" in run("ethtool -k eth0").stdout
    for server in range(3):
        assert_tcp_works(server, range(3 + server, 6))
    assert all(port["rx_bytes"] > 2 * SIZE < port["tx_bytes"] for port in tribctl("port"))
    assert drops() <= HARMLESS_DROPS


@in_lab("--hosts 2 --rate 500mbit", env={"TRIB_SOCKET_BUFFER": "212992"})
def test_small_socket_buffers_lose_nothing_on_a_shaped_link():
    assert_tcp_works(1, [0])
    assert [(port["rx_missed"], port["tx_dropped"]) for port in tribctl("port")] == [(0, 0)] * 2


@pytest.mark.parametrize("kind", ["linux", "af_packet"])
@in_lab("--hosts 2 --port {kind} --mtu 9000")
def test_jumbo_pings_reach_hosts_and_the_switch(kind):
    for target in ("h1", "leaf0"):
        run(f"ping -4 -c 1 -W 20 -M do -s 8972 {target}")


@in_lab("--hosts 8 --leaves 2 --spines 2")
def test_a_fabric_spreads_traffic_without_a_loop_and_survives_a_link():
    def ping_all():
        return run("trib-lab each -- sh -ec 'for h in $(seq 0 7); do ping -4 -c 1 -w 20 h$h; done'")

    run("for switch in leaf0 leaf1 spine0 spine1; do ping -c 1 -w 20 $switch; done")
    assert "DUP" not in ping_all().stdout
    assert_tcp_works(4, range(4))
    assert_tcp_works(5, range(4))
    uplinks = [port for port in tribctl("port") if port["uplink"]]
    assert [port["tx_bytes"] > SIZE for port in uplinks] == [True, True]
    assert sum(port["tx_bytes"] for port in uplinks) < 1.3 * 16 * SIZE

    run("trib-lab link leaf0 spine0 down; trib-lab link leaf1 spine0 down")
    wait_for(lambda: "down" in {port["link"] for port in tribctl("port")}, "the leaf to notice")
    ping_all()


@in_lab("--hosts 4 --pods 2 --leaves 2 --spines 2")
def test_every_host_reaches_every_switch_of_three_levels():
    switches = "top0 top1 spine0 spine1 spine2 spine3 leaf0 leaf1 leaf2 leaf3"
    pings = run(f"trib-lab each -- sh -ec 'for name in {switches}; do ping -c 1 -w 20 $name; done'")
    assert pings.stdout.count(" 1 received") == 40

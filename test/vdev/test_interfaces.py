"""tribd on TAP devices, and on veths under af_packet and linux ports, driven a frame at a time."""

import json
import socket
import struct
import tempfile

import pytest
from scapy.layers.inet import IP, UDP
from scapy.layers.l2 import Dot1Q, Ether
from switch import (
    BROADCAST,
    EXPERIMENTAL,
    SWITCH_IP,
    SWITCH_MAC,
    configuration,
    is_at,
    mac,
    ping,
    plain,
    pong,
    running,
    silence_kernel,
    to_switch,
    who_has,
    wire,
)

from harness import in_lab, run, wait_for

pytestmark = pytest.mark.sanitize
isolated = in_lab("--bridge --hosts 1")
SOL_PACKET, PACKET_AUXDATA, PACKET_VNET_HDR = 263, 8, 15


def ports_of(**kinds):
    """The far end of each port is an interface with the port's name."""
    silence_kernel()
    for name, kind in kinds.items():
        if kind != "tap":
            run(f"ip link add {name} up type veth peer name to-{name}")
    return {
        name: f'kind = "{kind}"; device = "{"" if kind == "tap" else "to-"}{name}";'
        for name, kind in kinds.items()
    }


def assert_nothing_else_came(*ends):
    """A port's frames keep their order, so the switch's answer comes after anything that it had to send."""
    for end in ends:
        end.send(bytes(who_has(SWITCH_IP, host=99)))
        assert end.recv(2000) == is_at(SWITCH_IP, SWITCH_MAC, host=99)


@pytest.mark.parametrize("kind", ["tap", "af_packet", "linux"])
@isolated
def test_it_learns_and_follows_addresses(kind):
    with running(ports_of(p1=kind, p2=kind, p3=kind)) as switch:
        one, two, three = map(wire, ["p1", "p2", "p3"])
        one.send(first := plain(mac(1), mac(2)))
        assert two.recv(2000) == three.recv(2000) == first
        wait_for(lambda: switch.fdb() == {mac(1): "p1"}, "the address to be learnt")

        two.send(answer := plain(mac(2), mac(1), size=1514))
        assert one.recv(2000) == answer
        one.send(plain(mac(4), mac(1)))
        wait_for(lambda: switch.drops() == {"filtered": 1}, "a frame to its own port to be dropped")
        assert_nothing_else_came(one, two, three)

        three.send(bytes(ping(b"moved")))
        assert three.recv(2000) == pong(b"moved")
        wait_for(lambda: switch.fdb()[mac(1)] == "p3", "the address to move")
        two.send(answer)
        assert three.recv(2000) == answer
        assert_nothing_else_came(one, two, three)


@isolated
def test_a_silent_address_ages_out_and_is_flooded_again():
    with running(ports_of(p1="tap", p2="tap", p3="tap"), "ageing = 1;") as switch:
        one, two, three = map(wire, ["p1", "p2", "p3"])
        one.send(bytes(who_has(SWITCH_IP, host=1)))
        wait_for(lambda: mac(1) in switch.fdb(), "the address to be learnt")

        def only_the_talker_is_known():
            two.send(plain(mac(2), SWITCH_MAC))
            return switch.fdb() == {mac(2): "p2"}

        wait_for(only_the_talker_is_known, "the silent address to age out")
        two.send(frame := plain(mac(2), mac(1)))
        assert three.recv(2000) == frame


@isolated
def test_tap_queues_bring_every_datagram_to_its_owner():
    with running(ports_of(p1="tap"), "workers = [0, 0];") as switch:
        end = wire("p1")
        for source in range(100):
            end.send(bytes(to_switch() / UDP(sport=source, dport=7641 + source % 16) / bytes(64)))
        wait_for(lambda: switch.drops() == {"wrong-version": 100}, "the engines to see every datagram")
        port = switch.port("p1")
        assert port["queues"] == 2
        if port["steering"] == "rte_flow":
            assert port["handoffs"] == 0
        else:
            assert port["steering_reason"].startswith("rte_flow refused rule")
            assert port["handoffs"] > 0


@pytest.mark.parametrize("kind", ["af_packet", "linux"])
@isolated
def test_vlan_tags_survive(kind):
    with running(ports_of(p1=kind, p2="linux")):
        one, two = wire("p1"), wire("p2")
        two.setsockopt(SOL_PACKET, PACKET_AUXDATA, 1)
        one.send(
            bytes(Ether(src=mac(1), dst=BROADCAST) / Dot1Q(vlan=7, prio=5, type=EXPERIMENTAL) / bytes(1500))
        )
        frame, notes, _, _ = two.recvmsg(2000, 100)
        assert frame == bytes(Ether(src=mac(1), dst=BROADCAST, type=EXPERIMENTAL) / bytes(1500))
        assert struct.unpack("16xHH", notes[0][2]) == (5 << 13 | 7, 0x8100)


def datagram(data, ip_id=1):
    return bytes(
        Ether(src=mac(1), dst=mac(2))
        / IP(src="10.9.0.2", dst="10.9.0.3", id=ip_id)
        / UDP(sport=9, dport=9)
        / data
    )


@pytest.mark.parametrize("buffer", ["4194304", "212992"])
@pytest.mark.parametrize("kind", ["af_packet", "linux"])
@isolated
def test_batches_keep_their_order_and_are_cut_only_where_they_must_be(kind, buffer):
    rounds = 40 if kind == "linux" else 3  # a small socket buffer holds only 6
    with running(ports_of(p1=kind, p2="linux", p3="tap"), env={"TRIB_SOCKET_BUFFER": buffer}) as switch:
        sender, whole, cut = map(wire, ["p1", "p2", "p3"])
        sender.setsockopt(SOL_PACKET, PACKET_VNET_HDR, 1)
        pieces = [bytes([number]) * 1472 for number in range(44)]
        batch = struct.pack("BBHHHH", 1, 5, 42, 1472, 34, 6) + datagram(b"".join(pieces))
        expected = [datagram(piece, ip_id=1 + number) for number, piece in enumerate(pieces)]

        sender.send(batch)
        assert whole.recv(70000)[42:] == b"".join(pieces)
        assert [cut.recv(2000) for _ in pieces] == expected

        cut.send(plain(mac(2), SWITCH_MAC))
        wait_for(lambda: mac(2) in switch.fdb(), "the receiver to be learnt")
        short = struct.pack("BBHHHH", 1, 5, 42, 1472, 34, 6) + datagram(b"".join(pieces[:2]))
        with switch.paused():
            for number in range(3):
                sender.send(short)
                sender.send(bytes(10) + datagram(bytes([number])))
        for number in range(3):
            assert [cut.recv(2000) for _ in range(3)] == [*expected[:2], datagram(bytes([number]))]

        before = switch.port("p1")["rx_packets"]
        with switch.paused():
            for _ in range(rounds):
                sender.send(batch)
        switch.await_count("p1", "rx_packets", before + rounds * len(pieces))


def settings_of(interface):
    (link,) = json.loads(run(f"ip -json -details link show {interface}").stdout)
    return "UP" in link["flags"], link["mtu"], link["promiscuity"] > 0


@pytest.mark.parametrize("kind", ["af_packet", "linux"])
@isolated
def test_an_interface_gets_its_settings_back(kind):
    ports = {"p1": ports_of(p1=kind)["p1"] + "mtu = 9000;"}
    with running(ports):
        assert settings_of("to-p1") == (True, 9000, True)
    assert settings_of("to-p1") == (False, 1500, False)


@pytest.mark.parametrize("kind", ["af_packet", "linux"])
@isolated
def test_a_port_works_again_after_its_link_was_down(kind):
    with running(ports_of(p1=kind)) as switch:
        end = wire("p1")
        assert_nothing_else_came(end)
        wait_for(switch.fdb, "the address to be learnt")
        run("ip link set to-p1 down")
        wait_for(
            lambda: switch.port("p1")["link"] == "down" and not switch.fdb(), "the link's loss to be seen"
        )
        run("ip link set to-p1 up")
        wait_for(lambda: "state UP" in run("ip link show p1").stdout, "the far end to come up")
        assert_nothing_else_came(end)


@isolated
def test_unusable_devices_are_refused():
    ports_of(p1="linux")
    taken = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
    run(f"ip address add {SWITCH_IP}/32 dev p1")
    taken.bind((SWITCH_IP, 7641))
    refusals = {
        'kind = "linux"; device = "eth9";': 'no such interface "eth9" (found: ',
        'kind = "af_packet"; device = "lo";': "not an Ethernet interface",
        'kind = "tap"; device = "p1";': "exists already",
        'kind = "tap"; device = "t0"; mtu = 9000;': "an MTU of at most 1500",
        'kind = "udp"; mtu = 9000;': "has an MTU of 1500",
        'kind = "udp";': "UDP ports 7640 to 7641: Address already in use",
    }
    for entry, complaint in refusals.items():
        with tempfile.TemporaryDirectory(dir="/tmp") as folder:
            assert complaint in run(["tribd", "-c", configuration(folder, {"a": entry})], status=1).stderr

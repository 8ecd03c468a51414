"""VLANs, static entries, storm control and LLDP's odd cases, a frame at a time."""

import socket
import struct
import time

import pytest
from scapy.layers.l2 import Dot1Q, Ether
from switch import BROADCAST, EXPERIMENTAL, SWITCH_IP, SWITCH_MAC, is_at, mac, plain, running, who_has, wire
from test_interfaces import PACKET_AUXDATA, SOL_PACKET, isolated, ports_of

from harness import wait_for

pytestmark = pytest.mark.sanitize
VLAN_VALID = 1 << 4


def with_settings(kind, **settings):
    ports = ports_of(**dict.fromkeys(settings, kind))
    return {name: f"{entry} {settings[name]}" for name, entry in ports.items()}


def tagged(frame, vlan, priority=0):
    return frame[:12] + struct.pack("!HH", 0x8100, priority << 13 | vlan) + frame[12:]


class End:
    """Sees frames as they were on the wire, although the kernel takes their tags off."""

    def __init__(self, name):
        self.socket = wire(name)
        self.socket.setsockopt(SOL_PACKET, PACKET_AUXDATA, 1)
        self.send = self.socket.send

    def receive(self):
        frame, notes, _, _ = self.socket.recvmsg(2000, 100)
        status, _, _, _, _, tci, _ = struct.unpack("IIIHHHH", notes[0][2])
        return tagged(frame, tci & 0xFFF, tci >> 13) if status & VLAN_VALID else frame

    def assert_nothing_else_came(self, vlan=None):
        question, answer = bytes(who_has(SWITCH_IP, host=99)), is_at(SWITCH_IP, SWITCH_MAC, host=99)
        self.send(tagged(question, vlan) if vlan else question)
        assert self.receive() == (tagged(answer, vlan) if vlan else answer)


@pytest.mark.parametrize("kind", ["tap", "af_packet", "linux"])
@isolated
def test_each_port_tags_as_it_is_configured(kind):
    ports = with_settings(kind, p1="vlan = 10;", p2="trunk = [10, 20];", p3="vlan = 20; trunk = [10];")
    with running(ports) as switch:
        access, trunk, mixed = map(End, ports)
        access.send(frame := plain(mac(1), BROADCAST, size=1514))
        assert trunk.receive() == mixed.receive() == tagged(frame, 10)
        access.send(tagged(frame, 0, priority=5))
        assert trunk.receive() == mixed.receive() == tagged(frame, 10, priority=5)
        trunk.send(tagged(frame := plain(mac(2), BROADCAST), 10, priority=3))
        assert (access.receive(), mixed.receive()) == (frame, tagged(frame, 10, priority=3))

        # The same address may lie behind another port in another VLAN.
        mixed.send(frame := plain(mac(1), mac(2)))
        assert trunk.receive() == tagged(frame, 20)
        wait_for(lambda: len(switch.show("fdb")) == 3, "the addresses to be learnt")
        for _ in range(3):  # the first of each leaves a shortcut for the others
            trunk.send(tagged(frame := plain(mac(2), mac(1)), 10))
            trunk.send(tagged(frame, 20))
            assert access.receive() == mixed.receive() == frame
            mixed.send(frame := tagged(plain(mac(3), mac(2)), 10))
            assert trunk.receive() == frame

        hopping = (
            Ether(src=mac(1), dst=BROADCAST) / Dot1Q(vlan=10) / Dot1Q(vlan=20, type=EXPERIMENTAL) / bytes(50)
        )
        access.send(bytes(hopping))
        hopping.src = mac(2)
        trunk.send(bytes(hopping))
        assert mixed.receive() == bytes(hopping)
        hopping.dst = mac(1)
        trunk.send(bytes(hopping))
        access.send(tagged(plain(mac(1), BROADCAST), 20))
        trunk.send(plain(mac(2), BROADCAST))
        trunk.send(tagged(plain(mac(2), BROADCAST), 4095))
        wait_for(lambda: switch.drops() == {"wrong-vlan": 5}, "the strays to be dropped")
        access.assert_nothing_else_came()
        trunk.assert_nothing_else_came(20)
        mixed.assert_nothing_else_came(10)


@isolated
def test_a_static_entry_neither_moves_nor_ages():
    settings = f'ageing = 1; static_macs = ( {{ mac = "{mac(9)}"; port = "p3"; }} );'
    with running(ports_of(p1="linux", p2="linux", p3="linux"), settings) as switch:
        one, two, three = map(End, ["p1", "p2", "p3"])
        two.send(plain(mac(9), SWITCH_MAC))
        two.send(plain(mac(2), SWITCH_MAC))
        wait_for(lambda: mac(2) in switch.fdb(), "an address to be learnt")
        wait_for(lambda: switch.fdb() == {mac(9): "p3"}, "it to age out")
        one.send(frame := plain(mac(1), mac(9)))
        assert three.receive() == frame
        two.assert_nothing_else_came()


@isolated
def test_a_storm_is_limited_and_other_traffic_is_not():
    with running(with_settings("linux", p1="storm_limit = 100;", p2="")) as switch:
        one, two = End("p1"), End("p2")
        two.socket.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1 << 20)
        two.send(plain(mac(2), SWITCH_MAC))
        wait_for(lambda: mac(2) in switch.fdb(), "the address to be learnt")
        kinds = [plain(mac(1), to) for to in (BROADCAST, "01:00:5e:00:00:09", mac(7), mac(2))]
        began = time.monotonic()
        for frame in kinds:
            for _ in range(100):
                one.send(frame)
        received = []
        while received.count(kinds[-1]) < 100:
            received.append(two.receive())
        allowed = 100 * (time.monotonic() - began + 0.1) + 1
        assert all(10 <= received.count(frame) <= allowed for frame in kinds[:-1])
        assert switch.show("link")[0]["storm_dropped"] == 400 - len(received)


def lldp(*tlvs, chassis=b"\x07box", ttl=60):
    start = [(1, chassis), (2, b"\x05eth0"), (3, struct.pack("!H", ttl))]
    body = b"".join(struct.pack("!H", kind << 9 | len(value)) + value for kind, value in [*start, *tlvs])
    return bytes(Ether(src=mac(1), dst="01:80:c2:00:00:0e", type=0x88CC)) + body


@isolated
def test_what_neighbours_say_stays_text_and_is_bounded():
    with running(with_settings("linux", p1="lldp = true;", p2="")) as switch:
        one, two = End("p1"), End("p2")
        address = b"\x11\x02" + socket.inet_pton(socket.AF_INET6, "fd00::1") + b"\x01" + bytes(5)
        whole = lldp((5, b"a\x00b\xff\nc\x1b\x00"), (6, "é".encode() * 255), (8, address))
        one.send(whole)
        (row,) = wait_for(lambda: switch.show("lldp"), "the neighbour")
        assert (row["chassis_id"], row["system_name"], row["address"]) == ("box", "a?b? c?", "fd00::1")
        assert row["system_description"].rstrip("?") == "é" * 127

        malformed = [whole[:20], whole[:40], whole[:-1], lldp(chassis=b"\x07"), lldp((1, b"\x07again"))]
        for frame in malformed:
            one.send(frame)
        for number in range(8):
            one.send(lldp(chassis=b"\x07%d" % number, ttl=2))
        wait_for(lambda: switch.drops() == {"bad-lldp": len(malformed) + 1}, "the ninth to be refused")
        wait_for(lambda: len(switch.show("lldp")) == 1, "the brief ones to expire")
        two.assert_nothing_else_came()

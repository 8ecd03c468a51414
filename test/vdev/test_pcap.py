"""tribd between capture files: what it answers, floods and drops."""

import random
from contextlib import closing

import pytest
from scapy.layers.inet import ICMP, TCP, UDP, IPOption_NOP
from scapy.layers.l2 import ARP, Dot1Q, Ether
from scapy.utils import RawPcapReader, RawPcapWriter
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
    to_switch,
    who_has,
)

from harness import run, wait_for

pytestmark = pytest.mark.sanitize
DATA = UDP(sport=5000, dport=7641)


def write_capture(path, frames):
    with RawPcapWriter(str(path), linktype=1) as capture:
        capture.write([bytes(frame) for frame in frames])


def replay(folder, frames, *, mtu=1500, settings="", until=lambda switch: True):
    """Feeds port a, which has this MTU. Returns the frames that left by a, b and c, and the drops."""
    write_capture(folder / "in,put=.pcap", frames)
    ports = {name: f'kind = "pcap"; output = "{folder}/{name}.pcap";' for name in "abc"}
    ports["a"] += f'input = "{folder}/in,put=.pcap"; mtu = {mtu};'
    with running(ports, settings) as switch:
        switch.await_count("a", "rx_packets", len(frames))
        wait_for(lambda: until(switch))
        drops = switch.drops()
    left = {}
    for name in ports:
        with closing(RawPcapReader(str(folder / f"{name}.pcap"))) as capture:
            left[name] = [frame for frame, _ in capture]
    return left, drops


def test_it_answers_arp_and_ping_for_its_own_address_only(tmp_path):
    sizes = [b"", b"x", bytes(range(256)) * 35 + b"y" * 12]
    options = ping(b"options", options=[IPOption_NOP()] * 4)
    frames = [who_has(SWITCH_IP), *map(ping, sizes), options, who_has("10.9.0.3")]
    left, drops = replay(tmp_path, frames, mtu=9000)
    assert left["a"] == [is_at(SWITCH_IP, SWITCH_MAC), *map(pong, sizes), pong(b"options")]
    assert left["b"] == left["c"] == [bytes(who_has("10.9.0.3"))]
    assert drops == {}


def test_it_floods_unknown_and_group_addresses_unchanged(tmp_path):
    groups = [BROADCAST, "01:00:5e:00:00:fb", "33:33:00:00:00:01", "01:80:c2:00:00:00"]
    tagged = bytes(Ether(src=mac(1), dst=mac(2)) / Dot1Q(vlan=7, type=EXPERIMENTAL) / bytes(1500))
    frames = [plain(mac(1), mac(2), size=1514), tagged, *(plain(mac(1), group) for group in groups)]
    left, drops = replay(tmp_path, frames)
    assert left == {"a": [], "b": frames, "c": frames}
    assert drops == {}


def test_a_leaf_speaks_for_its_parents_and_floods_up_one_link(tmp_path):
    parents = (
        'parents = ( { address = "10.9.0.101"; port = "b"; }, { address = "10.9.0.102"; port = "c"; } );'
    )
    floods = [plain(mac(host), BROADCAST) for host in range(1, 30)]
    left, _ = replay(tmp_path, [who_has("10.9.0.102"), *floods], settings=parents)
    assert left["a"] == [is_at("10.9.0.102", "02:54:0a:09:00:66")]
    climbed = [[frame for frame in left[uplink] if Ether(frame).src != SWITCH_MAC] for uplink in "bc"]
    assert all(climbed)
    assert sorted(climbed[0] + climbed[1]) == floods


MALFORMED = {
    "runt": [b"\x02", plain(mac(1), mac(2))[:13]],
    "oversize": [plain(mac(1), mac(2), size=1523), plain(mac(1), mac(2), size=30000)],
    "bad-source-mac": [plain(source, mac(2)) for source in ("00:00:00:00:00:00", BROADCAST, SWITCH_MAC)],
    "link-local": [plain(mac(1), "01:80:c2:00:00:0e")],
    "unknown-ethertype": [plain(mac(1), SWITCH_MAC)],
    "bad-arp": [
        Ether(src=mac(1), dst=SWITCH_MAC) / ARP(op="is-at", hwsrc=mac(1), psrc="10.9.0.2", pdst=SWITCH_IP),
        bytes(Ether(src=mac(1), dst=SWITCH_MAC) / who_has(SWITCH_IP).payload)[:-1],
    ],
    "bad-ip-header": [
        bytes(to_switch())[:33],
        *(
            to_switch(**fault) / DATA
            for fault in ({"version": 6}, {"ihl": 4}, {"ihl": 15}, {"len": 19}, {"len": 29})
        ),
    ],
    "bad-ip-checksum": [to_switch(chksum=1) / DATA],
    "wrong-ip-address": [to_switch(dst="10.9.0.3") / DATA],
    "ip-fragment": [to_switch(flags="MF") / DATA, to_switch(frag=1) / DATA],
    "unknown-ip-protocol": [to_switch() / TCP()],
    "bad-icmp": [
        to_switch() / ICMP(chksum=1),
        to_switch() / ICMP(type="echo-reply"),
        to_switch(proto=1) / b"\x08",
    ],
    "bad-udp-length": [
        to_switch(proto=17) / b"1234567",
        *(to_switch() / UDP(dport=7641, len=n) for n in (7, 9)),
    ],
    "bad-udp-checksum": [
        to_switch() / UDP(dport=port, chksum=n) / b"x" for port in (7640, 7642) for n in (0, 1)
    ],
    "closed-udp-port": [to_switch() / UDP(dport=port) for port in (7639, 7657)],
    "short-datagram": [to_switch() / UDP(dport=port) / b"\xb1" for port in (7640, 7641, 7656)],
    "wrong-version": [to_switch() / UDP(dport=port) / bytes(64) for port in (7640, 7641)],
}


@pytest.mark.parametrize("workers", ["[0]", "[0, 0]"])
def test_each_malformed_frame_is_counted_by_its_reason(tmp_path, workers):
    frames = [frame for kind in MALFORMED.values() for frame in kind]
    left, drops = replay(
        tmp_path,
        [*frames, ping(b"alive")],
        settings=f"workers = {workers};",
        until=lambda switch: sum(switch.drops().values()) >= len(frames),
    )
    assert drops == {reason: len(kind) for reason, kind in MALFORMED.items()}
    assert left == {"a": [pong(b"alive")], "b": [], "c": []}


def test_a_frame_too_big_for_the_way_out_is_dropped_there(tmp_path):
    fits = plain(mac(1), mac(2), size=1514)
    left, drops = replay(tmp_path, [plain(mac(1), mac(2), size=1515), fits], mtu=9000)
    assert left["b"] == [fits]
    assert drops == {"too-big": 2}


def test_damaged_frames_leave_it_serving(tmp_path):
    chance = random.Random(1)
    originals = [bytes(frame) for frame in (ping(b"abc"), who_has(SWITCH_IP), to_switch() / DATA / bytes(40))]
    frames = []
    for _ in range(5000):
        frame = bytearray(chance.choice(originals))
        for _ in range(chance.randrange(1, 4)):
            frame[chance.randrange(len(frame))] = chance.randrange(256)
        frames.append(frame[: chance.choice([len(frame), chance.randrange(1, len(frame))])])
    left, drops = replay(tmp_path, [*frames, ping(b"alive")])
    assert left["a"][-1] == pong(b"alive")
    assert {"runt", "bad-ip-header", "bad-ip-checksum", "bad-udp-checksum", "bad-icmp"} <= set(drops)


@pytest.mark.parametrize(
    ("entry", "complaint"),
    [
        ('input = "{0}/absent.pcap";', "No such file"),
        ('input = "{0}/tribd.conf";', "is not a pcap or pcapng file"),
        ('input = "{0}";', "is not a pcap or pcapng file"),
        ('output = "{0}/absent/out.pcap";', "cannot write"),
        ('output = "{0}";', "Is a directory"),
        ('input = "{0}/in.pcap"; output = "{0}/./in.pcap";', 'would destroy the input of port "a"'),
    ],
)
def test_unusable_files_are_refused(tmp_path_factory, entry, complaint):
    folder = tmp_path_factory.mktemp("p")
    write_capture(folder / "in.pcap", [ping(b"")])
    path = configuration(folder, {"a": 'kind = "pcap"; ' + entry.format(folder)})
    assert complaint in run(["tribd", "-c", path], status=1).stderr

"""Where each fuzz target starts: valid inputs, and inputs that once found a fault."""

import random
import struct

from scapy.layers.inet import ICMP, IP, TCP, UDP
from scapy.layers.inet6 import IPv6, IPv6ExtHdrHopByHop
from scapy.layers.l2 import ARP, Dot1Q, Ether

from harness import ROOT

EDIT_SIZE = 12


def edited_worlds(count):
    """Undisturbed worlds, which must succeed, and the same with a few edits."""
    draw = random.Random(1).randbytes
    return [bytes([seed]) + draw(EDIT_SIZE * edits) for seed in range(count) for edits in (0, 12)]


def frames():
    link = Ether(src="02:00:00:00:00:01", dst="02:00:00:00:00:02")
    ip, data = IP(src="10.0.0.1", dst="10.0.0.2", tos=2), b"x" * 100
    ip6 = IPv6(src="fd00::1", dst="fd00::2")
    arp = ARP(hwsrc="02:00:00:00:00:01", psrc="10.0.0.1", pdst="10.0.0.2")
    return [
        struct.pack("<BBHHHH", flags, batch, 0, 30 if batch else 0, start, offset) + bytes(frame)
        for flags, batch, start, offset, frame in [
            (0, 0, 0, 0, link / arp),
            (0, 0, 0, 0, link / ip / ICMP() / data),
            (0, 0, 0, 0, link / ip / UDP() / data),
            (1, 0, 34, 6, link / ip / UDP() / data),
            (1, 5, 34, 6, link / ip / UDP() / data),
            (1, 1, 38, 16, link / Dot1Q() / ip / TCP() / data),
            (0, 4, 0, 0, link / ip6 / IPv6ExtHdrHopByHop() / TCP() / data),
        ]
    ]


def dispatched():
    """Frames for the switch and past it, each on every port and for both workers."""
    host, ip = "02:00:00:00:00:01", IP(src="10.0.0.1", dst="10.0.0.2")
    to_switch, to_all = Ether(src=host, dst="02:54:0a:00:00:02"), Ether(src=host, dst="ff:ff:ff:ff:ff:ff")
    datagram = bytes([0xB1, 6]) + bytes(60)
    probe = bytes([10, 0, 0, 1, 0, 0, 0, 1]).ljust(46, b"\0")
    frames = [
        to_all / ARP(hwsrc=host, psrc="10.0.0.1", pdst="10.0.0.2"),
        to_all / Dot1Q(vlan=2) / ip / UDP() / datagram,
        to_all / Dot1Q(vlan=9) / Dot1Q(vlan=9) / ip / TCP(),
        to_switch / ip / ICMP(),
        to_switch / Dot1Q(vlan=2) / ip / UDP(dport=7640) / datagram,
        to_switch / ip / UDP(dport=7641) / datagram,
        Ether(src=host, dst="03:54:00:00:00:01", type=0x88B6) / probe,
        *lldp(),
    ]
    return [b"".join(bytes([way, len(frame)]) + bytes(frame) for way in range(16)) for frame in frames]


def lldp():
    fields = [
        (1, b"\x04abcdef"),
        (2, b"\x05eth0"),
        (3, b"\0\x78"),
        (5, b"name"),
        (8, b"\x05\x01\x0a\0\0\x01\x02\0\0\0\x01\0"),
        (0, b""),
    ]
    body = b"".join(struct.pack(">H", kind << 9 | len(value)) + value for kind, value in fields)
    return [bytes.fromhex("0180c200000e 020000000001 88cc") + body]


def reports():
    """A leaf with a host, and its parent."""

    def text(value):
        return struct.pack("!H", len(value)) + value

    def port(name):
        return (
            text(name)
            + text(b"forwarding")
            + struct.pack("!HHBBQQ", 1500, 1, 0, 0, 8, 8)
            + text(b"good")
            + bytes(2)
        )

    def neighbour(index, kind, facts, ip, name):
        return struct.pack("!BBBHIIQ", index, kind, facts, 1500, ip, 0, ip) + text(name) + text(b"p0")

    def report(name, ip, *neighbours):
        body = text(name) + struct.pack("!IIH", ip, 0, 2) + port(b"p0") + port(b"p1")
        body += struct.pack("!H", len(neighbours)) + b"".join(neighbours)
        return bytes([len(body)]) + body

    leaf = report(b"leaf", 1, neighbour(0, 0, 7, 2, b"spine") + text(b""), neighbour(1, 1, 0, 3, b""))
    return [leaf + report(b"spine", 2, neighbour(0, 0, 6, 1, b"leaf"))]


def state():
    def record(key, value):
        return struct.pack("<BH", len(key), len(value)) + key + value

    number = struct.pack("<Q", 1000)
    return [
        record(b"a\0default\0Kkey", number + b"value")
        + record(b"a\0default\0Sseq", number)
        + record(b"a\0default\0Ttopic", number),
        record(b"a\0default\0L\0", number + struct.pack("<I", 10000)) + record(b"a\0volatile\0Vv", number),
        record(b"\0", b"tributary state 1".ljust(80, b"\0")),
    ]


RANK = b"TRIB_SWITCH=10.0.0.1:7640\nTRIB_JOB=j\nTRIB_RANK=1\nTRIB_SIZE=2\nTRIB_TIMEOUT=0.5\n"

SEEDS = {
    "collectives": edited_worlds(8),
    "encrypted": edited_worlds(2),
    "combine": edited_worlds(2),
    "spaces": edited_worlds(2),
    "messages": [bytes([kind]) + bytes(200) for kind in range(1, 11)]
    + [bytes([0xB1, kind]) + bytes(300) for kind in range(1, 6)],
    "frames": frames(),
    "lldp": lldp(),
    "dispatch": dispatched(),
    "listing": [b"\x01\x03one\x03two" + b"\x02\x03one\x0blonger name"],
    "reports": reports(),
    "state": state(),
    "configuration": [path.read_bytes() for path in sorted(ROOT.glob("conf/*.conf"))],
    "requests": [
        b'{"noun": "port", "verb": "show"}',
        b'{"noun": "program", "verb": "load", "arguments": {"file": "a", "settings": ["b=1"]}}',
        b"x" * 5000,
    ],
    "replies": [
        b'[{"name": "a\\u001b[2J", "rx_bytes": 1500, "age_s": 0.5, "up": true, "ranks": [1, 2], "x": null}]'
    ],
    "matrix": [
        b"source,destination,bytes,source_host\n0,1,1024,a\n1,0,1.5E+09,b\n",
        'Source;Destination;Bytes\r\n10.0.0.1;"10.0.0.2";1.234.567,0\r\n'.encode("utf-16"),
    ],
    "hosts": [b"a slots=4\nb:2,node[01-16,20] # a comment\n"],
    "fabric": [
        b'{"hosts": [{"name": "a.b", "address": "10.0.0.1", "switch": "l", "port": "p"}],'
        b' "links": [{"switch": "l", "port": "u", "peer": "s", "state": "up"}]}'
    ],
    "client-file": [
        b"# a comment\nswitch = 10.0.0.1:7640\ntenant = a\ntimeout = 2.5\nkey_file = ~/k\n",
        "switch = 10.0.0.1\r\n".encode("utf-16"),
    ],
    "environment": [
        RANK + b"TRIB_TENANT=a\nTRIB_INTERFACE=lo\nTRIB_REQUIRE_ENCRYPTION=1\nTRIB_KEY_FILE=k",
        b"TORCHELASTIC_RUN_ID=none\nMASTER_ADDR=n0\nMASTER_PORT=29500\nRANK=1\nWORLD_SIZE=4",
        b"PMIX_NAMESPACE=123\nOMPI_COMM_WORLD_RANK=2\nOMPI_COMM_WORLD_SIZE=5",
        b"SLURM_JOB_ID=77\nSLURM_STEP_ID=0\nSLURM_PROCID=3\nSLURM_STEP_NUM_TASKS=6",
        b"TRIB_MPI_OFFLOAD=all=off,allreduce=8-4K,bcast=on\nTRIB_MPI_REPORT=1\nTRIB_MPI_JOIN_AFTER=3",
    ],
    "statsd": [b"a:1|c\nb:-2|c|@0.1\xffg:2.5|g\ng:+3|g\n\xfft:3|ms\ng:1|g|#x"],
    "match": [bytes(12) + b"\x08\x00\x45" + bytes(8) + b"\x11" + bytes(12) + b"\x1f\xbd" + bytes(8)],
    "key-file": [b"0123456789abcdef" * 4 + b"\n"],
    "numbers": [bytes([kind]) + b"1 2, 3e1\r\n5.0 -7 0.1 inf nan" for kind in range(12)]
    + [b"\x03" + "[1.5, 2]\n".encode("utf-16")],
    "records": [
        b"\n\nkey\t1\nother\t2\n",
        b"pairs,sum\n\nkey\t1\t2\t3\n",
        b"sum,count,min\ni64,i64,f64\n" + "k\t1\t2.5\r\n".encode("utf-16"),
    ],
    "options": [
        b"\x07\x0e--switch=h:1\n--rank\n1\n--size=2\n--type=f16\n--op=max\n--root=0\n--counts=1,2\n--timeout=0.5",
        b"\x0f\x02allreduce\n--sizes=8,1K\n--help",
        b"\xf1\x00name\n--lease=2\n--ttl=3\n--from=0x10\n--\ncommand",
        b"\x03\x01--op=sum\n--receivers=2\n--memory=1M",
    ],
}

"""Transparent handlers, a frame at a time."""

import pytest
from scapy.layers.inet import IP, UDP, IPOption_NOP, fragment
from scapy.layers.l2 import Ether
from switch import BROADCAST, mac, plain, running
from test_interfaces import isolated, ports_of
from test_rules import End, tagged, with_settings

from authoring import build, counters, program_command
from harness import wait_for

pytestmark = pytest.mark.sanitize
SERVER = 9
JUDGE = """
#include <trib/program.h>
static enum trib_verdict judge(struct trib_context *c, const struct trib_datagram *d)
{
    static const char large[1500];
    switch (d->size ? *(const char *)d->data : 0) {
    case 'd': return TRIB_DROP;
    case 'a': return trib_reply(c, d->data, d->size) ? TRIB_ANSWERED : TRIB_PASS;
    case 'l': return trib_reply(c, large, sizeof large) ? TRIB_ANSWERED : TRIB_PASS;
    case 't': c->wake_at_ns = c->now_ns + 1000000; return TRIB_ABSORB;
    default: return TRIB_PASS;
    }
}
static void timer(struct trib_context *c) { trib_emit(c, 0, "tock", 4); }
static const char *start(struct trib_context *c)
{
    return trib_match(c, (struct trib_address){0x0A090009, 8125}) ? NULL : "no match";
}
TRIB_PROGRAM(.start = start, .datagram = judge, .timer = timer);
"""
STATSD = 'programs = ( { file = "statsd"; settings = { server = ":8125"; interval_ms = 3600000; }; } );'


def packet(text, host=1, server=SERVER, port=8125, chksum=None, **ip_fields):
    ip = IP(src=f"10.9.0.{host + 100}", dst=f"10.9.0.{server}", **ip_fields)
    return Ether(src=mac(host), dst=mac(server)) / ip / UDP(sport=4000, dport=port, chksum=chksum) / text


def datagram(text, **fields):
    return bytes(packet(text, **fields))


def assert_made(frame, text, model):
    """Scapy works out the lengths and both checksums."""
    ip, udp = model[IP], model[UDP]
    expected = (
        Ether(src=model.src, dst=model.dst)
        / IP(src=ip.src, dst=ip.dst, id=Ether(frame)[IP].id)
        / UDP(sport=udp.sport, dport=udp.dport)
        / text
    )
    assert frame == bytes(expected).ljust(60, b"\0")


def untagged(frame, vlan):
    assert frame == tagged(frame[:12] + frame[16:], vlan)
    return frame[:12] + frame[16:]


@pytest.mark.parametrize("kind", ["tap", "linux"])
@isolated
def test_a_handler_passes_drops_answers_and_emits(kind, tmp_path):
    ports = ports_of(p1=kind, p2=kind)
    with running(ports, "workers = [0, 0];") as switch:
        where = f"--socket {switch.control}"
        client, server = map(End, ports)
        server.send(plain(mac(SERVER), BROADCAST))
        client.receive()
        wait_for(switch.fdb, "the server to be learnt")
        judge = build(tmp_path / "judge.so", JUDGE)

        for worker in 0, 1:
            assert program_command("load", judge, where=where)[0]["worker"] == worker
            unseen = [datagram(b"d", port=8126), datagram(b"d", chksum=1), datagram(b"d")[:-1]]
            for frame in *unseen, datagram(b""), datagram(b"pass"), datagram(b"large"):
                client.send(frame)  # each leaves a shortcut that the next must not take
                assert server.receive() == frame
            for frame in (
                datagram(b"d"),
                datagram(b"d", chksum=0),
                datagram(b"d", options=[IPOption_NOP()] * 4),
            ):
                client.send(frame)
            client.send(datagram(b"ask"))
            back = Ether(src=mac(SERVER), dst=mac(1)) / IP(src="10.9.0.9", dst="10.9.0.101")
            assert_made(client.receive(), b"ask", back / UDP(sport=8125, dport=4000))
            client.send(datagram(b"tick"))
            assert_made(server.receive(), b"tock", packet(b""))
            expected = {"passed": 5, "dropped": 3, "absorbed": 1, "answered": 1, "emitted": 1, "unsent": 1}
            wait_for(lambda expected=expected: counters("judge", where) == expected, "the counts")
            program_command("unload", "judge", where=where)
            client.send(datagram(b"d"))
            assert server.receive() == datagram(b"d")
        assert switch.drops() == {"program": 6}
        assert switch.port("p1")["handoffs"] > 0 or switch.port("p1")["steering"] == "rte_flow"


@isolated
def test_what_is_absorbed_ends_where_it_was_sent():
    ports = with_settings(
        "linux", p1="trunk = [10, 20];", p2="trunk = [10, 20];", p3="vlan = 10; engines = false;"
    )
    with running(ports, f"workers = [0, 0]; {STATSD}") as switch:
        client, server, outsider = map(End, ports)

        def send(text, vlan=10, **fields):
            client.send(frame := tagged(datagram(text, **fields), vlan))
            return frame

        def assert_emitted(text, vlan=10, **fields):
            assert_made(untagged(server.receive(), vlan), text, packet(b"", **fields))

        assert send(b"flooded:1|c") == server.receive()
        for host, vlan in (SERVER, 10), (SERVER, 20), (8, 20):
            frame = tagged(plain(mac(host), mac(1)), vlan)
            server.send(frame)
            assert client.receive() == frame
        wait_for(lambda: len(switch.show("fdb")) == 4, "the servers to be learnt")
        outsider.send(frame := datagram(b"outside:1|c", host=3))
        assert server.receive() == tagged(frame, 10)

        send(b"a:1|c")
        send(b"a:2|c", host=2)
        send(b"a:4|c", vlan=20)
        assert_emitted(b"a:3|c", host=2)
        send(b"g:8|g", vlan=20, server=8)
        assert_emitted(b"a:4|c", vlan=20)

        pieces = [tagged(bytes(piece), 20) for piece in fragment(packet(b"g:9|g\n" * 9, server=8), 32)]
        client.send(pieces[0])
        assert_emitted(b"g:8|g", vlan=20, server=8)
        assert server.receive() == pieces[0]
        client.send(pieces[1])
        assert server.receive() == pieces[1]

        send(b"last:5|c\nlast:6|c")
        wait_for(lambda: counters("statsd", f"--socket {switch.control}")["held"], "it to be absorbed")
    assert_emitted(b"last:11|c")

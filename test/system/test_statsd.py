"""The statsd program between the Python StatsD client and collectd, and against a model of a collector."""

import random
import socket
import subprocess
import sys
import threading
from collections import Counter
from fractions import Fraction
from pathlib import Path

import pytest

from authoring import counters, program_command
from harness import ROOT, background, in_lab, run, tribctl, wait_for

COLLECTD = ROOT / "build-peers/collectd"
SERVER = ("10.77.0.1", 8125)
PROGRAM = "statsd server=10.77.0.1:8125"
SENDERS, ROUNDS = 3, 400
UDP_SEGMENT = 103

# After every few datagrams it waits for the collector's host to have read them, so that none is lost.
SENDER = f"""
import random, socket, sys, statsd
rank = int(sys.argv[1])
random.seed(rank)
client = statsd.StatsClient(*{SERVER})
pace = socket.create_connection(("{SERVER[0]}", 8126))
for i in range({ROUNDS}):
    client.incr(f"{{sys.argv[2]}}.hits{{i % 10}}", random.randrange(1000))
    client.decr(f"{{sys.argv[2]}}.stock")
    client.incr(f"{{sys.argv[2]}}.sampled", 3, rate=0.25)
    client.gauge(f"{{sys.argv[2]}}.heat{{rank}}", random.choice([21.5, -4, 1000]))
    client.gauge(f"{{sys.argv[2]}}.heat{{rank}}", random.randrange(-9, 9), delta=True)
    client.gauge(f"{{sys.argv[2]}}.level", 2, delta=True)
    if i % 40 == 0:
        client.set(f"{{sys.argv[2]}}.users", f"u{{rank}}-{{i}}")
    if i % 4 == 0:
        pace.send(b".")
        pace.recv(1)
"""


def on(host, *command):
    return ["ip", "netns", "exec", f"h{host}", *map(str, command)]


def udp_counts():
    names, values = (
        line.split() for line in Path("/proc/net/snmp").read_text().splitlines() if line[:4] == "Udp:"
    )
    return {name: int(value) for name, value in zip(names[1:], values[1:], strict=True)}


def collector_socket():
    rows = (line.split() for line in Path("/proc/net/udp").read_text().splitlines())
    return next((row for row in rows if row[1].endswith(f":{SERVER[1]:04X}")), None)


def keep_pace(sender):
    with sender:
        while sender.recv(1):
            wait_for(lambda: collector_socket()[4].endswith(":00000000"), "collectd to read")
            sender.send(b".")


def totals(folder, prefix):
    """The last value that collectd wrote for each metric."""
    found = {}
    for file in sorted(folder.glob(f"csv/*/statsd/*-{prefix}.*")):
        value = file.read_text().rpartition("\n")[0].rpartition(",")[2]
        found[file.name[: -len("-2000-01-01")].replace(prefix, "")] = value
    return found


def send_all(listener, prefix):
    senders = [
        subprocess.Popen(on(h, sys.executable, "-c", SENDER, h, prefix)) for h in range(1, SENDERS + 1)
    ]
    for _ in senders:
        threading.Thread(target=keep_pace, args=(listener.accept()[0],), daemon=True).start()
    assert [sender.wait(100) for sender in senders] == [0] * SENDERS


@in_lab("--hosts 4")
def test_collectd_gets_the_same_totals_from_fewer_datagrams(tmp_path):
    assert COLLECTD.exists(), "run ./run test, which unpacks collectd"
    (tmp_path / "collectd.conf").write_text(
        f'Hostname "h0"\nInterval 0.1\nBaseDir "{tmp_path}"\nPluginDir "{COLLECTD}/usr/lib/collectd"\n'
        f'TypesDB "{COLLECTD}/usr/share/collectd/types.db"\nWriteThreads 1\n'
        "LoadPlugin statsd\nLoadPlugin csv\n"
        f'<Plugin statsd>\nHost "{SERVER[0]}"\nPort "{SERVER[1]}"\n</Plugin>\n'
        f'<Plugin csv>\nDataDir "{tmp_path}/csv"\n</Plugin>\n'
    )

    def finish(prefix):
        """Waits until collectd has written a whole round since it read the last datagram."""
        for mark in ("1", "2", "3"):
            run(
                on(
                    1,
                    "bash",
                    "-c",
                    f"echo -n '{prefix}end.mark:{mark}e0|g' > /dev/udp/{SERVER[0]}/{SERVER[1]}",
                )
            )
            wait_for(
                lambda mark=mark: totals(tmp_path, f"{prefix}end").get("gauge-.mark", "")[:1] == mark,
                "a mark",
            )
        return {name: value for name, value in totals(tmp_path, prefix).items() if "users" not in name}

    collectd = [COLLECTD / "usr/sbin/collectd", "-f", "-C", tmp_path / "collectd.conf"]
    with background(collectd), socket.create_server((SERVER[0], 8126)) as listener:
        wait_for(collector_socket, "collectd to listen")
        listener.settimeout(100)
        send_all(listener, "plain")
        plain = finish("plain")
        sent = udp_counts()["InDatagrams"] - 3

        program_command("load", *PROGRAM.split())
        send_all(listener, "added")
        wait_for(lambda: (now := counters("statsd"))["absorbed"] + now["passed"] == sent and not now["held"])
        work = counters("statsd")
        added = finish("added")
        arrived = udp_counts()["InDatagrams"] - sent - 6

    assert udp_counts()["RcvbufErrors"] == 0
    assert added == plain
    assert (len(plain), plain["derive-.stock"]) == (13 + SENDERS, str(-SENDERS * ROUNDS))
    assert work["passed"] == SENDERS * ROUNDS // 40
    assert arrived == work["emitted"] + work["passed"] < sent / 10
    print(f"{arrived} datagrams arrived in place of {sent}")


class Model:
    """A collector that keeps exact totals, and every line that is neither a counter nor a gauge."""

    def __init__(self):
        self.counts, self.gauges, self.others = Counter(), {}, Counter()

    def take(self, datagram):
        for line in datagram.split(b"\n"):
            try:
                name, rest = line.decode().split(":")
                value, kind, *rate = rest.split("|")
                name, number = name.replace(" ", "_"), Fraction(value)
                if kind == "c":
                    self.counts[name] += number / Fraction(rate[0][1:] if rate else 1)
                elif kind == "g":
                    self.gauges[name] = number + (self.gauges.get(name, 0) if value[0] in "+-" else 0)
                else:
                    self.others[line] += 1
            except (ValueError, ZeroDivisionError):
                self.others[line] += 1
        self.others.pop(b"", None)


def random_line(chance):
    name = chance.choice([f"m{chance.randrange(40)}", "a_b", "x" * chance.choice([150, 195, 230])])
    number = chance.choice([0, 1, 7, chance.randrange(10**6), 99999999999])
    usual = [
        f"{number}|c",
        f"-{number}|c",
        f"{number}|c|@0.1",
        f"{number}|g",
        f"{number}.25|g",
        f"+{number}|g",
    ]
    odd = [
        "0.5|c",
        "1e3|c",
        f"{10**20}|c",
        "1|c|@0",
        "-0.5|g",
        "3|g|#a",
        "3|ms",
        "|c",
        "1|",
        "1",
        "1|c\0",
        "é|c",
    ]
    if chance.random() < 0.9:
        return f"{name}:{chance.choice([*usual, f'-{number}|g'])}".encode()
    return chance.choice([f"{name}:{chance.choice(odd)}", "a b:4|g", ":1|c", ""]).encode()


def socket_on(host):
    """A UDP socket of another host."""
    ours, theirs = socket.socketpair()
    code = (
        "from socket import *; udp = socket(type=SOCK_DGRAM);"
        f"send_fds(socket(fileno={theirs.fileno()}), [b'.'], [udp.fileno()])"
    )
    with ours, theirs:
        subprocess.run(on(host, sys.executable, "-c", code), pass_fds=[theirs.fileno()], check=True)
        return socket.socket(fileno=socket.recv_fds(ours, 1, 1)[1][0])


@pytest.mark.sanitize
@in_lab(f"--hosts 2 --leaves 2 --workers 2 --program '{PROGRAM} --quota=16K interval_ms=3600000'")
def test_no_total_changes_through_three_switches_whatever_is_sent():
    switches = [f"--switch {name}" for name in ("leaf1", "spine0", "leaf0")]
    sent, got, chance = Model(), Model(), random.Random(11)
    with socket.socket(type=socket.SOCK_DGRAM) as server, socket_on(1) as client:
        server.bind(SERVER)
        server.settimeout(30)
        client.connect(SERVER)
        run(on(1, "ping", "-4", "-c", "1", "-w", "30", "h0"))
        wait_for(lambda: all(len(tribctl("fdb", where.split()[1])) >= 2 for where in switches), "learning")

        def catch_up():
            client.send(b"mark")
            while (datagram := server.recv(65536)) != b"mark":
                got.take(datagram)

        for step in range(1500):
            lines = chance.choice([1, 1, 1, 3, 60 if step % 10 == 0 else 2])  # the longest are fragmented
            datagram = b"\n".join(random_line(chance) for _ in range(lines)) + chance.choice([b"", b"\n"])
            client.send(datagram)
            sent.take(datagram)
            if step % 50 == 0:
                batch = [b"burst:1|c", b"burst:2|s", b"burst:3|g", b"brst:+4|g", b"end:1|c"]
                client.sendmsg(batch, [(socket.SOL_UDP, UDP_SEGMENT, (9).to_bytes(2, sys.byteorder))])
                for datagram in batch:
                    sent.take(datagram)
            if step % 10 == 0:
                catch_up()
        for number in range(100):
            client.send(datagram := b"fresh%d:1|c" % number)
            sent.take(datagram)
        catch_up()

        assert counters("statsd", switches[0])["no_room"] > 0
        for where in switches:
            work = counters("statsd", where)
            assert work["lines_in"] >= work["lines_out"] > 0 == work["unsent"] < work["held"]
            program_command("unload", "statsd", where=where)
            catch_up()
    assert vars(got) == vars(sent)


@pytest.mark.sanitize
@in_lab("--hosts 2 --workers 2")
def test_no_count_is_lost_while_the_program_comes_and_goes():
    load = f"tribctl program load {PROGRAM} interval_ms=3600000"
    absorbing = "until tribctl program counters | grep 'absorbed  *[1-9]'; do :; done"
    script = f"for i in 1 2 3; do {load}; {absorbing}; {load} --replace; tribctl program unload statsd; done"
    sent, got = 0, Model()
    with socket.socket(type=socket.SOCK_DGRAM) as server, socket_on(1) as client, background(script) as churn:
        server.bind(SERVER)
        server.settimeout(30)
        client.connect(SERVER)
        while churn.poll() is None:
            for datagram in [b"n:1|c"] * 20 + [b"mark"]:
                client.send(datagram)
            sent += 20
            while (datagram := server.recv(2000)) != b"mark":
                got.take(datagram)
        assert churn.returncode == 0, churn.stderr.read()
        while got.counts["n"] < sent:
            got.take(server.recv(2000))
    assert got.counts == {"n": sent}


@in_lab(f"--hosts 2 --program '{PROGRAM} interval_ms=3600000'")
def test_an_unload_says_when_what_was_held_is_lost():
    with socket_on(1) as client:
        wait_for(lambda: client.sendto(b"n:1|c", SERVER) and counters("statsd")["held"], "it to be absorbed")
    run("trib-lab link h0 leaf0 down")
    wait_for(lambda: "down" in {port["link"] for port in tribctl("port")}, "the switch to notice")
    assert "has been unloaded, but could not emit" in run("tribctl program unload statsd", status=1).stderr
    assert program_command("show") == []

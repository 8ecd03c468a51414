"""`tribctl capture` and sFlow, as tshark and nfdump read them."""

import json
import signal
import struct
import sys
from collections import Counter
from contextlib import ExitStack, contextmanager
from pathlib import Path

import pytest

from harness import ROOT, background, in_lab, run, tribctl, wait_for

NFDUMP = ROOT / "build-peers/nfdump/usr/bin"
GOOD = "1"  # tshark's verdict on a checksum
SEND = """
import socket, sys
address, port, batches, segments, size = sys.argv[1], *map(int, sys.argv[2:])
with socket.socket(type=socket.SOCK_DGRAM) as sender:
    sender.setsockopt(socket.SOL_UDP, 103, size if segments > 1 else 0)  # UDP_SEGMENT
    for batch in range(batches):
        numbers = range(batch * segments, (batch + 1) * segments)
        sender.sendto(b"".join(n.to_bytes(4, "big").ljust(size, b".") for n in numbers), (address, port))
"""


def send(address, port, batches, segments=1, size=1000):
    """Numbered datagrams, which the kernel keeps in batches."""
    run([sys.executable, "-S", "-c", SEND, address, port, batches, segments, size])


def dissect(file, *fields, options=()):
    checks = [f"-o{protocol}.check_checksum:TRUE" for protocol in ("ip", "udp")]
    command = ["tshark", "-n", "-r", file, *checks, *options, "-Tfields", *(f"-e{field}" for field in fields)]
    return [tuple(line.split("\t")) for line in run(command).stdout.splitlines()]


@contextmanager
def capturing(*arguments):
    with background(["tribctl", "capture", *arguments]) as process:
        line = process.stderr.readline()
        assert line.startswith("tribctl: capturing on "), line
        yield process


def outcome(process, status=0):
    assert process.wait(60) == status
    return process.stderr.read()


def port(name):
    return next(row for row in tribctl("port") if row["name"] == name)


@pytest.mark.sanitize
@in_lab("--hosts 3 --port linux,tap,af_packet --workers 2")
def test_a_batch_appears_as_its_datagrams_on_both_ports(tmp_path):
    run("ping -c 1 h1; ping -c 1 h2")
    whole, short = tmp_path / "whole", tmp_path / "short"
    wanted = ["udp", "port", "9", "and", "udp[8:4] != 5"]
    with (
        capturing("-w", whole, "-c", 2 * 3 * 39, *wanted) as first,
        capturing("-w", short, "-p", "h1", "--direction", "out", "-s", 50, "udp port 9") as second,
    ):
        for target in ("h1", "h2", "h1"):
            send(target, 10, 1)
            send(target, 9, 1, 40)
        assert outcome(first) == "tribctl: 234 packets captured, 0 lost\n"
        second.send_signal(signal.SIGINT)
        assert outcome(second) == "tribctl: 80 packets captured, 0 lost\n"

    rows = dissect(whole, "frame.interface_name", "frame.packet_flags_direction", "ip.checksum.status",
                   "udp.checksum.status", "udp.payload")  # fmt: skip
    payloads = [n.to_bytes(4, "big").ljust(1000, b".").hex() for n in range(40) if n != 5]
    for name, direction, rounds in (("h0", 1, 3), ("h1", 2, 2), ("h2", 2, 1)):
        expected = [(name, f"{direction:#010x}", GOOD, GOOD, payload) for payload in payloads]
        assert [row for row in rows if row[0] == name] == expected * rounds
    assert dissect(short, "frame.len", "frame.cap_len") == [("1042", "50")] * 80
    assert whole.stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize("kind", ["linux", "udp"])
@in_lab("--hosts 2 --port {kind} --workers 2")
def test_it_shows_every_datagram_of_a_job(kind, tmp_path):
    def counts():
        return [sum(row[key] for row in tribctl("port")) for key in ("rx_packets", "tx_packets")]

    with capturing("-w", tmp_path / "job") as process:
        before = counts()
        run("seq 30000 | trib-lab each -- trib allreduce --type i64 >/dev/null")
        after = counts()
        process.terminate()
        assert ", 0 lost" in outcome(process)
    rows = dissect(tmp_path / "job", "frame.packet_flags_direction", "frame.len", "udp.checksum.status",
                   "ip.checksum.status")  # fmt: skip
    for direction, least in enumerate(b - a for a, b in zip(before, after, strict=True)):
        lengths = [int(row[1]) for row in rows if int(row[0], 16) == direction + 1]
        assert len(lengths) >= least
        assert sum(lengths) > 2 * 30000 * 8
        assert max(lengths) <= 1514
    assert {row[2:] for row in rows if row[2]} == {(GOOD, GOOD)}


@in_lab("--hosts 2 --mtu 9000")
def test_a_stalled_reader_loses_packets_and_is_told_how_many(tmp_path):
    run("ping -c 1 h1")
    with capturing(
        "-w", tmp_path / "file", "--json", "-p", "h0", "--direction", "in", "udp port 9"
    ) as process:
        process.send_signal(signal.SIGSTOP)
        before, sent = port("h0"), 0
        for _ in range(8):  # 22 MB, in parts that the port's socket holds
            send("h1", 9, 50, 7, 8000)
            sent += 350
            wait_for(lambda sent=sent: port("h1")["tx_packets"] >= sent, "the switch to go on forwarding")
        run("ping -c 1 h1")
        assert port("h0")["rx_missed"] == before["rx_missed"]
        process.send_signal(signal.SIGINT)
        process.send_signal(signal.SIGCONT)
        (summary,) = json.loads(process.stdout.read())
        assert f"{summary['lost']} lost because" in outcome(process)
    assert summary["lost"] > 0
    assert summary["packets"] + summary["lost"] == sent
    content = (tmp_path / "file").read_bytes()
    assert struct.unpack("=HHQ8x", content[-20:]) == (5, 8, summary["lost"])  # isb_ifdrop
    assert run(["capinfos", "-Trc", tmp_path / "file"]).stdout.split()[-1] == str(summary["packets"])


@pytest.mark.sanitize
@in_lab("--hosts 2")
def test_its_ends_and_refusals(tmp_path):
    file = tmp_path / "file"
    file.write_text("earlier")
    for arguments, complaint in {
        ("-p", "h9"): 'no port "h9"',
        ("--direction", "up"): "give in, out or both",
        ("udp", "pot"): "syntax error",
        ("inbound",): "give --direction",
        ("ip protochain 17",): "the filter loops",
        ("-w", "/nowhere/file"): "cannot write /nowhere/file",
        ("-w", "/dev/full"): "No space left",
    }.items():
        output = [] if "-w" in arguments else ["-w", file]
        assert complaint in run(["tribctl", "capture", *output, *arguments], status=1).stderr
    assert file.read_text() == "earlier"

    with ExitStack() as stack:
        running = [stack.enter_context(capturing("-w", f"{file}{i}", "icmp")) for i in range(4)]
        assert "4 captures are running" in run(["tribctl", "capture", "-w", file], status=1).stderr
        for process in running[1:]:
            process.kill()
            process.wait()
        assert "0 packets captured" in run(f"tribctl capture --duration 1 tcp >{file}").stderr
        run("ping -c 1 h1; trib-lab kill")
        assert "the switch has stopped" in outcome(running[0], 1)
    assert dissect(f"{file}0", "icmp.type") == [("8",), ("8",), ("0",), ("0",)]


def set_sflow(settings):
    file = Path("/run/trib-lab/leaf0.conf")
    lines = [line for line in file.read_text().splitlines() if "sflow_" not in line]
    file.write_text("\n".join([*lines, settings, ""]))
    run("tribctl config reload")


COLLECT = """
import socket
with socket.socket(type=socket.SOCK_DGRAM) as collector:
    collector.bind(("127.0.0.1", 6343))
    print(flush=True)
    while True:
        datagram = collector.recv(2000)
        collector.sendto(datagram, ("127.0.0.1", 6344))
        print(datagram.hex(), flush=True)
"""


def write_datagrams(file, datagrams):
    """As a pcap file of IPv4 packets to sFlow's port."""
    with file.open("wb") as out:
        out.write(struct.pack("=IHHIIII", 0xA1B2C3D4, 2, 4, 0, 0, 65535, 101))
        for datagram in datagrams:
            size = 28 + len(datagram)
            out.write(struct.pack("=IIII", 0, 0, size, size))
            out.write(struct.pack("!BxH4xBB10xHHH2x", 0x45, size, 64, 17, 6343, 6343, size - 20) + datagram)


@pytest.mark.sanitize
@in_lab("--hosts 2 --workers 2")
def test_sflow_reaches_tshark_and_sfcapd(tmp_path):
    assert NFDUMP.exists(), "run ./run test, which unpacks nfdump"
    run("ping -c 1 h1")
    beside = ["ip", "netns", "exec", "leaf0"]
    with (
        background([*beside, NFDUMP / "sfcapd", "-b", "127.0.0.1", "-p", 6344, "-w", tmp_path]) as sfcapd,
        background([*beside, sys.executable, "-S", "-c", COLLECT]) as relay,
    ):
        relay.stdout.readline()
        wait_for(lambda: ":6344" in run([*beside, "ss", "-uln"]).stdout, "sfcapd to listen")
        set_sflow('sflow_collector = "127.0.0.1"; sflow_sampling = 10; sflow_interval = 0.1;')
        send("h1", 9, 50, 40, 200)
        run("ping -c 1 h1")
        sent, datagrams = port("h0")["rx_packets"], []

        def has_samples(datagram):
            return struct.pack("!HH", 9, 8 + 200) in datagram

        def has_final_counters(datagram):
            """After the index, type, speed, direction and status of h0 come its octets and packets."""
            start = datagram.find(struct.pack("!IIQII", 1, 6, 0, 1, 3))
            return start >= 0 and struct.unpack_from("!I", datagram, start + 32)[0] >= sent

        while not datagrams or has_samples(datagrams[-1]) or sum(map(has_final_counters, datagrams)) < 4:
            datagrams.append(bytes.fromhex(relay.stdout.readline()))
        set_sflow("")
        wait_for(
            lambda: run([*beside, "ss", "-Huln", "sport = 6344"]).stdout.split()[1] == "0", "sfcapd to read"
        )
        sfcapd.terminate()
        sfcapd.wait(30)

    write_datagrams(tmp_path / "sflow", datagrams)
    names = ["sflow_245.agent", "sflow_245.sequence_number", "_ws.malformed",
             "sflow.flow_sample.sampling_rate", "sflow.flow_sample.input_interface",
             "sflow_245.header.frame_length", "udp.dstport",
             "sflow.flow_sample.sample_pool", "sflow_245.ifindex", "sflow_245.ifinpkt"]  # fmt: skip
    agents, numbers, malformed, rates, inputs, lengths, ports, pools, indexes, received = (
        ",".join(filter(None, column)).split(",")
        for column in zip(*dissect(tmp_path / "sflow", *names), strict=True)
    )
    assert (set(agents), malformed, set(rates)) == ({"10.77.255.1"}, [""], {"10"})
    assert numbers == [str(number + 1) for number in range(len(datagrams))]
    samples = Counter(zip(inputs, lengths, strict=True))["1", str(42 + 200 + 4)]
    assert 140 < samples < 260  # of 2000; the standard deviation is 8
    assert ports.count("9") >= samples
    assert 2000 <= max(map(int, pools)) <= port("h0")["rx_packets"]
    assert sent <= int(dict(zip(indexes, received, strict=True))["1"]) <= port("h0")["rx_packets"]

    (flows,) = tmp_path.glob("nfcapd.2*")
    query = [
        NFDUMP / "nfdump",
        "-r",
        flows,
        "-qN",
        "-A",
        "srcip,dstip",
        "-o",
        "fmt:%sa %da %pkt",
        "proto udp and dst port 9",
    ]
    assert run(query).stdout.split() == ["10.77.0.1", "10.77.0.2", str(10 * samples)]

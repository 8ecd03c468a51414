"""The Wireshark dissector, in tshark, on the traffic of a lab."""

import json
import re
import shutil
import signal
import struct
from contextlib import contextmanager

import pytest

from harness import ROOT, background, in_lab, run, wait_for

SCRIPT = ROOT / "packaging/wireshark/tributary.lua"
TSHARK = ["tshark", "-n", "-o", "udp.try_heuristic_first:TRUE"]
OTHERS = ("_ws.", "frame.", "udp.")
RECORDS = f"ab\\t-3\\t1.5\\ncd\\t{2**60}\\t0.1\\n{'k' * 300}\\t1\\t1\\n"
JOB = f"""
seq 3 | trib allreduce --op max --type i32
seq 3000 | trib allreduce --group large
echo 0.1 | trib allreduce --op exactsum
seq 4 | trib alltoall
seq 4000 | trib gather --root 1
printf '{RECORDS}' | trib combine --op sum,min --type i64,f64
"""


def with_plugin(home):
    """The environment in which tshark finds the script as a personal plugin."""
    folder = home / ".local/lib/wireshark/plugins"
    folder.mkdir(parents=True, exist_ok=True)
    shutil.copy(SCRIPT, folder)
    return {"HOME": str(home)}


def decode(capture, fields, where="trib"):
    """For each packet that passes the filter, a list of values for each field.

    It takes two passes, since a capture may hold a stream's data ahead of the message that opened it.
    """
    wanted = [
        word
        for name in fields.split()
        for word in ("-e", name if name.startswith(OTHERS) else f"trib.{name}")
    ]
    shown = run(
        [*TSHARK, "-2", "-r", capture, "-Y", where, "-T", "json", *wanted],
        env=with_plugin(capture.parent),
    )
    assert "Lua" not in shown.stderr, shown.stderr
    layers = [packet["_source"]["layers"] for packet in json.loads(shown.stdout)]
    return [{name.removeprefix("trib."): values for name, values in layer.items()} for layer in layers]


def rows(packets, *fields):
    """The distinct combinations of these fields' values, in the packets that have them all."""
    whole = [packet for packet in packets if set(fields) <= set(packet)]
    return {row for packet in whole for row in zip(*(packet[name] for name in fields), strict=False)}


def read_pcap(path):
    """The file's header, and its frames."""
    data, at, frames = path.read_bytes(), 24, []
    while at < len(data):
        (size,) = struct.unpack_from("=I", data, at + 8)
        frames.append(data[at + 16 : at + 16 + size])
        at += 16 + size
    return data[:24], frames


def with_payload(frame, payload):
    """The same Ethernet, IPv4 and UDP headers, with their lengths put right."""
    ip_length, udp_length = struct.pack("!H", 28 + len(payload)), struct.pack("!H", 8 + len(payload))
    return frame[:16] + ip_length + frame[18:38] + udp_length + frame[40:42] + payload


def write_pcap(path, header, frames):
    records = [struct.pack("=4I", 0, 0, len(frame), len(frame)) + frame for frame in frames]
    path.write_bytes(header + b"".join(records))
    return path


@contextmanager
def capturing(path, command, address):
    """The capture is complete once it has a last datagram, which goes to the discard port of `address`."""

    def has(mark):
        run(f"echo {mark} >/dev/udp/{address}/9")
        return path.exists() and mark.encode() in path.read_bytes()

    with background([*command, "-w", path]) as capture:
        wait_for(lambda: has("the-start"), "the capture to start")
        yield
        wait_for(lambda: has("the-end"), "the capture to catch up")
        capture.send_signal(signal.SIGINT)
        capture.communicate(timeout=30)


@in_lab("--hosts 4 --leaves 2 --tenant default")
def record_at_a_leaf(path):
    run("for name in leaf0 leaf1 spine0; do tribctl --switch $name program load exactsum; done")
    run("tribctl program load ratelimit")
    with capturing(path, ["tribctl", "capture"], "leaf0"):
        for line in JOB.strip().splitlines():
            run(["trib-lab", "each", "--", "bash", "-c", line])
        run("trib call ratelimit alice 2; tribctl topology show")
        run("trib atomic faa hits -5; trib lock job -- true; trib seq next $'\\e[2J' 3")
        run("trib atomic read k --tenant nobody --key-file none", status=1)


@pytest.fixture(scope="module")
def capture(tmp_path_factory):
    path = tmp_path_factory.mktemp("capture") / "leaf.pcapng"
    record_at_a_leaf(path=path)
    return path


def test_the_names_are_those_of_the_headers(tmp_path):
    def source(name):
        return re.sub(r"/\*.*?\*/", "", (ROOT / "proto" / name).read_text(), flags=re.S)

    def enum(header, name, prefix, *left_out):
        values, number = {}, -1
        body = re.search(rf"enum {name} {{(.*?)}};", source(header), re.S)[1]
        body = re.sub(r"#define.*#undef X", "".join(f"{prefix}{op.upper()}," for op in ops), body, flags=re.S)
        for word, given in re.findall(rf"{prefix}(\w+)(?:\s*=\s*(\w+))?", body):
            earlier = values.get(given.removeprefix(prefix))
            values[word] = number = earlier or (int(given, 0) if given else number + 1)
        return {number: word for word, number in values.items() if word not in left_out}

    def table(header, name):
        body = re.search(rf"#define {name}\(X\)(.*?[^\\])\n", source(header), re.S)[1]
        found = re.findall(r'X\(\w+, (?:(\d+), )?"(.*?)"', body)
        return {int(number or place): word for place, (number, word) in enumerate(found, 1)}

    ops = table("space/record.h", "ATOMIC_OPS").values()
    program_type = re.search(r"OPERATOR_TYPE = (\d+)", source("operator.h"))
    kinds = ("OPENS", "KIND", "DECLINES", "LOW")
    expected = {
        "kind": enum("wire.h", "wire_kind", "WIRE_"),
        "role": enum("handshake.h", "role", "ROLE_"),
        "protection": enum("handshake.h", "protection", "PROTECTION_"),
        "status": enum("failure.h", "fault", "FAULT_"),
        "message": enum("message.h", "message_kind", "MESSAGE_", "OPTIONAL"),
        "lag.link": enum("message.h", "link_condition", "LINK_"),
        "chunk": {code >> 13: word for code, word in enum("call.h", "chunk_code", "CODE_", *kinds).items()},
        "collective": table("call.h", "COLLECTIVES"),
        "collective.type": table("reduce.h", "REDUCE_TYPES") | {int(program_type[1]): "program"},
        "collective.op": table("reduce.h", "REDUCE_OPS"),
        "recipe.field": table("combine/recipe.h", "COMBINE_FIELDS"),
        "item": enum("combine/item.h", "item_head", "ITEM_", "KEY_MAX"),
        "request": enum("space/record.h", "request_code", "REQUEST_", "NONE", "CODES"),
        "reply": enum("space/record.h", "reply_code", "REPLY_", "GATED"),
        "outcome": enum("space/record.h", "outcome", "OUTCOME_", "MASK", "FOUND", "APPLIED"),
    }
    listing = run("tshark -G values | grep -P '^V\\ttrib\\.'", env=with_plugin(tmp_path)).stdout
    known = {name: {} for name in expected}
    for _, name, number, word in (line.split("\t") for line in listing.splitlines()):
        known.get(name.removeprefix("trib."), {})[int(number, 0)] = word
    assert known == expected


def test_every_engine_is_decoded(capture):
    packets = decode(
        capture,
        "_ws.col.Info kind message name reason group ranks collective collective.type collective.op "
        "collective.count collective.root chunk chunk.rank tile.block item item.key item.integer item.double "
        "item.sent request key word program reply guessed unknown _ws.expert.message",
        "udp.port in {7640..7656} && !icmp",
    )
    summaries = "\n".join(packet["_ws.col.Info"][0] for packet in packets)
    for line in [
        "HELLO",
        "CHALLENGE mtu=1500",
        "CONNECT default",
        "WELCOME leaf0",
        'REFUSE REFUSED: .*"nobody"',
        "ACK ack=",
        "DATA OFFER default/.*/large rank 0-1 of 4",
        "DATA SEAL default/.*/world epoch=1",
        "DATA END stream=.* left the group",
        "DATA allreduce FOLD max of i32",
        "DATA FOLD sum of f64",
        "DATA allreduce FOLD operator exactsum",
        "DATA alltoall TILE",
        "DATA TO_ONE rank=1",
        "DATA OPEN default",
        "DATA CALL ratelimit alice",
        "DATA ACQUIRE job",
        r"DATA NEXT \\x1b\[2J",
        "DATA ANSWER OK",
        "DATA ROLLCALL",
        "BYE",
    ]:
        assert re.search(f"^{line}", summaries, re.M), line
    descriptors = rows(packets, "collective", "collective.type", "collective.op", "collective.count")
    assert descriptors == {("2", "1", "3", "3"), ("2", "4", "1", "3000")}
    assert ("8", "1") in rows(packets, "collective", "collective.root")
    assert ("7", "hits", "-5") in rows(packets, "request", "key", "word")
    # What the hosts send, and what this leaf has made of its two hosts' records.
    assert rows(packets, "item.key", "item.integer", "item.double") >= {
        ("ab", "-3", "1.5"),
        ("cd", str(2**60), "0.1"),
    }
    assert {key for (key,) in rows(packets, "item.key")} == {"ab", "cd"}
    assert rows(packets, "item") == {("251",), ("252",), ("253",), ("254",)}
    assert all("kind" in packet for packet in packets)
    assert not rows(packets, "guessed") and not rows(packets, "unknown")
    assert not [text for (text,) in rows(packets, "_ws.expert.message") if re.search("Lua|Malformed", text)]


def test_damaged_and_truncated_datagrams_raise_no_error(capture, tmp_path):
    variants = [["-E", "0.01", "-o", "42", "--seed", "1"], ["-E", "0.1", "-o", "74", "--seed", "2"]]
    variants += [["-s", size] for size in (60, 77, 95, 130)]
    files = [tmp_path / f"{i}.pcapng" for i in range(len(variants))]
    for options, file in zip(variants, files, strict=True):
        run(["editcap", *options, capture, file])
    run(["mergecap", "-a", "-w", tmp_path / "all.pcapng", *files])
    packets = decode(tmp_path / "all.pcapng", "_ws.lua.error _ws.expert.message", "trib || _ws.lua.error")
    messages = {text for packet in packets for text in packet.get("_ws.expert.message", [])}
    assert not [text for text in messages if "Lua" in text] and not rows(packets, "_ws.lua.error")
    assert {"Malformed Tributary datagram", "The capture has only the start of this datagram"} <= messages


@in_lab("--hosts 1")
def record_on_loopback(path):
    work = f"trib atomic cas big {'1' * 1000} {'2' * 1000}; seq 3000 | trib allreduce --rank 0 --size 1"
    with capturing(path, ["dumpcap", "-q", "-P", "-i", "lo", "-f", "udp"], "127.0.0.1"):
        run(["tribd", "--local", "--port", "29000", "--", "sh", "-c", work])


def test_bursts_on_any_port_and_captures_that_lack_or_reorder_datagrams(tmp_path):
    record_on_loopback(path=tmp_path / "lo.pcap")
    fields = "frame.number udp.payload kind stream request key guessed chunk"
    packets = decode(tmp_path / "lo.pcap", fields, "udp.port != 9")
    assert all("kind" in packet for packet in packets)
    assert max(len(packet.get("chunk", [])) for packet in packets) > 1, "a burst of chunks"
    assert rows(packets, "request", "key") == {("4", "big")}

    # Only the shards' datagrams, with the halves of the long request apart and swapped.
    header, frames = read_pcap(tmp_path / "lo.pcap")
    late = []
    for packet in (packet for packet in packets if packet.get("stream", ["0"])[0] != "0"):
        frame = frames[int(packet["frame.number"][0]) - 1]
        halves = [frame[42 + 1232 :], frame[42 : 42 + 1232]] if "request" in packet else [frame[42:]]
        late += [with_payload(frame, half) for half in halves if half]
    packets = decode(write_pcap(tmp_path / "late.pcap", header, late), fields, "trib.guessed")
    assert rows(packets, "request", "key") == {("4", "big")} and rows(packets, "chunk") == {("0",)}


@in_lab("--hosts 1 --encrypt")
def test_encrypted_payloads_are_marked(tmp_path):
    with capturing(tmp_path / "secret.pcapng", ["tribctl", "capture"], "leaf0"):
        run("trib atomic write k v")
    packets = decode(
        tmp_path / "secret.pcapng", "kind protection encrypted trailer message request malformed"
    )
    assert rows(packets, "kind", "protection") == {("3", "2"), ("4", "2")}
    data = [packet for packet in packets if packet["kind"][0] == "9"]
    assert data and all(packet.keys() == {"kind", "encrypted", "trailer"} for packet in data)

"""The second client, in test/second, beside libtrib and `trib`.

A failure here means that the protocol's pages are wrong, or that the wire format has changed.
"""

import ctypes as c
import os
import random
import re
import socket
import struct
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path
from unittest import mock

import libtrib as trib
import numpy as np
import pytest
from cases import COLLECTIVES, REDUCTIONS, connect_on
from homes import LocalHome, await_row

from harness import background, in_lab, run, tribctl, wait_for
from manual.pages import examples
from second import collectives
from second.combine import Combine
from second.connection import Connection
from second.group import Group
from second.handshake import Settings
from second.member import Member, Place
from second.space import (
    BUSY,
    CHANGED,
    EXISTED,
    GRANT,
    INVALID,
    LAPSE,
    MESSAGE,
    QUEUED,
    SHARED,
    TRY,
    Code,
    Space,
)
from second.wire import Failure, Header

SUM_I64 = collectives.Reduction(type=2, operator=1, element=8)


@pytest.fixture
def switch(tmp_path):
    """`tribd --local`, with two workers."""
    with LocalHome(tmp_path / "state") as home:
        os.environ["TRIB_JOIN_TIMEOUT"] = "30"
        yield home


def connect(**settings):
    host, _, port = os.environ["TRIB_SWITCH"].partition(":")
    if os.environ.get("TRIB_KEY_FILE", "none") != "none":
        settings.setdefault(
            "key", bytes.fromhex(Path(os.environ["TRIB_KEY_FILE"], "default.key").read_text())
        )
    return Connection((socket.gethostbyname(host), int(port or 7640)), Settings(**settings))


def join(connection, name, rank, size):
    return Group(connection, Place(os.environ["TRIB_JOB"], name, rank, size))


def group_row(name, switch=None):
    return next(row for row in tribctl("group", switch) if row["name"] == name)


def added(blocks):
    return sum(np.frombuffer(block, "<i8") for block in blocks).tobytes()


class Call:
    """A collective with random blocks of about `size` bytes: those that each rank gives, and must get."""

    def __init__(self, name, ranks, size, root):
        self.name, self.root, self.varying = name, root, name.endswith("v")
        self.kind = name.removesuffix("v")
        draw, every = random.Random(f"{name} {size}"), range(ranks)

        def draw_size():
            return draw.randint(size // 16, size // 8) * 8 if self.varying else size

        by_target = [draw_size() for _ in every]
        block = [
            [draw.randbytes(by_target[to] if name in REDUCTIONS else draw_size()) for to in every]
            for _ in every
        ]
        for_root = [row[root] for row in block]
        share = {
            "allreduce": lambda n: ([for_root[n]], [added(for_root)]),
            "reduce": lambda n: ([for_root[n]], [added(for_root)] if n == root else []),
            "reduce_scatter": lambda n: (block[n], [added(row[n] for row in block)]),
            "broadcast": lambda n: ([for_root[n]], [for_root[root]]),
            "gather": lambda n: ([for_root[n]], for_root if n == root else []),
            "scatter": lambda n: (block[n] if n == root else [], [block[root][n]]),
            "allgather": lambda n: ([for_root[n]], for_root),
            "alltoall": lambda n: (block[n], [row[n] for row in block]),
        }[self.kind]
        self.gives, self.gets = zip(*map(share, every), strict=True)

    def by_second(self, group, rank):
        gives, sizes, root = self.gives[rank], [len(block) for block in self.gets[rank]], self.root
        if self.name == "alltoallv":
            return b"".join(collectives.alltoallv(group, gives, sizes))
        if self.name == "gather":
            sizes = [len(gives[0])] * len(self.gives)
        arguments = {
            "allreduce": lambda: (gives[0], SUM_I64),
            "reduce": lambda: (gives[0], SUM_I64, root),
            "reduce_scatter": lambda: (gives, SUM_I64, self.varying),
            "broadcast": lambda: (gives[0], root),
            "gather": lambda: (gives[0], sizes, root, self.varying),
            "scatter": lambda: (gives, sizes[0], root, self.varying),
            "allgather": lambda: (gives[0], sizes, self.varying),
            "alltoall": lambda: (gives,),
        }[self.kind]()
        result = getattr(collectives, self.kind)(group, *arguments)
        return b"".join(result) if isinstance(result, list) else result

    def by_libtrib(self, group, rank):
        gives, gets = ([len(block) for block in side[rank]] for side in (self.gives, self.gets))
        data, out = np.frombuffer(b"".join(self.gives[rank]), "u1").copy(), np.zeros(sum(gets), "u1")
        size, count = c.c_size_t((gives or gets)[0]), c.c_size_t((gives or gets)[0] // 8)

        def blocks(sizes):
            return np.array([(sum(sizes[:n]), size) for n, size in enumerate(sizes)], np.uintp)

        arguments = {
            "allreduce": (data, out, count, trib.I64, trib.SUM),
            "reduce": (data, out, count, trib.I64, trib.SUM, self.root),
            "reduce_scatter": (data, out, count, trib.I64, trib.SUM),
            "reduce_scatterv": (data, out, np.array(gives, np.uintp) // 8, trib.I64, trib.SUM),
            "broadcast": (data, size, self.root),
            "gather": (data, out, size, self.root),
            "gatherv": (data, size, out, blocks(gets), self.root),
            "scatter": (data, out, size, self.root),
            "scatterv": (data, blocks(gives), out, c.c_size_t(len(out)), self.root),
            "allgather": (data, out, size),
            "allgatherv": (data, out, blocks(gets)),
            "alltoall": (data, out, size),
            "alltoallv": (data, blocks(gives), out, blocks(gets)),
        }[self.name]
        trib.do(self.name, group, *arguments)
        return (data if self.name == "broadcast" else out).tobytes()


def run_mixed(hosts, calls):
    """`hosts` has "second" for a rank of the second client, and else where a rank of libtrib runs."""

    def play(rank):
        if hosts[rank] == "second":
            connection = connect()
            group = join(connection, "mixed", rank, len(hosts))
            collectives.barrier(group)
            results = [call.by_second(group, rank) for call in calls]
            group.leave()
            connection.close()
        else:
            connection = connect_on(hosts[rank])
            group = trib.make(
                "group_join", connection, c.byref(trib.group_options("mixed", rank, len(hosts)))
            )
            trib.do("barrier", group)
            results = [call.by_libtrib(group, rank) for call in calls]
            trib.do("disconnect", connection)
        for call, result in zip(calls, results, strict=True):
            assert result == b"".join(call.gets[rank]), f"{call.name} of {len(result)} bytes on rank {rank}"
        return connection

    connections = trib.in_threads(play, range(len(hosts)))
    return [each for each in connections if isinstance(each, Connection)]


def test_an_allreduce_with_the_trib_command(switch):
    with (
        background("echo 1 2 -3 | trib allreduce --type i64 --rank 1 --size 2") as other,
        closing(connect()) as own,
    ):
        group = join(own, "world", 0, 2)
        total = collectives.allreduce(group, np.array([10, 20, 30], "<i8").tobytes(), SUM_I64)
        group.leave()
        assert list(np.frombuffer(total, "<i8")) == [11, 22, 27]
        assert other.communicate(timeout=30)[0].split() == ["11", "22", "27"]
    assert group_row("world")["out_bytes"] == 2 * (16 + 24)


def test_types_and_operators_have_their_numbers(switch):
    """This rank has 12 and the other 10, in struct's format. 0x4140 is 12 as a bf16."""
    rows = [
        ("i32", 1, "sum", 1, "i", [12], [22]),
        ("i64", 2, "min", 2, "q", [12], [10]),
        ("f32", 3, "minloc", 5, "fi", [12, 0], [10, 1]),
        ("f64", 4, "maxloc", 6, "di4x", [12, 0], [12, 0]),
        ("i8", 5, "prod", 4, "b", [12], [120]),
        ("i16", 6, "land", 7, "h", [12], [1]),
        ("u8", 7, "lor", 8, "B", [12], [1]),
        ("u16", 8, "lxor", 9, "H", [12], [0]),
        ("u32", 9, "band", 10, "I", [12], [12 & 10]),
        ("u64", 10, "bor", 11, "Q", [12], [12 | 10]),
        ("u64", 10, "bxor", 12, "Q", [12], [12 ^ 10]),
        ("f16", 11, "avg", 13, "e", [12], [11]),
        ("bf16", 12, "max", 3, "H", [0x4140], [0x4140]),
        ("f32-as-f16", 13, "sum", 1, "e", [12], [22]),
        ("f32-as-bf16", 14, "min", 2, "H", [0x4140], [0x4120]),
    ]
    with closing(connect()) as connection:
        for kind, kind_number, op, op_number, form, own, expected in rows:
            name, element = f"{kind}-{op}", struct.Struct(f"<{form}")
            with background(
                f"echo 10 | trib allreduce --type {kind} --op {op} --group {name} --rank 1 --size 2"
            ):
                group = join(connection, name, 0, 2)
                how = collectives.Reduction(kind_number, op_number, element.size)
                assert collectives.allreduce(group, element.pack(*own), how) == element.pack(*expected), name
                group.leave()


@pytest.mark.parametrize(("ranks", "root"), [(1, 0), (5, 3), (8, 1)])
def test_every_collective_beside_libtrib(switch, ranks, root):
    """The sizes lie on both sides of each bound between two plans."""
    sizes = (0, 8, 256, 264, 704, 712, 1408, 1416, 1432, 6000, 30_000)
    calls = [Call(name, ranks, size, root) for size in sizes for name in COLLECTIVES]
    run_mixed([None if rank % 3 else "second" for rank in range(ranks)], calls)
    assert group_row("mixed")["operations"] > len(calls)


def test_a_large_allreduce_takes_every_lane_and_waits_for_credit(switch):
    size = 4_000_000  # more than a window of 1,024 chunks for each lane
    (second,) = run_mixed(["second", None], [Call("allreduce", 2, size, 0)])
    assert sorted(second.paths) == [0, 1, 2]
    assert group_row("mixed")["out_bytes"] == 2 * (size + 2 * 16)


def test_an_alltoall_of_several_stages(switch):
    size = 128 * 44 * 1440 + 8
    run_mixed(["second", None], [Call("alltoall", 2, size, 0)])
    assert group_row("mixed")["out_bytes"] == 2 * (size + 3 * 16)  # the barrier's descriptor, and two more


@in_lab("--hosts 4 --leaves 2 --workers 2 --loss 3 --encrypt")
def test_encrypted_collectives_through_a_tree_that_loses_datagrams():
    os.environ["TRIB_JOB"] = "lossy"
    calls = [Call(name, 4, size, 2) for size in (200, 3000) for name in COLLECTIVES]
    (second,) = run_mixed([1, "second", 2, 3], [*calls, Call("allreduce", 4, 1_000_000, 0)])
    assert second.peer.name == "leaf0" and second.peer.ciphers
    assert sum(path.resent for path in second.paths.values()) > 0
    assert group_row("mixed", "spine0")["out_bytes"] >= 2 * 1_000_000


def test_a_group_outlasts_its_switch(switch):
    before, after = Call("allreduce", 2, 100_000, 0), Call("allreduce", 2, 200_000, 0)

    def by_libtrib():
        client = connect_on(None)
        group = trib.make("group_join", client, c.byref(trib.group_options("mixed", 1, 2)))
        results = [call.by_libtrib(group, 1) for call in (before, after)]
        trib.do("disconnect", client)
        return results

    def by_second():
        with closing(connect()) as connection:
            group = join(connection, "mixed", 0, 2)
            results = [before.by_second(group, 0)]
            switch.restart()
            results.append(after.by_second(group, 0))
            group.leave()
        assert group.seal.epoch > 1
        return results

    for results in trib.in_threads(lambda play: play(), (by_libtrib, by_second)):
        assert results == [*before.gets[0], *after.gets[0]]
    assert group_row("mixed")["out_bytes"] >= 2 * 200_000


def test_failures_arrive_with_their_status(switch):
    with closing(connect(patience_ms=1)) as hasty, pytest.raises(Failure, match=r"status 6: .*rank 1"):
        join(hasty, "lonely", 0, 2)
    with closing(connect()) as connection:
        with background("echo 1 | trib allreduce --rank 1 --size 2"):
            group = join(connection, "world", 0, 2)
            with pytest.raises(Failure, match=r"status 7: .*barrier"):
                collectives.barrier(group)
        with pytest.raises(Failure, match=r"status 5: .*nowhere"):
            Space(connection, "nowhere")


def test_pings_keep_a_connection_while_a_silent_one_ends(switch):
    with closing(connect(timeout_ms=1000)) as idle, ThreadPoolExecutor() as threads:
        silent = Space(connect(timeout_ms=1000))
        ended = threads.submit(wait_for, lambda: len(tribctl("connection")) == 1, "a connection to end")
        idle.wait(ended.done)
        assert ended.result() and Space(idle).ask(Code.NEXT, b"ids", 1).words[0] == 1
        with pytest.raises((ConnectionResetError, TimeoutError)):
            silent.ask(Code.NEXT, b"ids", 1)


def test_an_offer_names_a_rank_beyond_the_first_word(switch):
    with closing(connect()) as connection:
        Member(connection, Place("job", "wide", 65, 70))
        connection.wait(lambda: tribctl("group"))
        assert group_row("wide")["waiting_for"] == ["ranks 0-64, 66-69"]


def test_the_switch_bears_with_a_later_release(switch):
    connection = connect()
    plain_tell = connection.tell
    connection.paths[0].emit(Header(kind=12))
    connection.tell(200, b"an optional message")
    with mock.patch.object(connection, "tell", lambda kind, fields: plain_tell(kind, fields + b"more" * 600)):
        group = join(connection, "later", 0, 1)
        space = Space(connection)
    collectives.barrier(group)
    assert space.ask(99, b"ids").outcome == INVALID
    assert space.ask(Code.NEXT, b"ids", 1, 2, 3, 4, data=b"more").words[0] == 1

    connection.tell(127, b"a message that must be understood")
    with pytest.raises(ConnectionResetError):
        connection.wait(lambda: False)


def shown_datagrams():
    """The page's exchange, as patterns for hexadecimal. A * marks a line that differs between runs."""
    for datagram in examples("protocol.md", "text")[0].split("\n\n"):
        _title, header, *lines = datagram.splitlines()
        header = "".join(header.split())
        pattern = f"b1.{header[3]}.{{28}}{header[32:48]}.{{16}}"  # the kind, stream, code and offset
        for line in lines:
            shown, meaning = re.split(r"  +", line.strip(), maxsplit=1)
            digits = shown.replace(" ", "")
            pattern += "(00)+" if shown == "00..." else "." * len(digits) if meaning[0] == "*" else digits
        yield pattern


def test_the_exchange_on_the_page_is_a_real_one(tmp_path):
    seen = []

    class Recorder(socket.socket):
        def sendto(self, datagram, address):
            seen.append(datagram.hex())
            return super().sendto(datagram, address)

        def recvfrom(self, *arguments):
            datagram, address = super().recvfrom(*arguments)
            seen.append(datagram.hex())
            return datagram, address

    other = "echo 10 | trib allreduce --type i64 --job j --group g --rank 1 --size 2"
    with LocalHome(tmp_path, "--workers 1"), background(other), mock.patch("socket.socket", Recorder):
        connection = connect()
        group = Group(connection, Place("j", "g", 0, 2))
        collectives.allreduce(group, (32).to_bytes(8, "little"), SUM_I64)
        group.leave()
        connection.close()
    patterns = list(shown_datagrams())
    assert len(patterns) >= 8
    for pattern in patterns:
        assert any(re.fullmatch(pattern, datagram) for datagram in seen), f"{pattern} is not in {seen}"


@in_lab("--hosts 2 --leaves 2 --workers 3 --loss 3 --tenant default")
def test_numbers_and_keys_are_shared_with_trib_through_loss():
    """The second client is on h1, so its leaf sends it on to the home. Both ask for the tenant's key."""
    with open("/run/netns/h1") as namespace:
        assert c.CDLL(None).setns(namespace.fileno(), 0) == 0
    with pytest.raises(Failure, match="status 5"):
        connect(key=bytes(range(32)))
    with closing(connect()) as leaf, closing(Space(leaf)) as space:
        assert [row["protection"] for row in tribctl("connection", "leaf1") if row["kind"] == "host"] == [
            "key"
        ]
        assert (leaf.peer.name, space.connection.peer.name) == ("leaf1", "leaf0")
        assert run("trib seq next ids").stdout == "1\n"
        pipes = [space.start(Code.NEXT, b"ids", [2]) for _ in range(5000)]
        assert [space.finish(pipe).words[0] for pipe in pipes] == list(range(2, 10_002, 2))
        assert space.ask(Code.ADVANCE, b"ids", 20_000).words[0] == 20_000
        assert run("trib seq next ids; trib atomic faa hits 5").stdout == "20001\n0\n"

        assert space.ask(Code.FAA, b"hits", -7)[1:3] == (EXISTED | CHANGED, (5, 0, 0, 0))
        assert space.ask(Code.CAADD, b"hits", 1, 0, 0, 2)[1:3] == (EXISTED, (2**64 - 2, 0, 0, 0))
        assert space.ask(Code.CAS, b"hits", 1 + 1, data=b"9" + b"new").data == b"-2"
        assert space.ask(Code.CAS, b"hits", 1 + 2, data=b"-2" + b"new").outcome == EXISTED | CHANGED
        assert run("trib atomic read hits").stdout == "new\n"
        assert space.ask(Code.DELETE, b"hits").outcome == EXISTED | CHANGED
        assert space.ask(Code.READ, b"hits").outcome == 0

        names = sorted(b"key %d" % n for n in range(1500))
        for pipe in [space.start(Code.WRITE, name, data=name.upper()) for name in names]:
            assert space.finish(pipe).outcome == CHANGED
        assert space.keys(b"key") == names
        assert run(["trib", "atomic", "read", "key 77"]).stdout == "KEY 77\n"


def test_integer_operators_and_times_to_live(switch):
    results = {
        Code.CAADD: 12 + 10,
        Code.CASUB: 12 - 10,
        Code.FAA: 12 + 10,
        Code.FASUB: 12 - 10,
        Code.FAOR: 12 | 10,
        Code.FAAND: 12 & 10,
        Code.FANAND: ~(12 & 10),
        Code.FAXOR: 12 ^ 10,
    }
    with closing(connect()) as connection, closing(Space(connection, "volatile")) as space:
        for code, result in results.items():
            space.ask(Code.WRITE, b"n", data=b"12")
            assert space.ask(code, b"n", 10, 900_000, 13, 3).words[0] == 12  # CAADD and CASUB: if <= 13
            read = space.ask(Code.READ, b"n")
            assert int(read.data) == result and 800_000 < read.words[0] <= 900_000


def test_a_shared_lock_is_reclaimed_on_a_new_connection(switch):
    with closing(connect()) as connection:
        token = Space(connection).ask(Code.ACQUIRE, b"door", 1, SHARED).words[0]
    run("trib lock --shared --timeout 0 door -- true")
    run("trib lock --timeout 0 door -- true", status=3)
    with closing(connect()) as connection, closing(Space(connection)) as space:
        assert space.ask(Code.RECLAIM, b"door", 5, SHARED, token)[1:3] == (0, (token, 0, 0, 0))
    run("trib lock door -- true", timeout=8)  # CLOSE gave it up before its lease of 10 s ended


def test_a_lock_passes_between_the_clients(switch):
    with closing(connect()) as connection, closing(Space(connection)) as space:
        first = space.ask(Code.ACQUIRE, b"door", 1).words[0]
        with background("trib lock door -- sh -c 'printenv TRIB_FENCE; cat'") as other:
            await_row("lock", "door", token=first, waiters=1)
            assert space.ask(Code.RENEW, b"", shard=space.shard_of(b"door")).outcome == 0
            assert space.ask(Code.RELEASE, b"door", 1).outcome == 0
            second = int(other.stdout.readline())
            assert space.ask(Code.ACQUIRE, b"door", 2, TRY).outcome == BUSY
            assert space.ask(Code.ACQUIRE, b"door", 3).outcome == QUEUED
            other.stdin.close()
            grant = space.next_news()
        assert (grant.code, grant.words[0]) == (GRANT, 3)
        assert first < second < grant.words[1]

        with closing(Space(connection, "volatile", lease_ms=100)) as brief:
            assert brief.ask(Code.ACQUIRE, b"door", 1).outcome == 0
            assert brief.next_news().code == LAPSE


def test_a_topic_orders_both_clients_messages(switch):
    with closing(connect()) as connection, closing(Space(connection)) as space:
        assert space.ask(Code.SUBSCRIBE, b"news", 7, 1).words[0] == 1
        assert run("trib publish news one").stdout == "1\n"
        assert space.ask(Code.PUBLISH, b"news", data=b"two").words[0] == 2
        assert space.next_news() == (MESSAGE, 0, (7, 1, 0, 0), b"one")
        assert space.ask(Code.CREDIT, b"news", 7, 2).outcome == 0
        assert space.next_news() == (MESSAGE, 0, (7, 2, 0, 0), b"two")
        assert space.ask(Code.UNSUBSCRIBE, b"news", 7).outcome == 0
        assert run("trib subscribe --from 1 --count 2 news").stdout == "1\tone\n2\ttwo\n"


@pytest.mark.parametrize("receivers", [1, 2])
def test_a_combine_with_the_trib_command(switch, receivers, tmp_path):
    draw = random.Random(receivers)
    keys = [f"key{n}" for n in range(3000)] + [f"{n}long" * 120 for n in range(8)]
    own, others = (
        [(key, draw.randint(-(2**60), 2**60) >> draw.randrange(61)) for key in keys] for _ in range(2)
    )
    (tmp_path / "records").write_text("".join(f"{key}\t{value}\n" for key, value in others))
    command = f"trib combine --rank 1 --size 2 --receivers {receivers} {tmp_path}/records > {tmp_path}/totals"
    with background(command) as other, closing(connect()) as connection:
        combine = Combine(connection, Place(os.environ["TRIB_JOB"], "combine", 0, 2), receivers, fields=1)
        got = [
            (key.decode(), total) for key, (total,) in combine.run((k.encode(), [v]) for k, v in own).items()
        ]
        assert other.wait(30) == 0, other.stderr.read()
    got += [
        (key, int(total)) for key, total in map(str.split, (tmp_path / "totals").read_text().splitlines())
    ]
    expected = Counter(dict(own))
    expected.update(dict(others))
    assert sorted(got) == sorted(expected.items())
    assert group_row("combine")["records_merged"] > 2000
    assert combine.merged > 2000 / receivers

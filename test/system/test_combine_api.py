"""The combine of trib.h. Each test is one process that holds all the ranks."""

import ctypes as c
import math
import os
import random
import struct
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import combines
import libtrib as trib
import numpy as np
import pytest
from combines import (
    AND,
    COUNT,
    MAX,
    MAX_F64,
    MIN,
    MIN_F64,
    OR,
    SUM,
    SUM_F64,
    XOR,
    Failed,
    Rank,
    open_ranks,
    row_of,
)
from jobs import MIB, Status, on_loopback, pool, wait_until_freed
from libtrib import call, connect, do, in_threads

from harness import wait_for

BIGGEST = 2**63 - 1


def application(options=""):
    return on_loopback(options, prefix=trib.interpreter_prefix())


def failure_of(action, *arguments, **options):
    with pytest.raises(Failed) as caught:
        action(*arguments, **options)
    return caught.value.status, str(caught.value)


def exchange(ranks, records_by_rank):
    """What each rank receives."""
    for rank, records in zip(ranks, records_by_rank, strict=True):
        rank.send(records)
        rank.finish()
    return [rank.receive() for rank in ranks]


def close(ranks):
    for rank in ranks:
        rank.close()
    return row_of(ranks[0].name, "ended")


def bits(value):
    return struct.pack("<d", value)


def check_every_operator():
    draw = random.Random(1)
    keys = [
        b"",
        b"\0",
        b"\0\0",
        *(draw.randbytes(size) for size in (1, 7, 16, 17, 249, 250, 251, 5000, 65535)),
    ]
    sent = [[(key, *(draw.randint(-(2**50), 2**50) for _ in range(7))) for key in keys * 3] for _ in range(3)]
    ranks = open_ranks(3, fields=(SUM, COUNT, MIN, MAX, AND, OR, XOR), receivers=2)
    received = exchange(ranks, sent)
    expected = []
    for key in keys:
        s, n, low, high, a, o, x = np.array([r[1:] for part in sent for r in part if r[0] == key]).T
        bitwise = np.bitwise_and.reduce(a), np.bitwise_or.reduce(o), np.bitwise_xor.reduce(x)
        expected.append((key, s.sum(), len(n), low.min(), high.max(), *bitwise))
    assert sorted(received[0] + received[1]) == sorted(expected) and not received[2]
    for number, records in enumerate(received):
        for key, *_ in records:
            assert call("combine_receiver_of", ranks[2].handle, key, c.c_size_t(len(key))) == number
    short = sum(len(key) <= ranks[0].info().merged_key_max for key in keys)
    assert sum(rank.info().records_merged for rank in ranks) == 8 * short == 8 * (len(keys) - 3)
    row = close(ranks)
    assert (row["records_in"], row["records_merged"]) == (9 * len(keys), 8 * short)
    assert row["records_out"] == row["records_in"] - row["records_merged"]


def check_doubles():
    odd_nan = struct.unpack("<d", b"\x01\0\0\0\0\0\xf8\xff")[0]
    nan, inf = math.nan, math.inf
    cases = {
        b"zeros": ([0.0, -0.0], (0.0, -0.0, 0.0)),
        b"negative zeros": ([-0.0, -0.0], (-0.0, -0.0, -0.0)),
        b"nan": ([1.5, odd_nan, -inf], (nan, nan, nan)),
        b"lone nan": ([odd_nan], (nan, nan, nan)),
        b"infinities": ([inf, -inf], (nan, -inf, inf)),
        b"plain": ([-2.5, -0.25, 8.0], (5.25, -2.5, 8.0)),
    }
    ranks = open_ranks(1, fields=(SUM_F64, MIN_F64, MAX_F64))
    (received,) = exchange(ranks, [[(key, v, v, v) for key, (values, _) in cases.items() for v in values]])
    assert {key: list(map(bits, values)) for key, *values in received} == {
        key: list(map(bits, result)) for key, (_, result) in cases.items()
    }
    close(ranks)


def check_overflow():
    swings = [(b"k", BIGGEST)] * 3 + [(b"k", -BIGGEST)] * 2
    for records in (swings, swings[::-1]):
        ranks = open_ranks(1)
        assert exchange(ranks, [records]) == [[(b"k", BIGGEST)]]
        close(ranks)
    ranks = open_ranks(1, partial=1)
    assert sum(value for _, value in exchange(ranks, [swings[:3]])[0]) == 3 * BIGGEST
    close(ranks)
    for last in (BIGGEST, -BIGGEST - 1):
        ranks = open_ranks(1)
        status, text = failure_of(exchange, ranks, [[(b"big\n", last), (b"big\n", 1 if last > 0 else -1)]])
        assert status == combines.OVERFLOW and '"big\\x0a"' in text
        assert failure_of(ranks[0].close)[0] == combines.OVERFLOW


@pytest.mark.sanitize
@application("--workers 2")
def test_results():
    check_every_operator()
    check_doubles()
    check_overflow()
    ranks = open_ranks(2, fields=(), receivers=1)
    assert sorted(exchange(ranks, [[(b"a",), (b"b",)], [(b"a",)]])[0]) == [(b"a",), (b"b",)]
    assert close(ranks)["records_merged"] == 1
    wait_until_freed()


@pytest.mark.sanitize
@application()
def test_many_short_combines_at_once_on_one_client():
    client = connect()

    def shuffle(number):
        ranks = open_ranks(3, client, receivers=1, partial=1)
        received = exchange(ranks, [[(b"%d" % key, number) for key in range(50)]] * 3)
        assert Counter(received[0]) == Counter((b"%d" % key, 3 * number) for key in range(50))
        for rank in ranks:
            rank.close()

    with ThreadPoolExecutor(8) as threads:
        list(threads.map(shuffle, range(100)))
    wait_until_freed()


@pytest.mark.sanitize
@application("--pool 200K")
def test_a_receiver_spills_past_its_memory(tmp_path):
    keys = np.random.default_rng(1).integers(0, 900_000, 1_200_000)
    (rank,) = open_ranks(1, memory=MIB, spill_directory=bytes(tmp_path))
    rank.send_numbers(keys)
    rank.finish()
    assert np.array_equal(rank.receive_numbers(900_000), np.bincount(keys, minlength=900_000))
    # Entries take 32 bytes, so more than this shows that files were dealt out again.
    assert rank.info().bytes_spilled > 32 * len(keys) and not os.listdir(tmp_path)
    rank.close()

    receiver, sender = open_ranks(2, receivers=1, memory=MIB, spill_directory=bytes(tmp_path / "absent"))
    assert "absent" in failure_of(sender.send_numbers, keys)[1]
    status, text = failure_of(receiver.receive)
    assert status == Status.SYSTEM and "No such file" in text


@application("--pool 2M")
def test_a_slow_receiver_holds_senders_back_and_hot_keys_stay_in_a_full_table():
    cold = np.arange(1_000_000) + 1000
    # The hot keys come only once the table is full.
    keys = np.concatenate([cold[:200_000], np.column_stack([cold[200_000:], cold[200_000:] % 1000]).ravel()])
    receiver, sender = open_ranks(2, receivers=1, partial=1)
    receiver.finish()
    with ThreadPoolExecutor(1) as thread:
        sending = thread.submit(lambda: (sender.send_numbers(keys), sender.finish()))
        wait_for(lambda: "rank 0" in row_of(sender.name, "active")["waiting_for"], "the receiver to be named")
        assert sender.info().bytes_sent < 6 * MIB and not sending.done()
        assert np.array_equal(receiver.receive_numbers(0), np.bincount(keys))
        sending.result()
    assert close([receiver, sender])["records_merged"] > 0.9 * 800_000


@application("--pool 128M")
def test_a_table_grows_to_a_million_keys_and_shrinks_for_another_combine():
    def fill(count):
        (rank,) = open_ranks(1)
        rank.send_numbers(np.arange(count).repeat(2))
        return rank

    def held(rank):
        return pool("group", name=rank.name)["held_bytes"]

    first = fill(1_500_000)
    wait_for(lambda: row_of(first.name, "active")["records_merged"] > 1_450_000, "the pairs to merge")
    assert row_of(first.name, "active")["records_out"] < 15_000 and held(first) > 64 * MIB
    second = fill(1_500_000)
    wait_for(lambda: held(first) < 64 * MIB and held(second) > 40 * MIB, "the pool to be shared")
    for rank in (first, second):
        rank.finish()
        assert np.array_equal(rank.receive_numbers(0), np.full(1_500_000, 2))
        rank.close()
    wait_until_freed()


@application("--pool 2M")
def test_a_stalled_combine_loses_its_memory_only_when_others_cannot_start():
    client = connect()
    receiver, sender = open_ranks(2, client, receivers=1, partial=1)
    with ThreadPoolExecutor(1) as thread:
        sending = thread.submit(failure_of, sender.send_numbers, np.arange(1_000_000))
        wait_for(lambda: "rank 0" in row_of(sender.name, "active")["waiting_for"], "the combine to stall")
        ranks = open_ranks(1, client)
        assert exchange(ranks, [[(b"k", 1)] * 2]) == [[(b"k", 2)]] and not sending.done()
        close(ranks)
        others = [open_ranks(1, client) for _ in range(10)]
        status, text = sending.result()
    assert status == Status.REFUSED and "took back the memory of the stalled combine" in text
    assert all(exchange(ranks, [[(b"k", 1)]]) == [[(b"k", 1)]] for ranks in others)
    assert failure_of(receiver.receive)[0] == Status.REFUSED


@application()
def test_keys_that_never_repeat_are_not_held_back():
    (rank,) = open_ranks(1)
    rank.send_numbers(np.arange(500_000))
    wait_for(lambda: rank.info().records_received > 380_000, "records to arrive before the end")
    rank.send_numbers(np.arange(500_000) % 50_000 + 500_000)
    rank.finish()
    assert rank.receive_numbers(0).sum() == 1_000_000
    assert close([rank])["records_merged"] > 300_000  # merging has resumed


def check_wrong_arguments(client):
    def open_with(**how):
        return failure_of(Rank, client, "wrong", 0, 1, **how)

    for how, words in (
        ({"fields": (SUM,) * 33}, "32 fields at most"),
        ({"fields": (11,)}, "no trib_field"),
        ({"receivers": 2}, "cannot have 2 receivers"),
        ({"memory": 1000}, "at least 1 MiB"),
    ):
        status, text = open_with(**how)
        assert status == Status.ARGUMENT and words in text
    (rank,) = open_ranks(1, client)
    assert "65536 bytes" in failure_of(rank.send, [(b"fine", 1), (bytes(65536), 1)])[1]
    assert "no receiver" in failure_of(rank.send, [(b"k", 1)], 1)[1]
    rank.finish()
    assert "already finished" in failure_of(rank.send, [(b"k", 1)])[1]
    assert rank.receive() == []
    rank.close()


def check_disagreements(client):
    def open_as(case):
        name, rank, how = case
        if how is not None:
            return failure_of(Rank, client, name, rank, 2, **how)
        status = call("group_join", client, c.byref(trib.group_options(name, rank, 2)), c.byref(c.c_void_p()))
        return status, trib.last_error()

    odd = {"fields": {"fields": (MIN, SUM_F64)}, "receivers": {"receivers": 1}, "kind": None}
    words = ["(min, sum of f64) for 2 receivers", "(sum) for 1 receiver", "joined for collectives"]
    outcomes = in_threads(open_as, [(name, r, how if r else {}) for name, how in odd.items() for r in (0, 1)])
    for number, (status, text) in enumerate(outcomes):
        assert status == Status.MISMATCH and "rank 0 opened a combine of (sum) for 2 receivers" in text
        assert words[number // 2] in text


def check_desertions(client):
    first, second = open_ranks(2, client)
    with ThreadPoolExecutor(2) as threads:
        waiting = [threads.submit(failure_of, rank.receive) for rank in (first, second)]
        do("combine_abort", second.handle)
        assert waiting[0].result() == (
            Status.RANK_LEFT,
            f'combine "{first.name}": rank 1 aborted the combine',
        )
        assert waiting[1].result()[0] == Status.CANCELLED
    assert "aborted" in row_of(first.name, "failed")["reason"]
    wait_until_freed()  # before anyone has closed it
    assert [failure_of(rank.close)[0] for rank in (first, second)] == [Status.RANK_LEFT, Status.CANCELLED]

    first, second = open_ranks(2, client)
    assert failure_of(second.close)[0] == Status.CANCELLED
    assert "rank 1 closed the combine before it had finished" in failure_of(first.receive)[1]
    failure_of(first.close)


def check_interruptions(client):
    own = connect()
    hook = c.CFUNCTYPE(c.c_int, c.c_void_p)(lambda _: 1)
    name = "hooked"
    receiver, sender = in_threads(
        lambda r: Rank((client, own)[r], name, r, 2, receivers=1, partial=1), range(2)
    )
    do("client_set_wait_hook", own, hook, None, 1000)
    assert failure_of(sender.send, [(b"%01000d" % n, 1) for n in range(20_000)])[0] == Status.CANCELLED
    assert "rank 1 gave up" in failure_of(receiver.receive)[1]
    assert failure_of(Rank, own, "alone", 0, 2)[0] == Status.CANCELLED
    assert call("disconnect", own) == Status.CANCELLED  # it closes the sender's combine
    failure_of(receiver.close)


@pytest.mark.sanitize
@application()
def test_errors_name_their_cause():
    client = connect()
    check_wrong_arguments(client)
    check_disagreements(client)
    check_desertions(client)
    check_interruptions(client)
    wait_until_freed()

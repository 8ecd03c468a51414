"""Sequences, topics, locks, atomics and combine."""

import os
import random
from collections import defaultdict
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest

import trib
from harness import in_lab, run, wait_for


def test_sequences_and_topics(client, unique, switch):
    space = client.space()
    assert [space.next(unique), space.next(unique, 10), space.advance(unique, 2**63)] == [1, 2, 2**63]
    assert run(["trib", "seq", "--switch", switch, "next", unique]).stdout == f"{2**63 + 1}\n"
    with space.subscribe(unique) as news:
        with pytest.raises(TimeoutError, match="no message came"):
            news.receive(0.01)
        assert [space.publish(unique, message) for message in ("größe", b"\0\1", b"")] == [1, 2, 3]
        assert [next(news).data for _ in range(3)] == ["größe".encode(), b"\0\1", b""]
    assert space.subscribe(unique, 2).receive() == trib.Message(2, b"\0\1")


def test_calls(client, unique):
    space, key = client.space(), unique.encode() + b"\0\xff"
    assert space.call("ratelimit", key, 2) == trib.CallResult(yes=True, found=False, reply=b"1")
    assert space.call("ratelimit", key) == trib.CallResult(yes=True, found=True, reply=b"0")
    assert not space.call("ratelimit", key) and space.call("ratelimit", request="0")
    with pytest.raises(trib.RefusedError, match=r'program "ratelimit": .* from 0 to 3'):
        space.call("ratelimit", key, 4)
    with pytest.raises(trib.NotFoundError, match="not loaded"):
        space.call("other")
    with pytest.raises(trib.ArgumentError, match="1025 bytes"):
        space.call("ratelimit", key, bytes(1025))


def test_atomics(client, unique):
    space, key = client.space("volatile"), unique.encode() + b"\0\xff"
    assert not space.info().durable
    with pytest.raises(trib.NotFoundError):
        space.read(key)
    assert [space.cas(key, None, 41), space.cas(key, None, 1), space.add(key), space.read(key)] == [
        True,
        False,
        41,
        b"42",
    ]
    assert not space.atomic("casub", key, operand=50, compare="ge", bound=50).applied
    assert space.atomic("faxor", key, operand=-1).old == 42 and int(space.read(key)) == ~42
    space.write(key, b"", ttl=100)
    assert not space.cas(key, None, "x") and 50 < space.atomic("read", key).ttl <= 100
    assert space.cas(key, b"", "text")
    with pytest.raises(trib.NotAnIntegerError):
        space.add(key)
    assert space.keys(unique) == [key]
    assert [space.delete(key), space.delete(key), space.keys(unique)] == [True, False, []]


def test_numpy_scalars_are_numbers_and_not_their_bytes(client, unique):
    space = client.space()
    space.write(unique, np.int64(-41))
    assert space.read(unique) == b"-41"
    assert space.cas(unique, np.int8(-41), np.uint16(7)) and space.add(unique) == 7
    for fraction in (1.5, np.float32(1.5)):
        with pytest.raises(trib.ArgumentError, match="must be str, bytes or an integer"):
            space.write(unique, fraction)


def test_what_c_would_cut_short_is_refused(client, unique):
    space = client.space()
    for text, call in [
        ("must not hold a NUL", lambda: space.next("a\0b")),
        ("no UTF-8 form", lambda: space.next("\ud800")),
        ("count must be from 0", lambda: space.next(unique, -1)),
        ("operand must be from", lambda: space.add(unique, 2**63)),
        ("must be an integer", lambda: space.add(unique, 1.5)),
        ("must be str or bytes", lambda: space.read(5)),
        ("1024", lambda: space.write(unique, bytes(1025))),
        ("timeout must be from 0", lambda: space.lock(unique, timeout=float("nan"))),
        ("ttl must be more than 0", lambda: space.write(unique, "x", ttl=0)),
        ("no field 'mean'", lambda: client.combine(["mean"])),
    ]:
        with pytest.raises(trib.ArgumentError, match=text):
            call()


def test_locks_exclude(together, client, unique):
    def count(own, _):
        space, tokens = own.space("volatile"), {}
        for _ in range(20):
            with space.lock(unique) as lock:
                assert lock.check() > 0
                value = int(space.read(unique))
                space.write(unique, value + 1)
                tokens[value] = lock.token
        return tokens

    space = client.space("volatile")
    space.write(unique, 0)
    tokens = [token for _, token in sorted(pair for own in together(3, count) for pair in own.items())]
    assert space.read(unique) == b"60" and tokens == sorted(set(tokens))
    with pytest.raises(ZeroDivisionError), space.lock(unique, shared=True), space.lock(unique, shared=True):
        with pytest.raises(trib.TimedOutError, match=unique):
            space.lock(unique, timeout=0)
        _ = 1 / 0
    space.lock(unique, timeout=10).close()


@in_lab("--hosts 1 --encrypt")
def test_a_restart_loses_locks_and_volatile_keys():
    def is_lost():
        try:
            return lock.check() < 0
        except trib.LostError:
            return True

    with pytest.raises(trib.Error, match="key"):
        trib.Client(key_file="none")
    with trib.Client(key_file=Path(os.environ.pop("TRIB_KEY_FILE")), require_encryption=True) as client:
        assert client.info().encrypted
        space = client.space("volatile", lease=0.5)
        space.write("key", "value")
        first = space.publish("topic", "before")
        with pytest.raises(trib.LostError, match='lock "door"'), space.lock("door") as lock:
            run("trib-lab kill")
            wait_for(is_lost)
        run("trib-lab start")
        with pytest.raises(trib.LostError):
            with suppress(trib.UnknownOutcomeError):  # sent before the client learnt of the restart
                space.read("key")
            space.read("key")
        space.accept_loss()
        assert space.keys() == []
        last = space.publish("topic", "after")
        news = space.subscribe("topic", first)
        assert [next(news), next(news)] == [trib.Gap(first, last - first, True), trib.Message(last, b"after")]


def test_combine(together):
    def records(rank):
        rng = random.Random(rank)
        for _ in range(3000):
            value = rng.randrange(-(2**40), 2**40)
            yield b"k" * rng.randrange(3) + bytes(rng.randrange(30)), (value, 0, value, value / 4)

    def be(client, place):
        with client.combine(["sum", "count", "min", "max-f64"], **place) as combine:
            combine.send(records(combine.rank))
            combine.finish()
            got = list(combine)
            assert {combine.receiver_of(key) for key, _ in got} == {combine.rank}
            assert combine.info().records_merged > 0
        return got

    seen = defaultdict(list)
    for key, values in (record for rank in range(3) for record in records(rank)):
        seen[key].append(values[0])
    expected = [(key, (sum(v), len(v), min(v), max(v) / 4)) for key, v in seen.items()]
    assert sorted(record for got in together(3, be) for record in got) == sorted(expected)


def test_combine_edges(client, unique):
    with client.combine([], "distinct", job=unique, rank=0, size=1) as combine:
        combine.send([("a", ()), ("a", ()), ("", ())], receiver=0)
        combine.finish()
        assert sorted(combine) == [(b"", ()), (b"a", ())]
    combine = client.combine(job=unique, rank=0, size=1)
    for bad in (1.5, 2**63, (1, 2)):
        with pytest.raises(trib.ArgumentError, match=r"the key 'a' has .* for the fields \(sum\)"):
            combine.send({"a": bad})
    combine.send([("a", 2**63 - 1), ("a", 1)])
    combine.finish()
    with pytest.raises(trib.TotalOverflowError):
        list(combine)
    combine.abort()

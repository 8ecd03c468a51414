"""Collectives on arrays and other buffers, against NumPy."""

import array
import ctypes
import functools
import gc
import mmap
import tracemalloc
import weakref

import numpy as np
import pytest

import trib
from harness import wait_for

SIZE = 3
FOLDS = {"sum": np.add, "prod": np.multiply, "min": np.minimum, "max": np.maximum}
BITS = {"band": np.bitwise_and, "bor": np.bitwise_or, "bxor": np.bitwise_xor}


def data(seed, count, dtype="f4"):
    values = np.random.default_rng(seed).integers(0, 5, (2, count))
    return (values[0] + 1j * values[1] if np.dtype(dtype).kind == "c" else values[0]).astype(dtype)


def same(got, expected):
    np.testing.assert_array_equal(got, expected, strict=True)


class Waited:
    """group.start, with each request waited for."""

    def __init__(self, group):
        self.group = group

    def __getattr__(self, name):
        return lambda *given, **named: getattr(self.group.start, name)(*given, **named).wait()


@pytest.fixture(params=["blocking", "started"])
def on_ranks(request, together):
    def run(function):
        def be(client, place):
            group = client.join(**place)
            function(group if request.param == "blocking" else Waited(group), group.rank)

        together(SIZE, be)

    return run


def test_reductions(on_ranks):
    cases = [(dtype, op) for dtype in "?bBhHiIlLqQ" for op in FOLDS | BITS]
    cases += [(dtype, op) for dtype in "efd" for op in FOLDS] + [("F", "sum"), ("D", "sum")]

    @on_ranks
    def _(group, rank):
        for dtype, op in cases:
            inputs = [data(r, 900, dtype) for r in range(SIZE)]
            expected = functools.reduce((FOLDS | BITS)[op], inputs)
            group.allreduce(mine := inputs[rank].copy(), op)
            same(mine, expected)
            inputs[rank].flags.writeable = False
            group.reduce(inputs[rank], op, root=1, out=(out := np.zeros_like(mine)))
            same(out, expected if rank == 1 else np.zeros_like(mine))
            group.reduce_scatter(inputs[rank], out := out[:300], op)
            same(out, np.split(expected, SIZE)[rank])
            part = np.split(expected, [100, 100])[rank]
            group.reduce_scatter(inputs[rank], out := np.zeros_like(part), op, counts=[100, 0, 800])
            same(out, part)


def test_movements(on_ranks):
    @on_ranks
    def _(group, rank):
        for counts in (None, [700, 0, 5]):
            blocks = [data(r, count) for r, count in enumerate(counts or [600] * SIZE)]
            whole = np.concatenate(blocks)
            group.allgather(blocks[rank], out := np.zeros_like(whole), counts=counts)
            same(out, whole)
            group.gather(
                blocks[rank], out := np.zeros_like(whole) if rank == 2 else None, root=2, counts=counts
            )
            assert rank != 2 or (out == whole).all()
            group.scatter(whole if rank == 1 else None, out := blocks[rank] * 0, root=1, counts=counts)
            same(out, blocks[rank])
        group.broadcast(text := b"hello" if rank == 2 else bytearray(5), root=2)
        assert text == b"hello"
        group.alltoall(out := np.arange(SIZE) + 10 * rank)
        same(out, np.arange(SIZE) * 10 + rank)
        sent, expected = (
            [data(s * SIZE + t, s + 2 * t) for s, t in pairs]
            for pairs in ([(rank, r) for r in range(SIZE)], [(r, rank) for r in range(SIZE)])
        )
        out = np.concatenate(expected) * 0
        group.alltoall(
            np.concatenate(sent), out, counts=list(map(len, sent)), out_counts=list(map(len, expected))
        )
        same(out, np.concatenate(expected))
        group.barrier()


def test_other_buffers_and_types(on_ranks):
    @on_ranks
    def _(group, rank):
        group.allreduce(numbers := array.array("d", [rank, 1]), "avg")
        assert list(numbers) == [1, 1]
        group.allreduce(numbers := (ctypes.c_int16 * 2)(rank, -1))
        assert list(numbers) == [3, -3]
        with mmap.mmap(-1, 4) as mapped:  # closing fails if the buffer is still held
            mapped[:] = (255).to_bytes(4, "little")
            group.allreduce(mapped, dtype="i32")
            assert int.from_bytes(mapped[:], "little") == 765
        group.allreduce(bits := np.array([0x3F80], np.uint16), dtype="bf16")
        assert bits[0] == np.float32(3).view(np.uint32) >> 16
        group.allreduce(rounded := np.float32([257]), dtype="f32-as-bf16")
        assert rounded[0] == 768
        pairs = np.array([(rank % 2, rank)], np.dtype([("Of", "f8"), ("index", "i4")], align=True))
        group.allreduce(pairs, "maxloc", dtype="f64")
        assert pairs.tolist() == [(1, 1)]
        group.allreduce(scalar := np.array(rank))
        assert scalar == 3
        group.allreduce(np.empty((0, 4)))
        group.allgather(np.array([f"r{rank}"]), names := np.zeros(SIZE, "U2"))
        assert names.tolist() == ["r0", "r1", "r2"]


def test_refusals_name_the_cause_and_leave_the_group_usable(alone):
    four = np.ones(4, "f4")
    for text, call in [
        ("data is not contiguous", lambda: alone.allreduce(four[::2])),
        ("data is not contiguous in C order", lambda: alone.allreduce(np.ones((2, 3)).T)),
        ("out is not contiguous", lambda: alone.allgather(four, np.ones(8, "f4")[::2])),
        ("data is read-only", lambda: alone.allreduce(b"abc")),
        ("out is read-only", lambda: alone.allreduce(b"abc", out=b"xyz")),
        ("data is byte-swapped", lambda: alone.allreduce(four.astype(">f4"))),
        ("data is byte-swapped", lambda: alone.broadcast(np.zeros(1, "i1,>i4"))),
        ("data holds Python objects", lambda: alone.broadcast(np.array([None]))),
        ("data is no buffer", lambda: alone.allreduce([1, 2])),
        ("data is no buffer", lambda: alone.allreduce(np.zeros(1, "M8[s]"))),
        ("out holds i32, but data holds f32", lambda: alone.allreduce(four, out=np.ones(4, "i4"))),
        ("out has 12 bytes, but needs 16", lambda: alone.allreduce(four, out=np.ones(3, "f4"))),
        ("out has 16 bytes, but needs 8", lambda: alone.alltoall(four, four * 1, counts=[4], out_counts=[2])),
        ("cannot be read as bf16", lambda: alone.allreduce(four.astype("f2"), dtype="bf16")),
        ("an element takes 4", lambda: alone.allreduce(bytearray(6), dtype="f32")),
        ("band does not take f32", lambda: alone.allreduce(four, "band")),
        ("complex64, which the operator max", lambda: alone.allreduce(four.astype("F"), "max")),
        ("no operator 'mean'; choose from sum", lambda: alone.allreduce(four, "mean")),
        ("root must be from 0 to 0", lambda: alone.broadcast(four, root=1)),
        ("the root must pass out", lambda: alone.gather(four)),
        ("there are 2 counts", lambda: alone.allgather(four, four, counts=[2, 2])),
        ("overlap", lambda: alone.start.allreduce(four[:3], out=four[1:])),
    ]:
        with pytest.raises(trib.ArgumentError, match=text):
            call()
    alone.allreduce(four)
    same(four, np.ones(4, "f4"))


def test_nothing_is_copied(alone):
    values, out = np.ones(1 << 20), np.zeros(1 << 20)
    tracemalloc.start()
    alone.allreduce(values, out=out)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < values.nbytes / 100 and out.all()


def test_a_dropped_request_keeps_its_buffers_until_it_is_done(pair):
    values, grows = np.ones(100_000), bytearray(1)
    alive = weakref.ref(values)
    pair[0].start.allreduce(values)
    pair[0].start.broadcast(grows)
    del values
    gc.collect()
    assert alive() is not None
    with pytest.raises(BufferError):
        grows.extend(bytes(1000))
    pair[1].allreduce(other := np.ones(100_000))
    assert (other == 2).all()
    pair[1].broadcast(bytearray(1))

    def released():
        request = pair[0].start.barrier()
        pair[1].barrier()
        request.wait()
        return alive() is None

    wait_for(released)


def test_ranks_that_disagree_are_told(pair):
    request = pair[0].start.allreduce(np.ones(3))
    with pytest.raises(trib.MismatchError, match="rank"):
        pair[1].allreduce(np.ones(4))
    with pytest.raises(trib.MismatchError):
        request.wait()

"""Every collective, type and operator against NumPy, on loopback and across trees."""

import ctypes as c
import os
import signal

import libtrib as trib
import numpy as np
import pytest
from cases import COLLECTIVES, KINDS, OPS, PAIRS, World, element, is_valid, numbered
from jobs import KIB, MIB, Status, on_loopback, switch_pid, wait_until_freed
from libtrib import I64, SUM, call, do, in_threads, last_error, make

from harness import in_lab, run, tribctl, wait_for

application = on_loopback(prefix=trib.interpreter_prefix())
TWO_RACKS = [[0, 1], [2, 3]]


def size(number):
    return c.c_size_t(number)


def blocks(*pairs):
    return np.array(pairs, np.uint64)


@pytest.mark.sanitize
@on_loopback("--workers 2", prefix=trib.interpreter_prefix())
def test_every_collective_at_awkward_sizes():
    for ranks, sizes in (
        (1, [0, 48, 70_000]),
        (2, [1, 1424, 300_000]),
        (3, [0, 17, 1441, 70_001]),
        (11, [8, 700]),
    ):
        with World(ranks) as world:
            world.run(*world.every_collective(*sizes))
            world.run_blocking(*world.every_collective(*sizes[:2]))
    wait_until_freed()


@application
def test_every_type_and_operator():
    for ranks, name, nbytes in (1, "allreduce", 160), (3, "allreduce", 8000), (3, "reduce_scatterv", 2000):
        with World(ranks) as world:
            world.run(*(world.case(name, nbytes, kind=kind, op=op) for kind, op in PAIRS))
            wait_for(lambda: world.row()["operations"] >= len(PAIRS), "the switch to count them", 5)


@application
def test_the_error_of_a_narrowed_sum_is_within_the_documented_bound():
    ranks, count = 8, 20_000
    with World(ranks) as world:
        scales = world.random.integers(-30, 10, count)
        inputs = np.ldexp(world.random.standard_normal((ranks, count)), scales).astype(np.float32)
        exact, magnitude = inputs.sum(axis=0, dtype=float), np.abs(inputs).sum(axis=0, dtype=float)
        chunk, sent = trib.group_info(world.groups[0]).chunk_size, {}
        for kind, u, tiny in (
            ("f32", 2**-24, 0),
            ("f32-as-bf16", 2**-8, 2**-134),
            ("f32-as-f16", 2**-11, 2**-25),
        ):
            outputs, before = np.zeros_like(inputs), world.datagrams()
            seats = zip(world.groups, inputs, outputs, strict=True)
            for request in [make("iallreduce", *seat, size(count), *numbered(kind, "sum")) for seat in seats]:
                do("wait", request)
            sent[kind] = (world.datagrams() - before)[:, 0].min()
            bound = ((1 + u) ** 2 * (1 + 2**-24) ** ranks - 1) * magnitude + (ranks + 1) * tiny
            assert (outputs == outputs[0]).all()
            assert 0.2 < (np.abs(outputs[0] - exact) / bound).max() <= 1
        assert sent["f32"] >= 4 * count / chunk
        assert max(sent["f32-as-bf16"], sent["f32-as-f16"]) < 2 * count / chunk + 10


@pytest.mark.sanitize
@application
def test_bad_calls_are_refused_before_anything_is_sent():
    with World(2) as world:
        group, data, other, eight = world.groups[0], np.zeros(64, np.uint8), np.zeros(64, np.uint8), size(8)
        both, most = blocks((0, 8), (8, 8)), 2**63 - 1
        for kind in KINDS:
            for op in OPS:
                valid = is_valid(kind, op)
                assert call("element_size", *numbered(kind, op)) == valid * element(kind, op).itemsize
                if not valid:
                    assert (
                        call("allreduce", group, data, data, size(1), *numbered(kind, op)) == Status.ARGUMENT
                    )
                    assert f"{op} does not take {kind}" in last_error()
        refused = [
            ("root is 2", "reduce", data, other, size(1), I64, SUM, 2),
            ("root is -1", "broadcast", data, eight, -1),
            ("root is 65536", "gather", data, other, eight, 65536),
            ("buffer is NULL", "broadcast", None, eight, 1),
            ("output is NULL", "reduce", data, None, size(1), I64, SUM, 0),
            ("output is NULL", "gather", data, None, eight, 0),
            ("input is NULL", "scatter", None, data, eight, 0),
            ("input is NULL", "allgatherv", None, data, both),
            ("counts are NULL", "reduce_scatterv", data, other, None, I64, SUM),
            ("blocks are NULL", "gatherv", data, eight, other, None, 0),
            ("blocks are NULL", "scatterv", data, None, other, eight, 0),
            ("blocks are NULL", "allgatherv", data, other, None),
            ("input's blocks are NULL", "alltoallv", data, None, other, both),
            ("not fit", "broadcast", data, size(most + 1), 0),
            ("not fit", "allgather", data, other, size(2**62)),
            ("not fit", "alltoall", data, other, size(2**63)),
            ("not fit", "reduce_scatter", data, other, size(2**60), I64, SUM),
            ("not fit", "reduce_scatterv", data, other, blocks(1, 2**64 - 1), I64, SUM),
            ("not fit", "allgatherv", data, other, blocks((0, 8), (2**64 - 4, 8))),
            ("not fit", "scatterv", data, blocks((0, most), (0, most)), other, eight, 0),
            ("overlap", "gather", data[8:], data, eight, 0),
            ("overlap", "scatter", data, data[15:], eight, 0),
            ("overlap", "allgather", data[1:], data, eight),
            ("overlap", "alltoall", data, data[8:], eight),
            ("overlap", "reduce_scatter", data, data[8:], size(1), I64, SUM),
            ("overlap", "alltoallv", data, blocks((0, 8), (16, 8)), data[1:], blocks((7, 8), (22, 8))),
            ("two blocks of the output", "allgatherv", data, other, blocks((4, 8), (0, 5))),
            ("must be equal", "alltoallv", data, both, data, blocks((8, 8), (0, 8))),
        ]
        for phrase, name, *arguments in refused:
            request = c.c_void_p(1)
            assert call("i" + name, group, *arguments, c.byref(request)) == Status.ARGUMENT, (phrase, name)
            assert not request
            assert call(name, group, *arguments) == Status.ARGUMENT
            assert phrase in last_error()
            assert last_error().startswith(f"{name}: ")
        assert world.row()["in_bytes"] == 0
        world.run(*world.every_collective(8))


@application
def test_layouts_that_mpi_allows():
    """Blocks that are only read overlap, outputs lie between inputs, and a scatter's input is read-only."""
    with World(2) as world:
        data = [np.arange(8, dtype=np.uint8), np.arange(10, 18, dtype=np.uint8)]
        reads, writes = blocks((3, 2), (3, 2)), blocks((5, 2), (0, 2))
        in_threads(lambda r: do("alltoallv", world.groups[r], data[r], reads, data[r][1:], writes), range(2))
        assert [own.tolist() for own in data] == [[0, 13, 14, 3, 4, 5, 3, 4], [10, 13, 14, 13, 14, 15, 3, 4]]

        nothing = blocks((2**64 - 1, 0), (7, 0))
        in_threads(lambda group: do("alltoallv", group, None, nothing, None, nothing), world.groups)
        constant = np.memmap(__file__, mode="r")
        calls = [(constant, constant), (None, data[1])]
        in_threads(lambda r: do("scatter", world.groups[r], *calls[r], size(8), 0), range(2))
        assert np.array_equal(data[1], constant[8:16])


@pytest.mark.sanitize
@application
def test_calls_that_disagree_fail_every_rank():
    def odd_one_out(world, name, other):
        cases = [world.case(name, 4000), other]
        requests = [cases[rank == 1].start(rank, group) for rank, group in enumerate(world.groups)]
        # A rank whose own part was sound may have finished, and learns at its next call.
        statuses = [call("wait_for", request, 30_000) for request in requests]
        assert Status.MISMATCH in statuses, f"{name} against {other.label}: {statuses}"
        for group in world.groups:
            assert call("barrier", group) == Status.MISMATCH, f"{name} against {other.label}: {last_error()}"
            assert "rank" in last_error()
        in_threads(lambda client: call("disconnect", client), world.clients)

    for name, other in zip(COLLECTIVES, COLLECTIVES[1:] + COLLECTIVES[:1], strict=True):
        changes = [(other, 4000, {}), (name, 40_000, {})]
        if name.removesuffix("v") in ("reduce", "broadcast", "gather", "scatter"):
            changes.append((name, 4000, {"root": 1}))
        if "reduce" in name:
            changes.append((name, 4000, {"kind": "i32"}))
        for changed, nbytes, how in changes:
            world = World(4)
            odd_one_out(world, name, world.case(changed, nbytes, **how))
    wait_until_freed()


@application
def test_a_small_alltoall_takes_a_few_datagrams_whatever_the_ranks():
    calls = 20
    with World(32) as world:
        cases, before = [world.case("alltoall", 8) for _ in range(calls)], world.datagrams()
        world.run_blocking(*cases)
        assert (world.datagrams() - before).mean(axis=0).max() <= 4 * calls
        assert world.row()["operations"] == calls


def traffic(switch):
    """The bytes that each neighbour has sent to the switch, and got from it."""
    return {row["name"]: np.array([row["rx_bytes"], row["tx_bytes"]]) for row in tribctl("port", switch)}


@in_lab("--hosts 4 --leaves 2")
def test_a_link_carries_each_byte_once():
    blocks_up_and_down = {  # for h0, which is the root; for h1; and for their leaf's uplink
        "allreduce": [(1, 1), (1, 1), (1, 1)],
        "reduce": [(1, 1), (1, 0), (1, 1)],
        "reduce_scatter": [(4, 1), (4, 1), (4, 2)],
        "broadcast": [(1, 0), (0, 1), (1, 0)],
        "gather": [(0, 3), (1, 0), (0, 2)],
        "scatter": [(3, 0), (0, 1), (2, 0)],
        "allgather": [(1, 3), (1, 3), (2, 2)],
        "alltoall": [(3, 3), (3, 3), (4, 4)],
    }
    with World(range(4), TWO_RACKS) as world:
        for name, expected in blocks_up_and_down.items():
            before = traffic("leaf0")
            world.run(world.case(name, MIB))
            after = traffic("leaf0")
            carried = [(after[port] - before[port]) / MIB / 1.05 for port in ("h0", "h1", "spine0")]
            carried[2] = carried[2][::-1]
            assert np.allclose(carried, expected, atol=0.2), f"{name}: {np.round(carried, 2).tolist()}"


@in_lab("--hosts 4 --leaves 2 --workers 2,1,2 --mtu 1500,9000")
def test_two_levels_with_ranks_in_any_order():
    with World([3, 0, 2, 1, 2], [[0, 2, 4], [1, 3]]) as world:
        world.run(*world.every_collective(0, 24, 3000, 100_000))
        world.run(*(world.case("allreduce", 4000, kind=kind, op=op) for kind, op in PAIRS))
        assert world.row("spine0")["in_bytes"] > 0


@in_lab("--hosts 8 --pods 2 --leaves 2 --spines 1 --loss 1")
def test_three_levels_under_loss():
    with World(range(8), [TWO_RACKS, [[4, 5], [6, 7]]]) as world:
        world.run(*world.every_collective(16, 20_000))
        world.run(
            *(world.case("reduce", 4000, kind=kind, op="avg", root=5) for kind, op in PAIRS if op == "avg")
        )
        assert world.row("top0")["in_bytes"] > 0
        assert sum(trib.client_info(client).datagrams_resent for client in world.clients) > 0


def crash_during(world, case, victim):
    """The switch is frozen first, to see whether that caught the operation on its way."""
    pid, before = switch_pid(victim), world.datagrams().sum()
    started = world.start(case, world.case("alltoall", 8))
    wait_for(lambda: world.datagrams().sum() > before + 200, f"{case.label} to begin")
    os.kill(pid, signal.SIGSTOP)
    caught = any(len(buffer.wrong()) for buffers in case.buffers for buffer in buffers)
    run(["trib-lab", "restart", victim])
    world.finish(started)
    world.run(world.case("allgather", 8))
    return caught


@in_lab("--hosts 4 --leaves 2 --rate 40mbit", timeout=240)
def test_every_collective_spans_the_crash_of_a_switch():
    with World(range(4), TWO_RACKS) as world:
        for turn, name in enumerate(COLLECTIVES):
            nbytes = MIB if name in ("allreduce", "reduce", "broadcast") else 384 * KIB
            cases = (world.case(name, nbytes, root=turn % 2, in_place=turn % 4 < 2) for _ in range(10))
            victim = ("leaf0", "spine0", "leaf1")[turn % 3]
            assert any(crash_during(world, case, victim) for case in cases), f"{name} was always too quick"
        assert trib.group_info(world.groups[0]).epoch > len(COLLECTIVES)

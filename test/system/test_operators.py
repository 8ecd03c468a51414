"""Programs' operators in collectives and combine, from C and from the shell."""

import ctypes as c
import functools
import json
import math
from collections import defaultdict

import numpy as np
import pytest
from jobs import Status, on_loopback, unshape
from libtrib import F32, F64, SUM, call, connect, do, in_threads, interpreter_prefix, last_error
from operators import I16, U8, bits, build_odd, exact, hard_sums, join_with, load, options_with, shifted

from harness import BUILD, background, in_lab, run, tribctl, wait_for

PARTIAL = 280  # bytes of exactsum's


@pytest.fixture(scope="module")
def odd(tmp_path_factory):
    return build_odd(tmp_path_factory.mktemp("programs") / "odd.so")


def newest(switch=None, **wanted):
    return next((row for row in tribctl("group", switch)[::-1] if wanted.items() <= row.items()), None)


def reduce_every_way(groups, op, kind, inputs, expected, shift):
    """inputs[rank] and `expected` have a row for each element."""
    count, size = len(expected), len(groups)
    uneven = [count - count // 3 - 1, 0, *[0] * (size - 4), 1, count // 3] if count else [0] * size

    def take_part(rank):
        def check(name, first, length, *arguments, in_place=False):
            source = shifted(inputs[rank], shift)
            target = source if in_place else shifted(np.zeros_like(expected[: length + 1]), shift)
            do(name, groups[rank], source, target, *arguments)
            assert target[:length].tobytes() == expected[first : first + length].tobytes(), (name, count)
            assert in_place or not any(target[length:].tobytes())

        share = count // size
        counts = (c.c_size_t * size)(*uneven)
        for in_place in {False, inputs[rank].nbytes == expected.nbytes}:
            run_one = functools.partial(check, in_place=in_place)
            run_one("allreduce", 0, count, c.c_size_t(count), kind, op)
            run_one("reduce", 0, count * (rank == 1), c.c_size_t(count), kind, op, 1)
            run_one("reduce_scatter", rank * share, share, c.c_size_t(share), kind, op)
            run_one("reduce_scatterv", sum(uneven[:rank]), uneven[rank], counts, kind, op)

    in_threads(take_part, range(size))


@pytest.mark.sanitize
@on_loopback("--workers 2 --program exactsum", interpreter_prefix())
def test_exactsum_equals_fsum_in_every_reduction():
    op = load("exactsum")
    for size, count, shift in (4, 3000, 0), (7, 50, 3):
        sums = hard_sums(count, size, seed=size)
        groups = join_with(f"of{size}", size, [op])
        expected = np.array([exact(terms) for terms in sums])
        reduce_every_way(groups, op, F64, np.array(sums).T, expected, shift)
        in_threads(lambda group: do("group_leave", group), groups)
        row = wait_for(lambda size=size: newest(name=f"of{size}", state="ended"), "the group to end")
        assert row["in_bytes"] > 7 * size * count * PARTIAL > row["out_bytes"] > 2 * size * count * PARTIAL


def composed(steps):
    a, b, tally = steps[0].T.copy()
    for step in steps[1:]:
        a, b, tally = a * step[:, 0], b * step[:, 0] + step[:, 1], tally + step[:, 2]
    return np.stack([a, b, tally], 1)


@pytest.mark.sanitize
@on_loopback("--program {odd}", interpreter_prefix())
def test_elements_of_any_size_and_operators_that_need_the_order_of_ranks(odd):
    stats, chain, wide = (load(f"{odd}:{name}") for name in ("stats", "chain", "wide"))
    groups = join_with("odd", 4, [stats, chain, wide])
    chance = np.random.default_rng(1)
    for count, shift in (0, 0), (1, 0), (9, 1), (150, 0), (40001, 0), (2500, 5):
        numbers = chance.integers(-30000, 30000, (4, count), np.int16)
        summary = np.stack([np.full(count, 4), numbers.sum(0), numbers.max(0)], 1)
        reduce_every_way(groups, stats, I16, numbers, summary, shift)
        steps = chance.integers(0, 256, (4, count, 3), np.uint8) | 1
        reduce_every_way(groups, chain, U8, steps, composed(steps), shift)
        blocks = chance.integers(0, 256, (4, count % 200, 1024), np.uint8)
        reduce_every_way(groups, wide, U8, blocks, blocks.sum(0, np.uint8), shift)

    data, count = np.zeros(100), c.c_size_t(2)
    for phrase, *arguments in (
        ("stats turns 2 bytes into 24, so it cannot work in place", data, count, I16, stats),
        ("stats takes i16 and no other type", data[50:], count, F32, stats),
        ('joined without the operator "exactsum"', data, count, F64, load("exactsum")),
        ("200 is not a trib_op", data, count, F64, 200),
    ):
        assert call("allreduce", groups[0], data, *arguments) == Status.ARGUMENT
        assert phrase in last_error()

    def disagree(rank):
        how = (U8, chain) if rank < 3 else (F64, SUM)
        assert call("allreduce", groups[rank], np.zeros(2), np.zeros(2), count, *how) == Status.MISMATCH
        assert "called allreduce(chain, 2 x element), but rank 3 called allreduce(sum" in last_error()

    in_threads(disagree, range(4))


@on_loopback("--program {odd}", interpreter_prefix())
def test_a_group_forms_only_if_all_have_the_same_operator(odd, tmp_path):
    newer = build_odd(tmp_path / "newer.so", "-DVERSION=2", "-DWIDE=512")
    stats, newer_stats, narrower = load(f"{odd}:stats"), load(f"{newer}:stats"), load(f"{newer}:wide")
    cases = [
        ([[stats], []], Status.MISMATCH, 'rank 0 joined with the operator "stats", but rank 1 without'),
        ([[stats], [newer_stats]], Status.MISMATCH, '"stats" in version', "rank 0", "rank 1", "version 2"),
        ([[newer_stats]] * 2, Status.REFUSED, 'has the operator "stats" in version 1', "it in version 2"),
        ([[narrower]] * 2, Status.REFUSED, '"wide" in version 1 (1024-byte', "version 1 (512-byte"),
        ([[load("exactsum")]] * 2, Status.REFUSED, f"switch {tribctl('switch')[0]['name']} has no operator"),
        ([[stats, newer_stats]] * 2, Status.ARGUMENT, 'two programs give an operator "stats"'),
    ]

    def fail(seat):
        case, rank = divmod(seat, 2)
        ops, status, *phrases = cases[case]
        options = options_with(f"case{case}", rank, 2, ops[rank])
        assert call("group_join", connect(), c.byref(options), c.byref(c.c_void_p())) == status, last_error()
        assert all(phrase in last_error() for phrase in phrases), last_error()

    in_threads(fail, range(2 * len(cases)))
    assert not any(row["in_bytes"] for row in tribctl("group"))

    groups = join_with("holder", 2, [stats])
    assert 'group "holder"' in run("tribctl program unload odd", status=1).stderr
    in_threads(lambda group: do("group_leave", group), groups)
    wait_for(lambda: not run("tribctl program unload odd", status=None).returncode, "the group to let go")


@pytest.mark.parametrize(
    ("words", "phrase"),
    [
        ("allreduce --op nosuch", 'this host cannot load the operator "nosuch"'),
        ("combine --op sum,nosuch", 'this host cannot load the operator "nosuch"'),
        (f"allreduce --op {BUILD}/programs/exactsum.so --type i8", "exactsum takes f64"),
        ("allreduce --op exactsum:other", 'has no operator "other"'),
        ("allreduce --op exactsum --type f32", "exactsum takes f64, not f32"),
    ],
)
def test_a_host_says_what_it_lacks(words, phrase):
    assert phrase in run(f"trib {words} --switch 127.0.0.1", status=2).stderr


def write_inputs(folder, lines_of_ranks):
    for rank, lines in enumerate(lines_of_ranks):
        (folder / f"in{rank}").write_text("".join(f"{line}\n" for line in lines))


def on_each(folder, verb, options=""):
    return f"trib-lab each -n {options} -- sh -c 'trib {verb} {folder}/in$TRIB_RANK > {folder}/out$TRIB_RANK'"


def lines_of(folder, rank):
    return (folder / f"out{rank}").read_text().splitlines()


def combine_hard_sums(folder, ranks, options=""):
    """The same terms, however many ranks share them. Long keys pass the switches unmerged."""
    sums = {f"{key:0{300 if key % 50 == 0 else 1}}": terms for key, terms in enumerate(hard_sums(3000, 8, 3))}
    records = [f"{key}\t{term!r}\t{i}" for key, terms in sums.items() for i, term in enumerate(terms)]
    write_inputs(folder, [records[rank::ranks] for rank in range(ranks)])
    run(on_each(folder, "combine --op count,exactsum,sum --memory 1M --receivers 1", options))
    rows = [line.split("\t") for line in lines_of(folder, 0)]
    assert len(rows) == len(sums)
    assert {key: (count, bits(float(total)), rest) for key, count, total, rest in rows} == {
        key: ("8", bits(exact(terms)), "28") for key, terms in sums.items()
    }


@in_lab("--hosts 6 --leaves 3 --program exactsum")
def test_exactsum_gives_the_same_bits_on_every_tree(tmp_path):
    sums = hard_sums(1000, 6, seed=2)
    write_inputs(tmp_path, np.array(sums).T.tolist())
    for placement, root, children in ("--on 0,1 --ranks-per-host 3", "leaf0", 6), ("", "spine0", 3):
        run(on_each(tmp_path, "allreduce --op exactsum", placement))
        for rank in range(6):
            assert bits([*map(float, lines_of(tmp_path, rank))]) == bits([*map(exact, sums)])
        row = wait_for(lambda root=root: newest(root, state="ended"), "the group to end")
        assert row["in_bytes"] == row["out_bytes"] == children * (len(sums) * PARTIAL + 16)

    for ranks, placement, switch in (2, "--on 0,1", "leaf0"), (6, "", "spine0"):
        combine_hard_sums(tmp_path, ranks, placement)
        wait_for(lambda switch=switch: newest(switch, name="combine", state="ended"), "the combine to end")
        assert newest(switch, name="combine")["records_merged"] > 1000

    measured = run("trib-lab each -n -- trib perf allreduce --op exactsum --sizes 4K --iterations 2 --json")
    assert json.loads(measured.stdout)[0]["checked"]


@in_lab("--hosts 4 --leaves 2 --program exactsum")
def test_the_switch_that_lacks_an_operator_is_named(tmp_path):
    write_inputs(tmp_path, [["1"]] * 4)
    for switch, verb in ("spine0", "allreduce"), ("leaf1", "allreduce"), ("leaf1", "combine"):
        unload = f"tribctl --switch {switch} program unload exactsum"
        wait_for(lambda unload=unload: not run(unload, status=None).returncode, "the program to be free")
        errors = run(on_each(tmp_path, f"{verb} --op exactsum"), status=1).stderr
        assert errors.count(f'switch {switch} has no operator "exactsum"') == 4, errors
        assert not any(row["in_bytes"] for row in tribctl("group"))
        run(f"tribctl --switch {switch} program load exactsum")


@in_lab("--hosts 4 --leaves 2 --rate 3mbit --program exactsum")
def test_a_replay_after_crashes_gives_the_same_bits(tmp_path):
    sums = hard_sums(1000, 4, seed=5)
    write_inputs(tmp_path, np.array(sums * 40).T.tolist())
    in_place = (
        "trib perf allreduce --op exactsum --in-place --sizes 256K --iterations 1 --warmup 0 --group perf"
    )

    def flows(name, epoch):
        row = newest(name=name, state="active")
        return row and row["epoch"] >= epoch and row["out_bytes"] > 10 * PARTIAL

    with (
        background(on_each(tmp_path, "allreduce --op exactsum")) as job,
        background(f"trib-lab each -n -- {in_place}") as checked,
    ):
        for epoch, victim in enumerate(["spine0", "leaf1"], 1):
            for name in "world", "perf":
                wait_for(functools.partial(flows, name, epoch), "results to flow")
            run(f"trib-lab kill {victim}")
            if victim == "spine0":
                wait_for(lambda: newest(name="world", state="recovering"), "ranks to offer again")
                assert "group " in run("tribctl program unload exactsum", status=1).stderr
            run(f"trib-lab start {victim}")
        unshape(range(2))
        for link in "h2 leaf1", "h3 leaf1", "leaf0 spine0", "leaf1 spine0":
            run(f"trib-lab link {link} rate none")
        assert job.wait(120) == 0, job.stderr.read()
        assert checked.wait(120) == 0, checked.stderr.read()
    assert min(newest(name=name)["epoch"] for name in ("world", "perf")) >= 3
    for rank in range(4):
        assert bits([*map(float, lines_of(tmp_path, rank))]) == bits([*map(exact, sums)]) * 40


@on_loopback("--program {odd} --program exactsum")
def test_the_command_takes_and_prints_rows_of_numbers(odd):
    def alone(words, stdin, status=0):
        return run(f"trib {words} --rank 0 --size 1", stdin=stdin, status=status)

    assert alone(f"allreduce --op {odd}:stats", "5 -7").stdout == "1\t5\t5\n1\t-7\t-7\n"
    assert alone(f"reduce-scatter --op {odd}:chain", "1 2 3 4 5 6").stdout == "1\t2\t3\n4\t5\t6\n"
    assert "chain takes rows of 3 numbers" in alone(f"reduce --op {odd}:chain", "1 2", 1).stderr
    fields = f"combine --op {odd}:stats,max,exactsum"
    assert alone(fields, "k\t5\t1\t1e100\nk\t-7\t9\t1\nk\t1\t2\t-1e100\n").stdout == "k\t3\t-1\t5\t9\t1\n"
    assert '"40000" is no i16' in alone(fields, "k\t40000\t1\t1\n", 1).stderr
    assert "take 800 bytes at most" in alone(f"combine --op {odd}:wide", "", 2).stderr

    # One receiver's memory holds a third of these, so its files carry partials too.
    totals = defaultdict(list)
    for number in range(24000):
        totals[f"{number % 8000:0260}"].append(0.1 * number)
    records = "".join(f"{key}\t{terms[i]!r}\n" for i in range(3) for key, terms in totals.items())
    rows = map(str.split, alone("combine --op exactsum --memory 1M", records).stdout.splitlines())
    assert {key: float(total) for key, total in rows} == {
        key: math.fsum(terms) for key, terms in totals.items()
    }

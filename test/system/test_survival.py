"""Collectives ride out the crash of any switch. The expected bits are those of the tree before it."""

import random
import statistics
import time

import pytest
from jobs import MIB, Job, data_blocked, unshape, wait_until_freed

from harness import in_lab, run, tribctl, wait_for

PAIRS = [[0, 1], [2, 3]]
QUICK = "--setting uplink_timeout=0.5"


def restart(switch):
    run(f"trib-lab kill {switch}; trib-lab start {switch}")


@pytest.mark.parametrize(
    "shape", [pytest.param("--workers 2 --loss 0.5", marks=pytest.mark.sanitize), "--port udp", "--port tap"]
)
@in_lab("--hosts 3 --rate 20mbit {shape}")
def test_one_operation_in_place_spans_two_crashes_of_the_only_switch(shape):
    with Job(range(3)) as job:
        job.begin(4 * MIB, in_place=True)
        for _ in range(2):
            job.wait_for_progress(amount=MIB)
            restart("leaf0")
        unshape(range(3))
        job.expect()
        info = job[0].info()
        assert (info.reconnections, info.epoch) == (2, 3)
        assert 0 < job.row()["in_bytes"] < 3 * job.bytes, "the last switch did the rest, not the whole"
    wait_until_freed()


@pytest.mark.parametrize(("leaves", "victim"), [(1, "leaf0"), (2, "leaf0"), (2, "leaf1"), (2, "spine0")])
@in_lab("--hosts 4 --leaves {leaves}")
def test_ranks_that_have_returned_replay_for_one_that_has_not(leaves, victim):
    """The others have spoilt and freed their buffers, and are outside the library."""
    with Job(range(4), tree=PAIRS if leaves == 2 else None) as job:
        for in_place in (False, True):
            with data_blocked(3, "input"):
                job.begin(1000, in_place=in_place)
                job.expect(ranks=job[:3])
                assert not job[3].has_answered()
                restart(victim)
                wait_for(lambda: job[0].info().epoch > job.calls, "a new epoch")
            job[3].expect()
        job.allreduce(100_000)


@in_lab("--hosts 2")
def test_a_rank_that_is_closing_stays_to_replay():
    with Job(range(2)) as job:
        with data_blocked(1, "input"):
            job.begin(1000)
            job[0].expect()
            job[0].send("leave")
            assert not job[0].has_answered(within=0.2)
            restart("leaf0")
        job[1].expect()
        job[0].expect()
        job[1].do("leave")


@in_lab("--hosts 3")
def test_idle_and_forming_groups_and_waiting_calls_survive():
    with Job(range(3)) as idle, Job(range(3)) as waiting, Job(range(3), join=False) as forming:
        idle.allreduce(1000)
        begin = waiting.call(MIB, in_place=True)
        begin(waiting[:2])
        forming.do("connect")
        forming.send("join", forming[:2])
        forming.wait_for_state("forming")
        restart("leaf0")
        begin(waiting[2:])
        forming[2].send("join")
        waiting.expect()
        forming.expect()
        for job in (idle, forming):
            job.allreduce(1000)


@in_lab(f"--hosts 4 --leaves 2 --spines 2 {QUICK}")
def test_groups_leave_a_spine_that_stays_dead():
    wait_for(
        lambda: all(len(tribctl("connection", f"spine{n}")) == 2 for n in range(2)), "the fabric to form"
    )
    with Job(range(4), tree=PAIRS) as job, job.running(MIB, in_place=True):
        dead = job.row()["root"]
        other = {"spine0": "spine1", "spine1": "spine0"}[dead]
        job.wait_for_progress(dead)
        run(f"trib-lab kill {dead}")
        job.wait_for_progress(other, amount=16 * MIB)
        assert job.row()["root"] == other
        with Job(range(4), tree=PAIRS, TRIB_SWITCH=other) as newer:
            newer.allreduce(1000)
            newer.assert_switch_did_the_work(other, children=2)


@in_lab(f"--hosts 4 --leaves 2 {QUICK}")
def test_a_leaf_comes_back_while_the_spine_that_trib_switch_names_is_dead():
    with Job(range(2)) as job, job.running(100_000):
        run("trib-lab kill spine0")
        restart("leaf0")
        job.wait_for_progress()


def crash_at_random(job, switches, kills, seed):
    """A third of the kills come while the job is still recovering. Prints how long it stood still."""
    dice, pauses = random.Random(seed), []
    victims = []
    while len(victims) < kills:
        victims += dice.sample(switches, len(switches))
    with job.running(300_001, in_place=True):
        job.wait_for_progress()
        for victim in victims[:kills]:
            began = time.monotonic()
            restart(victim)
            ready = time.monotonic()
            if dice.random() < 2 / 3:
                job.wait_for_progress()
                pauses.append((time.monotonic() - began, time.monotonic() - ready))
                job.wait_for_progress(amount=dice.randrange(1, 4 * MIB))
        job.wait_for_progress()
    assert job[0].info().epoch > kills / 4
    for since, seconds in zip(("kill", "restart"), zip(*pauses, strict=True), strict=True):
        median = statistics.median(seconds)
        print(f"results again after the {since}: median {median:.2f} s, at most {max(seconds):.2f} s")


@pytest.mark.sanitize
@in_lab("--hosts 4 --leaves 2 --workers 2,1,1")
def test_leaves_and_spine_crash_at_random():
    with Job(range(4), tree=PAIRS) as job:
        crash_at_random(job, ["leaf0", "leaf1", "spine0"], 6, seed=1)


@in_lab("--hosts 8 --pods 2 --leaves 2 --spines 1")
def test_every_level_of_three_crashes():
    with Job(range(8), tree=[PAIRS, [[4, 5], [6, 7]]]) as job:
        crash_at_random(job, ["leaf2", "spine0", "spine1", "top0"], 4, seed=2)


@pytest.mark.soak
@pytest.mark.parametrize("leaves", [1, 2])
@in_lab("--hosts 4 --leaves {leaves} --workers 2,1,1", timeout=900)
def test_a_hundred_kills(leaves):
    with Job(range(4), tree=PAIRS if leaves == 2 else None) as job:
        crash_at_random(job, ["leaf0", "leaf1", "spine0"] if leaves == 2 else ["leaf0"], 100, seed=3)

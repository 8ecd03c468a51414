"""What the user gets when a rank, the network or the switch fails. Restarts are in test_survival.py."""

import time
from contextlib import ExitStack

import pytest
from jobs import (
    MIB,
    Job,
    Rank,
    Status,
    data_blocked,
    on_loopback,
    stopped,
    switch_pid,
    wait_until_freed,
)

from harness import in_lab, run, tribctl, wait_for

TIMEOUT = 1  # seconds; the default would make these tests slow
PATIENCE = TIMEOUT + 4  # for a busy machine, and still well short of the default


def assert_failed(job, phrase, switch=None):
    assert phrase in job.wait_for_state("failed", switch)["reason"]
    wait_until_freed(switch)


@pytest.mark.parametrize("count", [1, MIB])
@on_loopback()
def test_a_late_rank_is_named_and_waited_for_quietly(count):
    with Job(3, TRIB_TIMEOUT=TIMEOUT) as job:
        begin = job.call(count, verb="start")
        begin([job[0], job[2]])
        job.expect(ranks=[job[0], job[2]])
        wait_for(lambda: job.row()["waiting_for"] == ["rank 1"], "the switch to name the late rank")
        assert "rank 1" in run("tribctl group show").stdout
        before = job[0].info()
        job[2].send("wait")
        assert not job[2].has_answered(within=2 * TIMEOUT)
        after = job[0].info()
        assert after.resent - before.resent <= 2
        assert after.sent - before.sent < 50
        begin([job[1]])
        job[1].expect()
        job.send("wait", job[:2])
        job.expect()
        assert job.assert_switch_did_the_work()["epoch"] == 1


@pytest.mark.sanitize
@on_loopback("--workers 2")
def test_a_rank_killed_in_mid_operation_is_named_on_every_rank():
    with Job(2) as bystander, Job(4, TRIB_TIMEOUT=TIMEOUT) as job:
        job.begin(MIB, verb="repeat")
        job.wait_for_progress()
        job[2].kill()
        assert job[0].has_answered(within=PATIENCE)
        job.expect(Status.RANK_DIED, "rank 2 died", ranks=[job[0], job[1], job[3]])
        bystander.allreduce(1000)
    assert_failed(job, "rank 2 died")


@in_lab("--hosts 4 --leaves 2")
def test_a_death_reaches_other_racks_and_ranks_that_have_returned():
    with Job(range(4), tree=[[0, 1], [2, 3]], TRIB_TIMEOUT=TIMEOUT) as job:
        job.allreduce(1000)
        job[3].kill()
        for switch in ("leaf0", "leaf1", "spine0"):
            assert_failed(job, "rank 3 died", switch)
        for _ in range(2):
            job.send("barrier", job[:3])
            job.expect(Status.RANK_DIED, "rank 3 died", ranks=job[:3])


@on_loopback()
def test_a_rank_that_dies_while_the_group_forms():
    with Job(3, join=False, TRIB_TIMEOUT=TIMEOUT) as job:
        job.do("connect")
        job.send("join", job[:2])
        wait_for(lambda: job.row().get("waiting_for") == ["rank 2"], "two ranks to join")
        job[1].kill()
        job[0].expect(Status.RANK_DIED, "rank 1 died")
    wait_until_freed()


@on_loopback()
def test_a_rank_stopped_for_less_than_the_timeout_carries_on():
    with Job(3) as job, job.running(MIB, in_place=True):
        job.wait_for_progress()
        with stopped(job[1].process.pid):
            wait_for(lambda: max(row["silent_ms"] for row in tribctl("connection")) > 1000, "a silent rank")
            assert job.row()["waiting_for"] == ["rank 1"]
        job.wait_for_progress()


@on_loopback()
def test_a_rank_stopped_for_longer_is_dead_and_learns_it():
    with Job(3, TRIB_TIMEOUT=TIMEOUT) as job:
        job.begin(MIB, verb="repeat")
        job.wait_for_progress()
        with stopped(job[1].process.pid):
            job.expect(Status.RANK_DIED, "rank 1 died", ranks=[job[0], job[2]])
        assert job[1].has_answered(within=PATIENCE)
        assert job[1].answer()[0] > Status.PENDING
    wait_until_freed()


MISMATCHES = [
    ((100, "f32", "sum"), (101, "f32", "sum"), ["100", "101"]),
    ((100, "f32", "sum"), (100, "i32", "sum"), ["f32", "i32"]),
    ((100, "f32", "sum"), (100, "f32", "max"), ["sum", "max"]),
    ((MIB, "f32", "sum"), (MIB + 1, "f32", "sum"), [str(MIB), str(MIB + 1)]),
    ((MIB, "f32", "sum"), (0, "f32", "sum"), [str(MIB)]),
    ((0, "f32", "sum"), None, ["barrier", "allreduce"]),
]


@pytest.mark.parametrize("leaves", [1, pytest.param(2, marks=pytest.mark.sanitize)])
@in_lab("--hosts 4 --leaves {leaves} --workers 2")
def test_calls_that_disagree_fail_on_every_rank(leaves):
    for usual, odd, phrases in MISMATCHES:
        with Job(range(4)) as job:
            job.allreduce(50_000, "i32")
            job.call(*usual)(job[:3])
            if odd:
                job.call(*odd)(job[3:])
            else:
                job[3].send("barrier")
            job.expect(Status.MISMATCH, "rank 3", *phrases)
            job.send("barrier")
            job.expect(Status.MISMATCH, "rank 3")
            assert_failed(job, "rank 3")


@pytest.mark.parametrize("leaves", [1, 3])
@in_lab("--hosts 3 --leaves {leaves}")
def test_a_rank_that_left_is_named(leaves):
    with Job(range(3)) as job:
        job.allreduce(100_000)
        job[0].send("barrier")
        job[1].do("leave")
        job[0].expect(Status.RANK_LEFT, "rank 1 left")
        job[2].send("barrier")
        job[2].expect(Status.RANK_LEFT, "rank 1 left")
    wait_until_freed()


@pytest.mark.parametrize("leaves", [1, 2])
@in_lab("--hosts 2 --leaves {leaves}")
def test_groups_that_cannot_form(leaves):
    cases = [
        ("twice", [(0, 3), (0, 3)], Status.MISMATCH, ["rank 0", "TRIB_JOB"]),
        ("sizes", [(0, 2), (1, 3)], Status.MISMATCH, ["size 2", "size 3"]),
        ("absent", [(0, 6), (4, 6)], Status.INCOMPLETE, ["ranks 1-3, 5 did not join"]),
    ]
    for name, claims, status, phrases in cases:
        env = {"TRIB_JOIN_TIMEOUT": 1 if name == "absent" else 30}
        with Rank(name, *claims[0], host=0, **env) as first, Rank(name, *claims[1], host=1, **env) as second:
            for rank in (first, second):
                rank.do("connect")
            for rank in (first, second):
                rank.send("join")
            for rank in (first, second):
                rank.expect(status, *phrases)
        wait_until_freed()
        with Job(range(2), name=name) as job:
            job.allreduce(10)


@on_loopback()
def test_a_latecomer_with_a_taken_rank_does_not_harm_the_running_group():
    with Job(2) as job, Rank(job.name, 1, 2, TRIB_JOIN_TIMEOUT=1) as stray:
        stray.do("connect")
        stray.send("join")
        assert stray.answer()[0] in (Status.INCOMPLETE, Status.MISMATCH)
        job.allreduce(1000)


@in_lab("--hosts 3")
def test_a_switch_that_stays_away_is_named():
    with ExitStack() as stack:
        busy, idle = (stack.enter_context(Job(range(3), TRIB_TIMEOUT=TIMEOUT)) for _ in range(2))
        forming, new = (stack.enter_context(Rank(name, 0, 2, TRIB_TIMEOUT=TIMEOUT)) for name in "ab")
        forming.do("connect")
        forming.send("join")
        busy.begin(MIB, verb="repeat")
        busy.wait_for_progress()
        run("trib-lab kill")
        killed = time.monotonic()
        new.send("connect")
        busy.expect(Status.UNREACHABLE, "leaf0", "10.77.255.1")
        forming.expect(Status.UNREACHABLE, "leaf0")
        new.expect(Status.UNREACHABLE, "10.77.255.1")
        idle.send("barrier")
        idle.expect(Status.UNREACHABLE, "leaf0")
    assert time.monotonic() - killed < PATIENCE


@in_lab("--hosts 2 --leaves 2 --setting uplink_timeout=0.5")
def test_an_only_spine_that_stays_away_is_named():
    with Job(range(2), TRIB_TIMEOUT=TIMEOUT) as job:
        job.begin(MIB, verb="repeat")
        job.wait_for_progress()
        run("trib-lab kill spine0")
        assert job[0].has_answered(within=PATIENCE)
        job.expect(Status.UNREACHABLE, "spine0")
    wait_until_freed()


@pytest.mark.parametrize("direction", ["input", "output"])
@in_lab("--hosts 2")
def test_a_firewall_that_passes_only_control_is_an_error_not_a_hang(direction):
    with data_blocked(1, direction), Job(range(2), TRIB_TIMEOUT=TIMEOUT) as job:
        job.begin(MIB)
        assert job[1].has_answered(within=PATIENCE)
        job[1].expect(Status.UNREACHABLE, "firewall", "leaf0")
        status, text = job[0].answer()
        assert status > Status.PENDING
        assert "rank 1" in text
    wait_until_freed()


@on_loopback()
def test_a_switch_that_was_stopped_does_not_declare_everyone_dead():
    """As when a whole machine is suspended: no observer may count the time in which it did not run."""
    with Job(3, TRIB_TIMEOUT=TIMEOUT) as job, job.running(MIB):
        job.wait_for_progress()
        with ExitStack() as stack:
            for pid in [*(rank.process.pid for rank in job), switch_pid()]:
                stack.enter_context(stopped(pid))
            assert not job[0].has_answered(within=2 * TIMEOUT)
        job.wait_for_progress()
        assert job.row()["epoch"] == 1


@in_lab("--hosts 4 --leaves 2 --setting uplink_timeout=0.5")
def test_a_job_outlasts_a_stopped_leaf_and_a_stopped_spine():
    with Job(range(4), tree=[[0, 1], [2, 3]]) as job, job.running(MIB, in_place=True):
        for switch in ("leaf1", "spine0"):
            job.wait_for_progress()
            with stopped(switch_pid(switch)):
                job.wait_for_state("recovering")
        job.wait_for_progress()


@pytest.mark.parametrize(
    ("limit", "phrases"),
    [
        ("--pool 64K", ["`pool`", "65536"]),
        ("--tenant default:64K", ["`quota`", "65536", '"default"']),
    ],
)
@in_lab("--hosts 3 {limit}")
def test_a_group_that_does_not_fit_is_refused_until_another_ends(limit, phrases):
    hosts = [0, 1, 2] * 2
    with Job(hosts) as first, Job(hosts, join=False) as second:
        second.do("connect")
        second.send("join")
        second.expect(Status.REFUSED, "leaf0", *phrases)
        first.allreduce(50_000)
        first.do("leave")
        wait_until_freed()
        second.do("join")
        second.allreduce(50_000)


@in_lab("--hosts 2 --setting max_connections=2 --tenant default --tenant known")
def test_an_unknown_tenant_and_one_connection_too_many_are_refused():
    with Rank("job", 0, 1, TRIB_TENANT="stranger", TRIB_KEY_FILE="none") as rank:
        rank.send("connect")
        rank.expect(Status.REFUSED, '"stranger"', "TRIB_TENANT")
    with Rank("extra", 0, 1) as extra:
        with Job(range(2), TRIB_TENANT="known") as job:
            extra.send("connect")
            extra.expect(Status.REFUSED, "2 connections", "`max_connections`")
            job.allreduce(1000)
        wait_for(lambda: not tribctl("connection"), "the job's connections to close")
        extra.do("connect")

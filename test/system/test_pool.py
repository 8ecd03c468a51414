"""Jobs share a switch's memory. Slow links keep one operation in flight while the test watches."""

import random

import pytest
from jobs import KIB, MIB, WINDOW_MIN, Job, on_loopback, pool, stopped, unshape, wait_until_freed

from harness import in_lab, run, tribctl, wait_for

POOL = 512 * KIB
SLOW = "--hosts 4 --pool 512K --rate 20mbit"
LONG = 6 * MIB  # elements: ten seconds on those links


def wait_for_share(job, low, high):
    """Until the job holds between these parts of the pool."""
    seen = [None]

    def reached():
        rows = tribctl("pool")
        assert all(row["held_bytes"] <= row["limit_bytes"] for row in rows if row["scope"] != "group"), rows
        assert not job[0].has_answered(), f"the operation ended before its share was {low}-{high}: {seen[0]}"
        seen[0] = rows
        return any(row["job"] == job.name and low <= row["held_bytes"] / POOL <= high for row in rows)

    wait_for(reached, f"{job.name} to hold {low} to {high} of the pool")


def hurry(*jobs):
    """Lets the operations finish at full speed, and checks that they needed no replay."""
    unshape(rank.host for job in jobs for rank in job)
    for job in jobs:
        job.expect()
        assert job.assert_switch_did_the_work()["epoch"] == 1


@pytest.mark.sanitize
@in_lab(SLOW)
def test_a_lone_job_has_it_all_then_shares_then_has_it_all_again():
    with Job([0, 1]) as first, Job([2, 3]) as second:
        first.begin(4 * LONG, in_place=True)  # it must outlast all of the second job
        wait_for_share(first, 0.9, 1)
        second.begin(LONG)
        wait_for_share(second, 0.4, 0.6)
        wait_for_share(first, 0.4, 0.6)
        hurry(second)
        wait_for_share(first, 0.9, 1)
        hurry(first)
    wait_until_freed()


@in_lab(f"{SLOW} --tenant low --tenant high:512K:5")
def test_higher_priority_takes_from_lower_which_still_advances():
    with Job([0, 1], TRIB_TENANT="low") as low, Job([2, 3], TRIB_TENANT="high") as high:
        low.begin(LONG)
        wait_for_share(low, 0.9, 1)
        high.begin(LONG)
        wait_for_share(high, 0.9, 1)
        assert pool("group", job=low.name)["window"] <= WINDOW_MIN + 1
        assert pool("tenant", tenant="high")["priority"] == 5
        low.wait_for_progress()
        hurry(high, low)


@in_lab(f"{SLOW} --tenant capped:128K:5 --tenant free")
def test_a_quota_binds_a_tenants_jobs_together_whatever_its_priority():
    capped = {"TRIB_TENANT": "capped"}
    with Job([0], **capped) as one, Job([1], **capped) as two, Job([2, 3], TRIB_TENANT="free") as free:
        one.begin(LONG)
        wait_for_share(one, 0.2, 0.25)
        two.begin(LONG)
        free.begin(LONG)
        wait_for_share(two, 0.1, 0.15)
        wait_for_share(free, 0.7, 0.76)
        assert pool("tenant", tenant="capped")["limit_bytes"] == 128 * KIB
        assert "capped" in run("tribctl pool show").stdout
        hurry(one, two, free)


@on_loopback("--workers 2")
def test_idle_groups_hold_the_minimum():
    def at_minimum():
        row = pool("group")
        return (
            row["window"] == 2 * WINDOW_MIN
            and row["held_bytes"] == row["reserved_bytes"] < pool()["limit_bytes"] / 500
        )

    with Job(4) as job:
        wait_for(at_minimum, "a new group to hold its minimum")
        with job.running(4 * MIB):
            wait_for(lambda: pool("group")["window"] > 100, "the window to grow")
        wait_for(at_minimum, "the idle group to give its memory back")
        job.allreduce(MIB)


@pytest.mark.parametrize("how", ["stopped", "late"])
@in_lab(SLOW)
def test_a_stalled_group_gives_its_memory_back_and_still_finishes(how):
    def serve_the_other():
        other.begin(LONG)
        wait_for_share(other, 0.4, 1)
        hurry(other)

    with Job([0, 1], TRIB_TIMEOUT=60) as job, Job([2, 3]) as other:
        begin = job.call(LONG // 2, in_place=True)
        if how == "stopped":
            begin()
            wait_for_share(job, 0.9, 1)
            job.wait_for_progress(amount=2 * POOL)  # so that all of it is promised to the ranks
            with stopped(job[1].process.pid):
                serve_the_other()
        else:
            begin(job[:1])
            wait_for(lambda: job.row()["waiting_for"] == ["rank 1"], "the switch to wait for rank 1")
            serve_the_other()
            begin(job[1:])
        unshape([0, 1])
        job.expect()
        assert how == "late" or job[0].info().epoch > 1


def churn(jobs, seed):
    """Starts jobs and kills some or all of their ranks, at whatever stage they have reached."""
    dice = random.Random(seed)
    switches = ("leaf0", "leaf1", "spine0")

    def books():
        return [
            (
                pool(switch=switch),
                tribctl("switch", switch)[0]["mbufs_in_use"],
                len(tribctl("connection", switch)),
            )
            for switch in switches
        ]

    def end(job):
        for rank in dice.sample(job.ranks, dice.randint(1, len(job.ranks))):
            rank.kill()
        tribctl("pool")  # the others run on for a moment
        job.kill()

    wait_for(lambda: len(tribctl("connection", "spine0")) == 2, "the fabric to form")
    before, live = books(), []
    with Job(range(4), tree=[[0, 1], [2, 3]]) as witness, witness.running(20_000):
        for _ in range(jobs):
            job = Job(dice.choices(range(4), k=dice.randint(1, 4)), join=False, TRIB_TIMEOUT=1)
            live.append(job)
            stage = dice.choice(["connecting", "forming", "idle", "busy", "busy", "busy"])
            job.send("connect")
            if stage != "connecting":
                job.expect()
                job.send("join", job[1:] if stage == "forming" else None)
            if stage in ("idle", "busy"):
                job.expect()
            if stage == "busy":
                job.begin(dice.choice([1, 3000, 300_000]), "i32", verb="repeat", in_place=dice.random() < 0.5)
                job.wait_for_progress(f"leaf{job[0].host // 2}")
            while len(live) > dice.randint(0, 2):
                end(live.pop(dice.randrange(len(live))))
        for job in live:
            end(job)
    for switch in switches:
        wait_until_freed(switch)
    wait_for(lambda: books() == before, f"pool, buffers and connections to return to {before}")


CHURN = "--hosts 4 --leaves 2 --workers 2,1,1 --pool 8M"


@pytest.mark.sanitize
@in_lab(CHURN)
def test_jobs_killed_at_random_leave_nothing_behind():
    churn(36, seed=1)


@pytest.mark.soak
@in_lab(CHURN, timeout=1800)
def test_a_thousand_jobs_killed_at_random_leave_nothing_behind():
    churn(1000, seed=2)

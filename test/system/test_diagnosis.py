"""Why is my job slow? Faults are planted in the lab, and found with tribctl alone."""

import itertools
import json
import time

import pytest
from combines import open_ranks, row_of
from jobs import DESCRIPTOR, KIB, MIB, Job, Status, on_loopback

from harness import in_lab, run, tribctl, wait_for

LATE_S = 0.15


def doctor():
    result = run("tribctl --json doctor", status=None)
    findings = json.loads(result.stdout)
    assert result.returncode == bool(findings), result.stderr
    return findings


def subjects(problem):
    return [finding["subject"] for finding in doctor() if finding["problem"] == problem]


def problems_of(subject):
    return [finding["problem"] for finding in doctor() if finding["subject"] == subject]


def ended():
    return json.loads(run("tribctl --json group show --ended").stdout)


def step(job, late=None, count=1):
    """One allreduce. Only when the other ranks have had time to call does the late one."""
    begin = job.call(count)
    begin([rank for rank in job.ranks if rank.number != late])
    if late is not None:
        time.sleep(LATE_S)
        begin([job[late]])
    job.expect()


def work_until(condition, job, what, **how):
    def done():
        step(job, **how)
        return condition()

    return wait_for(done, what, timeout=100)


def faulty_links(switch=None):
    rows = tribctl("peer", switch)
    return {row["port"]: row["condition"] for row in rows if row["condition"] != "good"}


def peer(port, switch=None):
    return next(row for row in tribctl("peer", switch) if row["port"] == port)


@pytest.mark.sanitize
@in_lab("--hosts 4 --leaves 2")
def test_a_slow_rank_is_named_on_every_switch_of_its_tree():
    switches = ["spine0", "leaf0", "leaf1"]
    with Job([0, 2, 1, 3], tree=[[0, 2], [1, 3]]) as job:

        def named():
            return all(job.row(switch)["last"] == "rank 3" for switch in switches)

        work_until(named, job, "all switches to name rank 3", late=3)
        row = job.row("leaf0")
        assert (row["last_host"], row["last_switch"], row["last_link"]) == ("10.77.0.4", "leaf1", "good")
        assert row["last_by_us"] > LATE_S * 1e6 / 3
        assert "rank 3" in run("tribctl group show").stdout
        said = run("tribctl doctor", status=1).stdout
        assert said.count("rank 3 (10.77.0.4 on leaf1) is habitually last") == 1, said
    assert wait_for(ended)[0]["last"] == "rank 3"


@on_loopback()
def test_ranks_that_take_turns_to_be_late_are_not_accused():
    assert "no job has sent data" in run("tribctl doctor").stdout
    with Job(3) as job:
        for late in itertools.islice(itertools.cycle(range(3)), 12):
            step(job, late)
        assert job.row()["last"] is None
        wait_for(lambda: "no rank is habitually last" in run("tribctl doctor", status=None).stdout)

        job.send("barrier", job.ranks[:2])
        wait_for(lambda: subjects("waiting") == [f'rank 2 in group "world" of job "{job.name}"'])
        job.send("barrier", job.ranks[2:])
        job.expect()


@pytest.mark.parametrize(
    ("link", "switch", "port", "way", "subject"),
    [
        ("h1 leaf0", "leaf0", "h1", "rx", "10.77.0.2 - leaf0"),
        ("spine0 leaf1", "spine0", "leaf1", "tx", "leaf1 - spine0"),
    ],
)
@in_lab("--hosts 4 --leaves 2 --wire")
def test_a_lossy_link_is_found_with_its_direction(link, switch, port, way, subject):
    run(f"trib-lab link {link} loss 5 --one-way")
    with Job(range(4), tree=[[0, 1], [2, 3]]) as job:

        def found():
            if job.calls < 4 or faulty_links(switch) != {port: "lossy"}:
                return False
            row = peer(port, switch)
            back = "tx" if way == "rx" else "rx"
            return row[f"{back}_loss_percent"] < 1 and 3 < row[f"{way}_loss_percent"] < 8

        work_until(found, job, "the link to be found lossy", count=128 * KIB)
        assert job.row(switch)[f"{way}_resent"] > 0
        assert next(row for row in tribctl("link", switch) if row["port"] == port)[f"{way}_loss_percent"] > 0
        assert max(row[f"{way}_loss_percent"] or 0 for row in tribctl("connection", switch)) > 0
    assert problems_of(subject) == ["lossy-link"]


@pytest.mark.parametrize(
    ("link", "switch", "port", "subject"),
    [("h2 leaf1", "leaf1", "h2", "10.77.0.3 - leaf1"), ("leaf0 spine0", "leaf0", "spine0", "leaf0 - spine0")],
)
@in_lab("--hosts 4 --leaves 2")
def test_a_throttled_link_is_found_with_its_rate(link, switch, port, subject):
    run(f"trib-lab link {link} rate 3mbit")
    with Job(range(4), tree=[[0, 1], [2, 3]]) as job:

        def found():
            return faulty_links(switch) == {port: "throttled"} and problems_of(subject) == ["throttled-link"]

        work_until(found, job, "the link to be found throttled", count=128 * KIB)
        assert 0 < peer(port, switch)["rx_mbps"] < 20


@pytest.mark.soak
@in_lab("--hosts 6 --wire")
def test_three_faults_at_once_are_told_apart():
    run("trib-lab link h1 leaf0 loss 5; trib-lab link h3 leaf0 rate 10mbit")
    with Job(range(6)) as job:

        def found():
            return job.row()["last"] == "rank 5" and faulty_links() == {"h1": "lossy", "h3": "throttled"}

        work_until(found, job, "all three faults", late=5, count=256 * KIB)
        print(run("tribctl doctor", status=1).stdout)
        assert {
            ("lossy-link", "10.77.0.2 - leaf0"),
            ("throttled-link", "10.77.0.4 - leaf0"),
            ("slow-rank", f'rank 5 in group "world" of job "{job.name}"'),
        } <= {(finding["problem"], finding["subject"]) for finding in doctor()}


@on_loopback("--pool 1M")
def test_a_short_pool_is_found():
    with Job(2) as job, job.running(4 * MIB):
        wait_for(lambda: subjects("short-pool"), "the doctor to find the pool short")


@on_loopback()
def test_ended_groups_keep_their_figures_and_why_they_ended():
    with Job(3, name="good") as good:
        for _ in range(5):
            good.allreduce(10000)
        good.do("leave")
    with Job(2, name="bad") as bad, Job(1, name="live") as live:
        bad[0].send("barrier")
        bad.call(1)([bad[1]])
        bad.expect(Status.MISMATCH)
        first, second = wait_for(lambda: len(rows := ended()) == 2 and rows)
        assert live.row()["state"] == "active"

    assert (first["job"], first["state"], first["operations"]) == ("good", "ended", 5)
    assert "left" in first["reason"]
    # Two of three contributions were folded away, and two of three results were copies.
    assert first["saved_bytes"] == 4 * (good.bytes + 5 * DESCRIPTOR)
    assert 0 < first["mean_us"] * 5 <= (first["lasted_ms"] + 1) * 1000
    assert (second["job"], second["state"]) == ("bad", "failed")
    assert "rank 0 called barrier" in second["reason"]
    assert "rank 0 called barrier" in run("tribctl group show --ended").stdout
    assert 'group "world" of job "bad"' in subjects("failed")
    assert "CHUNK" in run("tribctl group show --wide").stdout


@on_loopback()
def test_a_combine_counts_the_bytes_that_it_merged_away():
    ranks = open_ranks(2, receivers=1)
    for rank in ranks:
        rank.send([(b"key", 1)] * 100)
        rank.finish()
    assert ranks[0].receive() == [(b"key", 200)]
    for rank in ranks:
        rank.close()
    row = row_of(ranks[0].name, "ended")
    # A record is its key's length, its key and a small number.
    assert row["saved_bytes"] == 199 * (1 + len("key") + 1)
    assert row["mean_us"] > 0

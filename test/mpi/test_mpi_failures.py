"""Communicators that come and go, and what fails while a job runs."""

import os
import signal
import time
from pathlib import Path

import pytest
from mpijob import check, loop, offloaded, passed, wait_until_ended, warnings

from harness import in_lab, run, tribctl


def assert_switch_holds_nothing():
    wait_until_ended()
    assert [row["held_bytes"] for row in tribctl("pool") if row["scope"] == "pool"] == [0]


@pytest.mark.parametrize(
    ("mpi", "hosts", "count"),
    [
        ("openmpi", 1, 2000),
        ("openmpi", 2, 130),
        pytest.param("openmpi", 2, 20000, marks=pytest.mark.soak),
        pytest.param("mpich", 1, 4000, marks=pytest.mark.soak),
    ],
)
@in_lab("--hosts {hosts} --pool 512K")
def test_thousands_of_communicators_leak_nothing(mpi, hosts, count):
    result = check(f"churn={count}", "--ranks-per-host 2", mpi)
    assert offloaded(result) == {"allreduce": count}
    assert {(group["state"], group["operations"]) for group in tribctl("group")} <= {
        ("ended", 1),
        ("ended", 0),
        ("active", 0),
    }
    assert_switch_holds_nothing()


@in_lab("--hosts 3 --pool 128K")
def test_communicators_that_the_pool_cannot_hold_stay_on_the_host():
    result = check("crowd=20", TRIB_MPI_REQUIRE="1")
    refused = passed(result)["allreduce"].pop("the switch refused the communicator")
    assert 0 < refused < 40
    assert offloaded(result) == {"allreduce": 41 - refused, "barrier": 1}
    [warning] = warnings(result)
    assert "pool" in warning
    assert_switch_holds_nothing()


@in_lab("--hosts 2")
def test_failures_reach_the_error_handler():
    handled = check("mismatch=2 mismatch=1", "--ranks-per-host 2")
    errors = warnings(handled)
    assert sum("allreduce failed" in line for line in errors) == 8
    assert sum("allreduce(max" in line and "allreduce(sum" in line for line in errors) == 4
    assert sum("ranks of one host called with different" in line for line in errors) == 2

    fatal = check("mismatch=0", "--ranks-per-host 2", status=None)
    assert fatal.returncode != 0
    assert "allreduce failed" in fatal.stderr
    assert "mpi-check:" not in fatal.stderr


@in_lab("--hosts 2")
def test_abort_ends_the_job_and_frees_the_switch():
    check("abort=7", "--ranks-per-host 2", status=7, TRIB_TIMEOUT="3")
    assert_switch_holds_nothing()


@in_lab("--hosts 3")
def test_a_job_outlives_a_crash_of_the_switch(tmp_path):
    os.chdir(tmp_path)
    with loop("--ranks-per-host 2") as job:
        run("trib-lab restart")
        job.wait_for_work()
        result = job.finish()
    assert result.returncode == 0, result.stderr
    assert not passed(result)
    assert not warnings(result)
    assert [group["epoch"] for group in tribctl("group")] == [2]


@in_lab("--hosts 2 --port udp")
def test_a_switch_that_stays_away_is_an_error(tmp_path):
    os.chdir(tmp_path)
    with loop("--ranks-per-host 2", TRIB_TIMEOUT="3") as job:
        run("trib-lab kill")
        result = job.wait()
    assert result.returncode != 0
    assert "leaf0" in warnings(result)[0]
    assert "mpi-check:" not in result.stderr


@in_lab("--hosts 2")
def test_shared_memory_has_no_name_to_leave_behind(tmp_path):
    os.chdir(tmp_path)
    with loop("--ranks-per-host 2", TRIB_TIMEOUT="3") as job:
        segments = []
        for rank in range(4):
            lines = Path(f"/proc/{job.pid(rank)}/maps").read_text().splitlines()
            [words] = [line.split() for line in lines if "trib-mpi (deleted)" in line]
            assert words[5] == "/memfd:trib-mpi"
            segments.append(words[4])
        # The lab's hosts share a kernel, but not a segment.
        assert segments[0] == segments[1] != segments[2] == segments[3]
        os.kill(job.pid(2), signal.SIGKILL)
        assert job.wait().returncode != 0
    assert_switch_holds_nothing()


@pytest.mark.parametrize("debugger", ["0", "1"])
@in_lab("--hosts 2")
def test_a_stopped_rank_is_dead_unless_it_is_being_debugged(tmp_path, debugger):
    os.chdir(tmp_path)
    with loop(TRIB_TIMEOUT="2", TRIB_MPI_DEBUGGER=debugger) as job:
        os.kill(job.pid(1), signal.SIGSTOP)
        if debugger == "0":
            result = job.wait()
            assert result.returncode != 0
            assert "rank 1" in warnings(result)[0]
        else:
            time.sleep(4)
            os.kill(job.pid(1), signal.SIGCONT)
            job.wait_for_work()
            result = job.finish()
            assert (result.returncode, warnings(result), passed(result)) == (0, [], {})

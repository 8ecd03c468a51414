"""All engines under loss and churn for SOAK_SECONDS, with memory that must stay flat."""

import itertools
import os
import re
import statistics
import time
from pathlib import Path

import pytest
from jobs import KIB, Job, Status, pool, switch_pid

from harness import background, in_lab, program, tribctl, wait_for

SECONDS = float(os.environ.get("SOAK_SECONDS", "1800"))
SWITCHES = ("leaf0", "leaf1", "spine0")
PAUSE_MS = 1500
ALLOWANCE = 1024 * KIB


def resident_bytes(pid):
    return int(re.search(r"RssAnon:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())[1]) * KIB


def end_a_job(roughly):
    """A job across both leaves, which ends well or loses a rank."""
    with Job([0, 2, 3], tree=[0, [1, 2]], TRIB_TIMEOUT=5) as job:
        job.allreduce(50_000)
        if roughly:
            job[1].kill()
            job.send("barrier", [job[0], job[2]])
            job.expect(Status.RANK_DIED, "rank 1", ranks=[job[0], job[2]])


def is_idle(switch):
    groups = [row for row in tribctl("group", switch) if row["state"] not in ("ended", "failed")]
    return not groups and all(row["kind"] != "host" for row in tribctl("connection", switch))


# A topic's history is small, so that it has filled before memory is compared.
@pytest.mark.soak
@in_lab("--hosts 4 --leaves 2 --loss 1 --workers 2 --setting 'topic_history=\"4K\"'", timeout=SECONDS + 300)
def test_memory_stays_flat():
    with background(["ip", "netns", "exec", "h3", program("test-churn"), 0, PAUSE_MS]) as churn:
        pids = {switch: switch_pid(switch) for switch in SWITCHES} | {"client": churn.pid}
        samples = {name: [] for name in pids}
        end = time.monotonic() + SECONDS
        for jobs in itertools.count(1):
            end_a_job(roughly=jobs % 3 == 0)
            for _ in range(10):
                time.sleep(0.5)  # the pace, and no wait for anything
                assert churn.poll() is None, churn.stderr.read()
                for name, pid in pids.items():
                    samples[name].append(resident_bytes(pid))
            if time.monotonic() > end:
                break
        rounds, errors = churn.communicate("", timeout=60)
        assert churn.returncode == 0, errors

    print(f"{int(rounds)} rounds of every engine, and {jobs} jobs")
    for name, sizes in samples.items():
        quarter = len(sizes) // 4
        early, late = statistics.median(sizes[quarter : 2 * quarter]), statistics.median(sizes[-quarter:])
        print(f"{name}: {early / KIB:.0f} KiB in the second quarter, {late / KIB:.0f} KiB in the last")
        assert late <= early + ALLOWANCE, f"{name} grew"
    for switch in SWITCHES:
        wait_for(lambda switch=switch: is_idle(switch), f"{switch} to let go of every group and client")
    for switch in SWITCHES[1:]:
        wait_for(lambda switch=switch: pool(switch=switch)["held_bytes"] == 0, f"{switch}'s pool to be empty")

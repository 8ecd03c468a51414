"""Measurements that need a timeline. Each runs inside a lab and prints its readings as JSON.

`trib perf` gives only a summary, which cannot show that two things ran at once or how long a job stood
still. So these use allreduce-loop, which prints the time at which each checked allreduce ends.
"""

import json
import subprocess
import sys
import time
from bisect import bisect_right
from collections.abc import Callable
from itertools import pairwise

from .case import BenchError, Readings
from .probes import MIB, json_from

INTERVAL_S = 6
LARGE_BYTES = 4 * MIB
SMALL_BYTES = 64 << 10  # a few milliseconds each, which is how finely a pause is seen
STEADY_OPERATIONS = 50


def completed_by(ends: list[float], moment: float) -> float:
    """How many operations were done at a moment, counting part of the one in flight."""
    after = bisect_right(ends, moment)
    if not 0 < after < len(ends):
        raise BenchError("the job did not run through the whole measured interval")
    return after + (moment - ends[after - 1]) / (ends[after] - ends[after - 1])


class Job:
    """Back-to-back allreduces on all hosts."""

    def __init__(self, size: int) -> None:
        self._size = size
        self.ends: list[float] = []
        command = ["trib-lab", "each", "--", "allreduce-loop", str(size)]
        self._process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)

    def await_operations(self, count: int) -> None:
        """Returns once that many operations have ended since this call."""
        assert self._process.stdout
        since = time.monotonic()
        while len(self.ends) < count or self.ends[-count] <= since:
            line = self._process.stdout.readline()
            if not line:
                raise BenchError(f"the job ended early, with status {self._process.wait()}")
            self.ends.append(float(line))

    def stop(self) -> None:
        self._process.communicate()
        if self._process.returncode != 0:
            raise BenchError(f"the job failed with status {self._process.returncode}")

    def gbps(self, start: float, end: float) -> float:
        operations = completed_by(self.ends, end) - completed_by(self.ends, start)
        return operations * self._size * 8 / (end - start) / 1e9


def two_jobs() -> Readings:
    jobs = [Job(LARGE_BYTES), Job(LARGE_BYTES)]
    for job in jobs:
        job.await_operations(1)
    start = time.monotonic()
    time.sleep(INTERVAL_S)
    end = time.monotonic()
    for job in jobs:
        job.await_operations(1)
    for job in jobs:
        job.stop()
    rates = [job.gbps(start, end) for job in jobs]
    return {"slower job Gb/s": min(rates), "faster job Gb/s": max(rates), "both jobs Gb/s": sum(rates)}


def tcp(source: str, target: str) -> Readings:
    job = Job(LARGE_BYTES)
    listen = ["trib-lab", "on", target, "--", "iperf3", "--server", "--one-off", "--forceflush"]
    server = subprocess.Popen(listen, stdout=subprocess.PIPE)
    assert server.stdout
    server.stdout.readline()  # its banner follows listen()
    job.await_operations(2)
    start = time.monotonic()
    flow = json_from(f"trib-lab on {source} -- iperf3 --client {target} --time {INTERVAL_S} --json")
    end = time.monotonic()
    if "error" in flow:
        raise BenchError(f"iperf3: {flow['error']}")
    job.await_operations(1)
    job.stop()
    received_gbps = flow["end"]["sum_received"]["bits_per_second"] / 1e9
    return {"TCP Gb/s": received_gbps, "allreduce Gb/s": job.gbps(start, end)}


def _pause_after(verb: str, victim: Callable[[], str]) -> Readings:
    job = Job(SMALL_BYTES)
    job.await_operations(STEADY_OPERATIONS)
    first = len(job.ends) - 1
    subprocess.run(["trib-lab", verb, victim()], check=True)
    job.await_operations(STEADY_OPERATIONS)
    job.stop()
    return {"pause ms": 1000 * max(b - a for a, b in pairwise(job.ends[first:]))}


def restart(switch: str) -> Readings:
    return _pause_after("restart", lambda: switch)


def dead_spine() -> Readings:
    def bytes_sent_to(spine: str) -> int:
        return int(json_from(f"ip -n leaf0 -json -stats link show {spine}")[0]["stats64"]["tx"]["bytes"])

    return _pause_after("kill", lambda: max(("spine0", "spine1"), key=bytes_sent_to))


SCENARIOS: dict[str, Callable[..., Readings]] = {
    "two-jobs": two_jobs,
    "tcp": tcp,
    "restart": restart,
    "dead-spine": dead_spine,
}

if __name__ == "__main__":
    try:
        print(json.dumps(SCENARIOS[sys.argv[1]](*sys.argv[2:])))
    except (BenchError, subprocess.CalledProcessError) as error:
        sys.exit(str(error))

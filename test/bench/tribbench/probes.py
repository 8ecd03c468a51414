"""Takes single measurements, each in a lab of its own: Tributary by `trib perf`, Open MPI by `mpi-perf`."""

import json
import os
import shlex
import statistics
import subprocess
import time
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

from .case import BenchError, Probe, Readings, progress

MIB = 1 << 20
SMALL_BYTES = 8
TIMEOUT_S = 300
HEADER_BYTES = 74  # Ethernet, IPv4, UDP and Tributary's own
CHUNK_BYTES = {1500: 1440, 9000: 8928}
# coll_tuned's algorithms, the likely winners first so that the trial can cut the others short.
MPI_ALGORITHMS = {
    "allreduce": {
        "ring": 4,
        "segmented_ring": 5,
        "rabenseifner": 6,
        "recursive_doubling": 3,
        "default": 0,
        "nonoverlapping": 2,
        "basic_linear": 1,
    },
    "barrier": {"linear": 1, "tree": 6, "double_ring": 2, "recursive_doubling": 3, "bruck": 4, "default": 0},
    "alltoall": {"modified_bruck": 3, "default": 0, "linear": 1, "pairwise": 2, "linear_sync": 4},
}
# These need an element for each rank. With fewer, Open MPI runs recursive_doubling or basic_linear instead.
SPLITTING_ALGORITHMS = ("ring", "segmented_ring", "rabenseifner")


class TooSlow(BenchError):
    pass


def ceiling_gbps(rate_mbit: int, mtu: int) -> float:
    """The most payload that a link can carry."""
    return rate_mbit / 1000 * CHUNK_BYTES[mtu] / (CHUNK_BYTES[mtu] + HEADER_BYTES)


def json_from(command: str, env: dict[str, str] | None = None, timeout_s: float = TIMEOUT_S) -> Any:
    try:
        result = subprocess.run(
            shlex.split(command),
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            env={**os.environ, **(env or {})},
            timeout=timeout_s,
        )
        if result.returncode != 0:
            raise BenchError(f"`{command}` failed with status {result.returncode}:\n{result.stderr.strip()}")
        return json.loads(result.stdout)
    except subprocess.TimeoutExpired:
        raise TooSlow(f"`{command}` still ran after {timeout_s:.0f} s") from None
    except (OSError, ValueError) as error:
        raise BenchError(f"`{command}` gave no JSON: {error}") from error


@dataclass(frozen=True)
class Workload:
    """A collective of float32 values on a fabric, which is given as trib-lab options."""

    fabric: str
    bytes: int
    iterations: int
    warmup: int = 1
    collective: str = "allreduce"

    @property
    def unit(self) -> str:
        return "Gb/s" if self.bytes >= MIB else "us"

    def flags(self) -> str:
        counts = f"--iterations {self.iterations} --warmup {self.warmup}"
        size = f"--sizes {self.bytes}" if self.bytes else ""
        return f"{self.collective} {size} {counts} --json"

    def reading(self, name: str, row: dict[str, Any]) -> Readings:
        if self.bytes and not row["checked"]:
            raise BenchError(f"{name} did not check its results")
        return {f"{name} {self.unit}": row["gbps" if self.unit == "Gb/s" else "p50_us"]}


def tributary(work: Workload, switch_options: str, name: str = "Tributary") -> Probe:
    command = f"trib-lab {work.fabric} {switch_options} -- trib-lab each -- trib perf {work.flags()}"
    return lambda: work.reading(name, json_from(command)[0])


def through_mpi(work: Workload, switch_options: str, name: str = "Tributary") -> Probe:
    """The peer's own program, with the library preloaded."""
    command = f"trib-lab {work.fabric} {switch_options} -- trib-lab mpirun -- mpi-perf {work.flags()}"
    return lambda: work.reading(name, json_from(command, {"TRIB_MPI_REQUIRE": "1"})[0])


def open_mpi(work: Workload, notes: dict[str, str]) -> Probe:
    """The peer: TCP over Linux bridges, on all CPUs, with the algorithm that wins a trial."""

    def probe() -> Readings:
        algorithm = notes["Open MPI's algorithm"] = _best_algorithm(work)
        return work.reading("Open MPI", _run_mpi(work, algorithm))

    return probe


@cache
def _best_algorithm(work: Workload) -> str:
    short = replace(work, iterations=max(1, work.iterations // 3))
    times_us: dict[str, list[float]] = {}
    limit_s: float = TIMEOUT_S
    for algorithm in MPI_ALGORITHMS[work.collective]:
        if algorithm in SPLITTING_ALGORITHMS and work.bytes == SMALL_BYTES:
            continue
        began = time.monotonic()
        try:
            times_us[algorithm] = [_run_mpi(short, algorithm, limit_s)["p50_us"]]
        except TooSlow:
            if not times_us:
                raise
            progress(f"Open MPI trial: {algorithm} is too slow to win")
            continue
        if work.bytes >= MIB:  # with small messages, starting the job takes most of the time
            limit_s = min(limit_s, 1.25 * (time.monotonic() - began) + 2)
        progress(f"Open MPI trial: {algorithm} takes {times_us[algorithm][0]:.0f} us")

    # Where CPUs set the pace, one run is too noisy to choose by.
    if "--rate" not in work.fabric:
        finalists = sorted(times_us, key=lambda name: times_us[name])[:3]
        for algorithm in finalists * 2:
            times_us[algorithm].append(_run_mpi(short, algorithm)["p50_us"])
        times_us = {name: times_us[name] for name in finalists}
    return min(times_us, key=lambda name: statistics.median(times_us[name]))


def _run_mpi(work: Workload, algorithm: str, timeout_s: float = TIMEOUT_S) -> dict[str, Any]:
    env = {
        "OMPI_MCA_mpi_yield_when_idle": "1",
        "OMPI_MCA_coll_tuned_use_dynamic_rules": "1",
        f"OMPI_MCA_coll_tuned_{work.collective}_algorithm": str(MPI_ALGORITHMS[work.collective][algorithm]),
    }
    command = f"trib-lab {work.fabric} --bridge -- trib-lab mpirun --plain -- mpi-perf {work.flags()}"
    row: dict[str, Any] = json_from(command, env, timeout_s)[0]
    return row

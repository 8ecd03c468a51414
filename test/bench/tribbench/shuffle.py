"""`./run bench shuffle`: Spark through the switch, beside stock Spark with its combine and compression."""

import json
import os
import shlex
import subprocess
import sys
from dataclasses import dataclass
from functools import partial
from typing import Any

from .case import BenchError, Case, Ratio, progress
from .shuffle_cluster import VERSIONS
from .shuffle_jobs import EXECUTORS, MAPS

RUNS = 3
SWITCH_OPTIONS = "--mode adaptive"
# All hosts share this machine's CPUs, so a link must be slow to be the bottleneck.
SLOW_MBIT = 25
FAST_MBIT = 100


@dataclass(frozen=True)
class Job:
    data: str
    reducers: int
    rate_mbit: int
    sides: tuple[str, ...] = ("stock", "Tributary")


class Application:
    """One lab and one Spark application for all cases, since starting them takes longer than a case."""

    def __init__(self, lab: str) -> None:
        self.lab = lab
        self.process: subprocess.Popen[str] | None = None
        self.warm: set[tuple[object, ...]] = set()

    def ask(self, *request: object) -> Any:
        if self.process is None or self.process.poll() is not None:
            progress("starting Spark")
            scale = os.environ.get("SHUFFLE_SCALE", "1")
            program = [sys.executable, "-m", "tribbench.shuffle_jobs", scale]
            command = ["trib-lab", *shlex.split(self.lab), "--", *program]
            self.process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
            self.warm.clear()
        assert self.process.stdin and self.process.stdout
        print(json.dumps(request), file=self.process.stdin, flush=True)
        if answer := self.process.stdout.readline():
            return json.loads(answer)
        raise BenchError(f"the Spark application ended with status {self.process.wait()}")

    def close(self) -> None:
        if self.process:
            self.process.communicate()
            self.process = None

    def run(self, job: Job, side: str) -> Any:
        if (job.data, side) not in self.warm:
            self.ask("shape", f"{FAST_MBIT}mbit")
            self.ask("run", job.data, side, EXECUTORS)  # every executor warms up as a reducer too
            self.warm.add((job.data, side))
        self.ask("shape", f"{job.rate_mbit}mbit")
        return self.ask("run", job.data, side, job.reducers)


def gains(bytes_at_least: float | None = None, stage_at_least: float | None = None) -> list[Ratio]:
    floors = {"inbound MB": bytes_at_least, "reduce stage s": stage_at_least, "job s": None}
    return [
        Ratio(
            f"stock / Tributary, {figure.rsplit(' ', 1)[0]}", f"stock {figure}", f"Tributary {figure}", floor
        )
        for figure, floor in floors.items()
    ]


def cases(switch_options: str) -> list[Case]:
    application = Application(f"--hosts {EXECUTORS + 1} {switch_options}")
    notes = {"lab": application.lab, "Spark": f"{VERSIONS[-1]}, {MAPS} map tasks on {EXECUTORS} hosts"}

    def case(name: str, title: str, job: Job, ratios: list[Ratio], table: bool = False) -> Case:
        probes = [partial(application.run, job, side) for side in job.sides]
        savings = partial(application.ask, "savings", job.data) if table else None
        title += f"; {job.rate_mbit} Mb/s links"
        return Case(name, title, probes, ratios, notes, savings, release=application.close)

    unique = Job("unique", EXECUTORS, FAST_MBIT, ("stock", "Tributary", "forced"))
    costs = [
        Ratio("Tributary / stock, job", "Tributary job s", "stock job s", at_most=1.1),
        Ratio("forced / stock, job", "forced job s", "stock job s"),
    ]
    return [
        case("zipf", "GROUP BY of Zipf keys, one reducer", Job("zipf", 1, SLOW_MBIT), gains(3, 1.5), True),
        case("zipf-fast", "The same", Job("zipf", 1, FAST_MBIT), gains()),
        case("zipf-spread", "The same, a reducer on every host", Job("zipf", EXECUTORS, SLOW_MBIT), gains()),
        case("words", "Word count of GCIDE, one reducer", Job("words", 1, SLOW_MBIT), gains(), True),
        case("unique", "Keys that never repeat; `forced` has a minSaving of 0", unique, costs),
    ]

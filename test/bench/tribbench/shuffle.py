"""`./run bench shuffle`: Spark through the switch, beside stock Spark with its combine and compression."""

import atexit
import json
import os
import shlex
import subprocess
import sys
from functools import partial
from typing import Any

from .case import BenchError, Case, Ratio, progress
from .shuffle_cluster import VERSIONS
from .shuffle_jobs import EXECUTORS, MAPS

RUNS = 5
SWITCH_OPTIONS = "--mode adaptive"
RATE_MBIT = 100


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
            atexit.register(self.process.communicate)
            self.warm.clear()
        assert self.process.stdin and self.process.stdout
        print(json.dumps(request), file=self.process.stdin, flush=True)
        if answer := self.process.stdout.readline():
            return json.loads(answer)
        raise BenchError(f"the Spark application ended with status {self.process.wait()}")

    def run(self, data: str, side: str, reducers: int) -> Any:
        if (data, side) not in self.warm:
            self.ask("run", data, side, reducers)
            self.warm.add((data, side))
        return self.ask("run", data, side, reducers)


def gains(bytes_at_least: float | None = None, stage_at_least: float | None = None) -> list[Ratio]:
    floors = {"inbound MB": bytes_at_least, "reduce stage s": stage_at_least, "job s": None}
    return [
        Ratio(
            f"stock / Tributary, {figure.rsplit(' ', 1)[0]}", f"stock {figure}", f"Tributary {figure}", floor
        )
        for figure, floor in floors.items()
    ]


def cases(switch_options: str) -> list[Case]:
    application = Application(f"--hosts {EXECUTORS + 1} --rate {RATE_MBIT}mbit {switch_options}")
    notes = {"lab": application.lab, "Spark": f"{VERSIONS[-1]}, {MAPS} map tasks on {EXECUTORS} hosts"}

    def case(name: str, title: str, data: str, reducers: int, ratios: list[Ratio], *more_sides: str) -> Case:
        probes = [
            partial(application.run, data, side, reducers) for side in ("stock", "Tributary", *more_sides)
        ]
        table = partial(application.ask, "savings", data) if reducers == 1 else None
        return Case(name, title, probes, ratios, notes, table)

    unique = [
        Ratio("Tributary / stock, job", "Tributary job s", "stock job s", at_most=1.1),
        Ratio("forced / stock, job", "forced job s", "stock job s"),
    ]
    return [
        case(
            "zipf",
            "GROUP BY of Zipf keys, one reducer, whose link is the bottleneck",
            "zipf",
            1,
            gains(3, 1.5),
        ),
        case("zipf-spread", "The same with a reducer on every host", "zipf", EXECUTORS, gains()),
        case("words", "Word count of the GCIDE dictionary, one reducer", "words", 1, gains()),
        case(
            "unique",
            "Keys that never repeat; `forced` has minSaving at 0",
            "unique",
            EXECUTORS,
            unique,
            "forced",
        ),
    ]

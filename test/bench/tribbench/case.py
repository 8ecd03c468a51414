"""What a benchmark case is, and how its runs become medians and verdicts."""

import statistics
import sys
import time
import traceback
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

Readings = dict[str, float]  # by names that end in their unit
Probe = Callable[[], Readings]
Table = list[dict[str, object]]


class BenchError(Exception):
    """A measurement could not be made."""


@dataclass(frozen=True)
class Ratio:
    """One median over another, or over a constant, with the bound that it must keep, if any.

    An aim is a value to reach or pass. It is reported, and fails nothing."""

    name: str
    numerator: str
    denominator: str | float
    at_least: float | None = None
    at_most: float | None = None
    aim: float | None = None


@dataclass(frozen=True)
class Case:
    name: str
    title: str
    probes: Sequence[Probe] = ()
    ratios: Sequence[Ratio] = ()
    notes: dict[str, str] = field(default_factory=dict)  # probes may add to these
    table: Callable[[], Table] | None = None
    runs: int | None = None  # in place of its benchmark's
    release: Callable[[], None] | None = None  # ends what the benchmark's cases share, after the last of them


@dataclass(frozen=True)
class Figure:
    name: str
    median: float
    min: float
    max: float
    runs: list[float]


@dataclass(frozen=True)
class Verdict:
    name: str
    value: float
    at_least: float | None
    at_most: float | None
    met: bool | None
    aim: float | None


@dataclass
class Outcome:
    case: str
    title: str
    notes: dict[str, str]
    figures: list[Figure] = field(default_factory=list)
    ratios: list[Verdict] = field(default_factory=list)
    table: Table = field(default_factory=list)
    error: str | None = None
    seconds: float = 0

    def passed(self) -> bool:
        return self.error is None and all(verdict.met is not False for verdict in self.ratios)


def progress(message: str) -> None:
    print(f"bench: {message}", file=sys.stderr, flush=True)


def judge(ratio: Ratio, medians: Readings) -> Verdict:
    base = medians[ratio.denominator] if isinstance(ratio.denominator, str) else ratio.denominator
    value = medians[ratio.numerator] / base
    met = None
    if ratio.at_least is not None:
        met = value >= ratio.at_least
    elif ratio.at_most is not None:
        met = value <= ratio.at_most
    return Verdict(ratio.name, value, ratio.at_least, ratio.at_most, met, ratio.aim)


def _take_figures(case: Case, runs: int) -> list[Figure]:
    """Takes the probes in turn, so that a slow spell of the machine falls on all of them."""
    samples: dict[str, list[float]] = defaultdict(list)
    for run in range(runs):
        for probe in case.probes:
            readings = probe()
            for name, value in readings.items():
                samples[name].append(value)
            shown = ", ".join(f"{name} {value:.4g}" for name, value in readings.items())
            progress(f"{case.name}, run {run + 1} of {runs}: {shown}")
    return [Figure(name, statistics.median(v), min(v), max(v), v) for name, v in samples.items()]


def measure(case: Case, runs: int) -> Outcome:
    """Any failure becomes the outcome's error, so that the cases after it still run."""
    outcome = Outcome(case.name, case.title, case.notes)
    began = time.monotonic()
    try:
        outcome.figures = _take_figures(case, runs)
        medians = {figure.name: figure.median for figure in outcome.figures}
        outcome.ratios = [judge(ratio, medians) for ratio in case.ratios]
        if case.table:
            progress(case.name)
            outcome.table = case.table()
    except BenchError as error:
        outcome.error = str(error)
    except Exception:
        outcome.error = traceback.format_exc()
    outcome.seconds = round(time.monotonic() - began, 1)
    return outcome

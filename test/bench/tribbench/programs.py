"""`./run bench programs`: a float32 sum written as a program, beside the built-in one, and exactsum."""

import shutil
from pathlib import Path

from .case import BenchError, Case, Probe, Ratio, Readings
from .probes import MIB, Workload, json_from

RUNS = 5
SWITCH_OPTIONS = "--mode poll"
FLOOR = 0.8


def _f32sum() -> Path:
    """It is built beside engine-bench."""
    found = shutil.which("engine-bench")
    if not found:
        raise BenchError("engine-bench is not on PATH; use ./run bench")
    return Path(found).resolve().with_name("f32sum.so")


def _lcore() -> Readings:
    rates = json_from(f"engine-bench --program {_f32sum()}")
    return {"built-in Gb/s": rates["sum"], "program Gb/s": rates["f32sum"], "plain C Gb/s": rates["plainsum"]}


def _in_lab(name: str, work: Workload, switch_options: str, op: str) -> Probe:
    def probe() -> Readings:
        lab = f"trib-lab {work.fabric} {switch_options} --program exactsum --program {_f32sum()}"
        perf = f"trib perf {work.flags()} --op {op.format(_f32sum())}"
        return work.reading(name, json_from(f"{lab} -- trib-lab each -- {perf}")[0])

    return probe


def cases(switch_options: str) -> list[Case]:
    def over_built_in(name: str, at_least: float | None) -> Ratio:
        return Ratio(f"{name} / built-in", f"{name} Gb/s", "built-in Gb/s", at_least)

    large, small = Workload("--hosts 4", 16 * MIB, iterations=7), Workload("--hosts 4", MIB, iterations=5)
    notes = {"lab": f"{large.fabric} {switch_options}"}
    return [
        Case(
            "program-lcore",
            "One lcore fed from memory, 8 ranks, a float32 sum",
            [_lcore],
            [over_built_in("program", FLOOR), over_built_in("plain C", None)],
        ),
        Case(
            "program-lab",
            "4 hosts, unshaped, 16 MiB of float32",
            [
                _in_lab("program", large, switch_options, "{}:f32sum"),
                _in_lab("built-in", large, switch_options, "sum"),
            ],
            [over_built_in("program", FLOOR)],
            notes,
        ),
        Case(
            "exactsum",
            "4 hosts, unshaped, 1 MiB of float64; rates count the doubles, not their partials",
            [
                _in_lab("exactsum", small, switch_options, "exactsum"),
                _in_lab("built-in", small, switch_options, "sum --type f64"),
            ],
            [over_built_in("exactsum", None)],
            notes,
        ),
    ]

"""`./run bench torch`: an all_reduce and a training step, with the backends trib and gloo."""

import shlex
from pathlib import Path

from .case import BenchError, Case, Ratio, Readings
from .probes import json_from

RUNS = 3
SWITCH_OPTIONS = "--mode adaptive"  # the hosts compute, and need both CPUs
HOSTS = 8
FABRIC = f"--hosts {HOSTS} --rate 500mbit"
LOSS_TOLERANCE = 1e-4
ROOT = Path(__file__).resolve().parents[3]


def _measure(options: str, names: dict[str, str], losses: list[float]) -> Readings:
    """`names` has what to call each variant. `losses` collects the final ones, which must agree."""
    job = shlex.join([f"{ROOT}/build-python/venv/bin/python", f"{ROOT}/test/bench/torch_job.py"])
    command = f"trib-lab {FABRIC} {options} -- {job} {HOSTS} {' '.join(names)}"
    readings: Readings = {}
    for variant, result in json_from(command, {"PYTHONPATH": f"{ROOT}/test/lab"}).items():
        name = names[variant]
        losses.append(result["loss"])
        if not abs(losses[-1] / losses[0] - 1) <= LOSS_TOLERANCE:
            raise BenchError(f"{name} trained to a loss of {losses[-1]}, but the first run to {losses[0]}")
        readings |= {
            f"{name} all_reduce ms": result["all_reduce"],
            f"{name} step ms": result["step"],
            f"{name} step without communication ms": result["alone"],
            f"{name} step's communication %": 100 * (1 - result["alone"] / result["step"]),
        }
    return readings


def cases(switch_options: str) -> list[Case]:
    losses: list[float] = []

    def gain(what: str, faster: str, slower: str, at_least: float | None = None) -> Ratio:
        return Ratio(
            f"{what}: {faster} over {slower}", f"{slower} {what} ms", f"{faster} {what} ms", at_least
        )

    return [
        Case(
            "torch",
            f"{HOSTS} hosts, 500 Mb/s links: all_reduce of 16 MiB, and a DDP step with 16 MiB of gradients",
            [
                lambda: _measure(switch_options, {"trib": "Tributary", "trib:bf16": "bf16 wire"}, losses),
                lambda: _measure("--bridge", {"gloo": "Gloo"}, losses),
            ],
            [
                gain("all_reduce", "Tributary", "Gloo", 1.6),
                gain("step", "Tributary", "Gloo", 1.3),
                gain("all_reduce", "bf16 wire", "Tributary"),
                gain("step", "bf16 wire", "Tributary"),
            ],
            {"lab": f"{FABRIC} {switch_options}", "Gloo's lab": f"{FABRIC} --bridge"},
        )
    ]

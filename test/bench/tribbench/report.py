"""Outcomes as text, and the description of the machine that goes with them."""

import os
import platform
import re
import textwrap
from pathlib import Path

from .case import Outcome, Verdict


def machine() -> str:
    cpuinfo = Path("/proc/cpuinfo").read_text()
    model = re.search(r"^model name\s*: (.*)", cpuinfo, re.MULTILINE)
    flags = set(cpuinfo.split())
    cpus = f"{len(os.sched_getaffinity(0))} {'virtual ' if 'hypervisor' in flags else ''}CPUs"
    simd = ", AVX-512" if "avx512f" in flags else ", AVX2" if "avx2" in flags else ""
    linux = ".".join(platform.release().split(".")[:2])
    return f"{cpus} ({model[1] if model else platform.machine()}{simd}), Linux {linux}"


def _cell(value: object) -> str:
    if isinstance(value, float):
        return f"{value:.0f}" if value >= 1000 else f"{value:.4g}"
    return str(value)


def _columns(rows: list[list[object]]) -> list[str]:
    cells = [[_cell(value) for value in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return ["  ".join(map(str.ljust, row, widths)).rstrip() for row in cells]


def _bound(verdict: Verdict) -> str:
    parts = []
    if verdict.met is not None:
        bound = f"at most {verdict.at_most}" if verdict.at_least is None else f"at least {verdict.at_least}"
        parts.append(f"{bound}: {'met' if verdict.met else 'MISSED'}")
    if verdict.aim is not None:
        parts.append(f"aim {verdict.aim}: {'reached' if verdict.value >= verdict.aim else 'not reached'}")
    return "; ".join(parts)


def text(outcome: Outcome) -> str:
    lines = [f"{name}: {note}" for name, note in outcome.notes.items()]
    if outcome.figures:
        rows: list[list[object]] = [["", "median", f"range of {len(outcome.figures[0].runs)}"]]
        rows += [[f.name, f.median, f"{_cell(f.min)} to {_cell(f.max)}"] for f in outcome.figures]
        rows += [[verdict.name, verdict.value, _bound(verdict)] for verdict in outcome.ratios]
        lines += _columns(rows)
    if outcome.table:
        keys = list(dict.fromkeys(key for row in outcome.table for key in row))
        lines += _columns([[*keys], *([row.get(key, "") for key in keys] for row in outcome.table)])
    if outcome.error:
        lines.append(f"FAILED: {outcome.error}")
    return f"{outcome.case}: {outcome.title}\n" + textwrap.indent("\n".join(lines), "    ") + "\n"

"""Published results as Markdown tables. A row sets one figure, A, against another, B."""

import re
from collections.abc import Iterable, Sequence

from .case import Case, Ratio, Verdict
from .results import Result

UNITS = (
    *("M records/s", "requests/s", "hand-overs/s", "grants/s", "Gb/s", "Mpps", "GHz", "% of a core", "%"),
    *("us", "ms", "s", "cycles", "MB", "bytes each", "records received"),
)
DETAILS = ("P50 us", "P99 us", "bytes each")  # shown beside their contender's main figure


def markdown(heading: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = ["|" + "|".join(f" {cell} " if cell else " " for cell in row) + "|" for row in (heading, *rows)]
    return "\n".join([lines[0], "|---" * len(heading) + "|", *lines[1:]])


def number(value: float) -> str:
    if value >= 1e6:
        return f"{number(value / 1e6)} M"
    return f"{value:,.0f}" if value >= 99.95 else f"{value:#.3g}"


def split(figure: str) -> tuple[str, str]:
    """A figure's label and its unit."""
    match = re.fullmatch(f"(.*?) ({'|'.join(UNITS)})", figure)
    return (match[1], match[2]) if match else (figure, "")


def _figure(result: Result, figure: str) -> str:
    label, unit = split(figure)
    median, least, greatest = map(number, result.figures[figure])
    parts = [f"{label}: {median} {unit}" + (f" ({least} to {greatest})" if least != greatest else "")]
    for detail in DETAILS if unit != "grants/s" else ():
        if f"{label} {detail}" in result.figures:
            value = f"{result.median(f'{label} {detail}'):,.0f}"
            parts.append(detail.replace(" us", f" {value} us") if " us" in detail else f"{value} {detail}")
    for topic in ("algorithm", "settings") if unit != "grants/s" else ():
        if note := result.notes.get(f"{label}'s {topic}"):
            parts.append(note.replace("_", " "))
    return ", ".join(parts)


def _bounds(verdict: Verdict) -> list[str]:
    floor = aim = ""
    if verdict.met is not None:
        floor = f"at most {verdict.at_most:g}" if verdict.at_least is None else f"{verdict.at_least:g}"
        floor += "" if verdict.met else ": **missed**"
    if verdict.aim is not None:
        aim = f"{verdict.aim:g}" + ("" if verdict.value >= verdict.aim else ": **missed**")
    return [floor, aim]


def _rows(case: Case, result: Result) -> list[list[str]]:
    """A figure is given once, and named where another ratio uses it too."""
    shown: set[str] = set()

    def once(figure: str) -> str:
        text = split(figure)[0] if figure in shown else _figure(result, figure)
        shown.add(figure)
        return text

    def compared(ratio: Ratio) -> list[str]:
        base, verdict = ratio.denominator, result.verdict(ratio)
        sides = [
            once(ratio.numerator),
            once(base) if isinstance(base, str) else ratio.name.partition(" / ")[2],
        ]
        return [*sides, number(verdict.value), *_bounds(verdict)]

    rows = [compared(ratio) for ratio in case.ratios]
    rest = [figure for figure in result.figures if figure not in shown and not figure.endswith(DETAILS)]
    return rows + [[once(figure), "", "", "", ""] for figure in rest]


def of_figures(cases: Sequence[tuple[Case, Result | None]]) -> str:
    rows = [["Case", "Runs", "A", "B", "A / B", "Floor", "Aim"]]
    for case, result in cases:
        own = _rows(case, result) if result else [["Not measured", "", "", "", ""]]
        rows.append([f"`{case.name}`: {case.title}", str(result.runs) if result else "", *own[0]])
        rows += [["", "", *row] for row in own[1:]]
    columns = [column for column in zip(*rows, strict=True) if any(column[1:])]
    heading, *body = zip(*columns, strict=True)
    return markdown(heading, body)


def of_rows(result: Result) -> str:
    """The table that a case made for itself."""

    def cell(value: object) -> str:
        if isinstance(value, int | float):
            return f"{value:,.0f}" if value == int(value) else number(value)
        return str(value)

    heading = [key.replace("_", " ").replace("kib", "KiB") for key in result.table[0]]
    return markdown(heading, ([cell(value) for value in row.values()] for row in result.table))

"""Results on disk. A run saves each case in build/bench-NAME.json, and the report takes them from there into
the published ones, which are all that the manual's figures are made from."""

import json
from collections.abc import Iterator
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from .case import Case, Ratio, Verdict, judge, progress
from .catalogue import BENCHMARKS

RUNS_TO_PUBLISH = 3  # fewer give no median and range worth showing

Saved = dict[str, Any]  # an Outcome, with the machine, the date, the runs and any settings that were changed


def saved_file(folder: Path, benchmark: str) -> Path:
    return folder / f"bench-{benchmark}.json"


def as_json(cases: list[Saved]) -> str:
    return json.dumps({"cases": cases}, indent=2) + "\n"


def _read_saved(file: Path) -> dict[str, Saved]:
    try:
        return {case["case"]: case for case in json.loads(file.read_text())["cases"] if "date" in case}
    except FileNotFoundError:
        return {}
    except (ValueError, KeyError, TypeError):
        progress(f"{file} holds no results, and is ignored")
        return {}


def save(file: Path, case: Saved) -> None:
    """The file's other cases stay."""
    file.write_text(as_json(list((_read_saved(file) | {case["case"]: case}).values())))


@dataclass(frozen=True)
class Result:
    machine: str
    date: str
    runs: int
    figures: dict[str, list[float]]  # the median, the least and the greatest
    notes: dict[str, str] = field(default_factory=dict)
    table: list[dict[str, Any]] = field(default_factory=list)

    def median(self, figure: str) -> float:
        return self.figures[figure][0]

    def verdict(self, ratio: Ratio) -> Verdict:
        return judge(ratio, {name: self.median(name) for name in self.figures})


def _rounded(value: Any) -> Any:
    return float(f"{value:.5g}") if isinstance(value, float) else value


def _result_of(saved: Saved) -> Result:
    figures = {f["name"]: [_rounded(f[key]) for key in ("median", "min", "max")] for f in saved["figures"]}
    table = [{key: _rounded(value) for key, value in row.items()} for row in saved["table"]]
    return Result(saved["machine"], saved["date"], saved["runs"], figures, saved["notes"], table)


def _objection(saved: Saved | None, case: Case) -> str | None:
    if saved is None:
        return "not run"
    if saved["error"]:
        return "failed"
    if saved["changed"]:
        return f"run with {', '.join(saved['changed'])}"
    if case.probes and saved["runs"] < min(RUNS_TO_PUBLISH, case.runs or RUNS_TO_PUBLISH):
        return f"fewer than {RUNS_TO_PUBLISH} runs"
    return None


class Published:
    """Cases and their results, both by "BENCHMARK CASE"."""

    def __init__(self, file: Path) -> None:
        self._file = file
        self.cases = {
            f"{name} {case.name}": case
            for name, benchmark in BENCHMARKS.items()
            for case in benchmark.cases(benchmark.SWITCH_OPTIONS)
        }
        stored = json.loads(file.read_text()) if file.exists() else {}
        self.results = {key: Result(**stored[key]) for key in self.cases if key in stored}

    def __iter__(self) -> Iterator[tuple[str, Case, Result]]:
        return ((key, case, self.results[key]) for key, case in self.cases.items() if key in self.results)

    def take(self, folder: Path) -> dict[str, str]:
        """Takes the saved results that are fit to publish. Returns why each other case stays as it is."""
        saved = {name: _read_saved(saved_file(folder, name)) for name in BENCHMARKS}
        kept = {}
        for key, case in self.cases.items():
            own = saved[key.split()[0]]
            if objection := _objection(own.get(case.name), case):
                kept[key] = objection
            else:
                self.results[key] = _result_of(own[case.name])
        return kept

    def write(self) -> None:
        """A line for each case, so that a diff shows which were measured again."""
        lines = [f"{json.dumps(key)}: {json.dumps(asdict(result))}" for key, _, result in self]
        self._file.write_text("{\n" + ",\n".join(lines) + "\n}\n")

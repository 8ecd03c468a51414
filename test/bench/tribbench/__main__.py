"""The command line of `./run bench`."""

import argparse
import importlib
import json
import pkgutil
import sys
from dataclasses import asdict
from pathlib import Path

from . import report
from .case import Case, measure, progress

# A benchmark is a module of this package that has cases(), RUNS and SWITCH_OPTIONS.
_NAMES = [module.name for module in pkgutil.iter_modules([str(Path(__file__).parent)])]
_MODULES = {name: importlib.import_module(f".{name}", __package__) for name in _NAMES if name != "__main__"}
BENCHMARKS = {name: module for name, module in _MODULES.items() if hasattr(module, "cases")}


def _parser() -> argparse.ArgumentParser:
    listing = ""
    for name, benchmark in BENCHMARKS.items():
        listing += f"\n{name} ({benchmark.RUNS} runs, switches with {benchmark.SWITCH_OPTIONS}):\n"
        listing += "".join(f"  {case.name:22}{case.title}\n" for case in benchmark.cases(""))
    parser = argparse.ArgumentParser(
        prog="./run bench",
        description="Prints medians of alternating runs. Exits with 1 if a case fails or misses its floor.",
        epilog=listing,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("name", nargs="?", choices=BENCHMARKS, help="default: all")
    parser.add_argument("--case", action="append", help="only these cases: a comma list, or repeated")
    parser.add_argument("--runs", type=int, metavar="N", help="runs of each case")
    parser.add_argument("--switch-options", metavar="TEXT", help="as in --switch-options='--pin --workers 2'")
    parser.add_argument("--json", action="store_true", help="print JSON instead of tables")
    parser.add_argument("--output", type=Path, metavar="FILE", help="default: build/bench-NAME.json")
    return parser


def _plan(parser: argparse.ArgumentParser, arguments: argparse.Namespace) -> list[tuple[Case, int]]:
    if arguments.runs is not None and arguments.runs < 1:
        parser.error("--runs must be at least 1")
    plan = {}
    for name, benchmark in BENCHMARKS.items():
        if arguments.name in (None, name):
            given = arguments.switch_options
            for case in benchmark.cases(benchmark.SWITCH_OPTIONS if given is None else given):
                plan[case.name] = (case, arguments.runs or benchmark.RUNS)
    wanted = ",".join(arguments.case or plan).split(",")
    for name in wanted:
        if name not in plan:
            parser.error(f"there is no case {name!r}: choose from {', '.join(plan)}")
    return [plan[name] for name in wanted]


def main() -> int:
    parser = _parser()
    arguments = parser.parse_args()
    plan = _plan(parser, arguments)
    output: Path = arguments.output or Path(f"build/bench-{arguments.name or 'all'}.json")
    try:
        output.touch()
    except OSError as error:
        parser.error(f"cannot write {output}: {error.strerror}")

    machine = report.machine()
    if not arguments.json:
        print("{cpu}, {cpus} CPUs, Linux {linux}\n".format(**machine), flush=True)
    outcomes = []
    for case, runs in plan:
        outcomes.append(measure(case, runs))
        # Saved after every case, so that an interrupted benchmark keeps what it has.
        document = json.dumps({"machine": machine, "cases": [asdict(o) for o in outcomes]}, indent=2)
        output.write_text(document + "\n")
        if not arguments.json:
            print(report.text(outcomes[-1]), flush=True)
    if arguments.json:
        print(document)
    progress(f"the results are in {output}")
    if short := [outcome.case for outcome in outcomes if not outcome.passed()]:
        progress(f"failed or missed a floor: {', '.join(short)}")
    return int(bool(short))


if __name__ == "__main__":
    try:
        sys.exit(main())
    except KeyboardInterrupt:
        sys.exit(130)

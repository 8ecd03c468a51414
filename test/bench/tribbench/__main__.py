"""The command line of `./run bench`."""

import argparse
import os
import sys
from dataclasses import asdict
from datetime import date
from pathlib import Path

from . import manual, report, results
from .case import BenchError, Case, measure, progress
from .catalogue import BENCHMARKS

SAVED = Path("build")
TUNING_VARIABLES = ("TRIB_MPI_OFFLOAD", "SHUFFLE_SCALE")


def _parser() -> argparse.ArgumentParser:
    listing = ""
    for name, benchmark in BENCHMARKS.items():
        listing += f"\n{name} ({benchmark.RUNS} runs, switches with {benchmark.SWITCH_OPTIONS}):\n"
        listing += "".join(f"  {case.name:22}{case.title}\n" for case in benchmark.cases(""))
    parser = argparse.ArgumentParser(
        prog="./run bench",
        description="Prints medians of alternating runs. Exits with 1 if a case fails or misses its floor.\n"
        "`report` measures nothing: it puts the saved results into docs/performance.md and the README.",
        epilog=listing,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("name", nargs="?", choices=[*BENCHMARKS, "report"], help="default: all benchmarks")
    parser.add_argument("--case", action="append", help="only these cases: a comma list, or repeated")
    parser.add_argument("--runs", type=int, metavar="N", help="runs of each case")
    parser.add_argument("--switch-options", metavar="TEXT", help="as in --switch-options='--pin --workers 2'")
    parser.add_argument("--json", action="store_true", help="print JSON instead of tables")
    parser.add_argument("--output", type=Path, metavar="FILE", help="default: build/bench-NAME.json")
    return parser


def _plan(parser: argparse.ArgumentParser, arguments: argparse.Namespace) -> dict[str, list[Case]]:
    """The cases to run, by benchmark."""
    if arguments.runs is not None and arguments.runs < 1:
        parser.error("--runs must be at least 1")
    given = arguments.switch_options
    plan = {
        name: benchmark.cases(benchmark.SWITCH_OPTIONS if given is None else given)
        for name, benchmark in BENCHMARKS.items()
        if arguments.name in (None, name)
    }
    known = dict.fromkeys(case.name for cases in plan.values() for case in cases)
    wanted = ",".join(arguments.case or known).split(",")
    for name in wanted:
        if name not in known:
            parser.error(f"there is no case {name!r}: choose from {', '.join(known)}")
    return {name: [case for case in cases if case.name in wanted] for name, cases in plan.items()}


def _run(plan: dict[str, list[Case]], arguments: argparse.Namespace) -> int:
    changed = [f"{name}={os.environ[name]}" for name in TUNING_VARIABLES if name in os.environ]
    if arguments.switch_options is not None:
        changed.append(f"--switch-options={arguments.switch_options!r}")
    setting = {"machine": report.machine(), "date": date.today().isoformat(), "changed": changed}
    if not arguments.json:
        print(f"{setting['machine']}\n", flush=True)

    saved, short = [], []
    for name, cases in plan.items():
        for case in cases:
            runs = arguments.runs or case.runs or BENCHMARKS[name].RUNS
            outcome = measure(case, runs)
            saved.append({**asdict(outcome), **setting, "runs": runs})
            # After every case, so that an interrupted benchmark keeps what it has.
            if arguments.output:
                arguments.output.write_text(results.as_json(saved))
            else:
                results.save(results.saved_file(SAVED, name), saved[-1])
            if not arguments.json:
                print(report.text(outcome), flush=True)
            if not outcome.passed():
                short.append(f"{name} {case.name}")
        if cases and cases[-1].release:
            cases[-1].release()
    if arguments.json:
        print(results.as_json(saved), end="")
    progress(f"the results are in {arguments.output or results.saved_file(SAVED, arguments.name or '*')}")
    if short:
        progress(f"failed or missed a floor: {', '.join(short)}")
    return int(bool(short))


def main() -> int:
    parser = _parser()
    arguments = parser.parse_args()
    if arguments.name == "report":
        if sys.argv[1:] != ["report"]:
            parser.error("report takes no options")
        manual.update(Path(), SAVED)
        return 0
    plan = _plan(parser, arguments)
    try:
        if arguments.output:
            arguments.output.touch()
        else:
            SAVED.mkdir(exist_ok=True)
    except OSError as error:
        parser.error(f"cannot write {error.filename}: {error.strerror}")
    return _run(plan, arguments)


if __name__ == "__main__":
    try:
        sys.exit(main())
    except BenchError as error:
        sys.exit(f"bench: {error}")
    except KeyboardInterrupt:
        sys.exit(130)

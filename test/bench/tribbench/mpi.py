"""`./run bench mpi`: one MPI program with and without libtrib-mpi.so."""

import json
from dataclasses import asdict, replace
from pathlib import Path

from . import allreduce
from .case import Case, Ratio, Readings, Table, progress
from .mpi_sweep import FLOOR, Cell, gainful_ranges, sweep
from .probes import Workload, through_mpi

RUNS = 3
SWITCH_OPTIONS = allreduce.SWITCH_OPTIONS
HOSTS = (4, 8, 16)
PLOT = Path("build/bench-mpi.svg")


def _saved(hosts: int) -> Path:
    return PLOT.with_name(f"bench-mpi-sweep-{hosts}.json")


def _draw() -> None:
    """Draws the latest sweep of each number of hosts, since they may be run one at a time."""
    from .mpi_plot import draw  # only this benchmark needs matplotlib

    files = [_saved(hosts) for hosts in HOSTS if _saved(hosts).exists()]
    draw([Cell(**cell) for file in files for cell in json.loads(file.read_text())], PLOT)
    progress(f"the plot is in {PLOT}")


def _sweep(hosts: int, switch_options: str) -> Case:
    cells: list[Cell] = []
    notes = {"lab": f"--hosts {hosts} {switch_options}"}

    def probe() -> Readings:
        """A sweep repeats each cell by itself, so it runs once."""
        if cells:
            return {}
        cells.extend(sweep(notes["lab"], hosts))
        notes["offloaded with a gain"] = gainful_ranges(cells)
        _saved(hosts).write_text(json.dumps([asdict(cell) for cell in cells]))
        _draw()
        return {"lowest cell, x": min(cell.speedup for cell in cells)}

    def table() -> Table:
        return [asdict(cell) for cell in cells]

    title = f"{hosts} hosts, every collective from 8 bytes to 16 MiB, with and without the library"
    ratio = Ratio("without / with", "lowest cell, x", 1, at_least=FLOOR)
    return Case(f"sweep-{hosts}", title, [probe], [ratio], notes, table)


def _small(collective: str, size: int, title: str, switch_options: str) -> Case:
    work = Workload("--hosts 16", size, iterations=300, warmup=50, collective=collective)
    ratio = Ratio("Open MPI / Tributary", "Open MPI us", "Tributary us", at_least=2)
    return allreduce.versus_mpi(collective, title, work, switch_options, [ratio], through_mpi)


def cases(switch_options: str) -> list[Case]:
    own = [
        *allreduce.cases_with_floors(switch_options, through_mpi),
        _small("barrier", 0, "16 hosts, barrier", switch_options),
        _small("alltoall", 8, "16 hosts, all-to-all of 8 bytes", switch_options),
        *(_sweep(hosts, switch_options) for hosts in HOSTS),
    ]
    return [replace(case, name=f"mpi-{case.name}") for case in own]

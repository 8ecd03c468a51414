"""`./run bench mpi`: one MPI program with and without libtrib-mpi.so."""

from dataclasses import asdict, replace

from . import allreduce
from .case import Case, Ratio, Readings, Table
from .mpi_sweep import FLOOR, Cell, gainful_ranges, sweep
from .probes import Workload, through_mpi

RUNS = 3
SWITCH_OPTIONS = allreduce.SWITCH_OPTIONS
HOSTS = (4, 8, 16)


def _sweep(hosts: int, switch_options: str) -> Case:
    cells: list[Cell] = []
    notes = {"lab": f"--hosts {hosts} {switch_options}"}

    def probe() -> Readings:
        cells[:] = sweep(notes["lab"], hosts)
        notes["offloaded with a gain"] = gainful_ranges(cells)
        return {"lowest cell, x": min(cell.speedup for cell in cells)}

    def table() -> Table:
        return [asdict(cell) for cell in cells]

    title = f"{hosts} hosts, every collective from 8 bytes to 16 MiB, with and without the library"
    ratio = Ratio("without / with", "lowest cell, x", 1, at_least=FLOOR)
    return Case(
        f"sweep-{hosts}", title, [probe], [ratio], notes, table, runs=1
    )  # it repeats each cell itself


def _small(collective: str, size: int, title: str, switch_options: str) -> Case:
    work = Workload("--hosts 16", size, iterations=300, warmup=50, collective=collective)
    ratio = allreduce.sooner_than_mpi(2)
    return allreduce.versus_mpi(collective, title, work, switch_options, [ratio], through_mpi)


def cases(switch_options: str) -> list[Case]:
    own = [
        *allreduce.cases_with_floors(switch_options, through_mpi),
        _small("barrier", 0, "16 hosts, barrier", switch_options),
        _small("alltoall", 8, "16 hosts, all-to-all of 8 bytes", switch_options),
        *(_sweep(hosts, switch_options) for hosts in HOSTS),
    ]
    return [replace(case, name=f"mpi-{case.name}") for case in own]

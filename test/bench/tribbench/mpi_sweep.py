"""Measures each collective at each size, in two jobs that take turns: one with the library, one without."""

import math
import statistics
import time
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby

from .case import progress
from .mpi_jobs import Lab, lab
from .probes import MIB, Workload

FLOOR = 0.9
GAIN = 1.1  # less than this is too near the noise to base a default on
LARGEST = 16 * MIB
TURN_S = 0.008
LONG_CALL_S = 0.04  # beside such a call, what a first one has to set up is slight, so it counts
CELL_S = 1
# mpi-perf's names, and the library's.
ONE_BLOCK = {"broadcast": "bcast", "reduce": "reduce", "allreduce": "allreduce"}
BLOCK_PER_RANK = {
    "reduce-scatter": "reduce_scatter",
    **{
        name + form: name + form
        for form in ("", "v")
        for name in ("gather", "scatter", "allgather", "alltoall")
    },
}
COLLECTIVES = {"barrier": "barrier", **ONE_BLOCK, **BLOCK_PER_RANK}
WITHOUT_SIZE = ("barrier", "gatherv", "scatterv", "alltoallv")  # the library offloads all sizes or none


@dataclass(frozen=True)
class Cell:
    hosts: int
    collective: str
    bytes: int  # of one block
    offloaded: bool
    without_us: float
    with_us: float
    speedup: float  # the median over the turns
    turns: int


def _sizes(collective: str, hosts: int) -> list[int]:
    """Blocks from 8 bytes on, until the largest buffer has 16 MiB."""
    largest = LARGEST // hosts if collective in BLOCK_PER_RANK else LARGEST
    return [0] if collective == "barrier" else [*(8**n for n in range(1, 8) if 8**n < largest), largest]


def _settled(ratios: list[float]) -> bool:
    """Whether the turns so far put the cell clearly on one side of the floor, whichever that is."""
    logs = [math.log(ratio / FLOOR) for ratio in ratios]
    error = statistics.stdev(logs) / math.sqrt(len(logs))
    return abs(statistics.median(logs)) > max((1.5 + 6 / len(logs)) * error, 0.5 / len(logs) ** 2)


def _time(place: Lab, job: str, work: Workload) -> float:
    row = place.measure(job, work.flags())
    work.reading(job, row)  # for its check
    return float(row["p50_us"])


def _cell(place: Lab, hosts: int, collective: str, size: int) -> Cell:
    # A first turn opens connections, shows who does the work, and tells how many calls fit into a turn.
    work = Workload("", size, 1 if size >= MIB // 32 else 3, 0, collective)
    before = place.operations()
    times = {job: [_time(place, job, work)] for job in ("without", "with")}
    offloaded = place.operations() > before
    call_s = max(first for [first] in times.values()) / 1e6
    if call_s < LONG_CALL_S:
        iterations = max(1, min(100, round(TURN_S / call_s)))
        work = Workload("", size, iterations, math.ceil(iterations / 5) if call_s < TURN_S else 0, collective)
        times = {job: [] for job in times}

    deadline = time.monotonic() + CELL_S
    while True:
        for job in sorted(times, reverse=len(times["with"]) % 2 == 0):
            times[job].append(_time(place, job, work))
        ratios = [without / with_ for without, with_ in zip(*times.values(), strict=True)]
        if len(ratios) > 1 and (_settled(ratios) or time.monotonic() > deadline):
            break
    without, with_ = map(statistics.median, times.values())
    return Cell(hosts, collective, size, offloaded, without, with_, statistics.median(ratios), len(ratios))


def sweep(options: str, hosts: int) -> Iterator[Cell]:
    with lab(options, hosts) as place:
        place.start("without", "--plain")
        place.start("with", "")
        for collective in COLLECTIVES:
            cells = [_cell(place, hosts, collective, size) for size in _sizes(collective, hosts)]
            shown = " ".join(f"{cell.speedup:.2f}{'*' if cell.offloaded else ''}" for cell in cells)
            progress(f"{hosts} hosts, {collective} (* is offloaded): {shown}")
            yield from cells


def _range(cells: list[Cell]) -> str:
    """The longest run of sizes that gain. It stays open where it reaches an end of the sweep."""
    runs = groupby(cells, lambda cell: cell.offloaded and cell.speedup >= GAIN)
    best = max((list(run) for gains, run in runs if gains), key=len, default=[])
    if best == cells:
        return "on"
    if not best or cells[0].collective in WITHOUT_SIZE:
        return "off"
    return f"{'' if best[0] == cells[0] else best[0].bytes}-{'' if best[-1] == cells[-1] else best[-1].bytes}"


def gainful_ranges(cells: list[Cell]) -> str:
    """As a value for TRIB_MPI_OFFLOAD."""
    by_collective = groupby(cells, lambda cell: COLLECTIVES[cell.collective])
    return ",".join(f"{name}={_range(list(own))}" for name, own in by_collective)

"""Draws the sweeps of `./run bench mpi`: a panel for each collective, and a line for each number of hosts."""

from pathlib import Path

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from .mpi_sweep import COLLECTIVES, FLOOR, Cell

# They stay apart in grey, and for the colour-blind.
STYLES = {4: ("#e69f00", "o"), 8: ("#009e73", "s"), 16: ("#0b4f9c", "^")}
SIZES = {8: "8", 512: "512", 1 << 15: "32K", 1 << 21: "2M"}
COLUMNS = 4
LOWEST = 0.125  # a cell below this is drawn here, with its value beside it


def _panel(axes: Axes, collective: str, cells: list[Cell]) -> None:
    axes.axhline(1, color="#444444", linewidth=0.8)
    axes.axhline(FLOOR, color="#c0392b", linewidth=0.8, linestyle=":")
    for hosts, (colour, marker) in STYLES.items():
        own = [cell for cell in cells if cell.collective == collective and cell.hosts == hosts]
        places = [cell.bytes or hosts for cell in own]
        axes.plot(places, [max(cell.speedup, LOWEST) for cell in own], color=colour, linewidth=1.2)
        for place, cell in zip(places, own, strict=True):
            fill = colour if cell.offloaded else "white"
            height = max(cell.speedup, LOWEST)
            axes.plot(place, height, marker, color=colour, markerfacecolor=fill, markersize=5)
            if cell.speedup < LOWEST:
                axes.text(2 * place, height, f"{cell.speedup:.1g}x", color=colour, fontsize=8, va="center")
    axes.set_xscale("log", base=2)
    if collective == "barrier":
        axes.set_xticks(list(STYLES), [f"{hosts} hosts" for hosts in STYLES])
        axes.set_xlim(2.8, 23)
    else:
        axes.set_xticks(list(SIZES), list(SIZES.values()))
        axes.set_xlim(4, 1 << 25)
    axes.set_title(collective, loc="left", fontsize=10, fontweight="bold")
    axes.grid(color="#e6e6e6", linewidth=0.6)
    axes.spines[["top", "right"]].set_visible(False)


def _legend() -> list[Line2D]:
    return [
        *(
            Line2D([], [], color=colour, marker=mark, label=f"{n} hosts")
            for n, (colour, mark) in STYLES.items()
        ),
        Line2D([], [], color="#444444", marker="o", linestyle="", label="offloaded"),
        Line2D([], [], color="#444444", marker="o", linestyle="", markerfacecolor="white", label="passed on"),
        Line2D([], [], color="#c0392b", linestyle=":", label=f"the floor, {FLOOR}x"),
    ]


def draw(cells: list[Cell], path: Path) -> None:
    figure = Figure(figsize=(10, 9), layout="constrained")
    panels = figure.subplots(len(COLLECTIVES) // COLUMNS + 1, COLUMNS, sharey=True).flatten()
    for axes, collective in zip(panels, COLLECTIVES, strict=False):
        _panel(axes, collective, cells)
    ticks = [0.125, 0.25, 0.5, 1, 2, 4, 8, 16]
    speedups = [cell.speedup for cell in cells]
    panels[0].set_yscale("log", base=2)
    panels[0].set_yticks(ticks, [f"{tick:g}x" for tick in ticks])
    panels[0].set_ylim(max(min(FLOOR, *speedups), LOWEST) / 1.2, max(speedups) * 1.2)
    for axes in panels[len(COLLECTIVES) :]:
        axes.set_axis_off()
    panels[-2].legend(handles=_legend(), loc="center", frameon=False)
    figure.suptitle("Open MPI with libtrib-mpi.so: speed-up over the same program without it")
    figure.supxlabel("bytes in one rank's block", fontsize=10)
    # Text stays text, and the same cells give the same file.
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "tributary"}):
        figure.savefig(path, metadata={"Date": None, "Creator": None})

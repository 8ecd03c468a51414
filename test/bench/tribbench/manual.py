"""`./run bench report`: rewrites what stands between `<!-- bench: WHAT -->` and `<!-- bench: end -->`.

WHAT is one of SUMMARIES, `sweep`, or a benchmark's name and perhaps some of its cases.
"""

import re
from collections import defaultdict
from pathlib import Path

from . import bar_plot, summaries, tables
from .case import BenchError, progress
from .results import Published

PAGES = ("docs/performance.md", "README.md")
FOLDER = Path("docs/performance")  # of the published results and their plots
BLOCK = re.compile(r"(<!-- bench: (?!end )([^>]*) -->\n)(.*?)(<!-- bench: end -->)", re.DOTALL)
SUMMARIES = {
    "headlines": summaries.headlines,
    "machines": summaries.machines,
    "peer-wins": summaries.peer_wins,
    "projection": summaries.projection,
}


def _image(plot: Path, text: str) -> str:
    return f"![{text}]({FOLDER.name}/{plot.name})"


def _sweep(published: Published, folder: Path) -> str | None:
    cells = summaries.sweep_cells(published)
    if not cells:
        return None
    from .mpi_plot import draw  # only this needs matplotlib

    plot = folder / "mpi-sweep.svg"
    draw(cells, plot)
    return f"{summaries.sweep(cells)}\n\n{_image(plot, 'Speed-up of each collective by size and hosts')}"


def _cases(published: Published, folder: Path, benchmark: str, *names: str) -> str | None:
    keys = [f"{benchmark} {name}" for name in names] or [
        k for k in published.cases if k.split()[0] == benchmark
    ]
    if not keys or not published.cases.keys() >= set(keys):
        raise BenchError(f"the manual asks for `{' '.join([benchmark, *names])}`: see ./run bench --help")
    cases = [(published.cases[key], published.results.get(key)) for key in keys]
    measured = [(case, result) for case, result in cases if result]
    if not measured:
        return None

    parts = [f"`./run bench {benchmark}{' --case ' if names else ''}{','.join(names)}`"]
    if with_figures := [(case, result) for case, result in cases if case.probes]:
        parts.append(tables.of_figures(with_figures))
    if drawing := bar_plot.draw(measured):
        first = names[0].removeprefix(f"{benchmark}-") if names else "all"
        plot = folder / f"{benchmark}-{first}.svg"
        plot.write_text(drawing)
        parts.append(_image(plot, "The medians and ranges of the table above"))
    for case, result in measured:
        if result.table:
            parts += [f"`{case.name}`:", tables.of_rows(result)]
    return "\n\n".join(parts)


def rewrite(page: str, published: Published, folder: Path) -> str:
    """Plots go to `folder`. A block without results stays as it is."""

    def block(match: re.Match[str]) -> str:
        what = match[2]
        if what in SUMMARIES:
            text = SUMMARIES[what](published)
        else:
            text = _sweep(published, folder) if what == "sweep" else _cases(published, folder, *what.split())
        return f"{match[1]}\n{text}\n\n{match[4]}" if text else match[0]

    return BLOCK.sub(block, page)


def update(root: Path, saved: Path) -> None:
    published = Published(root / FOLDER / "results.json")
    kept: dict[str, list[str]] = defaultdict(list)
    for key, why in published.take(saved).items():
        kept[why].append(key)
    for page in PAGES:
        (root / page).write_text(rewrite((root / page).read_text(), published, root / FOLDER))
    published.write()
    for why, keys in kept.items():
        progress(f"kept as they were ({why}): {', '.join(keys)}")
    progress(f"{len(published.cases) - sum(map(len, kept.values()))} cases went into {' and '.join(PAGES)}")

"""The parts of `./run bench mpi`, at sizes too small to say anything about speed."""

import re
from dataclasses import replace
from xml.etree import ElementTree

from harness import ROOT
from tribbench import mpi_plot, mpi_sweep
from tribbench.mpi_sweep import Cell, gainful_ranges


def test_the_sweep_marks_what_the_switch_did_and_draws_it(monkeypatch, tmp_path):
    monkeypatch.setenv("TRIB_MPI_OFFLOAD", "all=off,barrier,allreduce=64-")
    with monkeypatch.context() as brief:
        brief.setattr(mpi_sweep, "COLLECTIVES", ["barrier", "broadcast", "allreduce"])
        brief.setattr(mpi_sweep, "LARGEST", 64)
        brief.setattr(mpi_sweep, "CELL_S", 0)
        cells = list(mpi_sweep.sweep("--hosts 2", 2))
    assert [(cell.collective, cell.bytes, cell.offloaded) for cell in cells] == [
        ("barrier", 0, True),
        ("broadcast", 8, False),
        ("broadcast", 64, False),
        ("allreduce", 8, False),
        ("allreduce", 64, True),
    ]

    mpi_plot.draw([replace(cell, hosts=4) for cell in cells], tmp_path / "plot.svg")
    texts = set(ElementTree.parse(tmp_path / "plot.svg").getroot().itertext())
    assert {*mpi_sweep.COLLECTIVES, "offloaded", "passed on"} <= texts


def test_ranges_that_gain_are_given_as_a_setting():
    speedups = {"broadcast": (0.5, 2, 2), "reduce": (1, 2, 1), "alltoall": (2, 2, 1), "gatherv": (1, 2, 2)}
    cells = [
        Cell(4, name, size, True, 1, 1, speedup, 2)
        for name, row in (speedups | {"allgather": (2, 2, 2)}).items()
        for size, speedup in zip((8, 64, 512), row, strict=True)
    ]
    assert gainful_ranges(cells) == "bcast=64-,reduce=64-64,alltoall=-64,gatherv=off,allgather=on"


def test_the_manual_has_the_defaults_of_the_library():
    words = {"ALWAYS": "all", "NEVER": "none", "FROM": "from", "UP_TO": "up to"}
    manual = (ROOT / "docs/mpi.md").read_text()
    rows = re.findall(r"\[KIND_(\w+)\] = +\{NEVER, (.*)\}", (ROOT / "client/mpi/defaults.c").read_text())
    assert len(rows) == len(mpi_sweep.COLLECTIVES)
    for kind, row in rows:
        tiers = re.findall(r"(ALWAYS|NEVER|FROM|UP_TO)(?:\((\d+)( \* KIB)?\))?", row)
        cells = [
            words[word] + (f" {size} {'KiB' if kib else 'bytes'}" if size else "")
            for word, size, kib in tiers
        ]
        assert f"| `{kind.lower()}` | {' | '.join(cells)} |" in manual

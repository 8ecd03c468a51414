"""`./run bench report`, on made-up results."""

from dataclasses import asdict
from xml.etree import ElementTree

import pytest

from harness import ROOT
from tribbench import manual, results
from tribbench.case import BenchError, Figure, Outcome
from tribbench.mpi_sweep import Cell


class Tree:
    """A manual with the given blocks, and a folder of saved results."""

    def __init__(self, root, *blocks):
        self.root, self.page = root, root / "docs/performance.md"
        (root / manual.FOLDER).mkdir(parents=True)
        (root / "README.md").touch()
        self.page.write_text(
            "".join(f"<!-- bench: {what} -->\nold {what}\n<!-- bench: end -->\n" for what in blocks)
        )

    def save(self, key, medians, table=(), error=None, **setting):
        benchmark, case = key.split()
        figures = [Figure(name, median, 0.9 * median, 1.1 * median, []) for name, median in medians.items()]
        outcome = Outcome(case, "", {}, figures, table=list(table), error=error)
        setting = {"machine": "first", "date": "2000-01-01", "changed": [], "runs": 5} | setting
        results.save(results.saved_file(self.root, benchmark), asdict(outcome) | setting)

    def report(self):
        manual.update(self.root, self.root)
        return self.page.read_text()


def rates(ours, theirs):
    return {"Tributary Gb/s": ours, "Open MPI Gb/s": theirs}


def test_a_partial_run_changes_only_its_cases(tmp_path):
    tree = Tree(tmp_path, "allreduce unshaped-4 unshaped-8", "machines", "torch", "projection", "sweep")
    tree.save("allreduce unshaped-4", rates(3, 2))
    tree.save("allreduce unshaped-8", rates(1, 2))
    assert "| 0.500 | 1.5: **missed** | 2.2: **missed** |" in tree.report()

    results.saved_file(tmp_path, "allreduce").unlink()
    tree.save("allreduce unshaped-8", rates(5, 2), machine="second")
    page = tree.report()
    assert (
        "| Tributary: 3.00 Gb/s (2.70 to 3.30) | Open MPI: 2.00 Gb/s (1.80 to 2.20) | 1.50 | 1.5 | 2: **m"
        in page
    )
    assert "| 2.50 | 1.5 | 2.2 |" in page
    assert "| first | 2000-01-01 | `allreduce` (unshaped-4) |" in page
    assert "| second | 2000-01-01 | `allreduce` (unshaped-8) |" in page
    assert all(f"-->\nold {what}\n<!--" in page for what in ("torch", "projection", "sweep"))
    plot = ElementTree.parse(tmp_path / manual.FOLDER / "allreduce-unshaped-4.svg")
    assert "Tributary: 5.00 Gb/s" in plot.getroot().itertext()


@pytest.mark.parametrize("flaw", [{"runs": 2}, {"changed": ["--switch-options=''"]}, {"error": "it broke"}])
def test_a_trial_or_a_failure_is_not_published(tmp_path, flaw):
    tree = Tree(tmp_path, "allreduce unshaped-4")
    tree.save("allreduce unshaped-4", rates(3, 2))
    before = tree.report()
    tree.save("allreduce unshaped-4", rates(9, 2), **flaw)
    assert tree.report() == before


def test_a_peer_wins_by_a_higher_rate_or_a_shorter_time(tmp_path):
    tree = Tree(tmp_path, "peer-wins")
    tree.save("allreduce unshaped-4", rates(2, 2.2))
    tree.save("allreduce unshaped-8", rates(3, 2))
    tree.save("allreduce latency", {"Tributary us": 100, "Open MPI us": 200})
    tree.save("allreduce latency-16", {"Tributary us": 300, "Open MPI us": 200})
    tree.save("encryption unshaped-4", {"encrypted Gb/s": 1, "plain Gb/s": 2})
    assert [line for line in tree.report().splitlines() if line.startswith("| `")] == [
        "| `allreduce unshaped-4` | Open MPI | Tributary | 1.10x | Yes |",
        "| `allreduce latency-16` | Open MPI | Tributary | 1.50x | No |",
    ]


def test_the_projection_follows_from_the_cycles(tmp_path):
    tree = Tree(tmp_path, "projection")
    engine = {"engine Gb/s": 1, "bare loop Gb/s": 1, "TSC GHz": 2, "a datagram, ranks reversed cycles": 400}
    tree.save("allreduce lcore", engine | {"a datagram cycles": 300})
    tree.save("allreduce lcore-jumbo", engine | {"a datagram cycles": 1000})
    tree.save("allreduce two-lcores", {"two lcores Gb/s": 160, "one lcore Gb/s": 100})
    tree.save("forward forward-memif", {"Tributary Mpps": 20, "testpmd Mpps": 20})
    page = tree.report()
    # Frames of 1,538 and 9,026 bytes on the wire, and an efficiency of 0.8.
    assert "| Allreduce, ranks in order | 1500 | 65.0 | 10 | 13 | 17 |" in page
    assert "| Allreduce, ranks in order | 9000 | 11.1 | 6 | 7 | 8 |" in page
    assert "| Bridging | 1500 | 65.0 | 4 | 5 | 9 |" in page


def test_the_sweeps_are_counted_and_drawn(tmp_path):
    tree = Tree(tmp_path, "sweep")
    for hosts, speedup in ((4, 0.5), (8, 0.95), (16, 3)):
        cell = Cell(hosts, "allreduce", 8, True, 1, 1, speedup, 2)
        tree.save(f"mpi mpi-sweep-{hosts}", {"lowest cell, x": speedup}, [asdict(cell)], runs=1)
    assert "| Offloaded | 3 | 0.950 | 0.500 to 3.00 | 2 | 1: **missed** |" in tree.report()
    assert (tmp_path / manual.FOLDER / "mpi-sweep.svg").exists()


def test_a_mark_that_names_no_case_is_refused(tmp_path):
    with pytest.raises(BenchError, match="allreduce nonsense"):
        Tree(tmp_path, "allreduce nonsense").report()


@pytest.mark.parametrize("page", manual.PAGES)
def test_the_manual_shows_the_published_results(tmp_path, page):
    published = results.Published(ROOT / manual.FOLDER / "results.json")
    text = (ROOT / page).read_text()
    assert manual.BLOCK.search(text)
    assert manual.rewrite(text, published, tmp_path) == text, "run ./run bench report"

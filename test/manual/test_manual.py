"""Every block of the manual is run or says why not, and every link leads somewhere."""

import re
from pathlib import Path

import pytest

from harness import ROOT
from manual.pages import PAGES, Block, blocks, broken_links, links
from manual.shell import follow, matches


def run_here(page: Path) -> list[Block]:
    return [block for block in blocks(page) if not {"by", "none"} & block.clauses.keys()]


def check_marks(page: Path) -> None:
    for block in blocks(page):
        clauses = block.clauses
        if "by" in clauses:
            file, _, test = clauses["by"].partition("::")
            exists = (ROOT / file).is_file() and f"def {test}(" in (ROOT / file).read_text()
            assert exists, f"{block}: there is no test {clauses['by']}"
        elif "file" in clauses and not block.runs:
            later = (other for other in run_here(page) if other.line > block.line and other.runs)
            used = any(clauses["file"] in other.text + other.mark for other in later)
            assert used, f"{block}: no later block uses {clauses['file']}"
        else:
            assert block.runs or "none" in clauses, f"{block}: mark it as test/manual/pages.py describes"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_every_block_says_how_it_is_tested(page: Path) -> None:
    check_marks(page)


@pytest.mark.parametrize(
    "page",
    [page for page in PAGES if any(block.runs for block in run_here(page))],
    ids=lambda page: page.stem,
)
def test_the_examples_do_what_they_show(page: Path, tmp_path: Path) -> None:
    follow(run_here(page), tmp_path)


def test_no_link_is_broken() -> None:
    assert [f"{page.name}: {link}" for page in PAGES for link in broken_links(page)] == []


def test_the_readme_leads_to_every_page() -> None:
    reached = [ROOT / "README.md"]
    for page in reached:
        targets = {(page.parent / link.partition("#")[0]).resolve() for link in links(page)}
        reached += targets.intersection(PAGES).difference(reached)
    assert set(reached) == set(PAGES)


@pytest.mark.parametrize(
    ("mark", "block", "complaint"),
    [
        ("", "sh\ntrue", "page.md:3: mark it"),
        ("rnu", "sh\ntrue", "'rnu' is no clause"),
        ("none", "sh\ntrue", "'none' is no clause"),
        ("by test/harness.py::test_it", "sh\ntrue", "there is no test"),
        ("file a.c", "c\nint a;", "no later block uses a.c"),
        ("run", "c\nint a;", "only sh, console and conf"),
        ("run", "sh\nfalse | cat\ntrue", "status 1"),
        ("run", "console\n$ false\n$ true", "status 1"),
        ("run", "console\n$ exit\n$ true", "ended early"),
        ("run", "console\n$ echo 1\n2", "but the page shows"),
        ("run", "console\n$ echo warning >&2", "but the page shows"),
        ("run", "conf\nworker = 1;", 'unknown setting "worker"'),
    ],
)
def test_a_wrong_example_fails(tmp_path: Path, mark: str, block: str, complaint: str) -> None:
    page = tmp_path / "page.md"
    page.write_text(f"Text\n{mark and f'<!-- test: {mark} -->'}\n```{block}\n```\n")
    with pytest.raises(AssertionError, match=re.escape(complaint)):
        check_marks(page)
        follow(run_here(page), tmp_path)


def test_a_wrong_link_is_found(tmp_path: Path) -> None:
    page = tmp_path / "page.md"
    page.write_text("# The `x` key\n[a](#the-x-key) [b](page.md#y) [c](gone.md)\n```sh\n# y\n```\n")
    assert broken_links(page) == ["page.md#y", "gone.md"]


def test_only_dots_and_varying_numbers_are_loose() -> None:
    assert matches("a ...\n...\nd  1\n", "a b\nc\nd 1\n")
    assert not matches("a ...\nd\n", "a b\n")
    assert not matches("took 1.5 s\n", "took 12 s\n")
    assert matches("took 1.5 s\n", "took 12 s\n", numbers_vary=True)
    assert not matches("took 1.5 s\n", "took 12 ms\n", numbers_vary=True)

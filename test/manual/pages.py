"""The manual's pages, with their fenced blocks and links.

On the line above each block, `<!-- test: CLAUSE; CLAUSE -->` says how it is tested:

run               `sh` must succeed, `console` must print what it shows, `conf` must pass `tribd --check`
run in COMMAND    The same under COMMAND, such as `trib-lab --hosts 2` or `tribd --local`
numbers vary      The numbers in the output need not be those shown. `...` always stands for any text
file NAME         It is saved as NAME, for a later block to use
by FILE::TEST     That test runs it, and this suite does not
none, REASON      Nothing runs it
given COMMAND     Set-up that the reader need not see. It takes the rest of the comment
"""

import re
from dataclasses import dataclass
from pathlib import Path

from harness import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
FENCE = re.compile(
    r"^(?: *<!-- test: (?P<mark>[^\n]*) -->\n)?(?P<indent> *)(?P<fence>```+|~~~+)(?P<language>[^\n]*)\n"
    r"(?P<text>.*?)^ *(?P=fence)$",
    re.M | re.S,
)
CLAUSE = re.compile(r"(run|numbers vary)(?:; |$)|(run in|file|by) ([^;]+)(?:; |$)|(none,|given) (.+)")


@dataclass(frozen=True)
class Block:
    page: Path
    line: int
    language: str
    text: str
    mark: str

    def __str__(self) -> str:
        return f"{self.page.name}:{self.line}"

    @property
    def clauses(self) -> dict[str, str]:
        found, rest = {}, self.mark
        while rest:
            match = CLAUSE.match(rest)
            assert match, f"{self}: '{rest}' is no clause that test/manual/pages.py lists"
            name, *value = filter(None, match.groups())
            found[name.rstrip(",")] = "".join(value)
            rest = rest[match.end() :]
        return found

    @property
    def runs(self) -> bool:
        return "run" in self.clauses or "run in" in self.clauses


def blocks(page: str | Path) -> list[Block]:
    """The fenced blocks of a page, which is a name under docs/ or a whole path."""
    path = ROOT / "docs" / page
    source = path.read_text()
    return [
        Block(
            path,
            source.count("\n", 0, match.start("fence")) + 1,
            match["language"],
            re.sub(f"(?m)^{match['indent']}", "", match["text"]),
            match["mark"] or "",
        )
        for match in FENCE.finditer(source)
    ]


def examples(page: str, language: str) -> list[str]:
    """The texts of a page's blocks in one language."""
    return [block.text for block in blocks(page) if block.language == language]


def saved(page: str, name: str) -> str:
    """The text of the block that is marked `file NAME`."""
    (text,) = (block.text for block in blocks(page) if block.clauses.get("file") == name)
    return text


def _prose(page: Path) -> str:
    return FENCE.sub("", page.read_text())


def links(page: Path) -> list[str]:
    """The targets of the page's links and images, but for those on other sites."""
    targets = re.findall(r"\]\(([^)\s]+)\)", re.sub(r"`[^`\n]*`", "", _prose(page)))
    return [target for target in targets if "://" not in target]


def anchors(page: Path) -> set[str]:
    """The names that GitHub gives to the page's headings."""
    found: set[str] = set()
    for heading in re.findall(r"^#+ (.*)", _prose(page), re.M):
        words = re.sub(r"\]\([^)]*\)|[^\w\- ]", "", heading.lower()).replace(" ", "-")
        name, repeats = words, 0
        while name in found:
            repeats += 1
            name = f"{words}-{repeats}"
        found.add(name)
    return found


def broken_links(page: Path) -> list[str]:
    def leads_somewhere(link: str) -> bool:
        file, _, anchor = link.partition("#")
        target = page.parent / file if file else page
        return target.exists() and (not anchor or anchor in anchors(target))

    return [link for link in links(page) if not leads_somewhere(link)]

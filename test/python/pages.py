"""What the tests of the Python package share."""

import re

from harness import ROOT

IN_LAB = {"PYTHONPATH": ":".join(str(ROOT / folder) for folder in ("test", "test/bench", "test/lab"))}


def examples(page, language):
    """The fenced blocks of a page under docs/."""
    return re.findall(rf"^```{language}\n(.*?)^```", (ROOT / "docs" / page).read_text(), re.S | re.M)

"""Builds programs as their authors do, and manages them as an administrator does."""

import json
from pathlib import Path
from typing import Any

from harness import ROOT, run
from manual.pages import saved


def build(path: Path, source: str, include: Path = ROOT / "client/include", flags: str = "") -> Path:
    """Compiles C source into the shared object at `path`."""
    command = ["cc", "-shared", "-fPIC", f"-I{include}", *flags.split(), "-o", path, "-x", "c", "-"]
    run(command, stdin=source)
    path.chmod(0o755)
    return path


def tutorial() -> str:
    return saved("programs.md", "pong.c")


def program_command(*words: object, where: str = "") -> list[dict[str, Any]]:
    """The rows of `tribctl program WORDS`. `where` holds the options that choose a switch."""
    rows: list[dict[str, Any]] = json.loads(
        run(["tribctl", "--json", *where.split(), "program", *words]).stdout
    )
    return rows


def counters(name: str, where: str = "") -> dict[str, int]:
    return {row["counter"]: row["value"] for row in program_command("counters", name, where=where)}

"""--program: what it adds to a switch's configuration, and to the hosts' search path."""

import argparse
import json
import os
import re
import shlex
from pathlib import Path
from typing import TypedDict

FORM = "'[SWITCH:]FILE [KEY=VALUE...]'"


class Program(TypedDict):
    switch: str  # empty: all
    file: str
    words: list[str]


def parse(text: str) -> Program:
    switch, rest = re.findall(r"(?s)^(?:(\w+):)?(.*)", text)[0]
    try:
        file, *words = shlex.split(rest)
    except ValueError:
        raise argparse.ArgumentTypeError(f"{text!r} is not {FORM}") from None
    for word in words:
        if not re.match(r"(--name|--quota|[a-z]\w*)=", word):
            raise argparse.ArgumentTypeError(f"{word!r} is not KEY=VALUE, --name=NAME or --quota=SIZE")
    return Program(switch=switch, file=str(Path(file).absolute()) if "/" in file else file, words=words)


def _assignments(words: list[str]) -> str:
    pairs = (word.removeprefix("--").split("=", 1) for word in words)
    return " ".join(f"{key} = {json.dumps(value, ensure_ascii=False)};" for key, value in pairs)


def entry(program: Program) -> str:
    """The inside of its group in `programs`."""
    options = [word for word in program["words"] if word.startswith("--")]
    settings = [word for word in program["words"] if word not in options]
    return f"{_assignments(['file=' + program['file'], *options])} settings = {{ {_assignments(settings)} }};"


def share_folders(programs: list[Program]) -> None:
    """Hosts run a program's operators too."""
    folders = [str(Path(program["file"]).parent) for program in programs if "/" in program["file"]]
    if folders:
        os.environ["TRIB_PROGRAM_PATH"] = ":".join(
            [*filter(None, [os.getenv("TRIB_PROGRAM_PATH")]), *folders]
        )

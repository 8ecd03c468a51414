"""Prints a man page: its template, with the program's own help in place of the lines @HELP@ and @VERBS@."""

import re
import subprocess
import sys
from pathlib import Path


def help_of(*command: str) -> str:
    return subprocess.run([*command, "--help"], check=True, stdout=subprocess.PIPE, text=True).stdout


def verbatim(text: str) -> str:
    text = text.replace("\\", r"\e").replace("-", r"\-").replace("'", r"\(aq").replace("`", r"\(ga")
    return ".nf\n" + "".join(f"\\&{line}\n" for line in text.splitlines()) + ".fi"


def main(template: str, program: str, version: str) -> None:
    usage = help_of(program)
    page = Path(template).read_text().replace("@VERSION@", version).replace("@HELP@", verbatim(usage))
    if "@VERBS@" in page:
        verbs = dict.fromkeys(re.findall(r"^  ([a-z][a-z-]*) +\S", usage, re.M))
        page = page.replace("@VERBS@", "\n".join(f".SS {v}\n{verbatim(help_of(program, v))}" for v in verbs))
    sys.stdout.write(page)


if __name__ == "__main__":
    main(*sys.argv[1:])

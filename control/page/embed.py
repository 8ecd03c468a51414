"""Writes the C file that holds the page's files. Usage: embed.py OUTPUT FILE..."""

import sys
from pathlib import Path

TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}


def main(output: str, *names: str) -> None:
    arrays, rows = [], []
    for number, file in enumerate(map(Path, names)):
        path = "/" if file.name == "index.html" else f"/{file.name}"
        arrays.append(
            f"static const unsigned char file{number}[] = {{{str(list(file.read_bytes()))[1:-1]}}};"
        )
        rows.append(
            f'{{"{path}", "{TYPES[file.suffix]}; charset=utf-8", file{number}, sizeof file{number}}},'
        )
    table = ["const struct http_asset page_assets[] = {", *rows, "{0}};", ""]
    Path(output).write_text("\n".join(['#include "control/daemon/http.h"', *arrays, *table]))


if __name__ == "__main__":
    main(*sys.argv[1:])

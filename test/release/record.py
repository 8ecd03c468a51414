"""Records the build as a release, in test/release/VERSION: PYTHONPATH=test python3 test/release/record.py"""

import lzma
import os
import shlex
import tempfile
from pathlib import Path

import surface

from harness import BIN, run

HERE = Path(__file__).parent

# What every release's state directory holds.
KEYS = {"count": "42", "empty": "", "größe": "a\tb", "long": "0123456789abcdef" * 64}
LEASED_KEY, TTL_S = "leased", 10**9
NUMBER, STAMP, TOKEN = 2**40, 3, 3  # the last that were issued


def version() -> str:
    return run(["trib", "--version"]).stdout.split()[1]


def _state() -> bytes:
    script = [
        *(shlex.join(["trib", "atomic", "write", key, value]) for key, value in KEYS.items()),
        f"trib atomic write {LEASED_KEY} v --ttl {TTL_S}",
        "trib atomic write deleted v; trib atomic delete deleted",
        "trib atomic write k v --space volatile",
        f"trib seq advance ids {NUMBER}",
        *["trib publish news m"] * STAMP,
        *["trib lock door --lease 0.5 -- true"] * TOKEN,
    ]
    with tempfile.TemporaryDirectory() as state:
        run(["tribd", "--local", "--state", state, "--", "sh", "-e"], stdin="\n".join(script))
        return Path(state, "data.mdb").read_bytes()


def main() -> None:
    os.environ["PATH"] = f"{BIN}:{os.environ['PATH']}:/usr/sbin:/sbin"
    folder = HERE / version()
    if folder.exists():
        raise SystemExit(f"{folder} exists, and a release's record never changes; raise the version first")
    names, state = surface.dump(surface.facts()), lzma.compress(_state())
    folder.mkdir()
    (folder / "surface.txt").write_text(names)
    (folder / "data.mdb.xz").write_bytes(state)


if __name__ == "__main__":
    main()

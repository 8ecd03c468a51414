"""Helpers for the system and vdev tests. TRIB_BUILD names the build under test (default: build/).

def test_from_outside():
    assert lab("trib-lab each -- hostname | sort", "--hosts 2").stdout == "h0\\nh1\\n"

@in_lab("--hosts 2")
def test_from_inside():
    run("ping -c 1 h1")
    wait_for(lambda: len(tribctl("fdb")) >= 2, "both hosts to be learnt")
"""

import ast
import functools
import inspect
import json
import os
import pickle
import re
import shlex
import subprocess
import sys
import tempfile
import time
import types
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

T = TypeVar("T")
Command = str | Sequence[object]
Result = subprocess.CompletedProcess[str]

ROOT = Path(__file__).resolve().parent.parent
BUILD = Path(os.environ.get("TRIB_BUILD", ROOT / "build")).absolute()
BIN = BUILD / "bin"


def program(name: str) -> Path:
    """One of the build's programs. They are on PATH too."""
    assert (BIN / name).exists(), f"{BIN / name} is missing: run ./run build"
    return BIN / name


def _words(command: Command) -> list[str]:
    if isinstance(command, str):
        return ["bash", "-euo", "pipefail", "-c", command]
    return [str(word) for word in command]


@contextmanager
def background(command: Command, env: Mapping[str, str] | None = None) -> Iterator["subprocess.Popen[str]"]:
    """Starts a command with pipes for all three streams, and kills it at the end of the block."""
    pipe = subprocess.PIPE
    environment = {**os.environ, **(env or {})}
    with subprocess.Popen(
        _words(command), stdin=pipe, stdout=pipe, stderr=pipe, env=environment, text=True, errors="replace"
    ) as process:
        try:
            yield process
        finally:
            process.kill()


def run(
    command: Command,
    *,
    status: int | None = 0,
    stdin: str = "",
    env: Mapping[str, str] | None = None,
    timeout: float = 120,
) -> Result:
    """Runs a list of words, or a string under `bash -euo pipefail`. Asserts its status, unless None."""
    with background(command, env) as process:
        try:
            stdout, stderr = process.communicate(stdin, timeout)
        except subprocess.TimeoutExpired as late:
            output = ((late.stdout or b"") + (late.stderr or b"")).decode(errors="replace")
            raise AssertionError(f"still running after {timeout} s: {command}\n{output}") from None
    if status not in (None, process.returncode):
        raise AssertionError(f"status {process.returncode}, not {status}: {command}\n{stdout}{stderr}")
    return Result(process.args, process.returncode, stdout, stderr)


def lab(command: Command, options: str = "", **how: Any) -> Result:
    """Like run(), in a new lab with these trib-lab options."""
    return run([program("trib-lab"), *shlex.split(options), "--", *_words(command)], **how)


def in_lab(
    options: str = "", file: str = "", **how: Any
) -> Callable[[Callable[..., None]], Callable[..., None]]:
    """Makes a module-level test function run inside a new lab, on host h0.

    Its arguments must pickle, as parameters and tmp_path do. The options may name them: "--port {kind}".
    `file` is where the test's name is found, if another decorator has wrapped it.
    """

    def decorate(test: Callable[..., None]) -> Callable[..., None]:
        @functools.wraps(test)
        def outside(**arguments: object) -> None:
            with tempfile.NamedTemporaryFile() as saved:
                pickle.dump(arguments, saved)
                saved.flush()
                source = file or inspect.getfile(test)
                command = [sys.executable, "-m", "harness", source, test.__name__, saved.name]
                env = {"PYTHONPATH": str(ROOT / "test"), **how.get("env", {})}
                print(lab(command, options.format(**arguments), **{**how, "env": env}).stdout, end="")

        return outside

    return decorate


def tribctl(noun: str, switch: str | None = None, socket: Path | None = None) -> list[dict[str, Any]]:
    """The rows of `tribctl NOUN show`, from the lab's first leaf unless told otherwise."""
    where = (["--socket", str(socket)] if socket else []) + (["--switch", switch] if switch else [])
    rows: list[dict[str, Any]] = json.loads(run([program("tribctl"), "--json", *where, noun, "show"]).stdout)
    return rows


def wait_for(condition: Callable[[], T | None], what: str = "the condition", timeout: float = 30) -> T:
    """Returns the condition's first true value."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        assert time.monotonic() < deadline, f"waited {timeout} s for {what}"
        time.sleep(0.02)
    return value


def assert_self_contained(library: Path, symbol: str) -> None:
    """For a binding's library, with libtrib inside: it needs only libc and libsodium, and has one export."""
    needed = re.findall(r"NEEDED.*\[(.*)\]", run(["readelf", "-d", library]).stdout)
    assert all(name.startswith(("libc.", "libm.", "libsodium.", "ld-linux")) for name in needed), needed
    assert run(["nm", "-Dj", "--defined-only", library]).stdout.split() == [symbol]


def _run_test_inside(file: str, name: str, saved: str) -> None:
    """The inner half of in_lab(). Asserts are rewritten as pytest does, to show their values."""
    from _pytest.assertion.rewrite import rewrite_asserts

    source = Path(file).read_bytes()
    tree = ast.parse(source, file)
    rewrite_asserts(tree, source, file)
    sys.path.insert(0, str(Path(file).parent))
    module = sys.modules[Path(file).stem] = types.ModuleType(Path(file).stem)
    module.__file__ = file
    exec(compile(tree, file, "exec"), vars(module))
    inspect.unwrap(getattr(module, name))(**pickle.loads(Path(saved).read_bytes()))


if __name__ == "__main__":
    _run_test_inside(*sys.argv[1:])

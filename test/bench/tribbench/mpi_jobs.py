"""MPI jobs that stay alive in one lab and measure on demand, so that they can take turns every few ms."""

import json
import os
import shlex
import subprocess
import tempfile
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

from .case import BenchError

TIMEOUT_S = 120


class Lab:
    """A shell in a lab. Its jobs share its output, which is JSON."""

    def __init__(self, shell: "subprocess.Popen[str]", ranks: int, stack: ExitStack) -> None:
        self._shell = shell
        self._ranks = ranks
        self._stack = stack
        self._pipes: dict[str, list[int]] = {}

    def _type(self, line: str) -> None:
        assert self._shell.stdin
        with suppress(BrokenPipeError):  # the missing answer will tell
            self._shell.stdin.write(line + "\n")
            self._shell.stdin.flush()

    def _answer(self, question: str) -> Any:
        assert self._shell.stdout
        watchdog = threading.Timer(TIMEOUT_S, self._shell.kill)
        watchdog.start()
        try:
            text = ""
            for line in self._shell.stdout:
                text += line
                with suppress(ValueError):
                    return json.loads(text)
        finally:
            watchdog.cancel()
        raise BenchError(f"the lab ended, or took {TIMEOUT_S} s, over `{question}`:\n{text}")

    def start(self, job: str, options: str) -> None:
        folder = Path(self._stack.enter_context(tempfile.TemporaryDirectory(prefix="trib-bench-")))
        self._pipes[job] = []
        for rank in range(self._ranks):
            os.mkfifo(folder / str(rank))
            self._pipes[job].append(os.open(folder / str(rank), os.O_RDWR))
            self._stack.callback(os.close, self._pipes[job][-1])
        serve = f"trib-lab mpirun {options} -- mpi-perf --serve {shlex.quote(str(folder))}"
        self._type(f"{{ TRIB_MPI_REQUIRE=1 {serve} </dev/null; kill $$; }} &")
        self.measure(job, "barrier --iterations 1 --json")

    def measure(self, job: str, flags: str) -> dict[str, Any]:
        for pipe in self._pipes[job]:
            os.write(pipe, f"{flags}\n".encode())
        row: dict[str, Any] = self._answer(flags)[0]
        return row

    def operations(self) -> int:
        """How many the switch has made."""
        self._type('echo "$(tribctl --json group show)"')
        return sum(group["operations"] for group in self._answer("tribctl"))


@contextmanager
def lab(options: str, ranks: int) -> Iterator[Lab]:
    command = ["trib-lab", *shlex.split(options), "--", "sh"]
    pipe = subprocess.PIPE
    # The lab ends before the pipes close, so that no job is caught half-way through its exit.
    with ExitStack() as stack, subprocess.Popen(command, stdin=pipe, stdout=pipe, text=True) as shell:
        try:
            yield Lab(shell, ranks, stack)
        finally:
            shell.kill()

"""`trib-lab each`: one process per rank, all fed the same input, their output merged line by line."""

import os
import select
import signal
import subprocess
import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import IO

from . import kernel
from .common import LabError, say, shell_status
from .state import fresh_job
from .topology import Host

CHUNK_BYTES = 1 << 16
LONGEST_LINE_BYTES = 1 << 24


class Sink:
    """stdout or stderr, which the ranks share."""

    def __init__(self, descriptor: int) -> None:
        self._descriptor = descriptor
        self._unfinished: object = None

    def write(self, writer: object, data: bytes) -> None:
        if self._unfinished not in (None, writer):
            data = b"\n" + data
        self._unfinished = None if data.endswith(b"\n") else writer
        rest = memoryview(data)
        while rest:
            select.select([], [self._descriptor], [])
            rest = rest[os.write(self._descriptor, rest) :]


class Output:
    """One rank's stdout or stderr."""

    def __init__(self, pipe: IO[bytes] | None, sink: Sink, label: bytes) -> None:
        assert pipe
        self.pipe = pipe
        self._sink = sink
        self._label = label
        self._held = bytearray()
        os.set_blocking(pipe.fileno(), False)

    def relay(self) -> None:
        data = os.read(self.pipe.fileno(), CHUNK_BYTES)
        self._held += data
        if not data or len(self._held) > LONGEST_LINE_BYTES:
            self._emit(len(self._held))
        elif b"\n" in data:
            self._emit(self._held.rindex(b"\n") + 1)
        if not data:
            self.pipe.close()

    def finish(self) -> None:
        """Takes what the pipe holds, without waiting for background processes that inherited it."""
        with suppress(BlockingIOError):
            if not self.pipe.closed:
                self._held += os.read(self.pipe.fileno(), LONGEST_LINE_BYTES)
        self._emit(len(self._held))

    def _emit(self, length: int) -> None:
        data = bytes(self._held[:length])
        del self._held[:length]
        if data:
            labelled = self._label + data[:-1].replace(b"\n", b"\n" + self._label) + data[-1:]
            self._sink.write(self, labelled)


class Rank:
    def __init__(self, name: str, process: "subprocess.Popen[bytes]") -> None:
        assert process.stdin
        self.name = name
        self.process = process
        self.ended = os.pidfd_open(process.pid)
        self.input = process.stdin
        self.unsent: deque[bytes] = deque()
        os.set_blocking(self.input.fileno(), False)

    def feed(self) -> None:
        data = self.unsent.popleft()
        try:
            if rest := data[os.write(self.input.fileno(), data) :]:
                self.unsent.appendleft(rest)
        except BrokenPipeError:
            self.unsent.clear()
            self.input.close()


def _may_read_stdin() -> bool:
    """Reading the terminal from the background would stop the whole job."""
    try:
        return not os.isatty(0) or os.tcgetpgrp(0) == os.getpgrp()
    except OSError:
        return False


class Job:
    def __init__(self, *, label: bool, grace_s: float, stdin: bool) -> None:
        self._label = label
        self._grace_s = grace_s
        self._reading = stdin and _may_read_stdin()
        self._running: list[Rank] = []
        self._outputs: list[Output] = []
        self._status = 0
        self._deadline: float | None = None

    def run(self, hosts: list[Host], command: list[str]) -> int:
        """Runs one rank for each entry of hosts. Returns the status of the first that failed, or 0."""
        job, sinks = fresh_job(), (Sink(1), Sink(2))
        for number, host in enumerate(hosts):
            identity = {"TRIB_JOB": job, "TRIB_RANK": str(number), "TRIB_SIZE": str(len(hosts))}
            process = _spawn(host, command, identity)
            self._running.append(Rank(f"rank {number} on {host.name}", process))
            label = f"[{number}] ".encode() if self._label else b""
            self._outputs += [
                Output(process.stdout, sinks[0], label),
                Output(process.stderr, sinks[1], label),
            ]
        for ending in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            signal.signal(ending, self._pass_on)
        while self._running:
            self._step()
        for output in self._outputs:
            output.finish()
        return self._status

    def _pass_on(self, number: int, _frame: object) -> None:
        self._status = self._status or shell_status(-number)
        for rank in self._running:
            with suppress(ProcessLookupError):
                signal.pidfd_send_signal(rank.ended, number)

    def _step(self) -> None:
        poller = select.poll()
        actions: dict[int, Callable[[], None]] = {}

        def watch(descriptor: int, event: int, action: Callable[[], None]) -> None:
            poller.register(descriptor, event)
            actions[descriptor] = action

        for output in self._outputs:
            if not output.pipe.closed:
                watch(output.pipe.fileno(), select.POLLIN, output.relay)
        for rank in self._running:
            watch(rank.ended, select.POLLIN, partial(self._collect, rank))
            if rank.unsent:
                watch(rank.input.fileno(), select.POLLOUT, rank.feed)
            elif not self._reading:
                rank.input.close()
            elif not rank.input.closed:
                # The fastest reader sets the pace: a rank that ignores its input must not stall the rest.
                watch(0, select.POLLIN, self._read_stdin)

        timeout_ms = None if self._deadline is None else max(0, self._deadline - time.monotonic()) * 1000
        for descriptor, _ in poller.poll(timeout_ms):
            actions[descriptor]()
        if self._running and self._deadline is not None and time.monotonic() >= self._deadline:
            self._deadline = None
            say(f"killing {len(self._running)} more, still running {self._grace_s:g} s after that failure")
            self._pass_on(signal.SIGKILL, None)

    def _read_stdin(self) -> None:
        try:
            data = os.read(0, CHUNK_BYTES)
        except OSError:  # nohup, for one, leaves stdin unreadable
            data = b""
        self._reading = bool(data)
        for rank in self._running:
            if data and not rank.input.closed:
                rank.unsent.append(data)

    def _collect(self, rank: Rank) -> None:
        self._running.remove(rank)
        status = shell_status(rank.process.wait())
        if status and not self._status:
            self._status = status
            self._deadline = time.monotonic() + self._grace_s
            say(f"{rank.name} failed with status {status}")


def _spawn(host: Host, command: list[str], identity: dict[str, str]) -> "subprocess.Popen[bytes]":
    def move() -> None:
        kernel.become(host.name)
        kernel.die_with_parent()

    pipe = subprocess.PIPE
    try:
        return subprocess.Popen(
            command, stdin=pipe, stdout=pipe, stderr=pipe, env={**os.environ, **identity}, preexec_fn=move
        )
    except OSError as error:
        raise LabError(f"cannot run {command[0]!r} on {host.name}: {error.strerror}") from error

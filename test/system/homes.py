"""What the tests of sequences, locks and keys share: a home switch that they can crash, in a lab or not."""

import functools
import inspect
import os
import signal
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path
from unittest import mock

import pytest

from harness import background, in_lab, run, tribctl, wait_for

NO, UNKNOWN, LOST = 3, 4, 5  # exit statuses of trib


class LocalHome:
    """`tribd --local`, which comes back on the same port and state. It sets this process's environment."""

    def __init__(self, state, options=""):
        self.state, self._options, self._stack = state, ["--workers", 2, *options.split()], ExitStack()
        self._port = []

    def __enter__(self):
        self._stack.enter_context(mock.patch.dict(os.environ))
        self.start()
        return self

    def __exit__(self, kind, *_):
        with self._stack:
            if kind is None:
                self.stop()

    def start(self):
        shell = ["sh", "-c", "env | grep ^TRIB_; echo; exec cat"]
        command = ["tribd", "--local", "--state", self.state, *self._options, *self._port, "--", *shell]
        self._tribd = self._stack.enter_context(background(command))
        while (line := self._tribd.stdout.readline()) != "\n":
            assert line, self._tribd.stderr.read()
            os.environ.update([line.rstrip("\n").split("=", 1)])
        self._port = ["--port", os.environ["TRIB_SWITCH"].split(":")[1]]

    def stop(self):
        log = self._tribd.communicate("", 30)[1]
        assert self._tribd.returncode == 0, log

    def kill(self):
        self._tribd.kill()
        self._tribd.wait()
        private = Path(os.environ["TRIB_CONTROL"]).parent
        assert private.name.startswith("tribd-")
        run(["rm", "-r", private])

    def restart(self):
        self.kill()
        self.start()

    def pid(self):
        return self._tribd.pid

    def on(self, _host):
        return []


class LabHome:
    """The lab's leaf0."""

    def start(self):
        run("trib-lab start")

    def kill(self):
        run("trib-lab kill")

    def restart(self):
        run("trib-lab restart")

    def pid(self):
        return tribctl("switch")[0]["pid"]

    def on(self, host):
        """The words that put a command on that host."""
        return ["ip", "netns", "exec", f"h{host}"]


def everywhere(lab_options="--hosts 4 --leaves 2 --workers 2"):
    """Runs `test(home, tmp_path)` under `tribd --local`, and in a lab."""

    def decorate(test):
        def with_home(place, tmp_path):
            if place == "lab":
                test(LabHome(), tmp_path)
            else:
                with LocalHome(tmp_path / "state") as home:
                    test(home, tmp_path)

        with_home.__name__, with_home.__doc__ = test.__name__, test.__doc__
        in_a_lab = in_lab(lab_options, file=inspect.getfile(test))(with_home)

        @pytest.mark.parametrize("place", ["local", "lab"])
        @functools.wraps(with_home)
        def choose(place, tmp_path):
            (in_a_lab if place == "lab" else with_home)(place=place, tmp_path=tmp_path)

        return choose

    return decorate


def trib(*words, **how):
    """Its output, without the last line break. A single string is split at blanks."""
    return run(["trib", *(words[0].split() if len(words) == 1 else words)], **how).stdout.removesuffix("\n")


def refusal(words, status=1, **how):
    """What trib says when it fails with this status and prints no result."""
    result = run(["trib", *(words.split() if isinstance(words, str) else words)], status=status, **how)
    assert result.stdout == ""
    return result.stderr


def row(noun, name, switch=None):
    """What the switch shows of one space, key, sequence, topic or lock; empty if it has none."""
    rows = [found for found in tribctl(noun, switch) if found["name"] == name and found["tenant"]]
    return rows[0] if rows else {}


def await_row(noun, name, **fields):
    wait_for(lambda: row(noun, name).items() >= fields.items(), f"{noun} {name} to show {fields}")


@contextmanager
def stopped(pid):
    os.kill(pid, signal.SIGSTOP)
    try:
        wait_for(lambda: process_state(pid) == "T", "the process to stop")
        yield
    finally:
        os.kill(pid, signal.SIGCONT)


def process_state(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rsplit(") ", 1)[1][0]
    except (FileNotFoundError, ProcessLookupError):
        return "X"


def is_running(pid):
    return process_state(pid) not in "XZ"


def outlast(seconds, condition):
    """For what must stay true for longer than a lease."""
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        assert condition()
        time.sleep(0.05)

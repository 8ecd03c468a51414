"""Jobs whose ranks a test steers call by call. Each rank is a `test-rank` process (rank.c), which
compares every result, bit for bit, with what NumPy computed here.

with Job(hosts=[0, 0, 1]) as job:
    job.allreduce(1000, "f64", "max")
    job.assert_switch_did_the_work()
"""

import enum
import functools
import inspect
import itertools
import os
import pickle
import select
import shlex
import signal
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace

import numpy as np

from harness import ROOT, program, run, tribctl, wait_for

KIB, MIB = 1 << 10, 1 << 20
TYPES = {"i32": np.int32, "i64": np.int64, "f32": np.float32, "f64": np.float64}  # in trib.h's order
OPS = {"sum": np.add, "min": np.minimum, "max": np.maximum}
PERIOD = 10007  # elements in a pattern: a prime, so that data in the wrong place does not match
WINDOW_MIN = 4
DESCRIPTOR = 16  # bytes that open each operation, and that the switch counts with its data
DATA_PORTS = "7641-7656"


class Status(enum.IntEnum):
    WRONG = -1
    OK = 0
    PENDING = 1
    ARGUMENT = 2
    SYSTEM = 3
    UNREACHABLE = 4
    REFUSED = 5
    INCOMPLETE = 6
    MISMATCH = 7
    RANK_DIED = 8
    RANK_LEFT = 9
    FORKED = 10
    UNKNOWN_OUTCOME = 11
    FULL = 14
    NOT_FOUND = 15
    CANCELLED = 17


def on_loopback(options="", prefix=()):
    """Like in_lab(), under `tribd --local` with these options. `prefix` goes before the interpreter."""

    def decorate(test):
        @functools.wraps(test)
        def outside(**arguments):
            with tempfile.NamedTemporaryFile() as saved:
                pickle.dump(arguments, saved)
                saved.flush()
                switch = [program("tribd"), "--local", *shlex.split(options.format(**arguments))]
                inner = [sys.executable, "-m", "harness", inspect.getfile(test), test.__name__, saved.name]
                result = run([*switch, "--", *prefix, *inner], env={"PYTHONPATH": str(ROOT / "test")})
                print(result.stdout, end="")

        return outside

    return decorate


def random_values(kind, seed):
    """Integers whose sums wrap, or floats of such different sizes that the order of a sum shows."""
    random, dtype = np.random.default_rng(seed), TYPES[kind]
    if kind.startswith("i"):
        return random.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, PERIOD, dtype, endpoint=True)
    return np.ldexp(random.standard_normal(PERIOD), random.integers(-8, 8, PERIOD)).astype(dtype)


def fold(tree, inputs, op):
    """Reduces from left to right. A tree is a rank, or a list of trees."""
    if isinstance(tree, int):
        return inputs[tree]
    return functools.reduce(OPS[op], (fold(child, inputs, op) for child in tree))


class Rank:
    """One process, on a host of the lab or else here."""

    def __init__(self, job, number, size, host=None, **env):
        self.name = f"rank {number} of {job}"
        self.number, self.host = number, host
        self.unread = b""
        place = [] if host is None else ["ip", "netns", "exec", f"h{host}"]
        env = {"TRIB_JOB": job, "TRIB_RANK": number, "TRIB_SIZE": size, **env}
        self.process = subprocess.Popen(
            [*place, program("test-rank")],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            bufsize=0,
            env={**os.environ, **{name: str(value) for name, value in env.items()}},
        )

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.kill()

    def send(self, *words):
        self.process.stdin.write(("\t".join(map(str, words)) + "\n").encode())

    def has_answered(self, within=0):
        poller = select.poll()
        poller.register(self.process.stdout, select.POLLIN)
        return bool(self.unread or poller.poll(within * 1000))

    def answer(self, timeout=60):
        assert self.has_answered(timeout), f"{self.name} hangs; the switch shows {tribctl('group')}"
        while b"\n" not in self.unread:
            more = self.process.stdout.read(4096)
            assert more, f"{self.name} ended with status {self.process.wait()}"
            self.unread += more
        line, self.unread = self.unread.split(b"\n", 1)
        status, text = line.decode().split(" ", 1)
        return Status(int(status)), text

    def expect(self, status=Status.OK, *phrases):
        """Takes the next answer, which must have this status and contain these phrases."""
        got, text = self.answer()
        assert got == status, f"{self.name}: {got.name}, not {status.name}: {text}"
        assert all(phrase in text for phrase in phrases), f"{self.name}: {text!r} lacks one of {phrases}"
        return text

    def do(self, *words):
        self.send(*words)
        return self.expect()

    def info(self):
        self.send("info")
        return self.read_info()

    def read_info(self):
        pairs = (pair.split("=") for pair in self.expect().split())
        return SimpleNamespace(**{key: int(value) if value.isdigit() else value for key, value in pairs})

    def kill(self):
        self.process.kill()
        self.process.wait()
        self.process.stdin.close()
        self.process.stdout.close()


class Job:
    """`hosts` is each rank's host in the lab, or the number of ranks to start here.

    `tree` nests the ranks as the switches do, and other keywords are the ranks' environment. Leaving the
    `with` block checks that every rank that was not killed exits cleanly.
    """

    serial = itertools.count()

    def __init__(self, hosts, *, tree=None, name=None, join=True, **env):
        hosts = [None] * hosts if isinstance(hosts, int) else list(hosts)
        self.seed = next(Job.serial)
        self.name = name or f"job{self.seed}"
        self.tree = tree or list(range(len(hosts)))
        self.folder = tempfile.TemporaryDirectory()
        self.calls = self.bytes = 0
        self.ranks = [Rank(self.name, n, len(hosts), host, **env) for n, host in enumerate(hosts)]
        if join:
            self.do("connect")
            self.do("join")

    def __enter__(self):
        return self

    def __exit__(self, failure, *_):
        try:
            if not failure:
                self.finish()
        finally:
            self.kill()

    def __getitem__(self, index):
        return self.ranks[index]

    def finish(self):
        live = [rank for rank in self.ranks if not rank.process.stdin.closed]
        for rank in live:
            rank.process.stdin.close()
        for rank in live:
            assert rank.process.wait(30) == 0, f"{rank.name} ended with status {rank.process.returncode}"

    def kill(self):
        for rank in self.ranks:
            rank.kill()
        self.folder.cleanup()

    def send(self, verb, ranks=None):
        for rank in ranks or self.ranks:
            rank.send(verb)

    def expect(self, status=Status.OK, *phrases, ranks=None):
        return [rank.expect(status, *phrases) for rank in ranks or self.ranks]

    def do(self, verb):
        self.send(verb)
        self.expect()

    def inputs(self, kind):
        return [random_values(kind, [self.seed, rank.number]) for rank in self.ranks]

    def set_data(self, kind, op, inputs, expected):
        for name, values in [*enumerate(inputs), ("expected", expected)]:
            np.asarray(values, TYPES[kind]).tofile(self._file(kind, op, name))

    def _file(self, kind, op, name):
        return Path(self.folder.name, f"{kind}-{op}-{name}")

    def call(self, count, kind="f32", op="sum", *, in_place=False, shift=0, verb="allreduce"):
        """The next operation, as a function that starts it on some ranks (default: all).

        `shift` moves the buffers that many bytes off their alignment.
        """
        expected = self._file(kind, op, "expected")
        if not expected.exists():
            inputs = self.inputs(kind)
            self.set_data(kind, op, inputs, fold(self.tree, inputs, op))
        self.calls += 1
        self.bytes += count * np.dtype(TYPES[kind]).itemsize
        words = [list(TYPES).index(kind) + 1, list(OPS).index(op) + 1, count, self.calls * 1009, shift]

        def begin(ranks=None):
            for rank in ranks or self.ranks:
                rank.send(verb, *words, int(in_place), self._file(kind, op, rank.number), expected)

        return begin

    def begin(self, *what, **how):
        self.call(*what, **how)()

    def allreduce(self, *what, **how):
        self.begin(*what, **how)
        self.expect()

    @contextmanager
    def running(self, count, **how):
        """Checked allreduces follow one another for the whole block."""
        self.begin(count, verb="repeat", **how)
        yield
        self.send("info")
        self.expect()
        for rank in self.ranks:
            rank.read_info()

    def row(self, switch=None):
        """The job's newest row in `tribctl group show`, or an empty one."""
        return next((row for row in reversed(tribctl("group", switch)) if row["job"] == self.name), {})

    def wait_for_state(self, state, switch=None):
        def reached():
            row = self.row(switch)
            return row if row.get("state") == state else None

        return wait_for(reached, f"{self.name} to be {state}")

    def wait_for_progress(self, switch=None, amount=1):
        """Until the switch has sent `amount` more bytes of results within one epoch."""
        first = {}

        def advanced():
            for rank in self.ranks:
                assert not rank.has_answered(), f"{rank.name} stopped early: {rank.answer()}"
            row = self.row(switch)
            if row.get("state") != "active":
                return False
            return row["out_bytes"] >= first.setdefault(row["epoch"], row["out_bytes"]) + amount

        wait_for(advanced, f"{self.name} to make progress")

    def assert_switch_did_the_work(self, switch=None, children=None):
        """Each child sent the switch its data once and got the result once."""
        children = children or len(self.ranks)
        total = self.bytes * children
        wait_for(lambda: self.row(switch)["out_bytes"] >= total, "the switch to count the results", 5)
        row = self.row(switch)
        for counter in ("in_bytes", "out_bytes"):
            assert 0 <= row[counter] - total <= DESCRIPTOR * children * row["operations"], (
                f"not {total}: {row}"
            )
        return row


def pool(scope="pool", switch=None, **match):
    """One row of `tribctl pool show`, or None."""
    wanted = {"scope": scope, **match}.items()
    return next((row for row in tribctl("pool", switch) if wanted <= row.items()), None)


def wait_until_freed(switch=None):
    def freed():
        live = [row for row in tribctl("group", switch) if row["state"] not in ("ended", "failed")]
        row = pool(switch=switch)
        return not live and row["held_bytes"] == row["reserved_bytes"] == 0

    wait_for(freed, "the switch to free every group")


def unshape(hosts):
    """Lifts the rate limit of these hosts of leaf0."""
    run(f"printf '%s\\n' {' '.join(map(str, hosts))} | xargs -P 0 -I N trib-lab link hN leaf0 rate none")


def switch_pid(switch=None):
    return tribctl("switch", switch)[0]["pid"]


@contextmanager
def stopped(pid):
    os.kill(pid, signal.SIGSTOP)
    try:
        wait_for(lambda: "T (stopped)" in Path(f"/proc/{pid}/status").read_text(), "the process to stop")
        yield
    finally:
        os.kill(pid, signal.SIGCONT)


@contextmanager
def data_blocked(host, direction):
    """A firewall on a host of the lab drops data on "input" or "output", and lets control pass."""
    nft = ["ip", "netns", "exec", f"h{host}", "nft"]
    rule = f"udp {'sport' if direction == 'input' else 'dport'} {DATA_PORTS} drop"
    run([*nft, f"table ip wall {{ chain data {{ type filter hook {direction} priority 0; {rule}; }}; }}"])
    yield
    run([*nft, "delete table ip wall"])

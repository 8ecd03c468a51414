"""`./run bench coordination`: sequences, atomics and locks against Redis and etcd."""

import json
import shlex
import sys
import tempfile
from dataclasses import asdict, replace
from pathlib import Path

from .case import Case, Ratio, Readings, progress
from .clients import PEER_HOST, Run
from .probes import json_from

RUNS = 5
SWITCH_OPTIONS = "--mode poll"
FABRIC = f"--hosts {PEER_HOST + 1}"
DISK = Path("build")  # the lab's own folder is in memory, where a sync costs nothing
TRIAL_S = 0.3
DEPTHS = (128, 256, 512, 1024, 2048)
PAUSES_US = (0, 50, 500)
SCALE_DEPTH = 100
DURABILITY = {
    "sequence": "no number twice after a crash: a ceiling is synced ahead",
    "volatile": "memory only",
    "durable": "synced before the answer (LMDB, group commit)",
    "lock": "tokens never repeat, and holders keep their locks, over a crash",
    "redis": "memory only (no AOF, no snapshots)",
    "redis-always": "synced before the answer (appendfsync always)",
    "etcd": "synced before the answer (its WAL); one member",
}


def measure_once(run: Run, switch_options: str, disk: Path = DISK) -> Readings:
    with tempfile.TemporaryDirectory(prefix="bench-state-", dir=disk.absolute()) as folder:
        switches = "--bridge" if run.peer else f"--state {shlex.quote(folder)} {switch_options}"
        inside = [sys.executable, "-m", "tribbench.clients", json.dumps(asdict(replace(run, folder=folder)))]
        readings: Readings = json_from(f"trib-lab {FABRIC} {switches} -- {shlex.join(inside)}", timeout_s=60)
        return readings


class Contender:
    """A probe that first finds, by short trials, the depth, pause and placement that suit its server best."""

    def __init__(self, name: str, run: Run, switch_options: str, notes: dict[str, str]) -> None:
        self._name, self._run, self._switch_options, self._notes = name, run, switch_options, notes
        self._rate = "hand-overs/s" if run.work == "lock" else "requests/s"
        self._tuned = False

    def __call__(self) -> Readings:
        if not self._tuned:
            self._tune()
        readings = measure_once(self._run, self._switch_options)
        if self._rate == "hand-overs/s":
            readings = {"grants/s": readings.pop("requests/s"), **readings}
        else:
            del readings["hand-overs/s"]
        return {f"{self._name} {unit}": value for unit, value in readings.items()}

    def _tune(self) -> None:
        given = self._run
        chosen = []
        if not given.depth:
            self._choose([replace(given, depth=depth) for depth in DEPTHS])
            chosen.append(f"depth {self._run.depth}")
        if given.peer == "redis" and given.work == "lock":
            self._choose([replace(given, pause_us=pause) for pause in PAUSES_US])
            chosen.append(f"{self._run.pause_us} us between tries")
        if given.peer == "etcd" and given.work == "lock":
            self._choose([given, replace(given, work="lock-service")])
            chosen.append("the library's Mutex" if self._run == given else "the Lock service")
        if given.peer:
            self._choose([replace(self._run, apart=apart) for apart in (False, True)])
            chosen.append("on a CPU of its own" if self._run.apart else "on all CPUs")
        self._notes[self._name] = DURABILITY[given.server if given.peer or given.work == "add" else "lock"]
        if chosen:
            self._notes[f"{self._name}'s settings"] = ", ".join(chosen)
        self._tuned = True

    def _choose(self, candidates: list[Run]) -> None:
        """By the better of two trials each, since a disturbance only ever slows a trial down."""
        rates: dict[Run, list[float]] = {run: [] for run in candidates}
        for run in candidates * 2:
            rates[run].append(measure_once(replace(run, seconds=TRIAL_S), self._switch_options)[self._rate])
            how = f"{run.work}, depth {run.depth}, pause {run.pause_us} us, apart: {run.apart}"
            progress(f"{self._name} trial: {how}: {rates[run][-1]:.0f} {self._rate}")
        self._run = max(candidates, key=lambda run: max(rates[run]))


def _over(ours: str, theirs: str, at_least: float, unit: str = "requests/s") -> Ratio:
    return Ratio(f"{ours} / {theirs}", f"{ours} {unit}", f"{theirs} {unit}", at_least)


def cases(switch_options: str) -> list[Case]:
    def case(name: str, title: str, runs: dict[str, Run], *ratios: Ratio) -> Case:
        notes = {"lab": f"{FABRIC} {switch_options}".strip()}
        probes = [Contender(label, run, switch_options, notes) for label, run in runs.items()]
        return Case(name, title, probes, ratios, notes)

    def against_incr(name: str, title: str, run: Run, floor: float) -> Case:
        ours = {"next": replace(run, server="sequence"), "volatile FAA": replace(run, server="volatile")}
        return case(name, title, {**ours, "Redis": run}, *(_over(label, "Redis", floor) for label in ours))

    def at_scale(things: str, title: str, run: Run) -> Case:
        few, many = f"1,000 {things}", f"1,000,000 {things}"
        runs = {few: replace(run, names=1000 // run.clients), many: replace(run, names=10**6 // run.clients)}
        cost = Ratio("cost of a request, million / thousand", f"{few} requests/s", f"{many} requests/s")
        return case(
            f"million-{things}", f"{title}; 8 clients, depth {run.depth}", runs, replace(cost, at_most=2)
        )

    return [
        against_incr("one-client", "One client, one request at a time", Run("redis", clients=1), 1.5),
        against_incr("pipelined", "8 clients, each server at its best depth", Run("redis", depth=0), 5),
        case(
            "durable",
            "Durable FAA, 8 clients, one request at a time each",
            {"Tributary": Run("durable"), "Redis": Run("redis-always"), "etcd": Run("etcd")},
            _over("Tributary", "Redis", 0.5),
            _over("Tributary", "etcd", 1),
        ),
        case(
            "lock",
            "One contended lock, 8 clients",
            {
                "Tributary": Run("volatile", "lock"),
                "Redis": Run("redis", "lock"),
                "etcd": Run("etcd", "lock"),
            },
            _over("Tributary", "Redis", 2, "hand-overs/s"),
            _over("Tributary", "etcd", 20, "hand-overs/s"),
        ),
        at_scale("keys", "Volatile FAA on every key in turn", Run("volatile", depth=SCALE_DEPTH)),
        at_scale("locks", "Lock and unlock beside held locks", Run("volatile", "hold", depth=SCALE_DEPTH)),
    ]

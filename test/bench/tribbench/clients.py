"""One run of a coordination benchmark, from inside its lab: starts the peer, if any, and a client on each
host, has all measure the same interval, and prints the totals as JSON. Its argument is a Run, as JSON."""

import json
import os
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from .case import BenchError, Readings
from .probes import json_from

WARMUP_S = 0.2
START_TIMEOUT_S = 20
PEER_HOST, PEER_ADDRESS = 8, "10.77.0.9"


@dataclass(frozen=True)
class Run:
    server: str  # Tributary's "sequence", "volatile" or "durable"; "redis", "redis-always" or "etcd"
    work: str = "add"  # or "lock"; Tributary's "hold"; etcd's "lock-service"
    clients: int = 8
    depth: int = 1
    names: int = 1  # of each client
    pause_us: int = 0
    apart: bool = False  # a peer gets the last CPU to itself, as a polling switch does
    seconds: float = 1
    folder: str = ""  # for the server's files

    @property
    def peer(self) -> str | None:
        return {"redis": "redis", "redis-always": "redis", "etcd": "etcd"}.get(self.server)


def _peer_command(run: Run) -> tuple[list[str], int]:
    if run.peer == "redis":
        log = "yes" if run.server == "redis-always" else "no"
        settings = f"--bind {PEER_ADDRESS} --protected-mode no --appendonly {log} --appendfsync always"
        return ["redis-server", *settings.split(), "--save", "", "--dir", run.folder], 6379
    url = f"http://{PEER_ADDRESS}:2379"
    settings = f"--listen-client-urls {url} --advertise-client-urls {url} --logger zap --log-level error"
    # A lone member has no use for the election timeout, except to wait it out when it starts.
    settings += " --heartbeat-interval 50 --election-timeout 250"
    return ["etcd", *settings.split(), "--data-dir", f"{run.folder}/etcd"], 2379


@contextmanager
def _on_host(host: int, command: list[str], cpus: list[int]) -> Iterator["subprocess.Popen[str]"]:
    with subprocess.Popen(
        ["ip", "netns", "exec", f"h{host}", *command],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: os.sched_setaffinity(0, cpus),
    ) as process:
        try:
            yield process
        finally:
            process.kill()


def _await_port(server: "subprocess.Popen[str]", port: int) -> None:
    deadline = time.monotonic() + START_TIMEOUT_S
    while server.poll() is None and time.monotonic() < deadline:
        with socket.socket() as probe:
            if probe.connect_ex((PEER_ADDRESS, port)) == 0:
                return
        time.sleep(0.01)
    server.kill()
    raise BenchError(f"the peer did not start: {server.communicate()[0]}")


def _line(client: "subprocess.Popen[str]") -> str:
    assert client.stdout
    if line := client.stdout.readline():
        return line
    raise BenchError(f"a client ended with status {client.wait()}")


def totals(reports: list[dict[str, Any]], seconds: float) -> Readings:
    rounds_us = sorted(us for report in reports for us in report["round_us"])
    if not rounds_us:
        raise BenchError(f"no request was answered within {seconds} s")
    return {
        "requests/s": sum(report["requests"] for report in reports) / seconds,
        "hand-overs/s": sum(report["hand_overs"] for report in reports) / seconds,
        "P50 us": rounds_us[len(rounds_us) // 2],
        "P99 us": rounds_us[len(rounds_us) * 99 // 100],
    }


def _measure(run: Run, stack: ExitStack) -> Readings:
    cpus = sorted(os.sched_getaffinity(0))
    if run.peer:
        command, port = _peer_command(run)
        _await_port(stack.enter_context(_on_host(PEER_HOST, command, cpus[-1:] if run.apart else cpus)), port)
        cpus = cpus[:-1] or cpus if run.apart else cpus

    witness = Path(os.environ["TRIB_LAB"], "witness")
    witness.write_bytes(bytes(8))
    clients = []
    for host in range(run.clients):
        server = PEER_ADDRESS if run.peer else run.server
        words = [run.work, server, host, run.depth, run.names, run.pause_us, witness]
        command = [f"{run.peer or 'trib'}-load", *map(str, words)]
        clients.append(stack.enter_context(_on_host(host, command, cpus)))
    for client in clients:
        _line(client)

    begin_ns = time.time_ns() + int(WARMUP_S * 1e9)
    for client in clients:
        print(begin_ns, begin_ns + int(run.seconds * 1e9), file=client.stdin, flush=True)
    readings = totals([json.loads(_line(client)) for client in clients], run.seconds)
    if run.names > 1:
        readings["bytes each"] = _bytes_each(run)
    return readings


def _bytes_each(run: Run) -> float:
    """The switch's memory for the space over its keys or locks, of which it must have them all."""
    kind = "keys" if run.work == "add" else "locks"
    (space,) = (row for row in json_from("tribctl --json space show") if row["tenant"])
    if space[kind] != run.clients * run.names:
        raise BenchError(f"the switch has {space[kind]} {kind}, not {run.clients * run.names}")
    return float(space["held_bytes"] / space[kind])


def main() -> None:
    try:
        with ExitStack() as stack:
            print(json.dumps(_measure(Run(**json.loads(sys.argv[1])), stack)))
    except BenchError as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main()

"""The commands that work inside a lab."""

import json
import os
import signal
import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Callable
from dataclasses import dataclass
from typing import NoReturn

from . import kernel, mpi, network, options, state, switches
from .common import LabError, UsageError
from .each import Job
from .state import Lab
from .topology import Host, Switch


def _exec(command: list[str]) -> NoReturn:
    for ignored_by_python in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(ignored_by_python, signal.SIG_DFL)
    try:
        os.execvp(command[0], command)
    except OSError as error:
        raise LabError(f"cannot run {command[0]!r}: {error.strerror}") from error


def _chosen_hosts(lab: Lab, text: str | None) -> list[Host]:
    hosts = lab.topology.hosts
    if text is None:
        return hosts
    chosen = []
    for part in text.split(","):
        ends = [hosts.index(lab.topology.host(end.strip())) for end in part.split("-", 1)]
        if ends[0] > ends[-1]:
            raise UsageError(f"--on: the range {part!r} runs backwards")
        chosen += hosts[ends[0] : ends[-1] + 1]
    return chosen


def _chosen_switch(lab: Lab, name: str) -> Switch:
    if lab.topology.options.bridge:
        raise UsageError("this lab has Linux bridges, not switch processes: start it without --bridge")
    return lab.topology.switch(name)


def _placement_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--on", metavar="LIST", help="only these hosts, in rank order, such as 0,2,4-7")
    parser.add_argument("--ranks-per-host", type=options.whole(1, 1024), default=1, metavar="K")


def _each_arguments(parser: ArgumentParser) -> None:
    _placement_arguments(parser)
    parser.add_argument("--label", action="store_true", help="start each line of output with [RANK]")
    parser.add_argument("-n", "--no-stdin", action="store_true", help="leave stdin unread")
    parser.add_argument(
        "--grace",
        type=options.whole(0, 86400),
        default=20,
        metavar="SECONDS",
        help="how long the others may run on after a rank has failed (20)",
    )


def _each(lab: Lab, arguments: Namespace) -> int:
    hosts = [host for host in _chosen_hosts(lab, arguments.on) for _ in range(arguments.ranks_per_host)]
    kernel.allow_many_files()
    job = Job(label=arguments.label, grace_s=arguments.grace, stdin=not arguments.no_stdin)
    return job.run(hosts, arguments.command)


def _on_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("rank", metavar="RANK", help="a host's number or name")


def _on(lab: Lab, arguments: Namespace) -> int:
    host = lab.topology.host(arguments.rank)
    os.environ.setdefault("TRIB_JOB", lab.job)
    os.environ.setdefault("TRIB_SIZE", str(len(lab.topology.hosts)))
    os.environ["TRIB_RANK"] = str(lab.topology.hosts.index(host))
    kernel.become(host.name)
    _exec(arguments.command)


def _mpirun_arguments(parser: ArgumentParser) -> None:
    _placement_arguments(parser)
    parser.add_argument("--plain", action="store_true", help="do not preload libtrib-mpi.so")
    parser.add_argument("--mpi", choices=mpi.FLAVOURS, default="openmpi", help="what CMD uses (openmpi)")


def _mpirun(lab: Lab, arguments: Namespace) -> int:
    hosts = [host.name for host in _chosen_hosts(lab, arguments.on)]
    launcher = mpi.prepare(arguments.mpi, hosts, arguments.ranks_per_host, arguments.plain)
    kernel.become(hosts[0])
    _exec([*launcher, *arguments.command])


def _switch_argument(parser: ArgumentParser) -> None:
    parser.add_argument("switch", nargs="?", default="leaf0", metavar="SWITCH", help="default: leaf0")


def _supervise(lab: Lab, arguments: Namespace) -> int:
    pid = state.ask(arguments.verb, _chosen_switch(lab, arguments.switch).name)
    if arguments.verb == "pid":
        print(pid)
    return 0


def _log(lab: Lab, arguments: Namespace) -> int:
    sys.stdout.buffer.write(switches.log_path(_chosen_switch(lab, arguments.switch)).read_bytes())
    return 0


def _link_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("one", metavar="A", help="a name such as h0, leaf0 or spine1")
    parser.add_argument("other", metavar="B")
    changes = parser.add_subparsers(dest="change", required=True)
    changes.add_parser("up")
    changes.add_parser("down")
    rate, loss = changes.add_parser("rate"), changes.add_parser("loss")
    rate.add_argument("rate", type=options.rate, metavar="RATE")
    loss.add_argument("loss", type=options.percent, metavar="PERCENT")
    for change in (rate, loss):
        change.add_argument("--one-way", action="store_true", help="only from A to B")


def _link(lab: Lab, arguments: Namespace) -> int:
    link = lab.topology.link(arguments.one, arguments.other)
    if arguments.change in ("up", "down"):
        network.set_state(lab.topology, link, arguments.change)
        return 0
    sides = [int(arguments.one == link.upper.name)] if arguments.one_way else [0, 1]
    if arguments.change == "rate":
        network.set_rate(link, sides, arguments.rate)
    elif lab.topology.options.wired:
        network.set_loss(link, sides, arguments.loss)
    else:
        raise UsageError("this lab's links cannot lose packets: start it with --wire")
    return 0


def _show_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print an array of objects")


def _show(lab: Lab, arguments: Namespace) -> int:
    topology = lab.topology
    nodes: list[Host | Switch] = [*topology.hosts, *topology.switches]
    rows = []
    for node in nodes:
        row: dict[str, object] = {"name": node.name, "address": node.address}
        row["uplinks"] = parents = [link.upper.name for link in topology.uplinks(node)]
        if isinstance(node, Host):
            row["address6"] = detail = node.address6
        elif topology.options.bridge:
            detail = "Linux bridge"
        else:
            row["pid"] = pid = state.ask("status", node.name) or None
            row["log"] = log = str(switches.log_path(node))
            detail = f"pid {pid}, {log}" if pid else f"stopped, {log}"
        rows.append(row)
        if not arguments.json:
            links = f"linked to {', '.join(parents)}" if parents else ""
            print(f"{node.name:8} {node.address:14} {detail:36} {links}".rstrip())
    if arguments.json:
        print(json.dumps(rows, indent=2))
    return 0


@dataclass(frozen=True)
class Verb:
    summary: str
    add_arguments: Callable[[ArgumentParser], None]
    run: Callable[[Lab, Namespace], int]
    takes_command: bool = False


VERBS = {
    "each": Verb("run CMD on all hosts at once, as a fresh job", _each_arguments, _each, True),
    "on": Verb("run CMD on one host, as that rank of the lab's own job", _on_arguments, _on, True),
    "mpirun": Verb("run CMD on all hosts under MPI, with libtrib-mpi.so", _mpirun_arguments, _mpirun, True),
    "kill": Verb("send a switch SIGKILL and wait until it is gone", _switch_argument, _supervise),
    "start": Verb("start a switch again and wait until it is ready", _switch_argument, _supervise),
    "restart": Verb("kill a switch and start it again at once", _switch_argument, _supervise),
    "pid": Verb("print a switch's process id", _switch_argument, _supervise),
    "log": Verb("print a switch's log", _switch_argument, _log),
    "link": Verb("take a link down or up, or change its rate or loss", _link_arguments, _link),
    "show": Verb("list the hosts, switches and links", _show_arguments, _show),
}

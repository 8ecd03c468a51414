"""`./run bench fabric`: trees of switches, shared links, crashes, and the simulator's table of scale."""

import shlex
import sys

from .allreduce import over_ceiling, over_mpi, versus_mpi
from .case import Case, Ratio
from .probes import MIB, Workload, json_from

RUNS = 3
SWITCH_OPTIONS = "--mode adaptive"
RATE_MBIT = 100
RACKS = f"--hosts 16 --leaves 4 --spines 1 --rate {RATE_MBIT}mbit"
SMALL = f"--hosts 4 --rate {RATE_MBIT}mbit"


def cases(switch_options: str) -> list[Case]:
    def scenario(name: str, title: str, fabric: str, arguments: str, *ratios: Ratio) -> Case:
        options = f"{fabric} {switch_options}"
        command = f"trib-lab {options} -- {shlex.quote(sys.executable)} -m tribbench.scenarios {arguments}"
        return Case(name, title, [lambda: json_from(command)], ratios, {"lab": options})

    tree = f"{SMALL} --leaves 2"
    return [
        versus_mpi(
            "tree",
            f"4 leaves of 4 hosts, {RATE_MBIT} Mb/s links, 16 MiB",
            Workload(RACKS, 16 * MIB, iterations=3),
            switch_options,
            [over_ceiling(RATE_MBIT, 1500, 0.9), over_mpi(1.7)],
        ),
        scenario(
            "two-jobs",
            "Two equal jobs on all 16 hosts, measured over the same interval",
            RACKS,
            "two-jobs",
            Ratio("slower job / total", "slower job Gb/s", "both jobs Gb/s", at_least=0.4),
        ),
        scenario(
            "tcp",
            "A TCP flow from h0 to h4, beside an allreduce on all 16 hosts",
            RACKS,
            "tcp h0 h4",
            Ratio("TCP / link rate", "TCP Gb/s", RATE_MBIT / 1000, at_least=0.25),
        ),
        scenario("restart", "A lone switch is killed and started again", SMALL, "restart leaf0"),
        scenario("restart-leaf", "One of two leaves is killed and started again", tree, "restart leaf1"),
        scenario("restart-spine", "The only spine is killed and started again", tree, "restart spine0"),
        scenario("dead-spine", "The job's spine, one of two, stays dead", f"{tree} --spines 2", "dead-spine"),
        Case("scale", "Growth with the rank count, simulated", table=lambda: json_from("trib-sim --scale")),
    ]

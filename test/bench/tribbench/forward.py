"""Plain bridging: packet rate beside dpdk-testpmd, TCP beside a Linux bridge, and the cost of idling."""

import sys

from .case import Case, Probe, Ratio
from .probes import json_from

RUNS = 3
SWITCH_OPTIONS = "--pin"
KINDS = ("af_packet", "af_xdp", "memif")


def _probe(name: str, lab: str, measurement: str) -> Probe:
    command = f"trib-lab {lab} -- {sys.executable} -m {__package__}.forward_inside {measurement}"
    return lambda: {name: json_from(command)}


def _packet_rate(kind: str) -> Case:
    ours, theirs = "Tributary Mpps", "testpmd Mpps"
    empty = "--bridge --hosts 1"
    return Case(
        f"forward-{kind}",
        f"64-byte frames between two {kind} ports, both ways, on one core",
        [_probe(ours, empty, f"rate {kind} tribd"), _probe(theirs, empty, f"rate {kind} testpmd")],
        [Ratio("Tributary / testpmd", ours, theirs, at_least=0.8)],
    )


def cases(switch_options: str) -> list[Case]:
    ours, theirs, idle = "Tributary Gb/s", "Linux bridge Gb/s", "Tributary % of a core"
    return [
        *map(_packet_rate, KINDS),
        Case(
            "forward-tcp",
            "One TCP stream between two hosts on linux ports",
            [_probe(ours, f"--hosts 2 {switch_options}", "tcp"), _probe(theirs, "--hosts 2 --bridge", "tcp")],
            [Ratio("Tributary / Linux bridge", ours, theirs, at_least=0.6)],
        ),
        Case(
            "forward-idle",
            "An idle switch in adaptive mode, with 16 linux ports and 2 workers",
            [_probe(idle, "--hosts 16 --workers 2 --mode adaptive", "idle")],
            [Ratio("% of a core", idle, 1, at_most=2)],
        ),
    ]

"""`./run bench encryption`: an allreduce of a tenant that requires encryption, beside a plain one."""

from .allreduce import RATE_MBIT, over_ceiling
from .case import Case, Ratio
from .probes import MIB, Workload, tributary

RUNS = 5
SWITCH_OPTIONS = "--mode poll"


def cases(switch_options: str) -> list[Case]:
    encrypted = f"--encrypt {switch_options}"  # the lab's clients then refuse anything less

    def beside_plain(name: str, title: str, work: Workload, at_least: float | None) -> Case:
        ratio = Ratio("encrypted / plain", f"encrypted {work.unit}", f"plain {work.unit}", at_least)
        probes = [tributary(work, encrypted, "encrypted"), tributary(work, switch_options, "plain")]
        return Case(name, title, probes, [ratio], {"lab": f"{work.fabric} {encrypted}"})

    shaped = Workload(f"--hosts 8 --rate {RATE_MBIT}mbit", 16 * MIB, iterations=4)
    return [
        Case(
            "shaped",
            f"8 hosts, {RATE_MBIT} Mb/s links, 16 MiB, encrypted",
            [tributary(shaped, encrypted)],
            [over_ceiling(RATE_MBIT, 1500, 0.9)],
            {"lab": f"{shaped.fabric} {encrypted}"},
        ),
        *(
            beside_plain(
                f"unshaped-{hosts}",
                f"{hosts} hosts, unshaped, 16 MiB",
                Workload(f"--hosts {hosts}", 16 * MIB, iterations=7),
                0.5,
            )
            for hosts in (4, 8)
        ),
        beside_plain(
            "latency", "8 hosts, 8 bytes", Workload("--hosts 8", 8, iterations=900, warmup=100), None
        ),
    ]

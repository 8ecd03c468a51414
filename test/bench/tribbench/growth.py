"""`./run bench growth`: the cost at ten times the usual message size, group count and key count.

Every ratio is the cost of a byte, an operation or a record at the larger scale, over that at the smaller.
"""

from functools import partial
from itertools import pairwise

from .case import Case, Ratio, Readings
from .probes import MIB, Workload, json_from, tributary

RUNS = 3
SWITCH_OPTIONS = "--mode poll"
FABRIC = "--hosts 4"
GROUP_COUNTS = (10, 100, 1000)
GROUP_COSTS = {"join": "join_us", "8 bytes": "small_us", "64 KiB": "large_us"}


def _size(switch_options: str) -> Case:
    probes = [
        tributary(Workload(FABRIC, size * MIB, iterations), switch_options, f"{size} MiB")
        for size, iterations in ((16, 7), (160, 3))
    ]
    cost = Ratio("cost of a byte, 160 MiB / 16 MiB", "16 MiB Gb/s", "160 MiB Gb/s")
    return Case(
        "size", "An allreduce on 4 hosts, unshaped", probes, [cost], {"lab": f"{FABRIC} {switch_options}"}
    )


def _groups(switch_options: str) -> Case:
    lab = f"{FABRIC} {switch_options}"

    def probe(count: int) -> Readings:
        result = json_from(f"trib-lab {lab} -- trib-lab each -- many-groups {count}")
        return {f"{what}, {count} groups us": result[key] for what, key in GROUP_COSTS.items()}

    costs = [
        Ratio(f"{what}, {many} groups / {few}", f"{what}, {many} groups us", f"{what}, {few} groups us")
        for what in GROUP_COSTS
        for few, many in pairwise(GROUP_COUNTS)
    ]
    probes = [partial(probe, count) for count in GROUP_COUNTS]
    return Case(
        "groups", "4 hosts join many groups, and make allreduces on each in turn", probes, costs, {"lab": lab}
    )


def _keys(spread: str, title: str) -> Case:
    def probe(millions: int) -> Readings:
        result = json_from(f"combine-bench {spread} {millions * 10**6}")
        return {f"{millions} million keys M records/s": result["engine_mrps"]}

    cost = Ratio(
        "cost of a record, 10 million / 1", "1 million keys M records/s", "10 million keys M records/s"
    )
    return Case(
        f"keys-{spread}", f"A combine on one lcore, {title}", [lambda: probe(1), lambda: probe(10)], [cost]
    )


def cases(switch_options: str) -> list[Case]:
    return [
        _size(switch_options),
        _groups(switch_options),
        _keys("zipf", "keys by Zipf's law"),
        _keys("uniform", "all keys equally often"),
    ]

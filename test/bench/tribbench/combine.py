"""The combine engine on one lcore."""

from functools import partial

from .case import Case, Ratio, Readings
from .probes import json_from

RUNS = 3
SWITCH_OPTIONS = ""


def _lcore(spread: str, keys: int) -> Readings:
    result = json_from(f"combine-bench {spread} {keys}")
    readings = {"engine M records/s": result["engine_mrps"]}
    if spread != "unique":
        readings["bare loop M records/s"] = max(result["plain_mrps"], result["prefetching_mrps"])
    return readings


def cases(_switch_options: str) -> list[Case]:
    floor = [Ratio("engine / bare loop", "engine M records/s", "bare loop M records/s", at_least=0.5)]
    return [
        Case(name, f"One lcore fed from memory, 8 senders, {keys}", [partial(_lcore, spread, count)], ratios)
        for name, keys, spread, count, ratios in (
            ("merge-cached", "Zipf over 10,000 keys", "zipf", 10_000, floor),
            ("merge-zipf", "Zipf over a million keys", "zipf", 1_000_000, floor),
            ("merge-uniform", "a million keys, evenly", "uniform", 1_000_000, floor),
            ("merge-none", "keys that never repeat", "unique", 100_000, []),
        )
    ]

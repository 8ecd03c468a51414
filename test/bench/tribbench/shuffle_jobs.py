"""The inside of `./run bench shuffle`: runs Spark jobs in a lab as stdin asks, and answers in JSON.

Stock Spark is the same application with spark.tributary.enabled set to false, which leaves its plans, writers
and readers as they are without the plugin. So both sides have the same warm JVMs.
"""

import gzip
import json
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from .case import BenchError, Readings
from .shuffle_cluster import VERSIONS, Cluster, items

EXECUTORS = 8
MAPS = 32
ZIPF_KEYS = 1_000_000
SEED = 6
TEXT = Path("/usr/share/dictd/gcide.dict.dz")
SIDES = {
    "stock": {"enabled": "false"},
    "Tributary": {"enabled": "true"},
    "forced": {"enabled": "true", "minSaving": "0"},
}


@dataclass(frozen=True)
class Data:
    rows: str  # a query with the column k
    aggregates: str


def uniform(salt: int) -> str:
    return f"(shiftrightunsigned(xxhash64(id, {SEED}, {salt}), 11) / {2**53}D)"


def data_sets(scale: float) -> dict[str, Data]:
    def numbers(key: str, rows_per_map: int) -> Data:
        source = f"range(0, {int(rows_per_map * scale) * MAPS}, 1, {MAPS})"
        return Data(f"SELECT {key} AS k, bigint(1000 * {uniform(1)}) AS v FROM {source}", "count(*), sum(v)")

    words = "SELECT explode(split(lower(value), '[^a-z]+')) AS k FROM text"
    return {
        # Key k has the probability log(1 + 1/k) / log(N), which is Zipf's law with the exponent 1.
        "zipf": numbers(f"bigint(pow({ZIPF_KEYS}, {uniform(0)}))", 125_000),
        "unique": numbers("3 * id", 62_500),  # Spark would group by a plain id without a shuffle
        "words": Data(f"SELECT k FROM ({words}) WHERE k != ''", "count(*)"),
    }


def bytes_to_hosts() -> dict[str, int]:
    """By the shapers on the switch's ports, which count the headers of every frame in a burst."""
    command = ["ip", "netns", "exec", "leaf0", "tc", "-json", "-statistics", "qdisc", "show"]
    shapers = json.loads(subprocess.run(command, check=True, capture_output=True).stdout)
    return {shaper["dev"]: shaper["bytes"] for shaper in shapers if shaper["kind"] == "tbf"}


class Jobs:
    def __init__(self, folder: Path, scale: float) -> None:
        text = gzip.decompress(TEXT.read_bytes())
        size = (folder / "text").write_bytes(text[: int(len(text) * scale)])
        splits = {
            "spark.sql.files.maxPartitionBytes": str(size // MAPS + 1),
            "spark.sql.files.openCostInBytes": "0",
        }
        self.cluster = Cluster(VERSIONS[-1], folder / "spark", EXECUTORS, splits)
        self.cluster.wait_until_ready()
        self.spark = self.cluster.spark
        self.spark.read.text(str(folder / "text")).createTempView("text")
        self.data = data_sets(scale)
        self.digests: dict[str, object] = {}
        self.count = 0
        self.rate = ""
        self.last_maps: dict[int, str] = {}
        self.last_reducers: dict[int, str] = {}

    def use(self, side: str, reducers: int) -> None:
        self.spark.conf.set("spark.sql.shuffle.partitions", reducers)
        self.spark.conf.unset("spark.tributary.minSaving")
        for name, value in SIDES[side].items():
            self.spark.conf.set(f"spark.tributary.{name}", value)

    def hosts(self, stage: Any) -> dict[int, str]:
        """Where each task ran."""
        tasks = items(self.cluster.context.statusStore().taskList(stage.stageId(), 0, 1000))
        return {task.index(): f"h{int(task.executorId()) + 1}" for task in tasks}

    def shape(self, rate: str) -> None:
        if rate != self.rate:
            self.rate = rate
            for host in range(1, EXECUTORS + 1):
                subprocess.run(["trib-lab", "link", f"h{host}", "leaf0", "rate", rate], check=True)

    def run(self, name: str, side: str, reducers: int) -> Readings:
        self.use(side, reducers)
        self.count += 1
        self.spark.sparkContext.setJobGroup(str(self.count), name)
        groups = f"SELECT k, {self.data[name].aggregates} FROM ({self.data[name].rows}) GROUP BY k"
        counters, wire = self.cluster.counters(), bytes_to_hosts()
        start = time.monotonic()
        digest = self.spark.sql(f"SELECT count(*), bit_xor(xxhash64(*)) FROM ({groups})").collect()
        job_s = time.monotonic() - start
        wire = {host: count - wire[host] for host, count in bytes_to_hosts().items()}
        counters = {counter: count - counters[counter] for counter, count in self.cluster.counters().items()}
        maps, reduce = self.cluster.stages(str(self.count))[:2]
        self.last_maps, self.last_reducers = self.hosts(maps), self.hosts(reduce)

        if digest != self.digests.setdefault(name, digest):
            raise BenchError(f"{side} gave {digest} for {name}, and an earlier run {self.digests[name]}")
        offloaded = side == "forced" or (side == "Tributary" and name != "unique")
        if len(self.last_maps) != MAPS or counters["readsMerged"] != offloaded * len(self.last_reducers):
            raise BenchError(
                f"{side} ran {len(self.last_maps)} map tasks, with {counters}:\n{self.cluster.log()}"
            )
        stage_ms = reduce.completionTime().get().getTime() - reduce.submissionTime().get().getTime()
        return {
            f"{side} inbound MB": sum(wire[host] for host in set(self.last_reducers.values())) / 1e6,
            f"{side} reduce stage s": stage_ms / 1000,
            f"{side} job s": job_s,
            **({f"{side} records received": counters["recordsReceived"]} if offloaded else {}),
        }

    def savings(self, name: str) -> list[dict[str, object]]:
        """The records that the last job's only reducer needs from other hosts, with each kind of merge."""
        masks: dict[str, int] = defaultdict(int)
        for index, host in self.last_maps.items():
            if host != self.last_reducers[0]:
                masks[host] |= 1 << index
        self.use("Tributary", 1)
        rows = f"SELECT k, shiftleft(1L, spark_partition_id()) AS map FROM ({self.data[name].rows})"
        keys = f"SELECT bit_or(map) & {sum(masks.values())}L AS maps FROM ({rows}) GROUP BY k"
        hosts = " + ".join(f"int(maps & {mask}L != 0)" for mask in masks.values())
        query = f"SELECT sum(bit_count(maps)), sum({hosts}), count_if(maps != 0) FROM ({keys})"
        by_map, by_host, by_all = self.spark.sql(query).collect()[0]
        merges = {"in each map task (stock)": by_map, "on each host": by_host, "of all hosts": by_all}
        return [
            {
                "merge": merge,
                "records": records,
                "share of the saving": (by_map - records) / (by_map - by_all),
            }
            for merge, records in merges.items()
        ]


def main() -> None:
    with tempfile.TemporaryDirectory(prefix="trib-shuffle-") as folder:
        jobs = Jobs(Path(folder), float(sys.argv[1]))
        for line in sys.stdin:
            method, *arguments = json.loads(line)
            print(json.dumps(getattr(jobs, method)(*arguments)), flush=True)
        jobs.spark.stop()


if __name__ == "__main__":
    main()

"""Hadoop MapReduce on real YARN, with the configuration and the command that docs/hadoop.md gives."""

import os
import random
import re
import signal
from collections import Counter
from itertools import pairwise

import pytest
import yarn
from jvms import examples

from harness import background, in_lab, run, wait_for

TROUBLE = "hadoop tributary.hadoop.Trouble"
MAPS = 3
LONG = 3 * yarn.PATIENCE


def prepare(cluster):
    """Writes the input, and has stock Hadoop count it into the folder `stock`."""
    (cluster.folder / "books").mkdir()
    chance = random.Random(6)
    vocabulary = [f"wörd{i}" for i in range(30_000)] + ["long" * 2000]
    weights = [1 / (rank + 100) for rank in range(len(vocabulary) - 1)] + [0.001]
    counts = Counter()
    for book in range(MAPS):
        words = chance.choices(vocabulary, weights, k=60_000)
        counts.update(words)
        lines = (" ".join(words[start : start + 10]) for start in range(0, len(words), 10))
        (cluster.folder / f"books/{book}").write_text("\n".join(lines), "utf-8")
    cluster.run(
        "hadoop org.apache.hadoop.examples.WordCount -Dmapreduce.framework.name=local books stock".replace(
            "books",
            "-Dmapreduce.job.reduce.shuffle.consumer.plugin.class=org.apache.hadoop.mapreduce.task.reduce.Shuffle books",
        )
    )
    lines = b"".join(parts(cluster, "stock")).decode().splitlines()
    assert sorted(lines) == sorted(f"{word}\t{count}" for word, count in counts.items())


def parts(cluster, folder):
    return [file.read_bytes() for file in sorted(cluster.folder.glob(f"{folder}/part-*"))]


def checked(cluster, folder, merged=2):
    """The history of the job that wrote `folder`, in which this many of the two reducers used the switch."""
    history = cluster.history()
    same = parts(cluster, folder) == parts(cluster, "stock")
    assert same, f"{folder} differs from stock"
    reasons = re.findall("takes the stock shuffle.*", cluster.logs())
    assert (history.counters["MERGED_REDUCERS"], history.counters["STOCK_REDUCERS"]) == (merged, 2 - merged), reasons
    assert (history.counters["RECORDS_MERGED"] > 0) == (merged > 0)
    return history


def word_count(cluster):
    cluster.run(examples("hadoop.md", "sh")[-1])
    history = checked(cluster, "counts")
    counters = history.counters
    assert len({host for attempt, host in history.hosts.items() if attempt.startswith("m")}) > 1
    assert counters["RECORDS_MERGED"] + counters["RECORDS_RECEIVED"] == counters["COMBINE_OUTPUT_RECORDS"]
    assert counters["REDUCE_INPUT_RECORDS"] == counters["REDUCE_INPUT_GROUPS"]
    return counters


def switch_killed_in_mid_shuffle(cluster):
    """The first reducer's stream stalls after 20 kB and loses its switch. The second finds none."""
    rules = """table inet stall { chain in { type filter hook input priority 0;
        udp length > 300 quota over 20 kbytes counter drop; }; }"""
    for host in (1, 2):
        run(["trib-lab", "on", host, "--", "nft", "-f", "-"], stdin=rules)

    def stalled():
        return re.search("packets [1-9]", run("trib-lab each -- nft list ruleset").stdout)

    options = "-Dmapreduce.job.running.reduce.limit=1 -Dtributary.timeout=4s"
    with background(cluster.command(f"{TROUBLE} {options} books killed")) as job:
        cluster.wait_for_log(f"logs/*/*_{cluster.jobs + 1:04}/*/syslog", "Using ShuffleConsumerPlugin")
        wait_for(stalled, "records to reach a reducer", yarn.PATIENCE)
        run("trib-lab kill")
        output = job.communicate(timeout=yarn.PATIENCE)
        assert job.returncode == 0, output
    assert not checked(cluster, "killed", merged=0).failed
    print(re.findall("takes the stock shuffle.*", cluster.logs()))


# With a `udp` port the hosts share a Linux bridge, so that YARN outlives the switch.
@in_lab("--hosts 3 --port udp", timeout=LONG)
def test_word_count_with_and_without_a_switch(tmp_path):
    cluster = yarn.Cluster(tmp_path, nodes=2, slots=2)
    prepare(cluster)
    word_count(cluster)
    print(run("for p in /proc/[0-9]*; do cut -d' ' -f2,14-17 $p/stat; done || true").stdout)
    switch_killed_in_mid_shuffle(cluster)


@in_lab("--hosts 1", timeout=LONG)
def test_junit(tmp_path):
    path = yarn.install(tmp_path)
    java = ["java", *yarn.FLAGS, f"-Djava.io.tmpdir={tmp_path}", "-cp", path]
    junit = [*java, "org.junit.runner.JUnitCore", "tributary.hadoop.ShuffleTest"]
    result = run(junit, status=None, timeout=yarn.PATIENCE)
    (tmp_path / "log").write_text(result.stderr)
    print(result.stdout)
    assert result.returncode == 0, f"Hadoop's log is {tmp_path}/log"
    assert re.search(r"OK \([1-9]\d+ tests\)", result.stdout)

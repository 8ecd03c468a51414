"""Hadoop MapReduce on real YARN, with the configuration and the command that docs/hadoop.md gives."""

import random
import re
from collections import Counter
from itertools import pairwise

import pytest
import yarn

from harness import background, in_lab, run
from manual.pages import examples

TROUBLE = "hadoop tributary.hadoop.Trouble"
STOCK = (
    "-Dmapreduce.framework.name=local "
    "-Dmapreduce.job.reduce.shuffle.consumer.plugin.class=org.apache.hadoop.mapreduce.task.reduce.Shuffle"
)
MAPS = 3
SOAK_SLOTS = 5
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
    cluster.run(f"hadoop org.apache.hadoop.examples.WordCount {STOCK} books stock")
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
    merged = history.counters["MERGED_REDUCERS"] if merged is None else merged
    assert (history.counters["MERGED_REDUCERS"], history.counters["STOCK_REDUCERS"]) == (
        merged,
        2 - merged,
    ), reasons
    assert (history.counters["RECORDS_MERGED"] > 0) == (merged > 0)
    return history


def word_count(cluster):
    cluster.run(examples("hadoop.md", "sh")[-1])
    history = checked(cluster, "counts")
    counters = history.counters
    assert len({host for attempt, host in history.hosts.items() if attempt.startswith("m")}) > 1
    assert counters["RECORDS_MERGED"] + counters["RECORDS_RECEIVED"] == counters["COMBINE_OUTPUT_RECORDS"]
    assert counters["REDUCE_INPUT_RECORDS"] == counters["REDUCE_INPUT_GROUPS"]
    assert counters["RECORDS_RECEIVED"] > counters["REDUCE_INPUT_GROUPS"], "the tables should be too small"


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
        cluster.wait_for(stalled, "records to reach a reducer")
        run("trib-lab kill")
        output = job.communicate(timeout=yarn.PATIENCE)
        assert job.returncode == 0, output
    assert not checked(cluster, "killed", merged=0).failed
    assert re.search("takes the stock shuffle: combine .* switch leaf0 .* has not answered", cluster.logs())
    assert "takes the stock shuffle: no switch answered" in cluster.logs()


# The pool leaves a few pages for tables. With a `udp` port the hosts share a Linux bridge, so that
# YARN outlives the switch.
@in_lab("--hosts 3 --port udp --pool 512K", timeout=LONG)
def test_word_count_with_and_without_a_switch(tmp_path):
    cluster = yarn.Cluster(tmp_path, nodes=2, slots=2)
    prepare(cluster)
    word_count(cluster)
    switch_killed_in_mid_shuffle(cluster)


def tasks_that_fail_midway(cluster):
    cluster.run(
        f"{TROUBLE} -Dtrouble.fail=m_000001_0,r_000000_0 -Dmapreduce.map.output.compress=true books failed"
    )
    assert checked(cluster, "failed").failed == {"m_000001_0", "r_000000_0"}


def speculation(cluster):
    options = "-Dmapreduce.map.speculative=true -Dmapreduce.reduce.speculative=true -Dtrouble.gate=never"
    cluster.run(f"{TROUBLE} {options} -Dtrouble.stall=m_000001_0,r_000000_0 books speculated")
    assert checked(cluster, "speculated").killed >= {"m_000001_0", "r_000000_0"}


def one_task_slot(cluster):
    """A task that needs a whole node fits only where the ApplicationMaster is not."""
    whole = [f"-Dmapreduce.{kind}.memory.mb={SOAK_SLOTS * yarn.SLOT_MB}" for kind in ("map", "reduce")]
    cluster.run(
        f"{TROUBLE} {' '.join(whole)} -Dmapreduce.job.reduce.slowstart.completedmaps=0.05 books serial"
    )
    history = checked(cluster, "serial")
    spans = sorted(history.times[attempt] for attempt in history.hosts)
    assert len(set(history.hosts.values())) == 1
    assert all(earlier[1] <= later[0] for earlier, later in pairwise(spans))


def a_lost_node(cluster):
    """The node goes while it holds the output of a finished map, and before reducers start."""
    gate = cluster.folder / "gate"
    job_logs = f"*_{cluster.jobs + 1:04}"
    options = f"-Dtrouble.stall=m_000002_0 -Dtrouble.gate={gate}"
    # One map at a time fits a node, and still does beside the ApplicationMaster and a reducer.
    options += f" -Dmapreduce.map.memory.mb={3 * yarn.SLOT_MB} -Dmapreduce.job.running.reduce.limit=1"

    with background(cluster.command(f"{TROUBLE} {options} books lost")) as job:
        master = cluster.wait_for(
            lambda: list(cluster.folder.glob(f"logs/*/{job_logs}/*_000001")), "the job"
        )[0]
        host = 2 if master.parts[-3] == "h1" else 1
        done = re.compile(r"Task '\w+_(m_\d+)_0' done")
        task = cluster.wait_for(
            lambda: done.search(cluster.logs(f"logs/h{host}/{job_logs}/*/syslog")), "a map"
        )[1]
        cluster.wait_for_log(
            f"logs/*/{job_logs}/*/syslog", f"{task} Task Transitioned from RUNNING to SUCCEEDED"
        )
        cluster.lose(host)
        gate.touch()
        output = job.communicate(timeout=yarn.PATIENCE)
        assert job.returncode == 0, output
    # Which shuffle the reducers take depends on whether they start before YARN notices the loss.
    history = checked(cluster, "lost", merged=None)
    assert {where for attempt, where in history.hosts.items() if task in attempt} == {"h1", "h2"}


@pytest.mark.soak
@pytest.mark.parametrize(
    "scenario", ["tasks_that_fail_midway", "speculation", "one_task_slot", "a_lost_node"]
)
@in_lab("--hosts 3 --leaves 2", timeout=LONG)
def test_on_two_racks(tmp_path, scenario):
    settings = {"yarn.nm.liveness-monitor.expiry-interval-ms": 20_000}
    cluster = yarn.Cluster(tmp_path, nodes=2, slots=SOAK_SLOTS, **settings)
    prepare(cluster)
    globals()[scenario](cluster)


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

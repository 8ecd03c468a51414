"""Steps in which things go wrong for Spark. The lab's pool makes tables far smaller than KEYS."""

from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any

from spark_app import EXECUTORS, MAPS, App

from harness import run, tribctl, wait_for
from tribbench.shuffle_cluster import items

KEYS = 60_000


def query(keys: int, on_map: str = "", on_reduce: str = "") -> str:
    """Counts the groups, and those whose figures are right. Each map task has every key once."""
    value = f"trouble('{on_map}', id)" if on_map else "id"
    count = f"trouble('{on_reduce}', n)" if on_reduce else "n"
    total = f"{MAPS} * k + {keys * sum(range(MAPS))}"
    return f"""
        SELECT count(*) AS groups, count_if({count} = {MAPS} AND total = {total}) AS good
        FROM (SELECT id % {keys} AS k, count(*) AS n, sum({value}) AS total
              FROM range(0, {keys * MAPS}, 1, {MAPS}) GROUP BY k)"""


def all_good(keys: int) -> list[str]:
    return [f"Row(groups={keys}, good={keys})"]


def open_streams() -> list[dict[str, Any]]:
    return [group for group in tribctl("group") if group["state"] in ("forming", "active")]


def shape_links(rate: str) -> None:
    for host in range(1, EXECUTORS + 1):
        run(f"trib-lab link h{host} leaf0 rate {rate}")


@contextmanager
def in_mid_stream(app: App) -> Iterator["Future[list[str]]"]:
    """Starts a query whose stream would take 15 s, and enters the block once records are flowing."""
    shape_links("1mbit")
    with app.setting("spark.sql.shuffle.partitions", 1), ThreadPoolExecutor() as pool:
        result = pool.submit(app.rows, query(KEYS))
        wait_for(
            lambda: result.done() or any(g["records_in"] for g in open_streams()), "records to flow", 120
        )
        assert not result.done(), result.result()
        yield result
        shape_links("none")


def small_tables(app: App) -> None:
    with app.setting("spark.sql.shuffle.partitions", 1), app.merging() as counts:
        assert app.rows(query(KEYS)) == all_good(KEYS)
    # Many keys came more than once, and more of them than the reducer's buffer holds.
    assert counts["recordsReceived"] > 1.5 * KEYS
    assert counts["recordsMerged"] in [group["records_merged"] for group in tribctl("group")]
    assert not list(app.home.glob("local/**/temp_local_*"))


def failing_tasks(app: App) -> None:
    with app.merging() as counts:
        assert app.rows(query(100, "fail-map", "fail-reduce")) == all_good(100)
    assert (app.home / "fail-map").exists() and (app.home / "fail-reduce").exists()
    assert counts["readsMerged"] == 2  # each attempt had a stream of its own


def speculation(app: App) -> None:
    app.context.conf().set("spark.speculation.multiplier", "2")
    with app.setting("spark.sql.adaptive.enabled", False), app.counting() as counts:
        assert app.rows(query(100, "stall-map", "stall-reduce")) == all_good(100)
    app.context.conf().set("spark.speculation.multiplier", "1e6")
    assert (app.home / "stall-map").exists() and (app.home / "stall-reduce").exists()
    assert counts["readsMerged"] >= 3 and counts["recordsMerged"] > 0


def mapped(app: App, maps: int = MAPS) -> Any:
    """A query whose map stage has run, which asking for its RDD does, but not its reducer."""
    return app.spark.sql(
        f"SELECT id % 9 AS k, count(*) FROM range(0, 540, 1, {maps}) GROUP BY k"
    )._jdf.javaRDD()


def reduce(rdd: Any) -> None:
    assert sorted(row.toString() for row in rdd.collect()) == [f"[{k},60]" for k in range(9)]


def one_task_slot(app: App) -> None:
    """Other tasks take all slots but one, so senders have none."""
    rdd = mapped(app)
    with ThreadPoolExecutor() as pool:
        others = EXECUTORS - 1
        pool.submit(app.rows, f"SELECT trouble('occupy', id) FROM range(0, {others}, 1, {others})")
        wait_for(lambda: len(list(app.home.glob("occupy-*"))) == others, "the slots to be taken", 120)
        try:
            with app.merging():
                reduce(rdd)
        finally:
            for mark in app.home.glob("occupy-*"):
                mark.unlink()


def cancelled_job(app: App) -> None:
    with in_mid_stream(app) as result:
        app.spark.sparkContext.cancelAllJobs()
        assert "cancelled" in str(result.exception())
    wait_for(lambda: not open_streams(), "the stream to end")


def switch_restarts(app: App) -> None:
    with app.counting() as counts, in_mid_stream(app) as result:
        run("trib-lab restart")
    assert result.result() == all_good(KEYS)
    assert (counts["readsDiscarded"], counts["readsMerged"]) == (1, 0)
    switch_is_used_again(app)


def switch_stays_away(app: App) -> None:
    """Needs a lab in which Spark's own traffic does not pass the switch."""
    with app.counting() as counts, in_mid_stream(app) as result:
        run("trib-lab kill")
    assert result.result() == all_good(KEYS)
    assert (counts["readsDiscarded"], counts["readsMerged"]) == (1, 0)
    is_not_connected(app)
    run("trib-lab start")
    switch_is_used_again(app)


def is_not_connected(app: App) -> None:
    with app.not_merging("its executor is not connected to the switch") as counts:
        assert app.rows(query(100)) == all_good(100)
    assert counts["readsDiscarded"] == 0  # so no task waited


def switch_is_used_again(app: App) -> None:
    def merges() -> bool:
        app.wait_until_ready()
        with app.counting() as counts:
            assert app.rows(query(100)) == all_good(100)
        return counts["recordsMerged"] > 0

    wait_for(merges, "the switch to merge again", 120)


def busy_executors(app: App) -> set[int]:
    return {int(e.id()) for e in items(app.context.statusStore().executorList(True)) if e.activeTasks()}


def lost_executor(app: App) -> None:
    """A sender dies. Spark runs its map tasks again, and the next attempt of the reducer merges those."""
    with app.counting() as counts, in_mid_stream(app) as result:
        (reducer,) = wait_for(lambda: len(busy := busy_executors(app)) == 1 and busy, "the reducer to show")
        app.kill_executor((reducer + 1) % EXECUTORS)
    assert result.result() == all_good(KEYS)
    assert counts["readsDiscarded"] >= 1
    switch_is_used_again(app)


def blocks_outlive_executor(app: App) -> None:
    """With a shuffle service, one read takes a gone executor's blocks from there and merges the others."""
    rdd = mapped(app, 30)  # so that every executor has several
    app.kill_executor(0)
    app.wait_until_ready()
    app.spark.sparkContext.setJobGroup("outlive", "")
    with app.counting() as counts:
        reduce(rdd)
    (reducer,) = app.stages("outlive")
    assert counts["readsDiscarded"] == 0
    assert reducer.shuffleRemoteBytesRead() > counts["bytesReceived"]
    assert counts["recordsMerged"] > 0


STEPS = [small_tables, failing_tasks, speculation, one_task_slot, cancelled_job]

"""Steps for a Spark application: queries and RDDs, whose results must be those of stock Spark."""

from spark_app import MAPS, App

from tribbench.shuffle_cluster import items

LONG_MAX = 2**63 - 1

# Doubles are multiples of 1/4, so their sums are exact in any order. Group 3 has only null values.
TABLE = f"""
    CREATE TEMP VIEW t AS SELECT
        id, nullif(int(id % 7) - 2, 4) AS k,
        element_at(array('', 'a', 'A', 'é世😀', repeat('long', 100), null), int(id % 6) + 1) AS s,
        date_add(date '1969-12-30', nullif(int(id % 5), 4)) AS day,
        if(id % 7 = 5 OR id % 11 = 0 OR (id % 7 = 1 AND id < 2000), null, id * 37 % 1001 - 500) AS v,
        element_at(array(0.25D, -7.5D, null, double('inf'), double('nan'), double('-inf')),
                   int(id % (id % 7 % 6 + 1)) + 1) AS x
    FROM range(0, 4200, 1, {MAPS})
"""
PLAIN = "SELECT k, s, day, count(*), count(v), sum(v), min(v), max(v), avg(v) FROM t GROUP BY k, s, day"


def aggregates(app: App) -> None:
    app.spark.sql(TABLE)
    with app.compiling():
        app.merges(PLAIN)
    app.merges("SELECT DISTINCT s, day FROM t")
    app.merges("""
        SELECT k, sum(x), min(x), max(x), avg(x), min(float(x)), max(float(x)), max(-0.0D * abs(v)), min(day),
               min(tinyint(v / 4)), max(smallint(v)), min(int(v)), max(timestamp_micros(v)), bool_or(v > 499),
               sum(decimal(v)), sum(cast(v / 8 AS decimal(15, 3))), avg(cast(v / 8 AS decimal(38, 18))),
               min(cast(v AS decimal(25, 2))), sum(make_dt_interval(0, 0, 0, v)), bit_xor(v), bit_and(int(v)),
               bit_or(v), count(*) FILTER (WHERE v > 0)
        FROM t GROUP BY k""")
    # A string in the buffer makes Spark sort rather than hash.
    app.merges("""
        SELECT if(id % 2 = 0, x, -0.0D * k) AS a, cast(k * 1e30 AS decimal(38, 2)) AS b,
               struct(k, array(day)) AS c, binary(string(k)) AS d, min(string(k)), count(*)
        FROM t GROUP BY a, b, c, d""")
    assert app.java.averages(app.spark._jsparkSession) == "[0,298.5][1,299.5][2,300.5]"
    if not app.version.startswith("3."):
        app.merges(
            "SELECT lower(c), n FROM (SELECT collate(s, 'UTF8_LCASE') c, count(*) n FROM t GROUP BY c)"
        )


def plans(app: App) -> None:
    """Two shuffles in one aggregate, an exchange with two readers, and partitions that are read together."""
    twice = "WITH g AS (SELECT k, sum(v) AS n FROM t GROUP BY k) SELECT * FROM g a JOIN g b ON a.k = b.k"
    distinct = "SELECT k, count(DISTINCT day), sum(v) FROM t GROUP BY k"
    with app.setting("spark.sql.autoBroadcastJoinThreshold", -1):
        for query in (distinct, twice):
            rows = app.merges(query)
            with app.setting("spark.sql.adaptive.enabled", False), app.merging():
                assert app.rows(query) == rows
        with app.setting("spark.sql.adaptive.enabled", False):
            assert "ReusedExchange" in app.spark.sql(twice)._jdf.queryExecution().executedPlan().toString()
    with app.setting("spark.sql.shuffle.partitions", 20), app.counting() as counts:
        app.merges(PLAIN)
    assert counts["readsMerged"] == 1


def overflow(app: App) -> None:
    """Each map task's sum fits, and so does that of any two. All six do not."""
    big = LONG_MAX // 2
    query = f"SELECT id % 2 AS k, {{}}(if(id % 2 = 0, {big}, id)) AS n FROM range(0, 12, 1, 6) GROUP BY k"
    wrapped = (6 * big + 2**63) % 2**64 - 2**63
    assert app.merges(query.format("sum")) == [f"Row(k=0, n={wrapped})", "Row(k=1, n=36)"]
    with app.setting("spark.sql.ansi.enabled", True):
        assert app.merges(query.format("try_sum")) == ["Row(k=0, n=None)", "Row(k=1, n=36)"]
        errors = []
        for run in (app.rows, app.stock):
            with app.counting() as counts:
                try:
                    run(query.format("sum"))
                except Exception as error:
                    errors.append((type(error), "[ARITHMETIC_OVERFLOW]" in str(error)))
            assert (counts["recordsMerged"] > 0) == (run == app.rows)
        assert errors == [(errors[1][0], True)] * 2


def other_paths(app: App) -> None:
    app.declines("SELECT k, stddev(id % 1) FROM t GROUP BY k", "the switch cannot merge stddev()")
    app.declines("SELECT -id, count(*) FROM t GROUP BY -id", "keys seldom repeat")
    app.declines(
        "SELECT length(b), n FROM (SELECT repeat('x', 70000 + int(id % 1)) b, count(*) n "
        "FROM range(0, 6, 1, 6) GROUP BY b)",
        "a key is longer than 65535 bytes",
    )
    # Rows that a finished aggregate puts out may be equal, and must all arrive.
    with app.counting() as counts:
        query = "SELECT /*+ REPARTITION(2, k) */ k FROM (SELECT k, day FROM t GROUP BY k, day)"
        assert len(app.merges(query)) == 35
    assert counts["readsMerged"] == 1


def rdds(app: App) -> None:
    context = app.spark.sparkContext._jsc
    for kind in ("int", "long", "double"):
        for operator in ("Sum", "Min", "Max"):
            with app.merging():
                app.java.reduce(context, kind + operator)
    with app.merging():
        assert app.java.countParities(context) == "[(0,30), (1,30)]"
    with app.not_merging("its function is not a tributary.spark.Operator"):
        app.java.reduce(context, "lambda")
    with app.not_merging("it has keys of class tributary.spark.Programs$Token"):
        assert app.java.countTokens(context, 60) == 60


def stage_metrics(app: App) -> None:
    app.spark.sparkContext.setJobGroup("metrics", "")
    with app.merging() as counts:
        app.rows(PLAIN)
    maps, reducers = app.stages("metrics")
    shown = {a.name(): a.value() for a in items(reducers.accumulatorUpdates())}
    for name in ("recordsMerged", "recordsReceived", "bytesReceived"):
        assert shown[f"tributary.{name}"] == str(counts[name])
        assert app.java.metric(name) == app.counters()[name]
    assert reducers.shuffleReadRecords() + counts["recordsMerged"] == maps.shuffleWriteRecords()
    assert reducers.shuffleRemoteBytesRead() == counts["bytesReceived"]


def settings(app: App) -> None:
    def verdict(key: str, value: str) -> str:
        return app.java.verdict(app.context.conf(), key, value)

    for key in ("io.encryption.enabled", "network.crypto.enabled", "authenticate.enableSaslEncryption"):
        assert verdict(f"spark.{key}", "true") == f"encrypt for spark.{key}"
    app.spark.sql("SET spark.tributary.enabled = maybe")
    app.spark.sql("SET spark.tributary.enabled = true")
    assert verdict("spark.ssl.rpc.enabled", "true") == "encrypt for spark.ssl.rpc.enabled"
    assert verdict("spark.shuffle.manager", "sort").startswith("spark.shuffle.manager is not tributary.")
    assert verdict("spark.tributary.timeout", "30") == verdict("spark.tributary.buffer", " 1G ") == ""
    assert verdict("spark.tributary.swtich", "a").startswith(
        "error: there is no setting spark.tributary.swtich"
    )
    for name, values in {
        "timeout": ["soon", "0", "-1s", "", "9" * 18 + "d"],
        "minSaving": ["NaN", "30%", "1.5"],
        "enabled": ["yes"],
        "maxStreams": ["0", "9" * 20],
        "buffer": ["1k", "2g", "1.5m"],
    }.items():
        for value in values:
            key = f"spark.tributary.{name}"
            assert verdict(key, value).startswith(f'error: {key} is "{value}", but must be ')


STEPS = [aggregates, plans, overflow, other_paths, rdds, stage_metrics, settings]

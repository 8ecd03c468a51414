"""Spark with a driver and three executors on four lab hosts. See also spark_queries and spark_faults."""

import os
from contextlib import ExitStack
from pathlib import Path

import pytest
import spark_faults as faults
import spark_queries as queries
from spark_app import EXECUTORS, App

from harness import ROOT, background, in_lab, run, tribctl, wait_for
from manual.pages import examples
from tribbench.shuffle_cluster import JVM_OPTIONS, VERSIONS, install, settings

LAB = f"--hosts {EXECUTORS + 1} --pool 1M"
HOW = {"timeout": 900, "env": {"PYTHONPATH": f"{ROOT}/test:{ROOT}/test/bench"}}


# With `linux` ports the switch also carries Spark's own traffic. With `udp` Spark can go on without it.
@pytest.mark.parametrize(("version", "port"), [(v, ("linux", "udp")[i % 2]) for i, v in enumerate(VERSIONS)])
@in_lab(LAB + " --port {port}", **HOW)
def test_application(version, port, tmp_path):
    app = App(version, tmp_path / "spark")
    app.wait_until_ready()
    switch_dies = faults.switch_stays_away if port == "udp" else faults.switch_restarts
    app.check(*queries.STEPS, *faults.STEPS, switch_dies, faults.lost_executor)


@pytest.mark.soak
@pytest.mark.parametrize("version", VERSIONS)
@in_lab(LAB + " --leaves 2 --loss 0.5", **HOW)
def test_lossy_tree_with_kryo_and_shuffle_service(version, tmp_path):
    install(version, tmp_path / "service")
    service = f"{tmp_path}/service/bin/spark-class org.apache.spark.deploy.ExternalShuffleService"
    with ExitStack() as services:
        for host in range(1, EXECUTORS + 1):
            command = f"exec trib-lab on {host} -- {service} &>/dev/null"
            env = {"SPARK_DAEMON_JAVA_OPTS": JVM_OPTIONS, "SPARK_LOCAL_IP": f"10.77.0.{host + 1}"}
            services.enter_context(background(command, env))
        for host in range(1, EXECUTORS + 1):
            wait_for(
                lambda host=host: run(f": </dev/tcp/h{host}/7337", status=None).returncode == 0, timeout=120
            )
        extra = {
            "spark.authenticate": "false",
            "spark.shuffle.service.enabled": "true",
            "spark.serializer": "org.apache.spark.serializer.KryoSerializer",
            "spark.io.compression.codec": "zstd",
        }
        app = App(version, tmp_path / "spark", extra)
        app.wait_until_ready()
        app.check(faults.failing_tasks, queries.rdds, faults.blocks_outlive_executor)
    assert any(group["records_in"] for group in tribctl("group", "spine0"))


@pytest.mark.soak
@pytest.mark.parametrize("version", VERSIONS)
@in_lab(LAB + " --port udp --tenant default", **HOW)
def test_encrypted_job_waits_for_a_switch_that_encrypts(version, tmp_path):
    """The switch is absent at the start, then comes without encryption, and then with it."""
    run("trib-lab kill")
    keys = os.environ.pop("TRIB_KEY_FILE")
    encrypted = {"spark.network.crypto.enabled": "true", "spark.io.encryption.enabled": "true"}
    app = App(version, tmp_path / "spark", {**encrypted, "spark.tributary.keyFile": keys})
    app.wait_until_ready(connected=0)
    faults.is_not_connected(app)
    wait_for(lambda: "encryption is required by spark.io.encryption.enabled" in app.log(), "the warning")

    warnings = app.log().count("until it can reach the switch")
    run("trib-lab start")
    wait_for(lambda: app.log().count("until it can reach the switch") > warnings, "a refusal")
    faults.is_not_connected(app)
    assert tribctl("group") == []

    conf = Path(os.environ["TRIB_LAB"], "leaf0.conf")
    conf.write_text(conf.read_text().replace('name = "default";', 'name = "default"; encrypt = true;'))
    run("trib-lab restart")
    app.wait_until_ready()
    app.check(faults.small_tables, queries.rdds)


@pytest.mark.soak
@pytest.mark.parametrize("version", VERSIONS)
@in_lab(LAB, **HOW)
def test_scala_example_of_the_manual(version, tmp_path):
    home = tmp_path / "spark"
    install(version, home)
    (example,) = examples("spark.md", "scala")
    script = f"""
        import tributary.spark.TributaryPlugin
        while (TributaryPlugin.metrics.get("executorsConnected") < {EXECUTORS}) Thread.sleep(100)
        val words = sc.parallelize(Seq.fill(30)("to be or not to be".split(" ").toSeq).flatten, 6)
        {example}
        println("RDD " + counts.collect().sorted.mkString)
        println("SQL " + words.toDF.groupBy("value").count.collect.map(_.toString).sorted.mkString)
    """
    options = [f"--conf={key}={value}" for key, value in settings(home, EXECUTORS).items()]
    output = run([home / "bin/spark-shell", *options], stdin=script, timeout=800).stdout
    assert "RDD (be,60)(not,30)(or,30)(to,60)" in output
    assert "SQL [be,60][not,30][or,30][to,60]" in output
    shuffles = {group["name"].split("-")[1] for group in tribctl("group") if group["records_merged"]}
    assert shuffles == {"s0", "s1"}

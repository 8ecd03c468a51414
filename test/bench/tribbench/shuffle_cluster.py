"""A Spark application inside a lab: this process and the driver on h0, and executor N on host N + 1.

Spark's local-cluster master keeps the standalone master and workers in the driver's JVM, and starts each
executor as a process. A stand-in for `java` moves that process to its host.
"""

import importlib
import os
import shutil
import signal
import sys
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[3]
JARS = [ROOT / "build-jvm/jars/tributary.jar", ROOT / "build-jvm/jars/tributary-spark.jar"]
VERSIONS = os.environ.get("SPARK_VERSIONS", "3.5.10 4.3.0").split()
# Many JVMs share few cores here, and the optimising compiler would take most of them.
JVM_OPTIONS = "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC -XX:-UsePerfData"

JAVA = """#!/bin/bash
words=("$@")
for i in "${!words[@]}"; do
    [[ ${words[i]} != --executor-id ]] || id=${words[i + 1]}
    [[ ${words[i]} != --hostname ]] || hostname_at=$((i + 1))
done
((id < EXECUTORS)) || exec sleep infinity # a lost executor is not replaced
export SPARK_LOCAL_IP=10.77.0.$((id + 2))
words[hostname_at]=$SPARK_LOCAL_IP
echo $$ >"$SPARK_HOME/executor-$id.pid"
exec trib-lab on $((id + 1)) -- java "${words[@]}"
"""

LOGGING = """rootLogger.level = warn
rootLogger.appenderRef.file.ref = file
appender.file.type = File
appender.file.name = file
appender.file.fileName = ${env:SPARK_HOME}/log
appender.file.layout.type = PatternLayout
appender.file.layout.pattern = %d{HH:mm:ss.SSS} ${env:SPARK_LOCAL_IP} %p %c{2}: %m%n%ex{3}%n
logger.tributary.name = tributary.spark
logger.tributary.level = info
"""


def install(version: str, home: Path) -> None:
    """Makes `home` a SPARK_HOME of this application's own, since Spark writes there."""
    source = ROOT / "build-spark" / version
    if not source.exists():
        raise FileNotFoundError(f"{source} is missing: ./run test spark and ./run bench shuffle unpack it")
    (home / "conf").mkdir(parents=True)
    (home / "conf/log4j2.properties").write_text(LOGGING)
    (home / "jars").symlink_to(source / "deps/jars")
    shutil.copytree(source / "deps/bin", home / "bin")
    (home / "jdk/bin").mkdir(parents=True)
    (home / "jdk/bin/java").write_text(JAVA)
    for program in [*home.glob("bin/*"), home / "jdk/bin/java"]:
        program.chmod(0o755)
    sys.path[:0] = [str(source), *map(str, source.glob("lib/py4j-*.zip"))]
    os.environ.update(SPARK_HOME=str(home), SPARK_LOCAL_IP="10.77.0.1", SPARK_LAUNCHER_OPTS=JVM_OPTIONS)
    os.environ["PYSPARK_PYTHON"] = sys.executable


def settings(home: Path, executors: int, more_classes: str = "") -> dict[str, str]:
    """Each executor has one task slot."""
    class_path = ":".join(filter(None, [*map(str, JARS), more_classes]))
    return {
        "spark.master": f"local-cluster[{executors},1,640]",
        "spark.shuffle.manager": "tributary.spark.TributaryShuffleManager",
        "spark.plugins": "tributary.spark.TributaryPlugin",
        "spark.driver.extraClassPath": class_path,
        "spark.executor.extraClassPath": class_path,
        "spark.driver.extraJavaOptions": JVM_OPTIONS,
        "spark.executor.extraJavaOptions": JVM_OPTIONS,
        "spark.driver.host": "10.77.0.1",
        "spark.executor.memory": "640m",
        "spark.executorEnv.JAVA_HOME": str(home / "jdk"),
        "spark.executorEnv.EXECUTORS": str(executors),
        "spark.local.dir": str(home / "local"),
        "spark.sql.warehouse.dir": str(home / "warehouse"),
        "spark.sql.catalogImplementation": "in-memory",
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
    }


class Cluster:
    def __init__(
        self, version: str, home: Path, executors: int, extra: Mapping[str, str], more_classes: str = ""
    ) -> None:
        install(version, home)
        builder = importlib.import_module("pyspark.sql").SparkSession.builder
        for key, value in {**settings(home, executors, more_classes), **extra}.items():
            builder = builder.config(key, value)
        self.home = home
        self.executors = executors
        self.spark: Any = builder.getOrCreate()
        self.context: Any = self.spark.sparkContext._jsc.sc()
        self._plugin: Any = self.spark._jvm.tributary.spark.TributaryPlugin

    def wait_until_ready(self, connected: int | None = None, timeout_s: float = 240) -> None:
        """Until all executors run, and that many of them (default: all) are connected to the switch."""
        wanted = (self.executors, self.executors if connected is None else connected)
        deadline = time.monotonic() + timeout_s
        while (found := (self.context.getExecutorMemoryStatus().size() - 1, self.connected())) != wanted:
            if time.monotonic() > deadline:
                raise TimeoutError(f"{found} executors run and are connected, not {wanted}:\n{self.log()}")
            time.sleep(0.2)

    def connected(self) -> int:
        return int(self._plugin.metrics()["executorsConnected"])

    def counters(self) -> dict[str, int]:
        return {name: count for name, count in self._plugin.metrics().items() if name != "executorsConnected"}

    def stages(self, job_group: str) -> list[Any]:
        """Spark's StageData of the stages that ran for a group of jobs, oldest first."""
        self.context.listenerBus().waitUntilEmpty()
        tracker = self.spark.sparkContext.statusTracker()
        ids = {
            id_ for job in tracker.getJobIdsForGroup(job_group) for id_ in tracker.getJobInfo(job).stageIds
        }
        stages = [self.context.statusStore().lastStageAttempt(id_) for id_ in sorted(ids)]
        return [stage for stage in stages if stage.status().name() == "COMPLETE"]

    def kill_executor(self, executor: int) -> None:
        os.kill(int((self.home / f"executor-{executor}.pid").read_text()), signal.SIGKILL)
        self.executors -= 1

    def log(self) -> str:
        """Of the driver and all executors."""
        return (self.home / "log").read_text(errors="replace")


def items(sequence: Any) -> list[Any]:
    """A Scala sequence as a list."""
    return [sequence.apply(i) for i in range(sequence.size())]

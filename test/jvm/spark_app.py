"""A Spark application for tests, which knows what the switch did for each piece of work."""

import sys
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from jvms import programs

from tribbench.shuffle_cluster import JVM_OPTIONS, Cluster

EXECUTORS = 3
MAPS = 6
# Most of the time goes into loading and compiling code that runs a few times.
QUICK_START = f"{JVM_OPTIONS} -Xmn128m -XX:+UnlockDiagnosticVMOptions -XX:-BytecodeVerificationRemote"
SETTINGS = {
    "spark.driver.extraJavaOptions": QUICK_START,
    "spark.executor.extraJavaOptions": QUICK_START,
    "spark.authenticate": "true",
    "spark.authenticate.secret": "for this lab only",
    "spark.locality.wait": "0",
    "spark.speculation": "true",
    "spark.speculation.efficiency.enabled": "false",
    "spark.speculation.multiplier": "1e6",  # until a test wants it
    "spark.speculation.quantile": "0.5",
    "spark.task.maxFailures": "2",
    "spark.shuffle.io.maxRetries": "0",
    "spark.sql.shuffle.partitions": "2",
    "spark.sql.codegen.wholeStage": "false",  # compiling every query in every JVM would double the time
    "spark.sql.codegen.factoryMode": "NO_CODEGEN",
    "spark.sql.ansi.enabled": "false",
    "spark.tributary.enabled": "true",
    "spark.tributary.timeout": "5s",
    "spark.tributary.buffer": "128k",
}


class App(Cluster):
    def __init__(self, version: str, home: Path, extra: Mapping[str, str] | None = None) -> None:
        super().__init__(version, home, EXECUTORS, {**SETTINGS, **(extra or {})}, programs("tributary-spark"))
        self.version = version
        self.java = self.spark._jvm.tributary.spark.Programs
        self.spark.udf.registerJavaFunction("trouble", "tributary.spark.Trouble", "long")

    def check(self, *steps: Callable[["App"], None]) -> None:
        """Starting the JVMs costs more than all steps, so they share them."""
        try:
            for step in steps:
                start = time.monotonic()
                step(self)
                print(f"{step.__name__}: {time.monotonic() - start:.1f} s", flush=True)
        except BaseException:
            print(self.log()[-6000:], file=sys.stderr)
            raise

    def rows(self, query: str) -> list[str]:
        """As text, so that NaN equals itself and -0.0 differs from 0.0."""
        return sorted(map(repr, self.spark.sql(query).collect()))

    def stock(self, query: str) -> list[str]:
        with self.setting("spark.tributary.enabled", "false"), self.counting() as counts:
            rows = self.rows(query)
        assert not any(counts.values())
        return rows

    @contextmanager
    def setting(self, key: str, value: object) -> Iterator[None]:
        old = self.spark.conf.get(key)
        self.spark.conf.set(key, value)
        try:
            yield
        finally:
            self.spark.conf.set(key, old)

    @contextmanager
    def compiling(self) -> Iterator[None]:
        """As Spark does by default."""
        with (
            self.setting("spark.sql.codegen.wholeStage", True),
            self.setting("spark.sql.codegen.factoryMode", "FALLBACK"),
        ):
            yield

    @contextmanager
    def counting(self) -> Iterator[dict[str, int]]:
        """Fills the dictionary with what the block added to the plugin's counters."""
        before = self.counters()
        counts: dict[str, int] = {}
        yield counts
        counts.update({name: count - before[name] for name, count in self.counters().items()})

    @contextmanager
    def merging(self) -> Iterator[dict[str, int]]:
        with self.counting() as counts:
            yield counts
        assert counts["recordsMerged"] > 0 and counts["readsDiscarded"] == 0, counts

    @contextmanager
    def not_merging(self, reason: str) -> Iterator[dict[str, int]]:
        start = len(self.log())
        with self.counting() as counts:
            yield counts
        assert counts["readsMerged"] == 0, counts
        assert f"Spark's own path: {reason}" in self.log()[start:]

    def merges(self, query: str) -> list[Any]:
        with self.merging():
            rows = self.rows(query)
        assert rows and rows == self.stock(query), query
        return rows

    def declines(self, query: str, reason: str) -> None:
        with self.not_merging(reason):
            rows = self.rows(query)
        assert rows and rows == self.stock(query), query

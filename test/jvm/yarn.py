"""A YARN cluster in a lab: the ResourceManager on h0, and a NodeManager on each other host.

Hadoop comes from Maven, so there are no scripts to start it. Its file system is the machine's own.
"""

import json
import os
import shlex
import subprocess
import time
import xml.etree.ElementTree as xml
from collections import Counter
from collections.abc import Callable
from pathlib import Path

from jvms import CHEAP, classpath, jar, programs

from harness import run, wait_for
from manual.pages import examples

SLOT_MB = 512
# Hadoop's own scripts open java.lang too, for the web framework.
FLAGS = [
    *CHEAP,
    "-Xmx200m",
    "-XX:+UnlockDiagnosticVMOptions",
    "-XX:-BytecodeVerificationRemote",
    "--add-opens=java.base/java.lang=ALL-UNNAMED",
]
LOG4J = """log4j.rootLogger=INFO,console
log4j.appender.console=org.apache.log4j.ConsoleAppender
log4j.appender.console.target=System.err
log4j.appender.console.layout=org.apache.log4j.PatternLayout
log4j.appender.console.layout.ConversionPattern=%d %p %c{1}: %m%n
"""
PATIENCE = 400  # seconds


def documented(index: int) -> dict[str, str]:
    """The properties in one of the XML blocks of docs/hadoop.md."""
    block = xml.fromstring(f"<all>{examples('hadoop.md', 'xml')[index]}</all>")
    return {each.findtext("name"): each.findtext("value") for each in block}


def write_site(file: Path, properties: dict[str, object]) -> None:
    root = xml.Element("configuration")
    for name, value in properties.items():
        entry = xml.SubElement(root, "property")
        xml.SubElement(entry, "name").text = name
        xml.SubElement(entry, "value").text = str(value)
    xml.ElementTree(root).write(file)


def install(folder: Path) -> str:
    """Puts our two jars beside Hadoop's, as a user would. Returns the class path."""
    for name in ("lib", "conf"):
        (folder / name).mkdir()
    for file in [*classpath("tributary-hadoop"), jar("tributary"), jar("tributary-hadoop")]:
        (folder / "lib" / Path(file).name).symlink_to(file)
    (folder / "conf/log4j.properties").write_text(LOG4J)
    return f"{folder}/lib/*:{folder}/conf:{programs('tributary-hadoop')}"


class History:
    """What a job's history file tells. Attempts are named as m_000001_0."""

    def __init__(self, file: Path) -> None:
        self.counters = Counter()
        self.hosts = {}  # of the attempts that finished
        self.times = {}  # when each started and finished
        self.failed = set()
        self.killed = set()
        for line in file.read_text().splitlines()[2:]:
            if line.strip():
                record = json.loads(line)
                self._add(record["type"], *record["event"].values())

    def _add(self, kind: str, event: dict) -> None:
        attempt = "_".join(event.get("attemptId", "").split("_")[3:])
        if kind == "JOB_FINISHED":
            for group in event["totalCounters"]["groups"]:
                self.counters.update({count["name"]: count["value"] for count in group["counts"]})
        elif kind.endswith("ATTEMPT_STARTED"):
            self.times[attempt] = [event["startTime"]]
        elif kind.endswith("ATTEMPT_FINISHED"):
            self.hosts[attempt] = event["hostname"]
            self.times[attempt].append(event["finishTime"])
        elif kind.endswith("ATTEMPT_FAILED"):
            self.failed.add(attempt)
        elif kind.endswith("ATTEMPT_KILLED"):
            self.killed.add(attempt)


class Cluster:
    """Its processes end with the lab."""

    def __init__(self, folder: Path, nodes: int, slots: int, **yarn_site: object) -> None:
        self.folder = folder
        self.path = install(folder)
        self.jobs = 0
        self.daemons = {}
        self._configure(slots, yarn_site)
        self._start(0, "resourcemanager.ResourceManager")
        for host in range(1, nodes + 1):
            self._start(host, "nodemanager.NodeManager")
        for host in range(1, nodes + 1):
            self.wait_for_log("h0.log", f"NodeManager from node h{host}")

    def _configure(self, slots: int, yarn_site: dict[str, object]) -> None:
        flags = " ".join(FLAGS)
        core = {"hadoop.tmp.dir": f"{self.folder}/${{host}}", **documented(0)}
        yarn = {
            "yarn.resourcemanager.hostname": "h0",
            "yarn.resourcemanager.scheduler.class": "org.apache.hadoop.yarn.server.resourcemanager"
            ".scheduler.fifo.FifoScheduler",
            "yarn.resourcemanager.connect.retry-interval.ms": 500,
            "yarn.resourcemanager.nodemanagers.heartbeat-interval-ms": 300,
            "yarn.node-attribute.fs-store.root-dir": f"file://{self.folder}/attributes",
            "yarn.scheduler.minimum-allocation-mb": SLOT_MB,
            "yarn.nodemanager.resource.memory-mb": slots * SLOT_MB,
            "yarn.nodemanager.log-dirs": f"{self.folder}/logs/${{host}}",
            "yarn.nodemanager.container-monitor.enabled": False,
            "yarn.nodemanager.resource-monitor.interval-ms": 0,
            "yarn.nodemanager.disk-health-checker.enable": False,
            "yarn.nodemanager.disk-health-checker.max-disk-utilization-per-disk-percentage": 100,
            **documented(1),
            **yarn_site,
        }
        mapred = {
            "mapreduce.framework.name": "yarn",
            "mapreduce.application.classpath": self.path,
            "mapreduce.client.completion.pollinterval": 500,
            "mapreduce.client.submit.file.replication": 1,
            "mapreduce.jobhistory.address": "",
            "mapreduce.jobhistory.jhist.format": "json",
            "mapreduce.jobtracker.staging.root.dir": self.folder / "local-staging",
            "mapreduce.job.reduces": 2,
            "mapreduce.job.reduce.slowstart.completedmaps": 1,
            "mapreduce.task.io.sort.mb": 8,
            "yarn.app.mapreduce.am.staging-dir": self.folder / "staging",
            "yarn.app.mapreduce.am.resource.mb": SLOT_MB,
            "yarn.app.mapreduce.am.command-opts": flags,
            "yarn.app.mapreduce.am.scheduler.heartbeat.interval-ms": 300,
            **documented(2),
        }
        for kind in ("map", "reduce"):
            mapred |= {
                f"mapreduce.{kind}.memory.mb": SLOT_MB,
                f"mapreduce.{kind}.java.opts": flags,
                f"mapreduce.{kind}.speculative": False,
            }
        for name, properties in {"core": core, "yarn": yarn, "mapred": mapred}.items():
            write_site(self.folder / f"conf/{name}-site.xml", properties)

    def _java(self, host: int) -> list[str]:
        return ["java", *FLAGS, f"-Dhost=h{host}", "-cp", self.path]

    def _start(self, host: int, daemon: str) -> None:
        java_home = Path(run("readlink -f $(command -v java)").stdout.strip()).parents[1]
        with (self.folder / f"h{host}.log").open("w") as log:
            self.daemons[host] = subprocess.Popen(
                [
                    "trib-lab",
                    "on",
                    str(host),
                    "--",
                    *self._java(host),
                    f"org.apache.hadoop.yarn.server.{daemon}",
                ],
                env={**os.environ, "JAVA_HOME": str(java_home), "TRIB_SWITCH": ""},
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
            )

    def command(self, line: str) -> list[str]:
        """What a `hadoop ...` command line would run."""
        words = shlex.split(line)[1:]
        if words[0] == "jar":
            (file,) = self.folder.glob(f"lib/{Path(words[1]).name}")
            words[:2] = ["org.apache.hadoop.util.RunJar", str(file)]
        return ["env", "-C", str(self.folder), *self._java(0), *words]

    def run(self, line: str) -> str:
        return run(self.command(line), timeout=PATIENCE).stderr

    def history(self) -> History:
        """Of the next job that has not been asked for."""
        self.jobs += 1
        files = f"staging/history/done_intermediate/*/job_*_{self.jobs:04}-*.jhist"
        return History(wait_for(lambda: next(self.folder.glob(files), None), "the job's history"))

    def logs(self, pattern: str = "logs/*/*/*/syslog") -> str:
        """By default those of all containers."""
        return "".join(file.read_text(errors="replace") for file in self.folder.glob(pattern))

    def wait_for_log(self, pattern: str, text: str) -> None:
        self.wait_for(lambda: text in self.logs(pattern), f"'{text}' in {self.folder}/{pattern}")

    def wait_for(self, condition: Callable[[], object], what: str) -> object:
        def look() -> object:
            time.sleep(0.2)  # the conditions are costly
            for host, daemon in self.daemons.items():
                assert daemon.poll() is None, f"see {self.folder}/h{host}.log"
            return condition()

        return wait_for(look, what, PATIENCE)

    def lose(self, host: int) -> None:
        """Kills a NodeManager and its containers."""
        del self.daemons[host]
        run(["kill", "-KILL", *run(f"ip netns pids h{host}").stdout.split()], status=None)

"""`./run bench telemetry`: what it costs to leave telemetry on."""

import ctypes
import json
import os
import select
import socket
import subprocess
import sys
import time
import urllib.request

from .case import BenchError, Case, Ratio, Readings
from .probes import MIB, Workload, json_from

RUNS = 5
SWITCH_OPTIONS = "--mode poll"
SCRAPE_INTERVAL_S = 0.1
WORK = Workload("--hosts 4", 16 * MIB, iterations=30)
HTTP_PORT, SFLOW_PORT = 9640, 6343
WATCHED = f"--setting http_port={HTTP_PORT} --setting 'sflow_collector=\"127.0.0.1\"'"


def _engine() -> Readings:
    result = json_from("telemetry-bench")
    return {
        "on Gb/s": result["on_gbps"],
        "off Gb/s": result["off_gbps"],
        "paired on/off %": 100 * result["share"],
    }


def _in_lab(name: str, options: str) -> Readings:
    command = f"trib-lab {WORK.fabric} {options} -- {sys.executable} -m tribbench.telemetry {name}"
    return WORK.reading(name, json_from(command))


def cases(switch_options: str) -> list[Case]:
    return [
        Case(
            "telemetry-lcore",
            "One lcore fed from memory, with and without the matrix, timing and sFlow sampling",
            [_engine],
            [Ratio("paired on/off", "paired on/off %", 100.0, at_least=0.97)],
        ),
        Case(
            "telemetry-lab",
            "4 hosts, unshaped, 16 MiB, with and without sFlow and ten scrapes a second",
            [
                lambda: _in_lab("watched", f"{switch_options} {WATCHED}"),
                lambda: _in_lab("unwatched", switch_options),
            ],
            [Ratio("watched / unwatched", "watched Gb/s", "unwatched Gb/s")],
            {"lab": f"{WORK.fabric} {switch_options}"},
        ),
    ]


def _watch(job: "subprocess.Popen[str]") -> None:
    """Plays the scraper and the collector, on the switch's loopback, until the job ends."""
    pid = subprocess.run(["trib-lab", "pid"], capture_output=True, text=True, check=True).stdout.strip()
    if ctypes.CDLL(None).setns(os.open(f"/proc/{pid}/ns/net", os.O_RDONLY), 0) != 0:
        raise BenchError("cannot enter the switch's network")
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    saw_group = False
    with socket.socket(type=socket.SOCK_DGRAM) as collector:
        collector.bind(("127.0.0.1", SFLOW_PORT))
        while job.poll() is None:
            with opener.open(f"http://127.0.0.1:{HTTP_PORT}/metrics") as reply:
                saw_group |= b"tributary_group_saved_bytes_total" in reply.read()
            time.sleep(SCRAPE_INTERVAL_S)
        if not saw_group or not select.select([collector], [], [], 0)[0]:
            raise BenchError("the scraper saw no group, or the collector no sample")


def _inside(name: str) -> None:
    command = ["trib-lab", "each", "--", "trib", "perf", *WORK.flags().split()]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as job:
        if name == "watched":
            _watch(job)
        print(json.dumps(json.loads(job.communicate()[0])[0]))
    sys.exit(job.returncode)


if __name__ == "__main__":
    _inside(sys.argv[1])

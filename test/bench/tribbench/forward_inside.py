"""The measurements of the forward benchmark. Each runs inside a lab, and prints one number."""

import json
import os
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TypeAlias

Process: TypeAlias = "subprocess.Popen[str]"

WARM_UP_S, MEASURE_S, IDLE_S = 0.5, 2, 4
MACS = ("02:00:00:00:00:0a", "02:00:00:00:00:0b")
BURSTS = {"af_packet": 4, "af_xdp": 8, "memif": 12}  # of 64 frames, each way: as many as the rings can hold


def _output(*words: str) -> str:
    return subprocess.run(words, check=True, stdout=subprocess.PIPE, text=True).stdout


@contextmanager
def _running(words: Sequence[str]) -> Iterator[Process]:
    pipe = subprocess.PIPE
    with subprocess.Popen(words, stdin=pipe, stdout=pipe, stderr=subprocess.STDOUT, text=True) as process:
        try:
            yield process
        finally:
            process.kill()


def _await_line(process: Process, pattern: str) -> re.Match[str]:
    assert process.stdout
    said = ""
    for line in process.stdout:
        if match := re.search(pattern, line):
            return match
        said += line
    sys.exit(f"{process.args!r} ended early:\n{said}")


def _received(testpmd: Process, command: str = "") -> int:
    """Frames that have come in by both ports, once it has carried out the command."""
    assert testpmd.stdin
    print(f"{command}\nshow port stats all", file=testpmd.stdin, flush=True)
    return sum(int(_await_line(testpmd, r"RX-packets: (\d+)")[1]) for _ in MACS)


def _testpmd(cpu: int, devices: Sequence[str], *options: str) -> list[str]:
    eal = f"--no-huge --no-shconf --no-pci --no-telemetry -m 256 --lcores=(0,1)@{cpu}".split()
    common = ["-i", "--total-num-mbufs=24000", "--burst=64", "--no-mlockall", "--disable-link-check"]
    vdevs = [f"--vdev={device}" for device in devices]
    return ["stdbuf", "-oL", "dpdk-testpmd", *eal, *vdevs, "--", *common, *options]


def _device(kind: str, index: int, folder: str, *, near: bool) -> str:
    """DPDK's name for the forwarder's end of a link, or else the generator's."""
    if kind != "memif":
        return f"net_{kind}{index},iface={'near' if near else 'far'}{index}"
    role = "server" if near else f"client,mac={MACS[index]}"
    return f"net_memif{index},socket={folder}/near{index},socket-abstract=no,role={role}"


def _tribd(cpu: int, kind: str, folder: str) -> list[str]:
    """The generator sends every frame round again, which a probe would rightly take for a loop."""
    prefix = f"{folder}/" if kind == "memif" else ""
    ports = ", ".join(
        f'{{ name = "p{i}"; kind = "{kind}"; device = "{prefix}near{i}"; loop_detection = false; }}'
        for i in range(len(MACS))
    )
    Path(folder, "conf").write_text(
        f'address = "10.9.0.1"; workers = [{cpu}]; control_cpus = [{cpu}]; pool = "16M";\n'
        f'control_socket = "{folder}/control"; ports = ( {ports} );\n'
    )
    return ["tribd", "-c", f"{folder}/conf"]


def _await_links(folder: str) -> None:
    show = ("tribctl", "--json", "--socket", f"{folder}/control", "port", "show")
    for _ in range(100):
        if all(port["link"] == "up" for port in json.loads(_output(*show))):
            return
        time.sleep(0.05)
    sys.exit("the switch's links did not come up")


def packet_rate(kind: str, forwarder: str) -> float:
    """A second testpmd, on another CPU, returns every frame that arrives and counts them."""
    generator_cpu, *_, cpu = sorted(os.sched_getaffinity(0))
    os.environ["RUNTIME_DIRECTORY"] = "/dev/null"
    Path("/proc/sys/net/ipv6/conf/default/disable_ipv6").write_text("1")
    for index, mac in enumerate(MACS):
        _output(*f"ip link add far{index} address {mac} up type veth peer name near{index}".split())
        _output(*f"ip link set near{index} up promisc on".split())
    with tempfile.TemporaryDirectory() as folder:
        near, far = ([_device(kind, i, folder, near=end) for i in range(len(MACS))] for end in (True, False))
        words = (
            _tribd(cpu, kind, folder) if forwarder == "tribd" else _testpmd(cpu, near, "--forward-mode=mac")
        )
        peers = [f"--eth-peer={index},{mac}" for index, mac in enumerate(reversed(MACS))]
        with _running(words) as process:
            if forwarder == "tribd":
                _await_line(process, "tribd: ready")
            else:
                _received(process, "start")
            with _running(_testpmd(generator_cpu, far, "--forward-mode=io", *peers)) as generator:
                _received(generator)
                if forwarder == "tribd":
                    _await_links(folder)
                time.sleep(WARM_UP_S)
                _received(generator, f"start tx_first {BURSTS[kind]}")
                time.sleep(WARM_UP_S)
                before, began = _received(generator), time.monotonic()
                time.sleep(MEASURE_S)
                return (_received(generator) - before) / (time.monotonic() - began) / 1e6


def tcp() -> float:
    with _running(["trib-lab", "on", "1", "--", "iperf3", "--server", "--one-off", "--forceflush"]) as server:
        _await_line(server, "listening")
        flow = json.loads(_output(*f"iperf3 --client h1 --omit 1 --time {MEASURE_S} --json".split()))
    return float(flow["end"]["sum_received"]["bits_per_second"]) / 1e9


def idle() -> float:
    threads = Path("/proc", _output("trib-lab", "pid").strip(), "task")

    def spent_ns() -> int:
        return sum(int(path.read_text().split()[0]) for path in threads.glob("*/schedstat"))

    time.sleep(3)  # new hosts announce themselves
    before = spent_ns()
    time.sleep(IDLE_S)
    return (spent_ns() - before) / (IDLE_S * 1e9) * 100


if __name__ == "__main__":
    print(packet_rate(*sys.argv[2:]) if sys.argv[1] == "rate" else {"tcp": tcp, "idle": idle}[sys.argv[1]]())

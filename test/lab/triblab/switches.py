"""The lab's tribd processes: their configuration, starting, killing, and judging how they ended."""

import json
import os
import re
import shutil
import signal
import subprocess
import time
from pathlib import Path

from . import kernel, keys, network, programs
from .common import LAB_DIR, LabError, say
from .topology import CONTROL_PORT, Switch, Topology

READY_TIMEOUT_S = 60
STOP_TIMEOUT_S = 20
LOG_LINES_SHOWN = 80
SANITIZER_REPORT = re.compile(r"(ERROR|WARNING|SUMMARY): \w+Sanitizer|: runtime error: ")


def log_path(switch: Switch) -> Path:
    return LAB_DIR / f"{switch.name}.log"


def socket_path(switch: Switch) -> Path:
    return LAB_DIR / f"{switch.name}.sock"


def state_path(topology: Topology, switch: Switch) -> Path:
    return Path(topology.options.state or LAB_DIR / "state").absolute() / switch.name


def _ports(topology: Topology, switch: Switch) -> list[str]:
    lines = []
    for name, link in topology.ports(switch).items():
        port = {"name": f'"{name}"', "kind": f'"{link.kind}"', "mtu": str(link.mtu)}
        if link.kind != "udp":
            port["device"] = f'"{network.tap_device(link) if link.kind == "tap" else name}"'
        port |= topology.port_settings.get((switch.name, name), {})
        lines.append(" ".join(f"{key} = {value};" for key, value in port.items()))
    return lines + switch.added_ports


def _tenant(text: str, encrypt: bool) -> str:
    name, quota, priority = [*text.split(":"), "", ""][:3]
    fields = f'name = "{name}"; key_file = "{keys.of_tenant(name)}";'
    fields += " encrypt = true;" if encrypt else ""
    fields += f' quota = "{quota}";' if quota else ""
    return fields + (f" priority = {int(priority)};" if priority else "")


def configuration(topology: Topology, switch: Switch) -> str:
    options = topology.options
    settings = {
        "name": f'"{switch.name}"',
        "address": f'"{switch.address}"',
        "udp_port": str(CONTROL_PORT),
        "mode": f'"{options.mode}"',
        "workers": str(switch.worker_cpus),
        "control_cpus": str(topology.host_cpus if options.mode == "poll" else topology.cpus),
        "hugepages": "false",
        "control_socket": f'"{socket_path(switch)}"',
        "state_directory": json.dumps(str(state_path(topology, switch)), ensure_ascii=False),
        "home": f'"{topology.leaves[0].address}"',
    }
    if keys.tenants(options):
        settings["fabric_key_file"] = f'"{keys.FABRIC}"'
    if options.pool:
        settings["pool"] = f'"{options.pool}"'
    parents = [link.upper for link in topology.uplinks(switch)]
    lists = {
        "ports": _ports(topology, switch),
        "parents": [f'address = "{parent.address}"; port = "{parent.name}";' for parent in parents],
        "programs": [programs.entry(each) for each in options.program if each["switch"] in ("", switch.name)],
        "tenants": [_tenant(text, options.encrypt) for text in keys.tenants(options)],
    }
    for key, groups in lists.items():
        if groups:
            settings[key] = "(\n" + ",\n".join(f"    {{ {group} }}" for group in groups) + "\n)"
    settings |= switch.settings
    return "".join(f"{key} = {value};\n" for key, value in settings.items())


def _ending(returncode: int) -> str:
    if returncode < 0:
        return f"died of signal {-returncode} ({signal.strsignal(-returncode)})"
    return f"exited with status {returncode}"


class Daemon:
    """One switch's process, over all its restarts."""

    def __init__(self, topology: Topology, switch: Switch) -> None:
        self.topology = topology
        self.switch = switch
        self.process: subprocess.Popen[bytes] | None = None
        self.failed = False
        self._log_start = 0
        self._file = LAB_DIR / f"{switch.name}.conf"
        state_path(topology, switch).parent.mkdir(parents=True, exist_ok=True)
        self._file.write_text(configuration(topology, switch))

    def launch(self) -> None:
        if self.process:
            raise LabError(f"{self.switch.name} is already running: `trib-lab kill` it first")
        if not shutil.which("tribd"):
            raise LabError("tribd is neither beside trib-lab nor on PATH: build it with `./run build`")
        runtime = LAB_DIR / f"{self.switch.name}.run"
        runtime.mkdir(exist_ok=True)
        with log_path(self.switch).open("ab") as log:
            self._log_start = log.tell()
            self.process = subprocess.Popen(
                ["tribd", "-c", self._file],
                env={**os.environ, "RUNTIME_DIRECTORY": str(runtime)},
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,  # Ctrl-C is for the command; the lab stops its switches in order
                preexec_fn=lambda: kernel.become(self.switch.name, self.topology.cpus),
            )

    def await_ready(self) -> None:
        assert self.process
        deadline = time.monotonic() + READY_TIMEOUT_S
        while not re.search(r"^tribd: ready", self._log(), re.MULTILINE):
            status = self.process.poll()
            if status is not None or time.monotonic() > deadline:
                self.process.kill()
                self.process.wait()
                self.process = None
                cause = f"was not ready after {READY_TIMEOUT_S} s" if status is None else _ending(status)
                raise LabError(self._with_log(f"failed to start: tribd {cause}"))
            time.sleep(0.005)
        network.keep_links_down(self.topology, self.switch)
        network.plug_taps(self.topology, self.switch)

    def running(self) -> "subprocess.Popen[bytes]":
        if not self.process:
            raise LabError(f"{self.switch.name} is not running: try `trib-lab start {self.switch.name}`")
        return self.process

    def kill(self) -> None:
        process = self.running()
        process.kill()
        self._judge(process.wait(), expected=-signal.SIGKILL)

    def check(self) -> None:
        if self.process and (status := self.process.poll()) is not None:
            self._judge(status)

    def ask_to_stop(self) -> None:
        if self.process:
            self.process.terminate()
            self.process.send_signal(signal.SIGCONT)

    def await_stop(self) -> None:
        if self.process:
            try:
                self._judge(self.process.wait(STOP_TIMEOUT_S))
            except subprocess.TimeoutExpired:
                self._fail(f"still ran {STOP_TIMEOUT_S} s after SIGTERM")

    def _judge(self, status: int, expected: int = 0) -> None:
        self.process = None
        if SANITIZER_REPORT.search(self._log()):
            self._fail("printed a sanitizer report")
        elif status not in (0, expected):
            self._fail(_ending(status))

    def _fail(self, what: str) -> None:
        self.failed = True
        say(self._with_log(what))

    def _log(self) -> str:
        with log_path(self.switch).open("rb") as log:
            log.seek(self._log_start)
            return log.read().decode(errors="replace")

    def _with_log(self, what: str) -> str:
        lines = self._log().splitlines()
        report = next((at for at, line in enumerate(lines) if SANITIZER_REPORT.search(line)), len(lines))
        first = max(0, min(report, len(lines) - LOG_LINES_SHOWN))
        shown = "".join(f"\n    {line}" for line in lines[first : first + LOG_LINES_SHOWN])
        return f"{self.switch.name} {what}. Its log{':' + shown if shown else ' is empty.'}"

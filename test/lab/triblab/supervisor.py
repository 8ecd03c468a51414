"""A lab's life. The supervisor is process 1 of a PID namespace and dies with trib-lab, so however
trib-lab ends, the kernel ends every process in the lab, and the namespaces go with them."""

import json
import os
import select
import signal
import socket
import subprocess
import sys
import time
from contextlib import suppress

from . import kernel, keys, network, state
from .common import IDENTITY, LAB_DIR, LabError, say, shell_status
from .switches import Daemon, socket_path
from .topology import Topology

GRACE_S = 3
SI_KERNEL = 0x80
ENDING_SIGNALS = {signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT}


def _refused(error: OSError) -> LabError:
    return LabError(
        f"this machine refuses the namespaces that a lab needs ({error.strerror}). Run as root, allow "
        "user namespaces (sysctl user.max_user_namespaces; --privileged for a container), "
        "or do without a lab: `tribd --local -- CMD`"
    )


def run(topology: Topology, command: list[str]) -> int:
    """Runs the command in a new lab. Returns twice, like fork: in the supervisor, then in trib-lab."""
    options = topology.options
    if "tap" in options.port and not options.bridge and not os.access("/dev/net/tun", os.R_OK | os.W_OK):
        raise LabError(
            "tap ports need /dev/net/tun, which is missing or closed to this user: "
            "use --port linux, run as root, or have its mode set to 0666"
        )
    try:
        kernel.isolate()
    except OSError as error:
        raise _refused(error) from error

    parent_gone, parent_alive = os.pipe()
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, ENDING_SIGNALS | {signal.SIGCHLD})
    if child := os.fork():
        return _await_supervisor(child)
    kernel.die_with_parent()
    os.close(parent_alive)
    if select.select([parent_gone], [], [], 0)[0]:
        return 1
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    signal.pthread_sigmask(signal.SIG_SETMASK, mask)
    return Supervisor(topology).run(command)


def _await_supervisor(child: int) -> int:
    ended_by = 0
    while True:
        received = signal.sigwaitinfo(ENDING_SIGNALS | {signal.SIGCHLD})
        if received.si_signo == signal.SIGCHLD:
            pid, status = os.waitpid(child, os.WNOHANG)
            if pid:
                return shell_status(-ended_by or os.waitstatus_to_exitcode(status))
        # Keys pressed at the terminal have reached the command too, and are for it to act on.
        elif received.si_code != SI_KERNEL or received.si_signo == signal.SIGHUP:
            ended_by = received.si_signo
            os.kill(child, signal.SIGTERM)


class Supervisor:
    def __init__(self, topology: Topology) -> None:
        self.topology = topology
        self.daemons: dict[str, Daemon] = {}

    def run(self, command: list[str]) -> int:
        try:
            kernel.mount_private_folders()
        except OSError as error:
            raise _refused(error) from error
        network.build(self.topology)
        state.save(self.topology)
        self._export()
        if not self.topology.options.bridge:
            self.daemons = {switch.name: Daemon(self.topology, switch) for switch in self.topology.switches}
        for daemon in self.daemons.values():
            daemon.launch()
        for daemon in self.daemons.values():
            daemon.await_ready()

        status = self._serve(command or self._shell())
        for daemon in self.daemons.values():
            daemon.ask_to_stop()
        for daemon in self.daemons.values():
            daemon.await_stop()
        return status or int(any(daemon.failed for daemon in self.daemons.values()))

    def _export(self) -> None:
        for name in (*IDENTITY, "TRIB_SWITCH", "TRIB_CONTROL"):
            os.environ.pop(name, None)
        os.environ["TRIB_LAB"] = str(LAB_DIR)
        os.environ["TRIB_KEY_FILE"] = keys.make(self.topology.options)
        os.environ["TRIB_REQUIRE_ENCRYPTION"] = str(int(self.topology.options.encrypt))
        if not self.topology.options.bridge:
            os.environ["TRIB_SWITCH"] = self.topology.entry()
            os.environ["TRIB_CONTROL"] = str(socket_path(self.topology.leaves[0]))

    def _shell(self) -> list[str]:
        shell = os.environ.get("SHELL") or "/bin/sh"
        if os.isatty(0):
            say("this shell is on host h0. `trib-lab show` lists the fabric; `exit` removes it.")
            return [shell]
        # Read from stdin, the rest of a script would be taken as input by its first `each`.
        script = LAB_DIR / "script"
        script.write_bytes(sys.stdin.buffer.read())
        return [shell, str(script)]

    def _serve(self, command: list[str]) -> int:
        """Runs the command on the first host, and answers `kill` and `start` until it ends."""
        signals, wakeup = os.pipe2(os.O_NONBLOCK | os.O_CLOEXEC)
        signal.set_wakeup_fd(wakeup, warn_on_full_buffer=False)
        for number in (signal.SIGCHLD, signal.SIGINT, signal.SIGTERM):
            signal.signal(number, lambda *_: None)
        with socket.socket(socket.AF_UNIX) as listener:
            listener.bind(str(state.SUPERVISOR))
            listener.listen()
            process = self._start(command)
            deadline = None
            while (status := self._reap(process)) is None:
                timeout = None if deadline is None else max(0, deadline - time.monotonic())
                ready = select.select([signals, listener.fileno()], [], [], timeout)[0]
                if not ready:
                    process.kill()
                if signals in ready and signal.SIGTERM in os.read(signals, 4096) and deadline is None:
                    process.terminate()
                    deadline = time.monotonic() + GRACE_S
                if listener.fileno() in ready:
                    self._answer(listener.accept()[0])
        return shell_status(status)

    def _start(self, command: list[str]) -> "subprocess.Popen[bytes]":
        try:
            return subprocess.Popen(
                command,
                close_fds=False,
                preexec_fn=lambda: kernel.become("h0", self.topology.host_cpus),
            )
        except OSError as error:
            raise LabError(f"cannot run {command[0]!r}: {error.strerror}") from error

    def _reap(self, command: "subprocess.Popen[bytes]") -> int | None:
        """Collects ended processes, orphans included. Returns the command's status once it has one."""
        if command.returncode is not None:  # sending it a signal collects it, if it has just ended
            return command.returncode
        while ended := os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOHANG | os.WNOWAIT):
            if ended.si_pid == command.pid:
                return command.wait()
            for daemon in self.daemons.values():
                if daemon.process and daemon.process.pid == ended.si_pid:
                    daemon.check()
                    break
            else:
                os.waitpid(ended.si_pid, 0)
        return None

    def _answer(self, connection: socket.socket) -> None:
        # A caller that was killed meanwhile must not take the lab with it.
        with connection, suppress(ConnectionError, ValueError), connection.makefile() as stream:
            action, name = stream.readline().split()
            try:
                answer = json.dumps({"pid": self._act(action, self.daemons[name])})
            except LabError as error:
                answer = json.dumps({"error": str(error)})
            connection.sendall(answer.encode())

    @staticmethod
    def _act(action: str, daemon: Daemon) -> int:
        daemon.check()
        if action in ("kill", "restart"):
            daemon.kill()
        if action in ("start", "restart"):
            daemon.launch()
            daemon.await_ready()
        elif action == "pid":
            return daemon.running().pid
        return daemon.process.pid if daemon.process else 0

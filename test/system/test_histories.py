"""What clients saw while packets were lost and processes stopped and died must be linearizable."""

import random
import re
import time
from collections import Counter
from contextlib import ExitStack

import pytest
from homes import LabHome, LocalHome, await_row, everywhere, row, stopped

from harness import background, in_lab, run, wait_for

RECORD_BYTES = 256  # of each request in trib-record's file
LEASE_S = 2  # trib-record's


class Recording(ExitStack):
    def __init__(self, home, folder, seed):
        super().__init__()
        self.home, self.folder, self.random = home, folder, random.Random(seed)
        self.clients, self.files, self.crashes = {}, {}, ""

    def start(self, host):
        name = f"c{self.random.randrange(10**9)}"
        self.files[host] = self.folder / f"{name}.history"
        self.files[host].touch()
        command = [*self.home.on(host), "trib-record", name, name[1:], self.files[host]]
        self.clients[host] = self.enter_context(background(command))

    def progress(self, requests=100, but=None):
        """Waits until every client has made this many more requests."""

        def made(host):
            assert self.clients[host].poll() is None, self.clients[host].stderr.read()
            return self.files[host].stat().st_size // RECORD_BYTES

        goals = {host: made(host) + requests for host in self.clients if host != but}
        wait_for(lambda: all(made(host) >= goal for host, goal in goals.items()), "all clients to go on")

    def kill_client(self):
        host = self.random.choice(list(self.clients))
        self.clients[host].kill()
        self.start(host)

    def stop_client(self):
        host = self.random.choice(list(self.clients))
        with stopped(self.clients[host].pid):
            time.sleep(LEASE_S * 1.1)  # the fault is to outlast the lease
            self.progress(20, but=host)

    def stop_switch(self):
        with stopped(self.home.pid()):
            time.sleep(self.random.uniform(0.1, 0.4))

    def crash_switch(self):
        began = time.monotonic_ns()
        self.home.restart()
        self.crashes += f"{began} {time.monotonic_ns()} - crash home = ok\n"

    def finish(self):
        for client in self.clients.values():
            assert (client.communicate("", 30), client.returncode) == (("", ""), 0)
        text = "".join(file.read_text() for file in self.folder.glob("*.history"))
        return re.sub("\n+", "\n", self.crashes + text)


def record_and_check(home, folder, seed, rounds):
    with Recording(home, folder, seed) as recording:
        for host in range(4):
            recording.start(host)
        faults = [recording.kill_client, recording.stop_switch, recording.crash_switch] * 2 * rounds
        faults += [recording.stop_client] * rounds
        recording.random.shuffle(faults)
        for fault in faults:
            recording.progress()
            fault()
        recording.progress(20)
        await_row("space", "default", grace_ms=0)
        recording.progress(200)
        assert row("space", "default")["requests"] >= 4 * 200
        history = recording.finish()
    (folder / "all").write_text(history)
    assert run("trib-history", stdin=history).stdout.startswith("correct")

    answered = Counter(re.findall(r"^\d+ \d+ \S+ (\w+) .*= +[^?]", history, re.MULTILINE))
    assert len(answered) == 16, answered
    assert answered["lock"] > 20
    assert re.search(r"^\d+ \d+ .*= \?", history, re.MULTILINE), "no crash hid an outcome"


@pytest.mark.sanitize
@everywhere("--hosts 4 --leaves 2 --workers 2 --loss 1")
def test_histories_under_faults_are_correct(home, tmp_path):
    record_and_check(home, tmp_path, seed=1, rounds=1)


@pytest.mark.soak
@pytest.mark.parametrize("seed", range(2, 6))
@in_lab("--hosts 4 --leaves 2 --spines 2 --workers 3 --loss 3 --state {tmp_path}", timeout=300)
def test_longer_histories(seed, tmp_path):
    record_and_check(LabHome(), tmp_path, seed, rounds=4)


def test_a_switch_that_forgets_is_caught(tmp_path):
    """The planted fault is real: the switch comes back with an empty state directory."""
    with LocalHome(tmp_path / "state") as home, Recording(home, tmp_path, seed=1) as recording:
        recording.start(0)
        recording.progress(1000)
        home.state = tmp_path / "forgotten"
        recording.crash_switch()
        recording.progress(1000)
        lines = recording.finish().splitlines(keepends=True)
    for subject, faults in {
        " k": ["not linearizable"],
        " s": ["issued twice", "went back"],
        " l": ["issued twice", "token order"],
    }.items():
        part = "".join(line for line in lines if re.search(rf"{subject}\d | crash ", line))
        assert run("trib-history", stdin=part, status=1).stdout.split(":")[0] in faults

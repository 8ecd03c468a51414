"""Locks, through `trib lock`."""

import os
import pty
import signal
import subprocess
from contextlib import ExitStack

import pytest
from homes import (
    LOST,
    NO,
    LabHome,
    LocalHome,
    await_row,
    everywhere,
    is_running,
    outlast,
    refusal,
    row,
    stopped,
    trib,
)

from harness import background, in_lab, run, wait_for

UNTIL_TOLD = "echo $TRIB_FENCE; exec cat"
# Three processes that ignore SIGTERM, one of them an orphan in a session of its own. Prints their ids.
STUBBORN = (
    "trap '' TERM; orphan=$(setsid sleep 60 >/dev/null 2>&1 & echo $!); sleep 60 & echo $$ $! $orphan; wait"
)


class Clients(ExitStack):
    """Runs of `trib lock` on the lock "l"."""

    def __init__(self, home):
        super().__init__()
        self._home = home

    def ask(self, options="", host=0, script=UNTIL_TOLD):
        words = [*self._home.on(host), "trib", "lock", *options.split(), "l", "--", "sh", "-c", script]
        # A shell cannot trap a signal that was ignored when it started, as SIGHUP is under nohup.
        return self.enter_context(background(["env", "--default-signal", *words]))

    def queue(self, options="", host=0, script=UNTIL_TOLD):
        waiters = row("lock", "l")["waiters"]
        client = self.ask(options, host, script)
        await_row("lock", "l", waiters=waiters + 1)
        return client


def token(client):
    line = client.stdout.readline()
    assert line, client.stderr.read()
    return int(line)


def release(client):
    assert client.communicate("", 30) == ("", "")
    assert client.returncode == 0


def is_taken():
    return run("trib lock --timeout 0 l -- true", status=None).returncode == NO


@everywhere()
def test_grants_follow_the_order_of_arrival(home, tmp_path):
    with Clients(home) as clients:
        readers = [clients.ask("--shared", host) for host in (0, 3)]
        tokens = sorted(map(token, readers))
        writer = clients.queue(host=2)
        refusal("lock --shared --timeout 0 l -- true", NO)  # a reader may not pass a waiting writer
        late_readers = [clients.queue("--shared", host) for host in (1, 3)]
        last = clients.queue()

        release(readers[0])
        await_row("lock", "l", mode="shared", holders=1, waiters=4)
        release(readers[1])
        for batch, waiting in (([writer], 3), (late_readers, 1), ([last], 0)):
            tokens += map(token, batch)
            await_row("lock", "l", holders=len(batch), waiters=waiting)
            for client in batch:
                release(client)
    assert tokens == sorted(set(tokens))
    assert not is_taken()


@pytest.mark.sanitize
@everywhere()
def test_a_waiter_that_times_out_or_cancels_leaves_the_queue(home, tmp_path):
    with Clients(home) as clients:
        token(clients.ask("--shared"))
        assert '"l"' in refusal("lock --timeout 0.2 l -- echo ran", NO)
        assert row("lock", "l")["waiters"] == 0
        writer, reader = clients.queue("--lease 60", 3), clients.queue("--shared", 2)
        writer.terminate()
        assert (writer.wait(30), writer.stdout.read()) == (128 + signal.SIGTERM, "")
        await_row("lock", "l", holders=2, waiters=0)
        token(reader)
        release(reader)


@pytest.mark.sanitize
def test_the_command_keeps_its_status_streams_and_signals(tmp_path):
    with LocalHome(tmp_path / "state") as home, Clients(home) as clients:
        assert (
            trib(
                "lock",
                "l",
                "--",
                "sh",
                "-c",
                'cat; echo "$1"; exit 42',
                "-",
                "--help",
                stdin="in ",
                status=42,
            )
            == "in --help"
        )
        assert "no-such-program" in refusal("lock l -- no-such-program", 127)
        refusal("lock l -- /", 126)
        assert "max_lease" in run("trib lock --lease 9999 l -- true", status=None).stderr

        for number in (signal.SIGTERM, signal.SIGHUP, signal.SIGUSR1):
            client = clients.ask(script=f"trap 'exit 9' {number:d}; sleep 60 & echo $!; wait")
            child = token(client)
            client.send_signal(number)
            assert client.wait(30) == 9
            assert not is_running(child)
            assert not is_taken()


def test_the_command_has_the_terminal(tmp_path):
    ours, theirs = pty.openpty()
    script = "read line; echo got $line; exec sleep 60"
    command = ["setsid", "--ctty", "trib", "lock", "l", "--", "sh", "-c", script]
    with (
        LocalHome(tmp_path / "state"),
        subprocess.Popen(command, stdin=theirs, stdout=subprocess.PIPE) as client,
    ):
        os.write(ours, b"it\n")
        assert client.stdout.readline() == b"got it\n"
        os.write(ours, b"\x03")
        assert client.wait(30) == -signal.SIGINT
        assert not is_taken()


@pytest.mark.parametrize("fault", ["kill", "stop", "cut", "kill the guard"])
@in_lab("--hosts 2")
def test_the_command_and_its_children_are_gone_before_the_lock_passes_on(fault):
    with Clients(LabHome()) as clients:
        holder = clients.ask("--lease 1", 1, STUBBORN)
        pids = holder.stdout.readline().split()
        assert sum(map(is_running, pids)) == 3
        survivors = f"for pid in {' '.join(pids)}; do test -e /proc/$pid && echo $pid; done; true"
        heir = clients.queue("--timeout 4", script=survivors)
        if fault == "cut":
            run("trib-lab link h1 leaf0 down")
        elif fault == "kill the guard":
            os.kill(int(run(["ps", "-o", "ppid=", pids[0]]).stdout), signal.SIGKILL)
        else:
            holder.send_signal(signal.SIGKILL if fault == "kill" else signal.SIGSTOP)
        release(heir)

        holder.send_signal(signal.SIGCONT)
        assert "the command was stopped" in holder.communicate("", 30)[1]
        assert holder.returncode == {"kill": -signal.SIGKILL, "kill the guard": 1}.get(fault, LOST)


@everywhere()
def test_a_holder_keeps_its_lock_across_a_crash(home, tmp_path):
    with Clients(home) as clients:
        holder = clients.ask("--lease 8", 3)  # it must outlast the restart, on a busy machine too
        first = token(holder)
        waiter = clients.queue("--lease 8", 1)
        home.restart()
        await_row("lock", "l", token=first, holders=1, waiters=1)
        await_row("space", "default", grace_ms=0)
        assert row("lock", "l").items() >= {"token": first, "waiters": 1}.items()
        release(holder)
        assert token(waiter) > first


@in_lab("--hosts 2")
def test_after_a_crash_nothing_is_granted_while_an_unreachable_holder_believes():
    with Clients(LabHome()) as clients:
        holder = clients.ask("--lease 2", 1, "echo $$; echo $TRIB_FENCE; exec cat")
        command, first = token(holder), token(holder)
        run("trib-lab link h1 leaf0 down; trib-lab restart")
        heir = clients.ask("--lease 0.5", script=f"test ! -e /proc/{command} && echo $TRIB_FENCE")
        assert token(heir) > first
        assert holder.wait(30) == LOST


@everywhere("--hosts 3")
def test_a_waiter_whose_lease_ran_out_is_passed_over(home, tmp_path):
    with Clients(home) as clients:
        holder = clients.ask()
        first = token(holder)
        dead, alive = clients.queue("--lease 0.5", 1), clients.queue(host=2)
        dead.kill()
        await_row("lock", "l", waiters=1, token=first)
        release(holder)
        assert token(alive) == first + 1


@everywhere("--hosts 3")
def test_a_live_reader_does_not_keep_a_dead_one_alive(home, tmp_path):
    with Clients(home) as clients:
        dead, alive = clients.ask("--shared --lease 1", 1), clients.ask("--shared --lease 1", 2)
        assert token(dead) != token(alive)
        dead.kill()
        await_row("lock", "l", holders=1)
        outlast(0.5, is_taken)
        release(alive)
        assert not is_taken()


@in_lab("--hosts 2")
def test_a_lost_grant_is_sent_again_long_before_the_lease_ends():
    with Clients(LabHome()) as clients:
        holder = clients.ask()
        first = token(holder)
        waiter = clients.queue("--lease 60", 1)
        run("trib-lab link h1 leaf0 down")
        release(holder)
        await_row("lock", "l", token=first + 1)
        run("trib-lab link h1 leaf0 up")
        assert waiter.communicate("", 8) == (f"{first + 1}\n", "")


@in_lab("--hosts 4 --leaves 2 --loss 5")
def test_under_loss_a_lock_guards_a_counter_and_no_renewal_outlives_it(tmp_path):
    (tmp_path / "count").write_text("0")
    add = f"n=$(cat {tmp_path}/count); trib atomic faa n 1; echo $((n + 1)) >{tmp_path}/count"
    turns = f"for i in 1 2 3; do trib lock --lease 3 l -- sh -c '{add}' || exit; done"
    assert sorted(map(int, run(["trib-lab", "each", "--", "sh", "-c", turns]).stdout.split())) == [*range(12)]
    assert (tmp_path / "count").read_text() == "12\n"
    wait_for(lambda: not row("lock", "l"), "the lock to be free")
    outlast(1, lambda: not row("lock", "l"))


@everywhere("--hosts 1")
def test_a_holder_learns_that_a_frozen_switch_has_cost_it_the_lock(home, tmp_path):
    with Clients(home) as clients:
        holder = clients.ask("--lease 1", script="trap 'echo warned; exit' TERM; echo 1; sleep 60 & wait")
        token(holder)
        with stopped(home.pid()):
            assert holder.stdout.readline() == "warned\n"
        assert holder.wait(30) == LOST
        assert 'lock "l" is lost' in holder.stderr.read()

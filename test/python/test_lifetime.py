"""Signals, threads, fork and exit."""

import contextlib
import gc
import pickle
import signal
import socket
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

import trib
from harness import background, run, wait_for
from trib._libtrib import ffi


@contextlib.contextmanager
def signal_soon(handler=signal.default_int_handler, seconds=0.1):
    before = signal.signal(signal.SIGALRM, handler)
    try:
        signal.setitimer(signal.ITIMER_REAL, seconds)
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, before)


def interrupt(function, *arguments, **keywords):
    began = time.monotonic()
    with pytest.raises(KeyboardInterrupt), signal_soon():
        function(*arguments, **keywords)
    assert time.monotonic() - began < 8, "it ended only with the timeout"


def test_every_status_has_an_exception():
    statuses = {number for number, name in ffi.typeof("trib_status").elements.items() if "ERR" in name}
    assert set(trib.Error._by_status) == statuses
    assert all(getattr(trib, kind.__name__) is kind for kind in trib.Error._by_status.values())


def test_a_silent_switch():
    with socket.socket(type=socket.SOCK_DGRAM) as silent:
        silent.bind(("127.0.0.1", 0))
        address = "{}:{}".format(*silent.getsockname())
        with pytest.raises(trib.UnreachableError, match=address):
            trib.Client(address, timeout=0.5)
        interrupt(trib.Client, address, timeout=10)


def test_ctrl_c_ends_each_kind_of_wait(client, pair, unique):
    interrupt(client.join, job=unique, rank=0, size=2)
    interrupt(client.combine, job=unique, rank=0, size=2)
    space = client.space()
    with space.lock(unique):
        interrupt(space.lock, unique)
    space.lock(unique, timeout=10).close()
    interrupt(space.subscribe(unique).receive)
    interrupt(list, client.combine(name="unfinished", job=unique, rank=0, size=1))

    request = pair[0].start.barrier()
    interrupt(request.wait)
    with pytest.raises(TimeoutError):
        request.wait(0.01)
    assert not request.done()
    pair[1].barrier()
    request.wait()

    interrupt(pair[0].barrier)
    with pytest.raises(trib.Error, match="rank 0"):
        pair[1].barrier()  # rank 0 may have arrived at this one before it gave up
        pair[1].barrier()
    with pytest.raises(trib.CancelledError, match='combine "unfinished"'):
        client.close()


def test_ctrl_c_ends_a_close(pair):
    request = pair[0].start.barrier()
    interrupt(pair[0].close)
    with pytest.raises(trib.CancelledError):
        request.wait()


def test_a_signal_handler_may_use_and_close_the_client(client, unique):
    space = client.space()
    with signal_soon(lambda *_: space.publish(unique, "from the handler")):
        assert space.subscribe(unique, 1).receive().data == b"from the handler"
    news = space.subscribe(unique)
    with pytest.raises(trib.CancelledError), signal_soon(lambda *_: client.close()):
        news.receive()
    with pytest.raises(trib.ClosedError, match="the space is closed"):
        space.next(unique)


def test_closing_cancels_other_threads(client, pair, unique, switch):
    space = client.space()
    space.lock(unique)
    news, request = space.subscribe(unique), pair[0].start.barrier()
    with ThreadPoolExecutor(4) as pool:
        waits = [pool.submit(space.lock, unique), pool.submit(news.receive)]
        waits += [pool.submit(request.wait) for _ in range(2)]
        wait_for(lambda: space._calls and news._calls and pair[0]._calls)
        client.close()
        pair[0].abort()
        assert [type(wait.exception(30)) for wait in waits] == [trib.CancelledError] * 4
    with trib.Client(switch) as other:
        other.space().lock(unique, timeout=5)


def test_closing_finishes_requests(pair):
    values = [bytearray([1]), bytearray([2])]
    requests = [group.start.allreduce(value) for group, value in zip(pair, values, strict=True)]
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(trib.Group.close, pair))
    assert [request.wait() for request in requests] == [None, None] and values == [b"\3", b"\3"]


def test_garbage_stays_open(switch, client, unique):
    trib.Client(switch).space().lock(unique)
    gc.collect()
    with pytest.raises(trib.TimedOutError):
        client.space().lock(unique, timeout=0)
    with pytest.raises(TypeError, match="open one in each process"):
        pickle.dumps(client)


def test_a_forked_child_does_no_harm(switch, unique):
    script = f"""
import os, sys, trib
with trib.Client() as client, client.space().lock("{unique}") as lock:
    group = client.join(job="{unique}", rank=0, size=1)
    if os.fork() == 0:
        try:
            group.barrier()
        except trib.ForkedError:
            print(trib.Client().space().next("{unique}"))
        sys.exit()
    print(os.wait()[1], lock.check() > 0, group.barrier())
"""
    result = run([sys.executable, "-c", script], env={"TRIB_SWITCH": switch})
    assert (result.stdout, result.stderr) == ("1\n0 True None\n", "")


@pytest.mark.parametrize("ending", ["", "raise SystemError"])
def test_exit_with_everything_open(switch, client, unique, ending):
    script = f"""
import threading, trib
client = trib.Client()
space = client.space(lease=30)
space.lock("{unique}")
def listen(news):
    try:
        news.receive()
    except trib.Error:
        pass
threading.Thread(target=listen, args=[space.subscribe("{unique}")], daemon=True).start()
client.join(job="{unique}", rank=1, size=2).start.allreduce(bytearray([1]))
{ending}
"""
    with background([sys.executable, "-c", script], {"TRIB_SWITCH": switch}) as process:
        group = client.join(job=unique, rank=0, size=2)
        if ending:
            assert process.wait(30) == 1
            with pytest.raises(trib.Error, match="rank 1"):
                group.allreduce(bytearray([2]))
            group.abort()
        else:
            group.allreduce(value := bytearray([2]))
            group.close()
            assert (value, process.wait(30), process.stderr.read()) == (b"\3", 0, "")
    client.space().lock(unique, timeout=5)

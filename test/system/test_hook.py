"""trib_client_set_wait_hook(): every blocking call runs the hook, and lets it interrupt."""

import ctypes as c
import threading
import time

import libtrib as trib
import numpy as np
import pytest
from jobs import Status, on_loopback, stopped, switch_pid, wait_until_freed
from libtrib import call, connect, do, in_threads, join, last_error, make, sum_of

from harness import tribctl, wait_for

pytestmark = pytest.mark.sanitize
application = on_loopback(prefix=trib.interpreter_prefix())
FOREVER, EXCLUSIVE, FAA = c.c_uint32(2**32 - 1), 1, 7
hooks = []  # the library keeps only their addresses


def set_hook(client, function, interval_us=1000):
    hooks.append(c.CFUNCTYPE(c.c_int, c.c_void_p)(lambda _: int(bool(function()))))
    do("client_set_wait_hook", client, hooks[-1], None, interval_us)


def interrupted(client, name, *arguments):
    """The status of a call whose hook says to stop at its third turn, and only then."""
    turns = []
    set_hook(client, lambda: turns.append(threading.get_ident()) or len(turns) == 3)
    status = call(name, *arguments)
    assert turns == [threading.get_ident()] * 3, name
    if name != "disconnect":
        do("client_set_wait_hook", client, None, None, 0)
    return status


def place():
    return c.byref(c.c_void_p())


@application
def test_a_hook_may_call_the_library_and_outlast_the_timeout():
    clients = [connect(timeout_ms=1000), connect()]
    (first, second), (alone,) = join(clients), join(clients[:1], "alone")
    values, statuses = [np.arange(50_000), np.arange(50_000)], []

    def hook():
        do("client_set_wait_hook", clients[0], None, None, 0)
        statuses.extend([call("barrier", alone), *in_threads(lambda _: call("barrier", alone), [0])])
        time.sleep(1.5)
        statuses.append(call("allreduce", second, *sum_of(values[1])))
        statuses.extend(in_threads(lambda group: call("barrier", group), [first, second]))
        return True  # too late: the result is there

    set_hook(clients[0], hook)
    do("allreduce", first, *sum_of(values[0]))
    assert statuses == [Status.OK] * 5
    assert np.array_equal(values[0], 2 * np.arange(50_000))
    assert np.array_equal(values[1], 2 * np.arange(50_000))


@application
def test_each_waiting_thread_runs_the_hook_at_its_interval():
    client, other = connect(), connect()
    groups, turns = [join([client, other], f"g{n}") for n in range(3)], []
    set_hook(client, lambda: turns.append(threading.get_ident()), 20_000)
    began = time.monotonic()

    def wait(index):
        if index < 3:
            return call("barrier", groups[index][0])
        wait_for(lambda: sum(turns.count(thread) >= 5 for thread in set(turns)) == 3, "all three to run it")
        return max(call("barrier", pair[1]) for pair in groups)

    assert in_threads(wait, range(4)) == [Status.OK] * 4
    assert len(turns) <= 3 * (time.monotonic() - began) / 0.02


@application
def test_interrupted_calls_on_groups():
    client, other = connect(), connect()
    first, second = join([client, other])
    requests = (c.c_void_p * 2)(make("ibarrier", first), make("ibarrier", first))
    do("barrier", second)
    assert interrupted(client, "wait", c.c_void_p(requests[1])) == Status.PENDING
    assert interrupted(client, "wait_for", c.c_void_p(requests[1]), 60_000) == Status.PENDING
    assert interrupted(client, "wait_all", requests, c.c_size_t(2), None) == Status.PENDING
    do("barrier", second)
    do("wait_all", requests, c.c_size_t(2), None)

    values = np.arange(1000)
    assert interrupted(client, "allreduce", first, *sum_of(values)) == Status.CANCELLED
    assert "interrupted" in last_error()
    assert call("barrier", first) == Status.CANCELLED
    wait_for(lambda: tribctl("group")[0]["state"] == "failed", "the switch to hear of it")
    assert call("barrier", second) == Status.RANK_DIED
    assert "rank 0" in last_error()

    options = c.byref(trib.group_options("late", 0, 2))
    assert interrupted(client, "group_join", client, options, place()) == Status.CANCELLED
    wait_until_freed()
    held = [join([client, other], name)[0] for name in ("late", "b", "c")]
    for group in held:
        make("ibarrier", group)
    assert interrupted(client, "group_leave", held[0]) == Status.CANCELLED
    assert interrupted(client, "disconnect", client) == Status.CANCELLED
    wait_until_freed()


@application
def test_interrupted_calls_on_spaces():
    client, other = connect(), connect()
    space, rival, closing = (make("space_open", each, None) for each in (client, other, client))
    message, old = c.create_string_buffer(4096), c.c_int64()

    held = make("lock_acquire", rival, b"door", EXCLUSIVE, FOREVER)
    assert (
        interrupted(client, "lock_acquire", space, b"door", EXCLUSIVE, FOREVER, place()) == Status.CANCELLED
    )
    do("lock_release", held)
    do("lock_release", make("lock_acquire", rival, b"door", EXCLUSIVE, 30_000))
    held = make("lock_acquire", space, b"door", EXCLUSIVE, FOREVER)
    news = make("subscribe", space, b"news", c.c_uint64(0))
    assert interrupted(client, "receive", news, message, FOREVER) == Status.CANCELLED

    with stopped(switch_pid()):
        assert (
            interrupted(client, "fetch", space, FAA, b"n", c.c_int64(5), c.byref(old))
            == Status.UNKNOWN_OUTCOME
        )
        assert interrupted(client, "read", space, b"n", message) == Status.CANCELLED
        assert interrupted(client, "subscribe", space, b"more", c.c_uint64(0), place()) == Status.CANCELLED
        assert interrupted(client, "space_open", client, None, place()) == Status.CANCELLED
        assert interrupted(client, "lock_release", held) == Status.CANCELLED
        make("ifetch", closing, FAA, b"m", c.c_int64(1), None)
        assert interrupted(client, "space_close", closing) == Status.UNKNOWN_OUTCOME
    do("fetch", space, FAA, b"n", c.c_int64(1), c.byref(old))
    assert old.value == 5, "the answers to the abandoned questions went to nobody"
    do("lock_release", make("lock_acquire", rival, b"door", EXCLUSIVE, 5000))
    do("publish", rival, b"news", b"hello", c.c_size_t(5), None)
    do("receive", news, message, 30_000)
    assert b"hello" in message.raw
    do("disconnect", client)

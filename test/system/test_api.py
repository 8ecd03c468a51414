"""trib.h as an application uses it. Each test is one process that holds all the ranks."""

import ctypes as c
import os
import select
import signal
import time
from pathlib import Path

import libtrib as trib
import numpy as np
import pytest
from jobs import DESCRIPTOR, MIB, Status, on_loopback, wait_until_freed
from libtrib import I64, SUM, call, connect, do, in_threads, join, last_error, make, sum_of

from harness import tribctl, wait_for

application = on_loopback(prefix=trib.interpreter_prefix())


def ramp(count, factor):
    return np.arange(1, count + 1, dtype=np.int64) * factor


def check_sum(groups, count=1000):
    data = [ramp(count, rank + 1) for rank in range(len(groups))]
    for request in [make("iallreduce", group, *sum_of(own)) for group, own in zip(groups, data, strict=True)]:
        do("wait", request)
    assert all(np.array_equal(own, ramp(count, sum(range(len(groups) + 1)))) for own in data)


def readable(fd, within=0):
    return bool(select.select([fd], [], [], within)[0])


@pytest.mark.sanitize
@application
def test_many_requests_in_flight_may_be_collected_in_any_order():
    clients = [connect(), connect()]
    counts = [7, 0, 200_000, 1, 5000] * 20
    requests, results = [], []
    for rank, group in enumerate(join(clients)):
        assert (call("group_rank", group), call("group_size", group)) == (rank, 2)
        for index, count in enumerate(counts):
            results.append((ramp(count, index + rank), ramp(count, 2 * index + 1)))
            requests += [make("iallreduce", group, *sum_of(results[-1][0])), make("ibarrier", group)]
    for request in reversed(requests):
        do("wait", request)
    assert all(np.array_equal(got, expected) for got, expected in results)
    wait_for(lambda: tribctl("group")[0]["operations"] == 2 * len(counts), "the switch to count them")
    in_threads(lambda client: do("disconnect", client), clients)
    wait_until_freed()


@application
def test_a_request_is_pending_until_every_rank_has_called():
    clients = [connect(), connect()]
    first, second = join(clients)
    fd = call("client_fd", clients[0])
    requests = [make("ibarrier", first), make("ibarrier", first)]
    assert call("test", requests[0]) == Status.PENDING
    began = time.monotonic()
    assert call("wait_for", requests[0], 100) == Status.PENDING
    assert time.monotonic() - began >= 0.1
    assert not readable(fd)

    do("barrier", second)
    assert readable(fd, within=30)
    assert readable(fd), "polling must not use the event up"
    assert call("test", requests[1]) == Status.PENDING
    do("test", requests[0])
    assert not readable(fd)

    do("barrier", second)
    assert readable(fd, within=30)
    do("wait_for", requests[1], 0)
    assert not readable(fd)


@application
def test_a_large_operation_advances_while_the_application_sleeps():
    clients = [connect(), connect()]
    data = [ramp(2 * MIB, 1), ramp(2 * MIB, 2)]
    requests = [
        make("iallreduce", group, *sum_of(own)) for group, own in zip(join(clients), data, strict=True)
    ]
    assert all(readable(call("client_fd", client), within=30) for client in clients)
    assert all(np.array_equal(own, ramp(2 * MIB, 3)) for own in data)
    for request in requests:
        do("test", request)


@application
def test_a_failure_wakes_the_descriptor_and_stays():
    clients = [connect(), connect()]
    first, second = join(clients)
    request = make("ibarrier", first)
    do("group_leave", second)
    assert readable(call("client_fd", clients[0]), within=30)
    assert call("test", request) == Status.RANK_LEFT
    assert call("barrier", first) == Status.RANK_LEFT
    assert "rank 1 left" in last_error()
    check_sum(join(clients))


@pytest.mark.sanitize
@application
def test_threads_share_clients():
    clients = [connect(), connect()]
    seats = [
        (index, rank, group) for index in range(4) for rank, group in enumerate(join(clients, f"g{index}"))
    ]

    def work(seat):
        index, rank, group = seat
        for turn in range(60):
            count = 50_000 if turn % 10 == index else 3
            output = np.zeros(count, np.int64)
            do("allreduce", group, *sum_of(values := ramp(count, index + turn + rank), output))
            assert np.array_equal(output, values + ramp(count, index + turn + 1 - rank))
        do("group_leave", group)

    in_threads(work, seats)
    wait_until_freed()
    assert [row["operations"] for row in tribctl("group")] == [60] * 4
    assert len(tribctl("connection")) == 2


@application
def test_one_client_may_hold_several_ranks_of_a_group():
    check_sum(join([connect()] * 3), 100_000)


@application
def test_each_thread_has_its_own_last_error():
    assert call("barrier", None) == Status.ARGUMENT
    mine = last_error()
    (theirs,) = in_threads(lambda _: (call("wait", None), last_error())[1], [0])
    assert "request" in theirs
    assert "group" in mine
    assert last_error() == mine


@application
def test_a_forked_child_cannot_disturb_its_parent():
    clients = [connect(), connect()]
    first, second = join(clients)
    request = make("ibarrier", first)
    if (child := os.fork()) == 0:
        status = 1
        try:
            signal.alarm(30)
            calls = [
                ("barrier", second),
                ("wait", request),
                ("group_leave", first),
                ("disconnect", clients[1]),
            ]
            assert [call(*each) for each in calls] == [Status.FORKED] * len(calls)
            own = connect()
            check_sum(join([own], "child"))
            do("disconnect", own)
            status = 0
        finally:
            c.CDLL(None).exit(status)  # with the library's exit handlers, if it has any
    assert os.waitpid(child, 0)[1] == 0
    assert call("test", request) == Status.PENDING
    do("barrier", second)
    do("wait", request)
    check_sum([first, second])
    assert [row["epoch"] for row in tribctl("group") if row["name"] == "world"] == [1]


@pytest.mark.sanitize
@application
def test_bad_arguments_are_named_and_harm_nothing():
    client = connect()
    groups = join([client, connect()])
    group, data, ten, place = groups[0], ramp(20, 1), c.c_size_t(10), c.byref(c.c_void_p())

    def joining(*options):
        return "group_join", client, c.byref(trib.group_options(*options)), place

    cases = [
        ("NULL", "allreduce", None, data, data, ten, I64, SUM),
        ("input", "allreduce", group, None, data, ten, I64, SUM),
        ("output", "allreduce", group, data, None, ten, I64, SUM),
        ("trib_type", "allreduce", group, data, data, ten, 0, SUM),
        ("trib_type", "allreduce", group, data, data, ten, 256 + I64, SUM),
        ("trib_op", "allreduce", group, data, data, ten, I64, -1),
        ("trib_op", "iallreduce", group, data, data, ten, I64, 256 + SUM, place),
        ("overlap", "allreduce", group, data, data[9:], ten, I64, SUM),
        ("overlap", "allreduce", group, data[1:], data, ten, I64, SUM),
        ("not fit", "allreduce", group, data, data, c.c_size_t(2**61), I64, SUM),
        ("NULL", "iallreduce", group, data, data, ten, I64, SUM, None),
        ("NULL", "ibarrier", None, place),
        ("NULL", "test", None),
        ("NULL", "connect", None, None),
        ("NULL", "group_join", None, None, place),
        ("NULL", "client_get_info", client, None),
        ("NULL", "group_get_info", None, place),
        ("rank", *joining("g", 2, 2)),
        ("rank", *joining("g", -2, 2)),
        ("size", *joining("g", 0, 0)),
        ("4096", *joining("g", 0, 4097)),
        ("127", *joining("g" * 128, 0, 1)),
    ]
    for phrase, *bad_call in cases:
        assert call(*bad_call) == Status.ARGUMENT, bad_call
        assert phrase in last_error()
    assert call("client_fd", None) == call("group_rank", None) == -1
    assert call("group_leave", None) == call("disconnect", None) == Status.OK
    check_sum(groups)
    (row,) = tribctl("group")
    assert row["in_bytes"] == 2 * (8000 + DESCRIPTOR)


@application
def test_structs_of_older_and_newer_programs():
    unread = c.cast(1, c.c_char_p)
    client = make("connect", c.byref(trib.ClientOptions(trib.ClientOptions.tenant.offset, None, unread, 1)))
    os.environ.update(TRIB_RANK="0", TRIB_SIZE="1")
    old = trib.GroupOptions(trib.GroupOptions.job.offset, b"old", unread, 77, -77, 1)
    group = make("group_join", client, c.byref(old))
    check_sum([group])

    info = trib.GroupInfo(trib.GroupInfo.lanes.offset, 99, 99, 99)
    do("group_get_info", group, c.byref(info))
    assert (info.epoch, info.lanes, info.chunk_size) == (1, 99, 99)

    newer = (c.c_size_t * 32)(32 * c.sizeof(c.c_size_t))
    do("disconnect", make("connect", newer))
    for name, *arguments in [
        ("group_get_info", group, c.byref(trib.GroupInfo())),
        ("client_get_info", client, newer),
    ]:
        newer[0] = 0
        assert call(name, *arguments) == Status.ARGUMENT
        assert "struct_size" in last_error()
    assert call("connect", newer, c.byref(c.c_void_p())) == Status.ARGUMENT


@application
def test_nothing_is_left_behind_and_signals_stay_the_applications():
    def resources():
        return sorted(os.listdir("/proc/self/fd")), sorted(os.listdir("/proc/self/task"))

    def signals(field, task="self"):
        lines = Path(f"/proc/{task}/status").read_text().splitlines()
        return next(int(line.split()[1], 16) for line in lines if line.startswith(field)) & (2**31 - 1)

    trib.library()
    (fds, threads), handlers = resources(), signals("SigCgt")
    client = connect()
    (background,) = set(resources()[1]) - set(threads)
    wait_for(lambda: signals("SigBlk", background) >> (signal.SIGINT - 1) & 1, "it to block signals", 5)
    assert signals("SigCgt") == handlers
    assert not os.get_inheritable(call("client_fd", client))
    do("disconnect", client)

    for turn in range(10):
        clients = [connect(), connect()]
        groups = join(clients, f"g{turn}")
        check_sum(groups)
        for group in groups:
            make("ibarrier", group)  # never collected
        in_threads(lambda client: do("disconnect", client), clients)
    bad = trib.ClientOptions(c.sizeof(trib.ClientOptions), b"127.0.0.1:no-port", None, 0)
    assert call("connect", c.byref(bad), c.byref(c.c_void_p())) == Status.ARGUMENT
    wait_for(lambda: resources() == (fds, threads), "descriptors and threads to go", 5)
    wait_for(lambda: not tribctl("connection"), "the switch to forget the clients", 5)


@application
def test_signals_do_not_interrupt_a_call():
    groups = join([connect(), connect()])
    ticks = []
    signal.signal(signal.SIGALRM, lambda *_: ticks.append(1))
    data = [ramp(2 * MIB, 1), ramp(2 * MIB, 2)]
    signal.setitimer(signal.ITIMER_REAL, 0.001, 0.001)
    request = make("iallreduce", groups[1], *sum_of(data[1]))
    do("allreduce", groups[0], *sum_of(data[0]))
    do("wait", request)
    signal.setitimer(signal.ITIMER_REAL, 0)
    assert ticks
    assert all(np.array_equal(own, ramp(2 * MIB, 3)) for own in data)

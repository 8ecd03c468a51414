"""One tenant takes all that it can of a lab's switch, and another's jobs go on."""

import ctypes as c
import os
import random
import socket
import threading

from jobs import KIB, MIB, Job, Status, pool
from libtrib import ClientOptions, call, connect, do, group_options, in_threads, last_error, make

from harness import in_lab, tribctl, wait_for

CONNECTIONS, GROUPS, WAITERS, QUOTA = 16, 40, 8, 8 * MIB
LAB = (
    f"--hosts 3 --pool 16M --tenant noisy:8M --tenant calm --setting max_connections={CONNECTIONS} "
    f"--setting max_tenant_groups={GROUPS} --setting max_tenant_waiters={WAITERS}"
)


def until_refused(attempt, status, *phrases):
    """How many attempts succeed before the refusal."""
    for count in range(20_000):
        got = attempt(count)
        if got != Status.OK:
            assert got == status, last_error()
            assert all(phrase in last_error() for phrase in phrases), last_error()
            return count
    raise AssertionError(f"nothing was refused for {phrases}")


def try_to_join(client, name, size=1):
    return call("group_join", client, c.byref(group_options(name, 0, size)), c.byref(c.c_void_p()))


def try_to_connect(_):
    return call("connect", c.byref(ClientOptions(c.sizeof(ClientOptions))), c.byref(c.c_void_p()))


def flood_with_joins(client):
    joined = until_refused(
        lambda n: try_to_join(client, f"g{n}"), Status.REFUSED, "`max_tenant_groups`", "noisy"
    )
    assert joined == GROUPS
    assert set(in_threads(lambda n: try_to_join(client, f"h{n}"), range(300))) == {Status.REFUSED}
    for n in range(WAITERS):
        threading.Thread(target=try_to_join, args=(client, f"w{n}", 2), daemon=True).start()
    wait_for(lambda: sum(row["state"] == "forming" for row in tribctl("group")) == WAITERS, "the waiters")
    assert until_refused(lambda _: try_to_join(client, "w", 2), Status.REFUSED, "`max_tenant_waiters`") == 0
    assert (
        1 + until_refused(try_to_connect, Status.REFUSED, "`max_tenant_connections`") == CONNECTIONS * 3 // 4
    )


def flood_with_garbage():
    """Random bytes, most behind the protocol's version, to a control and a data port of the lab's leaf."""
    address = os.environ["TRIB_SWITCH"].partition(":")[0]
    draw = random.Random(1)
    before = sum(row["count"] for row in tribctl("drop"))
    with socket.socket(type=socket.SOCK_DGRAM) as sender:
        for n in range(5000):
            sender.sendto(b"\xb1"[: n % 8] + draw.randbytes(draw.randrange(1400)), (address, 7640 + n % 2))
    wait_for(lambda: sum(row["count"] for row in tribctl("drop")) > before + 100, "garbage to be counted")


def flood_with_requests(space):
    def write(n):
        return call("write", space, f"k{n}".encode(), b"v" * KIB, c.c_size_t(KIB))

    assert until_refused(write, Status.FULL, "quota") > 1000
    for _ in range(500):
        do("fetch", space, 7, b"counter", c.c_int64(1), None)


@in_lab(LAB, env={"TRIB_TENANT": "noisy"})
def test_a_flooding_tenant_takes_neither_the_memory_nor_the_progress_of_another():
    with Job([1, 2], TRIB_TENANT="calm") as job:
        reserved = pool("tenant", tenant="calm")["reserved_bytes"]
        client = connect()
        space = make("space_open", client, None)
        do("fetch", space, 7, b"counter", c.c_int64(1), None)
        with job.running(20_000):
            for flood in (
                lambda: flood_with_joins(client),
                flood_with_garbage,
                lambda: flood_with_requests(space),
            ):
                flood()
                job.wait_for_progress()
                assert pool("tenant", tenant="noisy")["held_bytes"] <= QUOTA
                assert pool("tenant", tenant="calm")["held_bytes"] >= reserved > 0
        assert job.row()["epoch"] == 1
        assert pool("tenant", tenant="noisy")["held_bytes"] > QUOTA / 2
        with Job([1, 2], TRIB_TENANT="calm") as newcomer:
            newcomer.allreduce(MIB)
            newcomer.assert_switch_did_the_work()

"""Calls to programs, through `trib call` and libtrib, and the program ratelimit."""

import ctypes as c
import json
import sys
import time

import libtrib
import pytest
from homes import NO, LocalHome, refusal, row, trib
from jobs import Status

from harness import ROOT, background, in_lab, run, wait_for

DAY = "period=86400"


class Args(c.Structure):
    _fields_ = (
        ("struct_size", c.c_size_t),
        ("program", c.c_char_p),
        ("key", c.c_char_p),
        ("key_size", c.c_size_t),
        ("request", c.c_char_p),
        ("request_size", c.c_size_t),
    )


class Result(c.Structure):
    _fields_ = (
        ("yes", c.c_int),
        ("found", c.c_int),
        ("reserved", c.c_uint64 * 2),
        ("size", c.c_size_t),
        ("reply", c.c_char * 1025),
    )


def open_space():
    client = libtrib.connect()
    space = libtrib.make("space_open", client, None)
    space.client = client
    return space


def pipeline(space, keys):
    """Asks for a token of each key at once. Returns each call's status and result."""
    results, statuses = (Result * len(keys))(), (c.c_int * len(keys))()
    requests = (c.c_void_p * len(keys))()
    for i, key in enumerate(keys):
        args = Args(c.sizeof(Args), b"ratelimit", key, len(key))
        requests[i] = libtrib.make("icall", space, c.byref(args), c.byref(results[i]))
    libtrib.call("wait_all", requests, c.c_size_t(len(keys)), statuses)
    return list(zip(statuses, results, strict=True))


def counters():
    found = json.loads(run("tribctl --json program counters ratelimit").stdout)
    return {each["counter"]: each["value"] for each in found}


@pytest.mark.sanitize
def test_from_a_shell(tmp_path):
    with LocalHome(tmp_path / "state") as home:
        assert 'program "ratelimit": it is not loaded on switch' in refusal("call ratelimit k")
        run(f"tribctl program load ratelimit rate=1 burst=5 {DAY}; tribctl program load exactsum")
        assert "no request handler" in refusal("call exactsum")
        assert [trib("call ratelimit k"), trib("call ratelimit k 0"), trib("call ratelimit")] == ["4"] * 3
        assert trib("call ratelimit k -", stdin="3\n") == "1"
        assert 80000 < float(trib("call ratelimit k 2", status=NO)) <= 86400
        for wrong in ("6", "-1", "1.5", "1 ", "x", "9" * 1024):
            assert "from 0 to 5, its `burst`" in refusal(["call", "ratelimit", "k", wrong])
        assert "at most 1024 bytes" in refusal("call ratelimit k -", 2, stdin="1" * 1025)
        assert "the most is 255" in refusal(f"call ratelimit {'k' * 256}", 2)
        assert "usage" in refusal("call", 2)
        assert trib("call ratelimit k") == "0"
        assert trib("call --tenant other ratelimit k") == trib("call --space volatile ratelimit k") == "4"
        assert counters().items() >= {"granted": 7, "denied": 1, "tokens": 8, "calls": 14}.items()

        run("tribctl program unload ratelimit")
        wait_for(lambda: row("space", "default")["call_states"] == 0, "the state to be forgotten")
        home.restart()
        assert "not loaded" in refusal("call ratelimit k")


def script(function):
    """The command that calls one of this file's functions in a process of its own."""
    path = f"PYTHONPATH={ROOT}/test:{ROOT}/test/system"
    code = f"import test_calls; test_calls.{function.__name__}()"
    return [*libtrib.interpreter_prefix(), "env", path, sys.executable, "-c", code]


def compete_for_tokens():
    """Goes on until the bucket has been empty, and has given this host more, and a datagram has been lost."""
    space, began = open_space(), time.monotonic()
    for _ in range(20):  # after which the key's worker has read its clock since `began`
        libtrib.call("read", space, b"k", None)
    info = libtrib.client_info(space.client)
    assert min(info.datagrams_sent, info.datagrams_received) >= 20, "also with a home in another rack"
    answers = ""
    while "ny" not in answers or not libtrib.client_info(space.client).datagrams_resent:
        for status, result in pipeline(space, [b"k"] * 100):
            assert status == Status.OK
            answers += "y" if result.yes else "n"
    print(json.dumps([began, time.monotonic(), len(answers), answers.count("y")]))


@in_lab("--hosts 4 --leaves 2 --workers 2 --loss 5")
def test_hosts_on_lossy_links_together_keep_to_the_limit():
    run("tribctl program load ratelimit rate=40 burst=1000")  # on the home alone
    lines = run(["trib-lab", "each", "--", *script(compete_for_tokens)]).stdout.splitlines()
    began, ended, asked, granted = zip(*map(json.loads, lines), strict=True)
    assert 1000 < sum(granted) <= 1000 + 40 * (max(ended) - min(began))
    assert counters().items() >= {"calls": sum(asked), "granted": sum(granted)}.items()


def call_across_loads():
    """A key's count goes down by one with each answer, and starts again only with a new load."""
    space, keys, left, loads = open_space(), [b"%d" % (i % 8) for i in range(200)], {}, 0
    while loads < 10:
        for key, (status, result) in zip(keys, pipeline(space, keys), strict=True):
            assert status in (Status.OK, Status.NOT_FOUND)
            if status == Status.OK:
                left[key] = (left[key] if result.found else 10**9) - 1
                loads += key == b"0" and not result.found
                assert result.yes and int(result.reply) == left[key]


@pytest.mark.sanitize
def test_loading_and_unloading_under_traffic(tmp_path):
    load = f"tribctl program load ratelimit rate=1 burst={10**9} {DAY}"
    with LocalHome(tmp_path / "state"), background(script(call_across_loads)) as caller:

        def is_done():
            run(f"{load}; {load} --replace; tribctl program unload ratelimit")
            return caller.poll() is not None

        wait_for(is_done, "the caller to see ten loads", 120)
        assert caller.returncode == 0, caller.stderr.read()

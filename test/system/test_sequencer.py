"""Sequences and ordered multicast, and the example that is built on it."""

import re
from contextlib import ExitStack

import pytest
from homes import LOST, LabHome, await_row, everywhere, refusal, row, stopped, trib

from harness import background, in_lab, run


@everywhere()
def test_numbers_have_no_gaps_and_never_go_back(home, tmp_path):
    assert [trib("seq next ids"), trib("seq next ids 10"), trib("seq next ids")] == ["1", "2 11", "12"]
    assert run([*home.on(3), "trib", "seq", "next", "ids"]).stdout == "13\n"
    assert [trib("seq next other"), trib("seq next ids --space volatile")] == ["1", "1"]
    assert trib("seq last ids") == trib("seq advance ids 5") == "13"
    for used in (2**31 - 1, 2**32 - 1, 2**63 - 1):
        assert trib(f"seq advance ids {used}") == str(used)
        assert trib("seq next ids") == str(used + 1)
    assert trib(f"seq next other {2**32}") == f"2 {2**32 + 1}"
    assert row("sequence", "other")["last"] == 2**32 + 1

    last = {"ids": 2**63, "other": 2**32 + 1, "ids --space volatile": 1}
    for _ in range(2):
        home.restart()
        for name in last:
            before, last[name] = last[name], int(trib(f"seq next {name}"))
            assert last[name] > before
    assert trib("seq next other") == str(last["other"] + 1)


@everywhere("--hosts 1")
def test_a_sequence_ends_and_does_not_wrap(home, tmp_path):
    trib(f"seq advance ids {2**64 - 4}")
    assert "ids" in refusal("seq next ids 9")
    assert trib("seq next ids") == str(2**64 - 3)
    home.restart()
    assert "ids" in refusal("seq next ids 9")


@pytest.mark.sanitize
@everywhere("--hosts 4 --leaves 2 --loss 3")
def test_all_subscribers_see_one_order(home, tmp_path):
    def start(host, *words):
        return stack.enter_context(background([*home.on(host), "trib", *words]))

    with ExitStack() as stack:
        subscribers = [start(host, "subscribe", "--count", 300, "news") for host in range(4)]
        await_row("topic", "news", subscribers=4)
        publishers = {host: start(host, "publish", "news") for host in (0, 2, 3)}
        for host, publisher in publishers.items():
            publisher.stdin.write("".join(f"{host}.{index}\n" for index in range(100)))
            publisher.stdin.flush()
        sent = {
            int(stamp): f"{host}.{index}"
            for host, publisher in publishers.items()
            for index, stamp in enumerate(publisher.communicate("", 60)[0].split())
        }
        expected = "".join(f"{stamp}\t{sent[stamp]}\n" for stamp in range(1, 301))
        assert [subscriber.communicate("", 60) for subscriber in subscribers] == [(expected, "")] * 4
    assert row("topic", "news")["last"] == 300
    assert trib("subscribe --from 300 --count 1 news") == f"300\t{sent[300]}"


@in_lab("""--hosts 2 --setting 'topic_history="4K"'""")
def test_a_subscriber_that_falls_behind_is_told_what_it_missed():
    with background([*LabHome().on(1), "trib", "subscribe", "news"]) as subscriber:
        await_row("topic", "news", subscribers=1)
        with stopped(subscriber.pid):
            trib("publish news", stdin="".join(f"{stamp:01000}\n" for stamp in range(1, 1001)))
        seen = []
        while seen[-1:] != [1000]:
            stamp, text = subscriber.stdout.readline().split()
            assert int(stamp) == int(text)
            seen.append(int(stamp))
        subscriber.terminate()
        gaps = re.findall(r"missed stamps (\d+) to (\d+): the switch no longer", subscriber.stderr.read())
    missed = [stamp for first, last in gaps for stamp in range(int(first), int(last) + 1)]
    assert missed
    assert seen == sorted(seen)
    assert sorted(seen + missed) == list(range(1, 1001))

    oldest = row("topic", "news")["oldest"]
    late = run("trib subscribe --from 1 --count 1 news", status=LOST)
    assert f"missed stamps 1 to {oldest - 1}:" in late.stderr
    assert late.stdout.startswith(f"{oldest}\t")


@everywhere("--hosts 1")
def test_a_subscriber_goes_on_after_a_crash(home, tmp_path):
    with background("exec trib subscribe --from 1 --count 2 news") as subscriber:
        assert trib("publish", "news", "a\x1b[2J\n\\é") == "1"
        assert subscriber.stdout.readline() == "1\ta\\x1b[2J\\x0a\\x5cé\n"
        home.restart()
        stamp = int(trib("publish", "news", "x" * 2048))
        output, errors = subscriber.communicate("", 30)
    assert output == f"{stamp}\t{'x' * 2048}\n"
    assert f"missed stamps 2 to {stamp - 1}: the switch has restarted" in errors
    assert "2048" in refusal(["publish", "news", "x" * 2049], 2)
    assert "line 1 has more than 2048 bytes" in refusal("publish news", stdin="x" * 9999)


@everywhere("--hosts 4 --leaves 2 --loss 2")
def test_the_replicas_of_the_example_agree(home, tmp_path):
    with ExitStack() as stack:
        replicas = [stack.enter_context(background([*home.on(h), "replicated-kv", "kv"])) for h in range(3)]
        for host, replica in enumerate(replicas):
            replica.stdin.write("".join(f"set k{key} from {host}\n" for key in range(20)))
            replica.stdin.flush()
        for replica in replicas:
            assert [replica.stdout.readline() for _ in range(20)] == ["ok\n"] * 20
        tables = {replica.communicate("dump\n", 30)[0] for replica in replicas}
    (table,) = tables
    assert dict(re.findall(r"^k(\d+) from ([012])$", table, re.MULTILINE)).keys() == set(map(str, range(20)))
    newcomer = run([*home.on(3), "replicated-kv", "kv"], stdin="dump\nset k1 new\nget k1\nget x\n")
    assert newcomer.stdout == table + "ok\nnew\n(none)\n"
    assert row("topic", "kv")["last"] == 3 * 21 + 4

"""Keys and spaces, through `trib atomic`."""

import os
import pty
import subprocess

import pytest
from homes import LOST, NO, UNKNOWN, LabHome, LocalHome, everywhere, refusal, row, trib

from harness import background, in_lab, run, tribctl, wait_for

OPERATORS = {
    "faa": lambda old, x: old + x,
    "fasub": lambda old, x: old - x,
    "faor": lambda old, x: old | x,
    "faand": lambda old, x: old & x,
    "fanand": lambda old, x: ~(old & x),
    "faxor": lambda old, x: old ^ x,
}


def signed(number):
    return (number + 2**63) % 2**64 - 2**63


@everywhere()
def test_integer_operators(home, tmp_path):
    for name, compute in OPERATORS.items():
        value = 0
        for operand in (2**63 - 1, -6, 2**31 + 12):
            assert trib(f"atomic {name} {name} {operand}") == str(value)
            value = signed(compute(value, operand))
        assert run([*home.on(3), "trib", "atomic", "READ", name]).stdout == f"{value}\n"
    assert row("space", "default")["keys"] == len(OPERATORS)

    assert trib("atomic casub stock 1 ge 1", status=NO) == "0"
    refusal("atomic read stock", NO)
    trib("atomic write stock 5")
    for words, old, status in [
        ("casub stock 5 >= 5", 5, 0),
        ("casub stock 1 ge 1", 0, NO),
        ("casub stock 2 eq 0", 0, 0),
        ("caadd stock 9 = 2", -2, NO),
        ("caadd stock 9 le -3", -2, NO),
        ("caadd stock 9 <= 0", -2, 0),
        ("faxor stock 0xffffffffffffffff", 7, 0),
        ("read stock", -8, 0),
    ]:
        assert trib(f"atomic {words}", status=status) == str(old)


@pytest.mark.sanitize
@everywhere()
def test_values_expiry_and_listing(home, tmp_path):
    assert "there is no key" in refusal("atomic cas k a b", NO)
    trib("atomic create k first")
    assert trib("atomic create k second", status=NO) == trib("atomic cas k other b", status=NO) == "first"
    trib("atomic cas k first word")
    assert "integer" in refusal("atomic faa k 1")
    assert trib("atomic read k") == "word"
    trib("atomic delete k")
    refusal("atomic delete k", NO)
    trib("atomic", "write", "empty", "")
    assert trib("atomic read empty") == ""

    (tmp_path / "bytes").write_bytes(bytes(range(256)) * 4)
    run(f"trib atomic write {'k' * 255} <{tmp_path}/bytes")
    run(f"trib atomic read {'k' * 255} | head -c -1 | cmp - {tmp_path}/bytes")
    assert row("key", "k" * 255)["size_bytes"] == 1024

    for key in ("job/b", "job/a", "job/\n\x1b", "jo"):
        trib("atomic", "write", key, "x")
    trib("atomic write --ttl 8640000 job/long x")
    trib("atomic faa --ttl 0.3 job/short 1")
    wait_for(lambda: run("trib atomic read job/short", status=None).returncode == NO, "the key to expire")
    assert trib("atomic list job/").split("\n") == ["job/\\x0a\\x1b", "job/a", "job/b", "job/long"]
    home.restart()
    assert 8_639_000_000 < row("key", "job/long")["ttl_ms"] <= 8_640_000_000
    assert len(trib("atomic list").split("\n")) == 7
    assert trib("atomic faa job/short 1") == "0"


@pytest.mark.sanitize
def test_bytes_stay_text_on_a_terminal(tmp_path):
    with LocalHome(tmp_path / "state"):
        run(r"printf 'a\033[2J\0\377é' | trib atomic write k")
        ours, theirs = pty.openpty()
        subprocess.run(["trib", "atomic", "read", "k"], stdout=theirs, check=True)
        assert os.read(ours, 100).decode().rstrip() == r"a\x1b[2J\x00\xffé"
        assert "\x1b" not in refusal(["atomic", "read", "\x1b[2J"], NO)


@pytest.mark.sanitize
def test_wrong_usage_is_refused_without_a_switch():
    for words, complaint in {
        "atomic": "usage",
        "atomic swap k": "unknown operator",
        "atomic faa k": "faa KEY N",
        "atomic read k x": "read KEY",
        "atomic faa k 1.5": "whole number",
        "atomic faa k 0x": "whole number",
        f"atomic faa k {2**63}": "whole number",
        "atomic caadd k 1 gt 0": "eq, ge or le",
        f"atomic read {'k' * 256}": "1 to 255",
        f"atomic write k {'v' * 1025}": "1024",
        "atomic read k --ttl 1": "--ttl",
        "atomic write k v --ttl 0": "--ttl",
        "seq next": "usage",
        "seq back s 1": "usage",
        "seq advance s": "usage",
        "seq next s 0": "COUNT",
        "seq next s -1": "COUNT",
        f"seq advance s {2**64}": "USED",
        "subscribe --from 0 t": "--from",
        "publish": "usage",
        "lock l": "-- CMD",
        "lock l --": "-- CMD",
        "lock l true": "unexpected",
        "lock --timeout soon l -- true": "seconds",
    }.items():
        assert complaint in refusal(words, 2)
    assert "1024" in run("trib atomic write k </dev/zero", status=2).stderr


@everywhere()
def test_a_crash_keeps_durable_keys_and_reports_volatile_ones_lost(home, tmp_path):
    trib("atomic write gone x")
    trib("atomic delete gone")
    for space in ("default", "volatile"):
        assert run(f"trib atomic faa n 7 --space {space}").stderr == ""
    generation = trib("atomic generation --space volatile")
    assert trib(f"atomic read n --space volatile --generation {generation}") == "7"
    assert tribctl("state")[0]["commits"] >= 3
    home.restart()

    assert trib("atomic list") == "n"
    assert trib("atomic read n") == "7"
    assert "restart" in refusal(f"atomic faa n 1 --space volatile --generation {generation}", LOST)
    assert "lost its keys" in refusal("atomic read n --space volatile", NO)
    assert "lost its keys" in run("trib atomic faa n 1 --space volatile").stderr


@everywhere("--hosts 1")
def test_an_outcome_that_a_crash_hid_is_called_unknown(home, tmp_path):
    with background("exec trib publish news") as publisher:
        print("first", file=publisher.stdin, flush=True)
        assert publisher.stdout.readline() == "1\n"
        home.kill()
        print("second", file=publisher.stdin, flush=True)
        home.start()
        output, errors = publisher.communicate("", 30)
        assert (publisher.returncode, output) == (UNKNOWN, "")
        assert "outcome unknown" in errors


SPACES = 'spaces=({name="far"; home="10.77.255.2";}, {name="fast"; durable=false; home="10.77.255.101";})'


@pytest.mark.parametrize("spaces", [SPACES], ids=["three homes"])
@in_lab("--hosts 4 --leaves 2 --tenant a --tenant default --setting '{spaces}'")
def test_every_rack_reaches_each_space_at_its_one_home(spaces):
    homes = {"default": "leaf0", "far": "leaf1", "fast": "spine0"}
    for space, home in homes.items():
        counted = run(f"trib-lab each -- trib atomic faa n 1 --space {space}").stdout
        assert sorted(counted.split()) == ["0", "1", "2", "3"]
        assert [key["space"] for key in tribctl("key", home)] == [space]
    refusal("atomic read n --tenant a", NO)
    assert "nowhere" in refusal("atomic read n --space nowhere")

    run("trib-lab kill leaf1")
    assert "10.77.255.2" in refusal("atomic read n --space far --timeout 0.5")
    assert trib("atomic read n") == "4"
    run("trib-lab start leaf1")
    assert run([*LabHome().on(3), "trib", "atomic", "read", "n", "--space", "far"]).stdout == "4\n"

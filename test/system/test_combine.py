"""`trib combine`, on loopback and across the lab's fabrics."""

import codecs
import random
import re
import signal
from collections import Counter
from contextlib import ExitStack
from pathlib import Path

import pytest
from combines import row_of
from jobs import on_loopback, wait_until_freed
from libtrib import in_threads

from harness import background, in_lab, run, tribctl, wait_for

TEXT = "größe\t1\n\n日本 語😀\t-20\n  \t\ngröße\t 300 \n\t4000\n"
TOTALS = {"größe": 301, "日本 語😀": -20, "": 4000}


def combine(tmp_path, contents, options=""):
    """One rank for each file's bytes. None stands for a file that is missing."""

    def as_rank(rank):
        path = tmp_path / f"part{rank}"
        path.unlink(missing_ok=True)
        if contents[rank] is not None:
            path.write_bytes(contents[rank])
        return run(f"trib combine --rank {rank} --size {len(contents)} {options} {path}", status=None)

    return in_threads(as_rank, range(len(contents)))


def lines_of(results):
    assert [(result.returncode, result.stderr) for result in results] == [(0, "")] * len(results)
    return sorted(line for result in results for line in result.stdout.splitlines())


@pytest.mark.sanitize
@on_loopback()
def test_it_reads_what_people_have(tmp_path):
    forms = [
        TEXT.encode(),
        TEXT.rstrip("\n").replace("-", "\N{MINUS SIGN}").encode(),
        codecs.BOM_UTF8 + TEXT.replace("\n", "\r\n").encode(),
        TEXT.replace("\n", "\t\r").encode(),
        TEXT.replace("\n", "\n\ufeff").encode(),
        codecs.BOM_UTF16_LE + TEXT.replace("\n", "\r\n").encode("utf-16-le"),
        codecs.BOM_UTF16_BE + TEXT.encode("utf-16-be"),
    ]
    expected = sorted(f"{key}\t{len(forms) * total}" for key, total in TOTALS.items())
    assert lines_of(combine(tmp_path, [*forms, b""])) == expected
    assert row_of("combine", "ended")["records_merged"] == 4 * len(forms) - len(TOTALS)

    for options, text, result in (
        ("--op count", b"a b\na b\nc\n", ["a b\t4", "c\t2"]),
        ("--op count", b"a\tignored\n", ["a\t2"]),
        ("--op distinct", b"a\tb\na\tb\na\n", ["a", "a\tb"]),
        ("--op sum,count,max --type f64", b"k\t0.25\t-1e3\nk\t1\t-inf\n", ["k\t2.5\t4\t-1000"]),
        (
            "--op min,xor,or,and --type f64,i64,i64,i64",
            b"k\t0\t1\t1\t7\nk\t-0\t2\t4\t5\n",
            ["k\t-0\t0\t5\t5"],
        ),
        ("--op max --receivers 1", b"k\t9223372036854775807\n", ["k\t9223372036854775807"]),
    ):
        assert lines_of(combine(tmp_path, [text, text], options)) == result, options


@pytest.mark.sanitize
@on_loopback()
def test_it_names_the_line_of_anything_else(tmp_path):
    for line, words in (
        (b"key 5", "has no value"),
        (b"key\t", "has no value"),
        (b"key\tfive", '"five" is not a number'),
        (b'"key"\t"1"', "without quoting"),
        (b"key\t1.5", "use --type f64"),
        (b"key\t1,000", "is ambiguous"),
        (b"key\t9223372036854775808", "does not fit 64 bits"),
        (b"key\t1\t2", "has 2 values after the key, but line 1 has 1"),
        (b"gr\xf6\xdfe\t1", "is not UTF-8"),
        (b"k\0e\0y\0\t1", "has a NUL"),
        (b"k" * 65536 + b"\t1", "the limit is 65535"),
        (b"k" * 200_000, "is longer than"),
    ):
        good, bad = combine(tmp_path, [b"a\t1\n", b"a\t1\r\n\r\n" + line + b"\r\n"])
        assert (good.returncode, bad.returncode, good.stdout, bad.stdout) == (1, 1, "", "")
        assert "part1, line 3: " in bad.stderr and words in bad.stderr
        assert "rank 1 closed the combine before it had finished sending" in good.stderr
    good, bad = combine(tmp_path, [b"a\t1\n", None])
    assert "rank 1" in good.stderr and "cannot open" in bad.stderr
    results = combine(tmp_path, [b"big\t9223372036854775807\n", b"big\t1\n"], "--receivers 1")
    assert results[0].returncode == 1 and 'the key "big" does not fit' in results[0].stderr
    for options, words in (
        ("--op avg", "must be one of sum"),
        ("--op sum,", "must be one of sum"),
        ("--type f32", "must be i64 or f64"),
        ("--op xor --type f64", "takes i64"),
        ("--op sum,min,max --type i64,f64", "one for each operator"),
        ("--receivers 2", "cannot have 2 receivers"),
    ):
        assert words in run(f"trib combine --rank 0 --size 1 {options}", status=2).stderr


@on_loopback()
def test_a_reader_that_has_had_enough_harms_no_other_rank():
    def has_met_the_closed_pipe(process):
        status = Path(f"/proc/{process.pid}/status").read_text()
        pending = int(re.search(r"SigPnd:\s*(\w+)", status)[1], 16)
        return pending >> (signal.SIGPIPE - 1) & 1 or process.poll() is not None

    command = "exec trib combine --size 2 --rank {} --op or,or,or,or --timeout 60"
    # These are short on the wire, and their lines are more than stdio's buffer holds.
    lines = {f"{key}" + f"\t{-(2**48)}" * 4 for key in range(200)}
    with background(command.format(0)) as cut, background(f"{command.format(1)} <<<'{min(lines)}'") as late:
        wait_for(lambda: row_of("combine", "active")["waiting_for"], "rank 1 to finish sending")
        late.send_signal(signal.SIGSTOP)
        try:
            cut.stdout.close()
            cut.stdin.write("\n".join(lines))
            cut.stdin.close()
            wait_for(lambda: has_met_the_closed_pipe(cut), "rank 0 to print")
            assert cut.poll() is None
        finally:
            late.send_signal(signal.SIGCONT)
        printed, errors = late.communicate()
        assert (late.returncode, errors) == (0, "")
        assert set() < set(printed.splitlines()) < lines
        assert cut.wait() == -signal.SIGPIPE


@pytest.mark.sanitize
@in_lab("--hosts 6 --leaves 3 --mtu 1500,9000,1500 --workers 2,1,1,1 --pool 1M --loss 1")
def test_every_level_of_a_lossy_tree_merges_in_small_tables(tmp_path):
    draw, expected = random.Random(1), Counter()
    for rank in range(6):
        records = [(f"word{int(200_000 ** draw.random())}", draw.randint(-999, 999)) for _ in range(60_000)]
        (tmp_path / str(rank)).write_text("".join(f"{key}\t{value}\n" for key, value in records))
        for key, value in records:
            expected[key] += value
    printed = run(["trib-lab", "each", "-n", "--", "sh", "-c", f"trib combine {tmp_path}/$TRIB_RANK"]).stdout
    assert sorted(printed.splitlines()) == sorted(f"{key}\t{total}" for key, total in expected.items())
    rows = [row_of("combine", "ended", switch) for switch in ("leaf0", "leaf1", "leaf2", "spine0")]
    assert all(0 < row["records_merged"] == row["records_in"] - row["records_out"] for row in rows)
    assert 6 * 60_000 - sum(row["records_merged"] for row in rows) > len(
        expected
    )  # the tables were too small
    assert sum(row["tx_resent"] for row in tribctl("connection", "spine0")) > 0


@in_lab("--hosts 2 --leaves 2")
def test_a_crash_or_a_death_fails_every_rank():
    def errors_after(name, mishap):
        command = f"exec trib-lab on {{}} -- trib combine --group {name} --timeout 2"
        with ExitStack() as stack:
            ranks = [stack.enter_context(background(command.format(rank))) for rank in range(2)]
            for rank in ranks:
                rank.stdin.write("".join(f"key{number % 100}\t1\n" for number in range(30_000)))
                rank.stdin.flush()
            wait_for(lambda: row_of(name, "active")["records_merged"], "records to be merged")
            mishap(ranks)
            outcomes = [(*rank.communicate(), rank.returncode) for rank in ranks]
        assert all(printed == "" and status for printed, _, status in outcomes)
        return [error for _, error, _ in outcomes]

    for switch in ("spine0", "leaf1"):
        for error in errors_after(switch, lambda _, switch=switch: run(f"trib-lab restart {switch}")):
            assert f"switch {switch} " in error and "run it again" in error
    assert "rank 1 died" in errors_after("death", lambda ranks: ranks[1].kill())[0]
    for switch in ("leaf0", "leaf1", "spine0"):
        wait_until_freed(switch)

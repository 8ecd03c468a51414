"""Programs' operators by name."""

import math

import numpy as np
import pytest

import trib
from harness import BUILD, ROOT, background, run

TERMS = [[1e100, 0.1, 1.0], [1.0, 0.2, 2**-53], [-1e100, 0.3, 5e-324]]  # a row for each rank
SUMS = [math.fsum(column) for column in zip(*TERMS, strict=True)]


@pytest.fixture(scope="module")
def odd(tmp_path_factory):
    path = tmp_path_factory.mktemp("programs") / "odd.so"
    run(
        [
            "cc",
            "-shared",
            "-fPIC",
            f"-I{ROOT}/client/include",
            "-o",
            path,
            ROOT / "test/system/odd_operators.c",
        ]
    )
    return path


@pytest.fixture(scope="module")
def switch(odd):
    programs = ["--program", "exactsum", "--program", odd]
    with background(
        ["tribd", "--local", *programs, "--", "sh", "-c", "echo $TRIB_SWITCH; exec cat"]
    ) as process:
        yield process.stdout.readline().strip()
        process.communicate("", 30)


@pytest.fixture(autouse=True)
def program_path(monkeypatch):
    monkeypatch.setenv("TRIB_PROGRAM_PATH", str(BUILD / "programs"))


def test_reductions(together, odd):
    def be(client, place):
        rank = place["rank"]
        with client.join(operators=["exactsum", f"{odd}:stats"], **place) as group:
            data, share, stats = np.array(TERMS[rank]), np.zeros(1), np.zeros((2, 3), np.int64)
            group.reduce_scatter(data, share, "exactsum")
            group.start.allreduce(data, "exactsum").wait()
            assert (data.tolist(), share[0]) == (SUMS, SUMS[rank])
            numbers = np.array([rank, -rank], np.int16)
            group.reduce(numbers, "stats", out=stats, root=1)
            assert rank != 1 or stats.tolist() == [[3, 3, 2], [3, -3, 0]]
            for phrase, *arguments in (
                ("holds f32, but exactsum takes f64", np.zeros(2, np.float32), "exactsum"),
                ("results of stats are not like its inputs", numbers, "stats"),
                ("no operator 'chain'; choose from .*exactsum, stats", numbers, "chain"),
            ):
                with pytest.raises(trib.ArgumentError, match=phrase):
                    group.allreduce(*arguments)

    together(3, be)


def test_combine(together, odd):
    def be(client, place):
        with client.combine([f"{odd}:stats", "exactsum", "count"], receivers=1, **place) as combine:
            combine.send(
                (str(key), (place["rank"], term, 0)) for key, term in enumerate(TERMS[place["rank"]])
            )
            combine.finish()
            return dict(combine), combine.info().records_merged

    expected = {str(key).encode(): (3, 3, 2, total, 3) for key, total in enumerate(SUMS)}
    assert together(3, be)[0] == (expected, 6)


def test_an_operator_that_this_host_lacks(client):
    with pytest.raises(trib.ArgumentError, match='cannot load the operator "nosuch"'):
        client.join(job="j", rank=0, size=1, operators=["nosuch"])

"""The benchmark harness: its arithmetic, and that its parts fit together. No speed is asserted."""

import json
import sys
from dataclasses import replace

import pytest

from harness import ROOT, run
from tribbench import growth, report
from tribbench.case import BenchError, Case, Ratio, measure
from tribbench.clients import Run, totals
from tribbench.coordination import measure_once
from tribbench.probes import Workload, ceiling_gbps, open_mpi, tributary
from tribbench.scenarios import completed_by


def bench(*words, **how):
    return run([sys.executable, "-m", "tribbench", *words], env={"PYTHONPATH": f"{ROOT}/test/bench"}, **how)


def test_runs_alternate_and_medians_meet_or_miss_their_floors():
    values = iter([9.0, 1.0, 2.0, 4.0, 3.0, 2.0])
    ratios = [
        Ratio("high", "a", "b", at_least=1.5, aim=2),
        Ratio("low", "a", 4.0, at_most=0.5),
        Ratio("x", "b", "a"),
    ]
    outcome = measure(Case("c", "t", [lambda: {"a": next(values)}, lambda: {"b": next(values)}], ratios), 3)
    assert [(f.median, f.min, f.max) for f in outcome.figures] == [(3, 2, 9), (2, 1, 4)]
    assert [(v.value, v.met) for v in outcome.ratios] == [(1.5, True), (0.75, False), (2 / 3, None)]
    assert not outcome.passed()
    assert "at most 0.5: MISSED" in report.text(outcome)
    assert "at least 1.5: met; aim 2: not reached" in report.text(outcome)
    assert replace(outcome, ratios=outcome.ratios[:1]).passed()


def test_a_fault_in_a_probe_fails_only_its_case():
    outcome = measure(Case("c", "t", [lambda: {"a": 1 / 0}]), 1)
    assert not outcome.passed()
    assert "ZeroDivisionError" in outcome.error


def test_the_ceiling_leaves_out_headers():
    assert ceiling_gbps(500, 1500) == pytest.approx(0.47556, abs=1e-5)
    assert ceiling_gbps(500, 9000) == pytest.approx(0.49589, abs=1e-5)


def test_a_job_must_span_the_measured_interval():
    assert completed_by([1.0, 2.0, 6.0], 3.0) == 2.25
    for outside in (0.5, 6.5):
        with pytest.raises(BenchError):
            completed_by([1.0, 2.0, 6.0], outside)


def test_both_sides_can_be_measured():
    work, notes = Workload("--hosts 2 --rate 1gbit", 8, iterations=3), {}
    outcome = measure(Case("c", "t", [tributary(work, ""), open_mpi(work, notes)], notes=notes), 1)
    assert outcome.error is None
    assert [figure.name for figure in outcome.figures if figure.median > 0] == ["Tributary us", "Open MPI us"]
    assert "Open MPI's algorithm" in notes


def test_a_scenario_runs_and_is_saved_as_json(tmp_path):
    result = bench("fabric", "--case", "restart", "--runs", 1, "--json", "--output", tmp_path / "out")
    assert result.stdout == (tmp_path / "out").read_text()
    figures = {
        figure["name"]: figure["median"] for figure in json.loads(result.stdout)["cases"][0]["figures"]
    }
    assert figures.keys() == {"pause ms"}
    assert min(figures.values()) > 0


def test_a_case_that_fails_is_reported(tmp_path):
    result = bench("--case", "latency", "--switch-options=--workers 0", "--output", tmp_path / "o", status=1)
    assert "failed or missed a floor: allreduce latency, encryption latency" in result.stderr
    assert "FAILED" in result.stdout
    assert "from 1 to 16" in result.stdout
    assert "choose from tree" in bench("fabric", "--case", "latency", status=2).stderr


def test_many_groups_can_be_measured(monkeypatch):
    monkeypatch.setattr(growth, "FABRIC", "--hosts 2")
    (groups,) = (case for case in growth.cases("") if case.name == "groups")
    readings = groups.probes[0]()
    assert readings.keys() == {"join, 10 groups us", "8 bytes, 10 groups us", "64 KiB, 10 groups us"}
    assert min(readings.values()) > 0


def test_clients_are_totalled():
    reports = [
        {"requests": 150, "hand_overs": 4, "round_us": [9.0] * 147 + [70.0] * 3},
        {"requests": 50, "hand_overs": 2, "round_us": [1.0] * 50},
    ]
    assert totals(reports, 2) == {"requests/s": 100, "hand-overs/s": 3, "P50 us": 9, "P99 us": 70}


@pytest.mark.parametrize(
    "work",
    [
        Run("sequence", depth=64),
        Run("durable", names=50),
        Run("volatile", "lock"),
        Run("volatile", "hold", names=50),
    ],
    ids=lambda work: f"{work.server}-{work.work}",
)
def test_coordination_can_be_measured(work, tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", f"{ROOT}/test/bench")
    readings = measure_once(replace(work, clients=2, seconds=0.3), "", tmp_path)
    assert readings["requests/s"] > 0
    assert (readings["hand-overs/s"] > 0) == (work.work == "lock")
    assert (readings.get("bytes each", 0) > 0) == (work.names > 1)

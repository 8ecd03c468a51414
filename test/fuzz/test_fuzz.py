"""Runs each libFuzzer target from its seeds: briefly and repeatably, or for FUZZ_SECONDS."""

import os
import re

import pytest
from seeds import SEEDS

from harness import BUILD, run

SECONDS = int(os.environ.get("FUZZ_SECONDS", "0"))
PROGRAMS = {
    "wire": {"collectives": 40, "encrypted": 15, "combine": 30, "spaces": 30, "messages": 5000},
    "switch": {"frames": 5000, "lldp": 5000, "state": 500, "configuration": 500, "requests": 1000},
    "dataplane": {"dispatch": 2000},
    "ctl": {"replies": 2000, "matrix": 2000, "hosts": 300, "fabric": 1000},
    "topology": {"reports": 3000},
    "programs": {"statsd": 5000, "match": 2000},
    "client": {
        "client-file": 2000,
        "environment": 2000,
        "key-file": 1000,
        "numbers": 1000,
        "records": 2000,
        "options": 2000,
        "listing": 2000,
    },
}  # the inputs of a short run
FOLDER = BUILD / "test/fuzz"


def test_no_target_is_left_out():
    for program, targets in PROGRAMS.items():
        assert run([FOLDER / f"fuzz-{program}"], status=2).stdout.split() == list(targets)


@pytest.mark.parametrize(
    ("program", "target"), [(program, target) for program in PROGRAMS for target in PROGRAMS[program]]
)
def test_target(program, target, tmp_path):
    corpus = BUILD / "corpus" / target if SECONDS else tmp_path
    corpus.mkdir(parents=True, exist_ok=True)
    for number, seed in enumerate(SEEDS[target]):
        (corpus / f"seed{number}").write_bytes(seed)
    runs = PROGRAMS[program][target]
    length = [f"-max_total_time={SECONDS}"] if SECONDS else ["-seed=1", f"-runs={runs}"]
    options = ["-max_len=8192", "-timeout=60", "-close_fd_mask=3", f"-artifact_prefix={BUILD}/{target}-"]
    command = [FOLDER / f"fuzz-{program}", f"--target={target}", *length, *options, corpus]
    result = run(command, status=None, timeout=SECONDS + 300)
    assert result.returncode == 0, result.stderr[-6000:]
    done = re.search(r"^#(\d+)\s+DONE\s+cov: (\d+)", result.stderr, re.MULTILINE)
    assert int(done[1]) >= (1 if SECONDS else runs)
    print(f"{target}: {done[1]} inputs, {done[2]} edges")

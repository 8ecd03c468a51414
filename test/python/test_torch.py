"""The torch.distributed backend, on lab hosts and under torchrun."""

import contextlib
import io
import itertools
import os
import re
import runpy
import subprocess
import sys
from functools import partial
from pathlib import Path

import pytest

from harness import ROOT, in_lab, run, tribctl
from manual.pages import examples

IN_LAB = {"PYTHONPATH": ":".join(str(ROOT / folder) for folder in ("test", "test/bench", "test/lab"))}


def train(backend, crash_at=None):
    """Runs the example as one rank. Rank 0 kills the switch after a step, while the others begin the next."""
    from torch.optim.optimizer import register_optimizer_step_post_hook

    steps = itertools.count(1)

    def crash(*_):
        if next(steps) == crash_at and os.environ["RANK"] == "0":
            run("trib-lab kill")
            subprocess.Popen(["trib-lab", "start"])

    register_optimizer_step_post_hook(crash)
    sys.argv = ["ddp.py", "--backend", backend]
    with contextlib.redirect_stdout(io.StringIO()) as output:
        runpy.run_path(str(ROOT / "examples/ddp.py"), run_name="__main__")
    return output.getvalue()


def losses_and_weights(output):
    return [float(loss) for loss in re.findall(r"loss (.*)", output)], re.findall(r"weights (.*)", output)


def check_the_example(on_hosts):
    def job(*arguments):
        return losses_and_weights("".join(on_hosts(4, partial(train, *arguments))))

    losses, weights = job("trib")
    assert len(weights) == 4 and len(set(weights)) == 1
    assert losses[-1] < losses[0] / 3
    assert tribctl("group")[-1]["in_bytes"] > 4 * 40 * 4 * 256 * 256, "the switch summed the gradients"
    assert losses == pytest.approx(job("gloo")[0], abs=1e-5)
    assert job("trib") == (losses, weights)
    assert job("trib", 15) == (losses, weights)
    assert [group["epoch"] for group in tribctl("group")] == [2]
    documented, _ = losses_and_weights(examples("pytorch.md", "console")[0])
    assert losses == pytest.approx(documented, abs=1e-4)


@in_lab("--hosts 4", env={**IN_LAB, "OMP_NUM_THREADS": "1"}, timeout=280)
def test_collectives_and_the_example():
    """One test, since the import of PyTorch is most of its cost."""
    import torch._dynamo  # noqa: F401
    import torch_checks

    from torch_ranks import on_hosts

    assert on_hosts(4, torch_checks.run_all) == ["trib"] * 4
    (world,) = [group for group in tribctl("group") if group["name"].startswith("default_pg")]
    assert world["state"] == "ended" and world["operations"] > 600
    check_the_example(on_hosts)


def test_torchrun_restarts_the_example_in_the_docs(tmp_path):
    """Rank 1 dies in the first attempt. The second neither imports trib nor destroys its group."""
    script = examples("pytorch.md", "python")[0].replace("dist.destroy_process_group()", "")
    crash = """
import os, sys
if os.environ["TORCHELASTIC_RESTART_COUNT"] == "0":
    dist.barrier()
    if dist.get_rank() == 1:
        os._exit(1)
    dist.barrier()
dist.all_reduce(torch.ones(1 << 20), async_op=True)
sys.stdout.write("done\\n")
"""
    assert "import trib" not in script
    (tmp_path / "sum.py").write_text(script + crash)
    torchrun = f"{Path(sys.executable).parent}/torchrun --nproc-per-node 2 --max-restarts 1 {tmp_path}/sum.py"
    result = run(
        ["trib-lab", "--hosts", "1", "--", "sh", "-c", f"{torchrun} && tribctl --json group show"],
        timeout=280,
    )
    assert result.stdout.count("[3.0, 3.0]") == 4 and result.stdout.count("done") == 2
    assert len(set(re.findall(r'"default_pg-\w+"', result.stdout))) == 2
    assert result.stdout.count('"ended"') == 1, "the second attempt left its group at exit"

"""torch_job.py HOSTS BACKEND[:WIRE]...: the inside of `./run bench torch`. Prints medians in ms, as JSON."""

import hashlib
import json
import os
import statistics
import sys
import time
from collections.abc import Callable
from functools import partial
from typing import Any

import torch
import torch._dynamo  # the optimizer imports it, and it is better done once than by each rank
import torch.distributed as dist
from torch import nn

from torch_ranks import on_hosts

ELEMENTS = 4 << 20
WIDTH, LAYERS, BATCH = 1024, 4, 32
WARMUP, TIMED = 2, 5  # DDP settles its buckets in the second step


def median_ms(
    timed: Callable[[], object], before: Callable[[], object], after: Callable[[], object]
) -> float:
    """A call's time is the slowest rank's, from a barrier."""
    seconds = torch.zeros(WARMUP + TIMED, dtype=torch.float64)
    for i in range(len(seconds)):
        before()
        dist.barrier()
        began = time.perf_counter()
        timed()
        seconds[i] = time.perf_counter() - began
        dist.barrier()
        after()
    dist.all_reduce(seconds, dist.ReduceOp.MAX)
    return float(1000 * statistics.median(seconds[WARMUP:].tolist()))


def all_reduce_ms() -> float:
    """The values are small integers, whose sums even bf16 holds exactly."""
    rank, size = dist.get_rank(), dist.get_world_size()
    pattern, tensor = (torch.arange(ELEMENTS) % 13).float(), torch.empty(ELEMENTS)
    expected = pattern * size + sum(range(size))

    def check() -> None:
        if not torch.equal(tensor, expected):
            raise RuntimeError("all_reduce gave a wrong sum")

    return median_ms(lambda: dist.all_reduce(tensor), lambda: torch.add(pattern, rank, out=tensor), check)


def training() -> dict[str, Any]:
    torch.manual_seed(dist.get_rank())
    model = nn.Sequential(*(part for _ in range(LAYERS) for part in (nn.Linear(WIDTH, WIDTH), nn.Tanh())))
    parallel = nn.parallel.DistributedDataParallel(model)
    optimizer = torch.optim.SGD(model.parameters(), lr=10)
    inputs = torch.randn(BATCH, WIDTH)

    def step(module: nn.Module) -> None:
        optimizer.zero_grad()
        nn.functional.mse_loss(module(inputs), inputs).backward()
        optimizer.step()

    step_ms = median_ms(partial(step, parallel), int, int)
    weights = hashlib.sha256(nn.utils.parameters_to_vector(model.parameters()).detach().numpy()).hexdigest()
    loss = nn.functional.mse_loss(model(inputs), inputs).item()
    with parallel.no_sync():
        alone_ms = median_ms(partial(step, parallel), int, int)
    return {"step": step_ms, "alone": alone_ms, "loss": loss, "weights": weights}


def measure(variant: str) -> dict[str, Any]:
    backend, _, os.environ["TRIB_TORCH_WIRE"] = variant.partition(":")
    dist.init_process_group(backend)
    readings = {"all_reduce": all_reduce_ms(), **training()}
    dist.destroy_process_group()
    return readings


def main(hosts: str, *variants: str) -> None:
    torch.set_num_threads(1)
    results = {}
    for variant in variants:
        ranks = on_hosts(int(hosts), partial(measure, variant))
        if len({readings.pop("weights") for readings in ranks}) != 1:
            sys.exit(f"with {variant} the ranks ended with different weights")
        results[variant] = ranks[0]
    print(json.dumps(results))


if __name__ == "__main__":
    main(*sys.argv[1:])

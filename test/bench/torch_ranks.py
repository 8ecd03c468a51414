"""Runs a function as a rank on each of a lab's first hosts, with the variables that torchrun would set.

The ranks are forks of the caller, because importing PyTorch costs each process seconds of CPU.
"""

import itertools
import multiprocessing
import os
import traceback
from collections.abc import Callable
from multiprocessing.connection import Connection, wait
from typing import Any, TypeVar

from triblab import kernel

T = TypeVar("T")
TIMEOUT_S = 200

_ports = itertools.count(29500)


def _be_rank(rank: int, size: int, port: int, function: Callable[[], object], parent: Connection) -> None:
    kernel.become(f"h{rank}")
    os.environ.update(RANK=str(rank), WORLD_SIZE=str(size), MASTER_ADDR="h0", MASTER_PORT=str(port))
    try:
        parent.send((True, function()))
    except BaseException:
        parent.send((False, traceback.format_exc()))


def on_hosts(size: int, function: Callable[[], T]) -> list[T]:
    """The ranks' results. The first failure ends all of them."""
    context, port = multiprocessing.get_context("fork"), next(_ports)
    ranks: dict[Any, int] = {}
    processes, results = [], {}
    try:
        for rank in range(size):
            ours, theirs = context.Pipe(duplex=False)
            processes.append(context.Process(target=_be_rank, args=(rank, size, port, function, theirs)))
            processes[-1].start()
            theirs.close()
            ranks[ours] = rank
        while ranks:
            ready: list[Any] = wait(ranks, TIMEOUT_S)
            if not ready:
                raise TimeoutError(f"ranks {list(ranks.values())} still ran after {TIMEOUT_S} s")
            rank = ranks.pop(ready[0])
            succeeded, results[rank] = ready[0].recv()
            if not succeeded:
                raise RuntimeError(f"rank {rank} failed:\n{results[rank]}")
    finally:
        for process in processes:
            process.kill()
            process.join()
    return [results[rank] for rank in range(size)]

"""A name for the switch's group that no earlier attempt of the job has used.

torchrun's store outlives a restart, the nodes' restart counts differ, and a worker may die at any step of
this. So no key that an earlier attempt wrote can be trusted: a rank believes only an answer to its own random
question, and rank 0 answers until each rank has confirmed the new name.
"""

import secrets
import time
from datetime import timedelta

import torch.distributed as dist

POLL_S = 0.005


def fresh_name(store: dist.Store, rank: int, size: int, label: str, timeout: timedelta) -> str:
    token = secrets.token_hex(8)
    if rank == 0:
        name = f"{label.encode()[:64].decode(errors='ignore')}-{token}"
        _announce(store, name, size, timeout)
        return name
    store.set(f"trib/question/{rank}", token)
    store.wait([f"trib/answer/{token}"], timeout)
    name = bytes(store.get(f"trib/answer/{token}")).decode()
    store.set(f"trib/{name}/{rank}", "confirmed")
    return name


def _announce(store: dist.Store, name: str, size: int, timeout: timedelta) -> None:
    deadline = time.monotonic() + timeout.total_seconds()
    missing = list(range(1, size))
    while missing := [rank for rank in missing if not store.check([f"trib/{name}/{rank}"])]:
        if time.monotonic() > deadline:
            raise dist.DistStoreError(f"trib: ranks {missing} did not join the group within {timeout}")
        for rank in missing:
            if store.check([f"trib/question/{rank}"]):
                store.set(f"trib/answer/{store.get(f'trib/question/{rank}').decode()}", name)
        time.sleep(POLL_S)

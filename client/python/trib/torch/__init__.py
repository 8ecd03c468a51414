"""The torch.distributed backend "trib". PyTorch finds it through an entry point, so it needs no import."""

import torch
import torch.distributed as dist

from ._backend import Backend
from ._reduction import Options

__all__ = ["Backend", "Options", "register"]


def register() -> None:
    """What the entry point calls. It is needed by hand only where the package's metadata is missing."""
    accelerator = torch.accelerator.current_accelerator()
    devices = ["cpu", accelerator.type] if accelerator else ["cpu"]
    dist.Backend.register_backend("trib", Backend, extended_api=True, devices=devices)

"""Tensors as the flat host memory that libtrib works on: their own if that will do, else a copy."""

from collections.abc import Sequence
from typing import Any

import torch

from .._errors import ArgumentError
from .._libtrib import ffi

Tensors = Sequence[torch.Tensor]


def memory(flat: torch.Tensor) -> Any:
    """A buffer that keeps the storage alive. Tensor.numpy() would forbid the resizing that FSDP does."""
    if not flat.nbytes:
        return bytearray()
    storage = flat.untyped_storage()
    return ffi.buffer(ffi.gc(ffi.cast("char *", flat.data_ptr()), lambda _: storage), flat.nbytes)


def is_plain(tensor: torch.Tensor) -> bool:
    return bool(tensor.is_cpu and tensor.is_contiguous() and not tensor.is_conj() and not tensor.is_neg())


class Stage:
    """Some tensors, one after another, in `flat`."""

    def __init__(self, tensors: Tensors, *, load: bool, private: bool = False) -> None:
        for tensor in tensors:
            if tensor.layout != torch.strided or tensor.is_meta or tensor.is_quantized:
                kind = "meta" if tensor.is_meta else "quantized" if tensor.is_quantized else tensor.layout
                raise ArgumentError(f"this collective takes dense tensors, not {kind} ones")
            if tensor.dtype != tensors[0].dtype:
                raise ArgumentError(f"one list holds both {tensors[0].dtype} and {tensor.dtype}")
        self._tensors = tensors
        self._copied = private or len(tensors) > 1 or not is_plain(tensors[0])
        self.flat = tensors[0]
        if self._copied:
            self.flat = torch.empty(sum(map(torch.numel, tensors)), dtype=self.flat.dtype, device="cpu")
        if self._copied and load:
            for tensor, part in self._parts():
                part.copy_(tensor.detach())

    def _parts(self) -> list[tuple[torch.Tensor, torch.Tensor]]:
        parts = self.flat.split([tensor.numel() for tensor in self._tensors])
        return [(tensor, part.view(tensor.shape)) for tensor, part in zip(self._tensors, parts, strict=True)]

    def memory(self) -> Any:
        return memory(self.flat)

    def store(self) -> None:
        """Hidden from autograd, like a write through the pointer. Call it in inference mode."""
        if not self._copied:
            return
        for tensor, part in self._parts():
            tensor.data.copy_(part)
        for device in {tensor.device for tensor in self._tensors if not tensor.is_cpu}:
            torch.accelerator.synchronize(device)

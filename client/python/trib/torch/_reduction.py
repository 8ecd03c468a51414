"""PyTorch's dtypes and ReduceOps as the switch's types and operators."""

import os
from dataclasses import dataclass
from typing import Literal

import torch
from torch.distributed import ReduceOp

from .._arguments import choose
from .._buffers import DType, Op
from .._errors import ArgumentError

Wire = Literal["f32", "bf16", "f16"]
WIRE_VARIABLE = "TRIB_TORCH_WIRE"
NARROWED_FROM = 1024  # elements. Smaller tensors would gain nothing, and are often losses and counts

_WIRES: dict[str, DType] = {"f32": "f32", "bf16": "f32-as-bf16", "f16": "f32-as-f16"}
_FLOATS: dict[torch.dtype, DType] = {
    torch.float16: "f16",
    torch.bfloat16: "bf16",
    torch.float32: "f32",
    torch.float64: "f64",
}
_INTEGERS: dict[torch.dtype, DType] = {
    torch.int8: "i8",
    torch.int16: "i16",
    torch.int32: "i32",
    torch.int64: "i64",
    torch.uint8: "u8",
    torch.uint16: "u16",
    torch.uint32: "u32",
    torch.uint64: "u64",
}
_COMPLEX_OPS: dict[str, Op] = {"SUM": "sum", "AVG": "avg", "PREMUL_SUM": "sum"}
_FLOAT_OPS: dict[str, Op] = {**_COMPLEX_OPS, "PRODUCT": "prod", "MIN": "min", "MAX": "max"}
_INTEGER_OPS: dict[str, Op] = {
    "SUM": "sum",
    "AVG": "sum",
    "PRODUCT": "prod",
    "MIN": "min",
    "MAX": "max",
    "BAND": "band",
    "BOR": "bor",
    "BXOR": "bxor",
}
_BOOL_OPS: dict[str, Op] = {
    "SUM": "lor",
    "PRODUCT": "land",
    "MIN": "land",
    "MAX": "lor",
    "BAND": "land",
    "BOR": "lor",
    "BXOR": "lxor",
}


@dataclass(frozen=True)
class Options:
    """For `pg_options`. All ranks of a group must agree."""

    wire: Wire | None = None
    """How sums and averages of large float32 tensors travel. None: as TRIB_TORCH_WIRE says, else "f32"."""


def wire_type(options: object) -> DType:
    if isinstance(options, Options) and options.wire is not None:
        return choose("wire format", options.wire, _WIRES)
    return choose(
        f"{WIRE_VARIABLE} called", os.environ.get(WIRE_VARIABLE, "").strip().lower() or "f32", _WIRES
    )


class Reduction:
    """`op` and `dtype` are for the switch. The host multiplies before, or divides after, if it must."""

    def __init__(self, dtype: torch.dtype, elements: int, reduce_op: ReduceOp, wire: DType) -> None:
        name = reduce_op.op.name
        self.dtype, ops = _kind(dtype)
        if name not in ops:
            raise ArgumentError(f"ReduceOp.{name} does not take {dtype}; that takes {', '.join(ops)}")
        self.op = ops[name]
        self.factor = reduce_op.factor if name == "PREMUL_SUM" else None
        self.divides = name == "AVG" and self.op == "sum"
        self.needs_host = self.divides or self.factor is not None
        if self.dtype == "f32" and self.op in ("sum", "avg") and elements >= NARROWED_FROM:
            self.dtype = wire


def _kind(dtype: torch.dtype) -> tuple[DType, dict[str, Op]]:
    if dtype in _FLOATS:
        return _FLOATS[dtype], _FLOAT_OPS
    if dtype in _INTEGERS:
        return _INTEGERS[dtype], _INTEGER_OPS
    if dtype == torch.bool:
        return "u8", _BOOL_OPS
    if dtype.is_complex:
        return _FLOATS[dtype.to_real()], _COMPLEX_OPS
    raise ArgumentError(f"{dtype} can be moved but not reduced; convert it to bfloat16 or float32")

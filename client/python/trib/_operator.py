"""The reduction operators of programs, loaded into this process by name."""

import os
from dataclasses import dataclass

from ._arguments import text
from ._handle import check
from ._libtrib import ffi, lib

_STRUCT_CODES = {"i8": "b", "i16": "h", "i32": "i", "i64": "q", "u16": "H", "u32": "I", "u64": "Q"}
_STRUCT_CODES |= {"f16": "e", "f32": "f", "f64": "d"}


@dataclass(frozen=True)
class Element:
    """An operator's input or output: `size` bytes, which are a row of `dtype`."""

    dtype: str
    size: int

    @property
    def layout(self) -> str:
        """For `struct`, as the values of a combine's record. A row of bytes is one `bytes`."""
        code = _STRUCT_CODES.get(self.dtype)
        row = f"{self.size * 8 // int(self.dtype[1:])}{code}" if code else f"{self.size}s"
        return row + "x" * (-self.size % 8)


class Operator:
    """Loads "NAME", or "PROGRAM:NAME" if the program has another name or is given by its path."""

    def __init__(self, source: str) -> None:
        place = ffi.new("trib_op *")
        check(lib.trib_op_load(text("the operator", os.fsencode(source)), place))
        info = lib.trib_op_describe(place[0])
        self.codes: tuple[int, int] = info.input_type, place[0]
        self.name: str = ffi.string(info.name).decode()
        self.input = Element(ffi.string(lib.trib_type_name(info.input_type)).decode(), info.input_size)
        self.output = Element(ffi.string(lib.trib_type_name(info.output_type)).decode(), info.output_size)

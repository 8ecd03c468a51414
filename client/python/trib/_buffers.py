"""Arrays and other buffers as libtrib takes them: in place, or refused with the reason."""

import re
import sys
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, Literal, Protocol, TypeAlias

from ._arguments import Pointer, choose, constants
from ._errors import ArgumentError
from ._libtrib import ffi, lib
from ._operator import Element, Operator


class _Array(Protocol):
    """Before Python 3.12, NumPy's types do not say that an array is a buffer."""

    @property
    def __array_interface__(self) -> Any: ...


if TYPE_CHECKING:
    import typing_extensions

    Buffer: TypeAlias = typing_extensions.Buffer | _Array
else:
    Buffer = object

DType = Literal[
    "i8",
    "i16",
    "i32",
    "i64",
    "u8",
    "u16",
    "u32",
    "u64",
    "f16",
    "bf16",
    "f32",
    "f64",
    "f32-as-f16",
    "f32-as-bf16",
]
TYPES = constants(DType)

_KINDS = {"bhilqn": "i", "BHILQNc": "u", "efd": "f", "?": "bool", ("Zf", "Zd"): "complex"}
_KIND_OF_CODE = {code: kind for codes, kind in _KINDS.items() for code in codes}
_FOREIGN_ORDERS = ">!" if sys.byteorder == "little" else "<"
RAW = "u8"  # what bytes, bytearray and mmap hold, so it may stand for anything


class View:
    """A buffer, which can be neither freed nor resized while this exists."""

    def __init__(self, what: str, buffer: Any, writable: bool) -> None:
        try:
            view = memoryview(buffer)
        except (TypeError, ValueError, BufferError) as error:
            raise ArgumentError(
                f"{what} is no buffer ({error}); pass an array of numbers, or bytes"
            ) from None
        with view:
            codes = re.sub(r":[^:]*:", "", view.format) if ":" in view.format else view.format
            _refuse_unusable(what, view, codes, writable)
            self.what = what
            self.format = view.format
            self.size = view.nbytes
            self.item_size = view.itemsize
        kind = _KIND_OF_CODE.get(codes.lstrip("@=<>!"))
        self.element = f"{kind}{8 * self.item_size}" if kind else codes
        self.pointer: Pointer = ffi.from_buffer(buffer, require_writable=writable)

    def expect(self, size: int, reason: str) -> None:
        if self.size != size:
            raise ArgumentError(f"{self.what} has {self.size} bytes, but needs {size}: {reason}")

    def expect_elements_of(self, other: "View") -> None:
        if self.element != other.element and RAW not in (self.element, other.element):
            raise ArgumentError(
                f"{self.what} holds {self.element}, but {other.what} holds {other.element}; convert one"
            )


def _refuse_unusable(what: str, view: memoryview, codes: str, writable: bool) -> None:
    if not view.c_contiguous:
        raise ArgumentError(f"{what} is not contiguous in C order; pass numpy.ascontiguousarray() of it")
    if writable and view.readonly:
        raise ArgumentError(f"{what} is read-only, but the result goes there; pass a writable buffer")
    if "O" in codes:
        raise ArgumentError(f"{what} holds Python objects, which mean nothing to another process")
    if view.itemsize > 1 and any(order in codes for order in _FOREIGN_ORDERS):
        raise ArgumentError(f"{what} is byte-swapped; pass array.astype(array.dtype.newbyteorder('='))")


Op = Literal[
    "sum", "prod", "min", "max", "avg", "land", "lor", "lxor", "band", "bor", "bxor", "minloc", "maxloc"
]
OPS = constants(Op)
_NO_PROGRAMS: dict[str, Operator | None] = dict.fromkeys(OPS)

# As in NumPy, the sum of truth values is their "or".
_BOOL_OPS = {"sum": "lor", "max": "lor", "prod": "land", "min": "land"}
_BOOL_OPS |= {f"{kind}{op}": f"l{op}" for kind in "lb" for op in ("and", "or", "xor")}
_COMPLEX_PARTS = {"complex64": "f32", "complex128": "f64"}


class Reduction:
    """The type and operator that libtrib is given for a buffer, and the bytes that one element takes."""

    def __init__(self, data: View, op: str, dtype: str | None, programs: Mapping[str, Operator]) -> None:
        self._data = data
        self._program = choose(
            "operator", op, {**dict.fromkeys(OPS), **programs} if programs else _NO_PROGRAMS
        )
        if self._program:
            self._adopt(self._program, dtype)
            return
        name, own_op = (dtype, op) if dtype is not None else _infer(data, op)
        self.codes = choose("dtype", name, TYPES), OPS[own_op]
        self.element_size: int = lib.trib_element_size(*self.codes)
        if not self.element_size:
            raise ArgumentError(f"the operator {op} does not take {name}")
        if dtype and data.element != RAW and not _can_hold(data, dtype, self.element_size):
            raise ArgumentError(f"{data.what} holds {data.element}, which cannot be read as {dtype} for {op}")
        self.item_size = max(self.element_size, data.item_size)

    def _adopt(self, program: Operator, dtype: str | None) -> None:
        if dtype not in (None, program.input.dtype):
            raise ArgumentError(f"the operator {program.name} takes {program.input.dtype}, not {dtype}")
        _expect_rows(self._data, program.input, f"{program.name} takes")
        self.codes = program.codes
        self.element_size = self.item_size = program.input.size

    def expect_result(self, target: View, data_size: int, reason: str) -> None:
        """Checks the buffer for the result of so many bytes of the data."""
        if not self._program:
            target.expect_elements_of(self._data)
            target.expect(data_size, reason)
            return
        name, given, got = self._program.name, self._program.input, self._program.output
        if target is self._data and given != got:
            raise ArgumentError(f"the results of {name} are not like its inputs; pass `out`")
        _expect_rows(target, got, f"{name} gives")
        target.expect(data_size // given.size * got.size, reason)

    @property
    def result_size(self) -> int:
        return self._program.output.size if self._program else self.element_size

    def count(self, view: View, element_size: int = 0) -> int:
        size = element_size or self.element_size
        if view.size % size:
            raise ArgumentError(f"{view.what} has {view.size} bytes, but an element takes {size}")
        return view.size // size


def _expect_rows(view: View, element: Element, deed: str) -> None:
    """An array of records fits if each is one element."""
    records = view.item_size == element.size and ":" in view.format
    if not records and RAW not in (view.element, element.dtype) and view.element != element.dtype:
        raise ArgumentError(f"{view.what} holds {view.element}, but {deed} {element.dtype}")


def _can_hold(data: View, dtype: str, element_size: int) -> bool:
    """Integers and records may carry the bits of any type of their size, but floats are what they are."""
    if data.element in TYPES and data.element.startswith("f"):
        return data.element == dtype.partition("-")[0] and data.item_size == element_size
    return data.item_size == element_size and data.element not in _COMPLEX_PARTS


def _infer(data: View, op: str) -> tuple[str, str]:
    if op.endswith("loc"):
        raise ArgumentError(
            f"{op} takes records of a value and an int32 index; name the value's type by dtype="
        )
    if data.element in TYPES:
        return data.element, op
    if data.element == "bool8" and op in _BOOL_OPS:
        return "u8", _BOOL_OPS[op]
    if data.element in _COMPLEX_PARTS and op in ("sum", "avg"):
        return _COMPLEX_PARTS[data.element], op
    raise ArgumentError(f"{data.what} holds {data.element}, which the operator {op} does not take")

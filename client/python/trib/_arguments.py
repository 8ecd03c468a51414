"""Python values as libtrib takes them. What C would cut short or wrap is refused here."""

import dataclasses
import math
import operator
from collections.abc import Mapping
from typing import Any, TypeVar, get_args

from ._errors import ArgumentError
from ._libtrib import ffi, lib

T = TypeVar("T")
Data = str | bytes | bytearray | memoryview
Pointer = Any  # cffi's objects have no static types

RANK = range(1 << 31)
I64 = range(-(1 << 63), 1 << 63)
U64 = range(1 << 64)


def constants(names: object, prefix: str = "TRIB_") -> dict[str, int]:
    """trib.h's number for each string of a Literal."""
    return {name: getattr(lib, prefix + name.upper().replace("-", "_")) for name in get_args(names)}


def choose(what: str, name: str, table: Mapping[str, T]) -> T:
    if not isinstance(name, str) or name not in table:
        raise ArgumentError(f"there is no {what} {name!r}; choose from {', '.join(table)}")
    return table[name]


def integer(what: str, value: Any, allowed: range) -> int:
    try:
        number = operator.index(value)
    except TypeError:
        raise ArgumentError(f"{what} must be an integer, not {value!r}") from None
    if number not in allowed:
        raise ArgumentError(f"{what} must be from {allowed[0]} to {allowed[-1]}, not {number}")
    return number


def milliseconds(what: str, seconds: float, most: int = lib.TRIB_FOREVER - 1) -> int:
    if not 0 <= seconds <= most / 1000:
        raise ArgumentError(f"{what} must be from 0 to {most // 1000} seconds, or None, not {seconds}")
    return min(math.ceil(seconds * 1000), most)


def timeout_ms(seconds: float | None) -> int:
    return int(lib.TRIB_FOREVER) if seconds in (None, math.inf) else milliseconds("the timeout", seconds or 0)


def setting_ms(what: str, seconds: float | None, most: int = lib.TRIB_FOREVER - 1) -> int:
    """For a field in which 0 means that it is not set."""
    if seconds == 0:
        raise ArgumentError(f"{what} must be more than 0 seconds, or None")
    return 0 if seconds is None else milliseconds(what, seconds, most)


def octets(what: str, value: Data) -> bytes:
    try:
        return value.encode() if isinstance(value, str) else bytes(memoryview(value))
    except UnicodeEncodeError:
        raise ArgumentError(f"{what} {value!r} has no UTF-8 form") from None
    except TypeError:
        raise ArgumentError(f"{what} must be str or bytes, not {type(value).__name__}") from None


def text(what: str, value: Data) -> bytes:
    encoded = octets(what, value)
    if b"\0" in encoded:
        raise ArgumentError(f"{what} {value!r} must not hold a NUL")
    return encoded


class Struct:
    """One of trib.h's growing structs, with the memory that it points to. A field given as None stays 0."""

    def __init__(self, kind: str, **fields: object) -> None:
        self._values = {
            name: ffi.new("char[]", value) if isinstance(value, bytes) else value
            for name, value in fields.items()
            if value is not None
        }
        self.pointer: Pointer = ffi.new(f"{kind} *", {"struct_size": ffi.sizeof(kind), **self._values})

    def read(self, kind: type[T]) -> T:
        """As a dataclass whose fields have the same names."""
        values = {}
        for field in dataclasses.fields(kind):  # type: ignore[arg-type]
            value = getattr(self.pointer, field.name)
            if field.type is str:
                value = ffi.string(value).decode(errors="replace")
            values[field.name] = bool(value) if field.type is bool else value
        return kind(**values)


def optional_text(what: str, value: str | None) -> bytes | None:
    return None if value is None else text(what, value)

"""Records that the switch merges by key on their way to the rank that owns the key."""

import struct
import threading
from collections import deque
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import accumulate, islice
from typing import Any, Literal, Self

from ._arguments import Data, Pointer, Struct, constants, integer, octets
from ._errors import ArgumentError, ClosedError, Error
from ._handle import Handle, check
from ._libtrib import ffi, lib
from ._operator import Operator

Field = Literal["sum", "count", "min", "max", "and", "or", "xor", "sum-f64", "min-f64", "max-f64"]
Values = float | bytes | Sequence[float | bytes]
Record = tuple[bytes, tuple[Any, ...]]  # an int for each field, or a float for the f64 ones

_FIELDS = constants(Field, "TRIB_FIELD_")
BATCH = 1024


@dataclass(frozen=True)
class CombineInfo:
    records_sent: int
    bytes_sent: int
    records_received: int
    bytes_received: int
    records_merged: int  # of those sent to this rank, how many the switches merged away; known at the end
    bytes_spilled: int
    merged_key_max: int


def _field(name: str, partial: object) -> tuple[int, str, str]:
    """Its number, and how `struct` lays out what is sent and what is received."""
    missing = f"there is no field {name!r}; choose from {', '.join(_FIELDS)}"
    if not isinstance(name, str):
        raise ArgumentError(missing)
    if name in _FIELDS:
        layout = "d" if name.endswith("f64") else "q"
        return _FIELDS[name], layout, layout
    try:
        program = Operator(name)
    except ArgumentError as error:
        raise ArgumentError(f"{missing}, or a program's operator ({error})") from None
    if partial:
        raise ArgumentError(f"only libtrib can finish the merge of {program.name}; leave out partial=True")
    return program.codes[1], program.input.layout, program.output.layout


class Combine(Handle):
    """See Client.combine(). Every rank sends and finishes; iterating gives this rank's partition."""

    _kind = "combine"
    _waits_for_ranks = True

    def __init__(self, client: Handle, group: Struct, fields: Sequence[str], **settings: object) -> None:
        super().__init__(client)
        names: Sequence[str] = [fields] if isinstance(fields, str) else fields
        chosen = [_field(name, settings.get("partial")) for name in names]
        codes = ffi.new("trib_field[]", [code for code, _, _ in chosen])
        options = Struct("trib_combine_options", fields=codes, field_count=len(names), **settings)
        self._names = ", ".join(names)
        self._values = struct.Struct("".join(sent for _, sent, _ in chosen))
        self._results = struct.Struct("".join(received for _, _, received in chosen))
        self._received: deque[Record] = deque()
        self._receiver = threading.Lock()  # libtrib's records last only until the next receive
        self._open(lib.trib_combine_open, group.pointer, options.pointer)
        self.rank: int = self._use(lib.trib_combine_rank)
        self.size: int = self._use(lib.trib_combine_size)

    def send(
        self, records: Iterable[tuple[Data, Values]] | Mapping[Any, Values], receiver: int | None = None
    ) -> None:
        """Sends pairs of a key and its values, or its one value. Waits while the way ahead is full.

        All ranks must send equal keys to one receiver; by default it is the one that receiver_of() names.
        """
        to = lib.TRIB_BY_HASH if receiver is None else integer("the receiver", receiver, range(self.size))
        rest = iter(records.items() if isinstance(records, Mapping) else records)
        while batch := [self._pack(key, values) for key, values in islice(rest, BATCH)]:
            self._send(batch, to)

    def _pack(self, key: Data, values: Any) -> tuple[bytes, bytes]:
        row = values if hasattr(values, "__len__") and not isinstance(values, bytes) else [values]
        try:
            return octets("a key", key), self._values.pack(*row)
        except struct.error as error:
            raise ArgumentError(
                f"the key {key!r} has {values!r} for the fields ({self._names}): {error}"
            ) from None

    def _send(self, batch: list[tuple[bytes, bytes]], receiver: int) -> None:
        keys = ffi.new("char[]", b"".join(key for key, _ in batch))
        fields = self._values.size // 8
        values = ffi.new("trib_value[]", len(batch) * fields)
        ffi.buffer(values)[:] = b"".join(packed for _, packed in batch)
        starts = accumulate((len(key) for key, _ in batch), initial=0)
        records = [(keys + next(starts), len(key), values + i * fields) for i, (key, _) in enumerate(batch)]
        self._call(lib.trib_combine_send, ffi.new("trib_record[]", records), len(batch), receiver)

    def finish(self) -> None:
        """Says that this rank has no more to send. Every rank must, also one that sent nothing."""
        self._call(lib.trib_combine_finish)

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> Record:
        with self._receiver:
            if not self._received:
                self._use(self._receive)
            if not self._received:
                raise StopIteration
            return self._received.popleft()

    def _receive(self, pointer: Pointer) -> None:
        records, count = ffi.new("trib_record[]", BATCH), ffi.new("size_t *")
        try:
            check(lib.trib_combine_receive(pointer, records, BATCH, count))
            for record in records[0 : count[0]]:
                values = self._results.unpack(ffi.buffer(record.values, self._results.size))
                self._received.append((ffi.buffer(record.key, record.key_size)[:], values))
        except Error:
            raise
        except BaseException:
            lib.trib_combine_abort(pointer)  # what follows would lack the records that were being copied
            raise

    def receiver_of(self, key: Data) -> int:
        data = octets("the key", key)
        return self._use(lambda pointer: int(lib.trib_combine_receiver_of(pointer, data, len(data))))

    def abort(self) -> None:
        """Makes the combine fail on all ranks, and closes it."""
        with suppress(ClosedError):
            self._call(lib.trib_combine_abort)
        self._abandon()

    def info(self) -> CombineInfo:
        return self._info(lib.trib_combine_get_info, CombineInfo)

    def _free(self, pointer: Pointer) -> int:
        return int(lib.trib_combine_close(pointer))

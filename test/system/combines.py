"""trib.h's combine through ctypes. Records are (key, value, ...) with keys as bytes."""

import ctypes as c
import itertools

import numpy as np
from libtrib import call, connect, do, group_options, in_threads, last_error

from harness import tribctl, wait_for

SUM, COUNT, MIN, MAX, AND, OR, XOR, SUM_F64, MIN_F64, MAX_F64 = range(1, 11)
BY_HASH = -1
OVERFLOW = 18
RECORD = np.dtype([("key", np.uintp), ("key_size", np.uintp), ("values", np.uintp)])
_names = (f"combine{number}" for number in itertools.count())


class Options(c.Structure):
    _fields_ = (
        ("struct_size", c.c_size_t),
        ("fields", c.POINTER(c.c_int)),
        ("field_count", c.c_size_t),
        ("receivers", c.c_int),
        ("partial", c.c_int),
        ("memory", c.c_size_t),
        ("spill_directory", c.c_char_p),
    )


class Info(c.Structure):
    _fields_ = (
        ("struct_size", c.c_size_t),
        ("records_sent", c.c_uint64),
        ("bytes_sent", c.c_uint64),
        ("records_received", c.c_uint64),
        ("bytes_received", c.c_uint64),
        ("records_merged", c.c_uint64),
        ("bytes_spilled", c.c_uint64),
        ("merged_key_max", c.c_uint32),
    )


class Failed(Exception):
    def __init__(self, status):
        super().__init__(last_error())
        self.status = status


def check(name, *arguments):
    if status := call(f"combine_{name}", *arguments):
        raise Failed(status)


class Rank:
    def __init__(self, client, name, rank, size, fields=(SUM,), **options):
        self.name, self.handle = name, c.c_void_p()
        self.row = np.dtype([(f"v{i}", "f8" if field >= SUM_F64 else "i8") for i, field in enumerate(fields)])
        wanted = Options(c.sizeof(Options), (c.c_int * len(fields))(*fields), len(fields), **options)
        check("open", client, c.byref(group_options(name, rank, size)), c.byref(wanted), c.byref(self.handle))

    def _send(self, keys, sizes, values, receiver):
        records = np.empty(len(sizes), RECORD)
        records["key"] = keys.ctypes.data + np.cumsum(sizes) - sizes
        records["key_size"] = sizes
        records["values"] = values.ctypes.data + np.arange(len(sizes)) * self.row.itemsize
        check("send", self.handle, records, c.c_size_t(len(records)), receiver)

    def send(self, records, receiver=BY_HASH):
        keys = np.frombuffer(b"".join(record[0] for record in records) + b".", np.uint8)
        sizes = np.array([len(record[0]) for record in records], int)
        self._send(keys, sizes, np.array([record[1:] for record in records], self.row), receiver)

    def send_numbers(self, numbers):
        """Each number is an 8-byte key with the value 1."""
        keys = np.ascontiguousarray(numbers, np.int64)
        self._send(keys, np.full(len(keys), 8), np.ones(len(keys), np.int64), BY_HASH)

    def finish(self):
        check("finish", self.handle)

    def batches(self):
        records, count = np.empty(4096, RECORD), c.c_size_t(1)
        while count.value:
            check("receive", self.handle, records, c.c_size_t(len(records)), c.byref(count))
            yield records[: count.value]

    def receive(self):
        return [
            (c.string_at(key, size), *self._values(values))
            for batch in self.batches()
            for key, size, values in batch.tolist()
        ]

    def _values(self, address):
        return (
            np.frombuffer(c.string_at(address, self.row.itemsize), self.row)[0].item()
            if self.row.names
            else ()
        )

    def receive_numbers(self, limit):
        """After send_numbers(): the totals by key."""
        parts = [(_gather(batch["key"]), _gather(batch["values"])) for batch in self.batches() if len(batch)]
        keys, values = (np.concatenate(part) for part in zip(*parts, strict=True))
        return np.bincount(keys, values, limit)

    def info(self):
        info = Info(c.sizeof(Info))
        do("combine_get_info", self.handle, c.byref(info))
        return info

    def close(self):
        check("close", self.handle)


def _gather(addresses):
    """The 64-bit integers at these addresses."""
    low = int(addresses.min())
    span = (c.c_char * (int(addresses.max()) - low + 8)).from_address(low)
    return np.ndarray(len(span) - 7, np.int64, span, strides=1)[addresses - low]


def open_ranks(size, client=None, **how):
    """All ranks of a new combine, each on a client of its own unless one is given."""
    name = next(_names)
    return in_threads(lambda rank: Rank(client or connect(), name, rank, size, **how), range(size))


def row_of(name, state, switch=None):
    """Waits until `tribctl group show` has this combine in this state."""

    def find():
        return next((r for r in tribctl("group", switch) if (r["name"], r["state"]) == (name, state)), None)

    return wait_for(find, f"{name} to be {state}")

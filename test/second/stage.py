"""One rank's part in a row of chunks, and the ways to lay blocks out in one."""

import struct
from collections.abc import Mapping
from typing import NamedTuple

DECLINES, TILE, TO_ONE, TO_OTHERS, OPENS = 0x1000, 0x2000, 0x4000, 0x6000, 0x8000
DESCRIPTOR_SIZE = TILE_HEADER_SIZE = 16


class Part(NamedTuple):
    """Some bytes of a payload, which continue the block from `source`."""

    source: int
    start: int
    size: int


def divide_up(amount: int, unit: int) -> int:
    return -(-amount // unit)


def bands(ranks: range, most: int) -> list[range]:
    width = divide_up(len(ranks), divide_up(len(ranks), most))
    return [ranks[start : start + width] for start in range(0, len(ranks), width)]


class Stage:
    """`fold` is the code of the reduction, or 0 if bytes are only moved."""

    def __init__(self, rank: int, chunk_size: int, descriptor: bytes, fold: int, element: int) -> None:
        self.rank, self.chunk_size, self.descriptor = rank, chunk_size, descriptor
        self.fold, self.element = fold, element
        self.room = chunk_size - DESCRIPTOR_SIZE - TILE_HEADER_SIZE
        self.length = 0
        self.sends: dict[int, tuple[int, bytes]] = {}  # code and payload
        self.receives: dict[int, list[Part]] = {}

    def open(self, code: int = 0, data: bytes = b"") -> None:
        self.sends[0] = OPENS | code, self.descriptor + data
        self.receives[0] = [Part(self.rank, DESCRIPTOR_SIZE, len(data))]
        self.length = 1

    def cut(self, size: int, even: bool = True) -> list[slice]:
        step, least = self.chunk_size, divide_up(size, self.chunk_size)
        if even and 2 <= least <= 16:
            counts = range(least, least + least // 2 + 1)
            step = next((size // count for count in counts if size // self.element % count == 0), step)
        return [slice(start, min(start + step, size)) for start in range(0, size, step)]

    def carry(self, code: int, size: int, data: bytes | None, source: int | None, even: bool = True) -> None:
        """Appends a block. This rank sends it if it has `data`, and receives it if there is a `source`."""
        if self.fold and source is None:
            code |= DECLINES
        for piece in self.cut(size, even):
            if data is not None:
                self.sends[self.length] = code, data[piece]
            if source is not None:
                self.receives[self.length] = [Part(source, 0, piece.stop - piece.start)]
            self.length += 1

    def tile(
        self, rows: list[range], columns: list[range], size: int, own: Mapping[int, bytes] | bytes
    ) -> None:
        """Tiles the stage with blocks of `size`. `own` has this rank's for each target, or one for all."""
        rank, copies = self.rank, isinstance(own, bytes)
        padded = (
            DESCRIPTOR_SIZE + TILE_HEADER_SIZE + len(rows[0]) * size
            if min(len(rows), len(columns)) > 1
            else 0
        )
        self.length = len(rows) * len(columns)
        for chunk in range(self.length):
            diagonal, row = divmod(chunk, len(rows))
            sources, targets = rows[row], columns[(row + diagonal) % len(columns)]
            prefix = b"" if chunk else self.descriptor
            prefix += struct.pack(
                "!6H3xB", sources[0], len(sources), targets[0], len(targets), size, padded, copies
            )
            blocks, senders = [], []
            if rank in sources:
                blocks = (
                    [own] if isinstance(own, bytes) else [own[n] for n in targets if self.fold or n != rank]
                )
            if rank in targets:
                senders = [rank] if self.fold else [n for n in sources if n != rank]
            if blocks or not chunk:
                payload = prefix + b"".join(block.ljust(size, b"\0") for block in blocks)
                self.sends[chunk] = TILE | self.fold | (0 if chunk else OPENS), payload.ljust(padded, b"\0")
            if senders or not chunk:
                self.receives[chunk] = [Part(n, len(prefix) + i * size, size) for i, n in enumerate(senders)]

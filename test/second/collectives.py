"""The plan of each collective. Data is bytes, and a list of blocks or sizes has one for each rank."""

import itertools
import struct
from collections import defaultdict
from collections.abc import Mapping, Sequence
from enum import IntEnum
from typing import NamedTuple

import xxhash

from second.group import Group
from second.stage import DESCRIPTOR_SIZE, TO_ONE, TO_OTHERS, Part, Stage, bands

NOTICE = struct.Struct("!4Q")
EXCHANGED_SMALL, ROUNDS, U32_MAX = 256, 128, 2**32 - 1
Verb = IntEnum(
    "Verb",
    "BARRIER ALLREDUCE REDUCE REDUCE_SCATTER REDUCE_SCATTERV BROADCAST GATHER GATHERV SCATTER SCATTERV "
    "ALLGATHER ALLGATHERV ALLTOALL ALLTOALLV",
)


class Reduction(NamedTuple):
    type: int
    operator: int
    element: int  # bytes


MOVE = Reduction(0, 0, 1)


class Call:
    """One operation, stage after stage. `got` collects the bytes that arrive, by their source."""

    def __init__(
        self, group: Group, verb: Verb, count: int = 0, root: int = 0, how: Reduction = MOVE
    ) -> None:
        self.group, self.rank, self.all = group, group.place.rank, range(group.place.size)
        self._verb, self._count, self._root, self._how = verb, count, root, how
        self._stages = itertools.count()
        self._next_stage()
        self.got: defaultdict[int, bytearray] = defaultdict(bytearray)

    @staticmethod
    def of_sizes(group: Group, verb: Verb, sizes: Sequence[int], how: Reduction = MOVE) -> "Call":
        digest = 0
        for size in sizes:
            digest = xxhash.xxh64_intdigest(size.to_bytes(8, "little"), digest)
        return Call(group, verb, digest, min(sum(sizes) // how.element, U32_MAX), how)

    def _next_stage(self) -> None:
        how, number = self._how, min(next(self._stages), 255)
        descriptor = struct.pack("!4BIQ", self._verb, how.type, how.operator, number, self._root, self._count)
        fold = how.type << 8 | how.operator
        self.stage = Stage(self.rank, self.group.seal.chunk_size, descriptor, fold, how.element)

    def run(self) -> None:
        for chunk, payload in self.group.run(self.stage).items():
            for source, start, size in self.stage.receives[chunk]:
                self.got[source] += payload[start : start + size]
        self._next_stage()

    def take(self, source: int, size: int) -> bytes:
        return bytes(self.got.pop(source, b"")[:size])

    def take_all(self, sizes: Sequence[int], own: bytes) -> list[bytes]:
        self.got[self.rank] = bytearray(own)
        return [self.take(rank, size) for rank, size in enumerate(sizes)]

    def tiled_size(self, sizes: Sequence[int]) -> int:
        """The size to which tiles pad these blocks, or 0 if they are not small."""
        largest, room = max(sizes), self.stage.room
        return largest if largest <= room // 2 and len(sizes) * largest <= max(room, 2 * sum(sizes)) else 0


def barrier(group: Group) -> None:
    call = Call(group, Verb.BARRIER)
    call.stage.open()
    call.run()


def allreduce(group: Group, data: bytes, how: Reduction) -> bytes:
    call = Call(group, Verb.ALLREDUCE, len(data) // how.element, how=how)
    stage, first = call.stage, call.stage.chunk_size - DESCRIPTOR_SIZE
    stage.open(stage.fold, data[:first])
    stage.carry(stage.fold, len(data[first:]), data[first:], call.rank, even=False)
    call.run()
    return call.take(call.rank, len(data))


def reduce(group: Group, data: bytes, how: Reduction, root: int) -> bytes:
    call = Call(group, Verb.REDUCE, len(data) // how.element, root, how)
    stage = call.stage
    first, rest = data[: stage.room], data[stage.room :]
    stage.tile([call.all], [range(root, root + 1)], len(first), {root: first})
    stage.carry(stage.fold, len(rest), rest, root if call.rank == root else None, even=False)
    call.run()
    return call.take(root, len(data))


def broadcast(group: Group, data: bytes, root: int) -> bytes:
    """Of the others' `data`, only the length counts."""
    call = Call(group, Verb.BROADCAST, len(data), root)
    stage, is_root = call.stage, call.rank == root
    first, rest = data[: stage.room], data[stage.room :]
    if len(call.all) == 1:
        stage.open()
    else:
        stage.tile([range(root, root + 1)], [call.all], len(first), first)
        stage.carry(TO_OTHERS, len(rest), rest if is_root else None, None if is_root else root, even=False)
    call.run()
    return data if is_root else call.take(root, len(data))


def reduce_scatter(group: Group, blocks: Sequence[bytes], how: Reduction, varying: bool) -> bytes:
    sizes = [len(block) for block in blocks]
    if varying:
        call = Call.of_sizes(group, Verb.REDUCE_SCATTERV, sizes, how)
    else:
        call = Call(group, Verb.REDUCE_SCATTER, sizes[0] // how.element, how=how)
    stage = call.stage
    if tiled := call.tiled_size(sizes):
        stage.tile([call.all], bands(call.all, stage.room // tiled), tiled, dict(enumerate(blocks)))
    else:
        stage.open()
        for rank, block in enumerate(blocks):
            stage.carry(stage.fold, len(block), block, rank if rank == call.rank else None)
    call.run()
    return call.take(call.rank, sizes[call.rank])


def allgather(group: Group, block: bytes, sizes: Sequence[int], varying: bool) -> list[bytes]:
    call = (
        Call.of_sizes(group, Verb.ALLGATHERV, sizes) if varying else Call(group, Verb.ALLGATHER, len(block))
    )
    stage = call.stage
    if len(sizes) == 1:
        stage.open()
    elif tiled := call.tiled_size(sizes):
        stage.tile(bands(call.all, stage.room // tiled), [call.all], tiled, block)
    else:
        stage.open()
        for rank, size in enumerate(sizes):
            stage.carry(TO_OTHERS, size, *((block, None) if rank == call.rank else (None, rank)))
    call.run()
    return call.take_all(sizes, block)


def _seatings(call: Call, sizes: Sequence[int], root: int) -> dict[int, bytes]:
    """The notice that the root of a gather or scatter has for each rank."""
    tiled = call.tiled_size(sizes)
    lengths = (0 if rank == root else len(call.stage.cut(size)) for rank, size in enumerate(sizes))
    firsts = list(itertools.accumulate(lengths, initial=1))
    return {rank: NOTICE.pack(sizes[rank], firsts[rank], firsts[-1], tiled) for rank in call.all}


def _seat(call: Call, size: int, sizes: Sequence[int], root: int, varying: bool) -> tuple[int, int, int]:
    """This rank's first chunk, the stage's length and the size of a tile's block."""
    notices = _seatings(call, sizes, root) if call.rank == root or not varying else {}
    if varying:
        call.stage.tile(
            [range(root, root + 1)], bands(call.all, call.stage.room // NOTICE.size), NOTICE.size, notices
        )
        call.run()
    told, first, length, tiled = NOTICE.unpack(notices.get(call.rank) or call.take(root, NOTICE.size))
    if told != size:
        raise ValueError(f"the root has {told} bytes for this rank, not {size}")
    return 1 if call.rank == root else first, length, tiled


def gather(group: Group, block: bytes, sizes: Sequence[int], root: int, varying: bool) -> list[bytes]:
    """If they are `varying`, only the root's `sizes` count."""
    call = Call(group, Verb.GATHERV, 0, root) if varying else Call(group, Verb.GATHER, len(block), root)
    first, length, tiled = _seat(call, len(block), sizes, root, varying)
    stage = call.stage
    if tiled:
        stage.tile(bands(call.all, stage.room // tiled), [range(root, root + 1)], tiled, {root: block})
    else:
        stage.open()
        stage.length = first
        for rank in call.all:
            if call.rank == root != rank:
                stage.carry(TO_ONE | root, sizes[rank], None, rank)
            elif call.rank == rank != root:
                stage.carry(TO_ONE | root, len(block), block, None)
        stage.length = length
    call.run()
    return call.take_all(sizes, block) if call.rank == root else []


def scatter(group: Group, blocks: Sequence[bytes], size: int, root: int, varying: bool) -> bytes:
    """Only the root's `blocks` count."""
    call = Call(group, Verb.SCATTERV, 0, root) if varying else Call(group, Verb.SCATTER, size, root)
    sizes = [len(block) for block in blocks] if varying else [size] * len(call.all)
    first, length, tiled = _seat(call, size, sizes, root, varying)
    stage = call.stage
    if tiled:
        stage.tile(
            [range(root, root + 1)], bands(call.all, stage.room // tiled), tiled, dict(enumerate(blocks))
        )
    else:
        stage.open()
        stage.length = first
        for rank in call.all:
            if call.rank == root != rank:
                stage.carry(TO_ONE | rank, sizes[rank], blocks[rank], None)
            elif call.rank == rank != root:
                stage.carry(TO_ONE | rank, size, None, root)
        stage.length = length
    call.run()
    return blocks[root] if call.rank == root else call.take(root, size)


def _exchange_small(call: Call, size: int, blocks: Sequence[bytes]) -> None:
    if size:
        fit, width = call.stage.room // size, call.group.seal.width
        side = max(k for k in range(1, fit + 1) if k * min(k, width) <= fit)
        call.stage.tile(bands(call.all, side), bands(call.all, side), size, dict(enumerate(blocks)))
    else:
        call.stage.open()
    call.run()


def _owned(rank: int, size: int) -> list[int]:
    """The peers in a rank's thread, in order."""
    count = (size - 1) // 2 + (size % 2 == 0 and rank < size // 2)
    return [(rank + 1 + n) % size for n in range(count)]


def _exchange_large(
    call: Call,
    blocks: Sequence[bytes],
    sizes: Sequence[int],
    places: Mapping[int, int],
    threads: Sequence[int],
) -> None:
    """`places` says where each of this rank's pairs starts in its thread. `threads` are their lengths."""
    group, rank = call.group, call.rank
    turn = min(max(1024 * len(group.seal.starts) // (3 * len(call.all)), 4), group.burst)
    for begin in range(0, max(*threads, 1), ROUNDS * turn):
        stage, chunk_at = call.stage, {}
        stage.open()
        for start, owner in itertools.product(range(begin, begin + ROUNDS * turn, turn), call.all):
            for place in range(start, min(start + turn, threads[owner])):
                chunk_at[owner, place] = stage.length
                stage.length += 1
        for peer, first in places.items():
            owner = rank if peer in _owned(rank, len(call.all)) else peer
            for place, piece in enumerate(stage.cut(len(blocks[peer])), first):
                if chunk := chunk_at.get((owner, place)):
                    stage.sends[chunk] = TO_ONE | peer, blocks[peer][piece]
            for place, piece in enumerate(stage.cut(sizes[peer]), first):
                if chunk := chunk_at.get((owner, place)):
                    stage.receives[chunk] = [Part(peer, 0, piece.stop - piece.start)]
        call.run()


def alltoall(group: Group, blocks: Sequence[bytes]) -> list[bytes]:
    size, count = len(blocks[0]), len(blocks)
    call = Call(group, Verb.ALLTOALL, size)
    if size <= EXCHANGED_SMALL:
        _exchange_small(call, size, blocks)
    else:
        length = len(call.stage.cut(size))
        distances = {peer: min((peer - call.rank) % count, (call.rank - peer) % count) for peer in call.all}
        places = {peer: (distance - 1) * length for peer, distance in distances.items() if distance}
        _exchange_large(
            call, blocks, [size] * count, places, [len(_owned(n, count)) * length for n in call.all]
        )
    return call.take_all([size] * count, blocks[call.rank])


def alltoallv(group: Group, blocks: Sequence[bytes], sizes: Sequence[int]) -> list[bytes]:
    """`sizes` are those of the blocks that are to come."""
    call, count = Call(group, Verb.ALLTOALLV), len(blocks)
    rank, places, thread = call.rank, {}, 0
    for peer in _owned(rank, count):
        places[peer] = thread
        thread += max(len(call.stage.cut(size)) for size in (len(blocks[peer]), sizes[peer]))
    leaving = [min(len(blocks[peer]), U32_MAX) for peer in call.all if peer != rank]
    summary = max(leaving, default=0) << 32 | min(sum(leaving), U32_MAX)
    sent = [NOTICE.pack(len(blocks[peer]), places.get(peer, 0), thread, summary) for peer in call.all]
    _exchange_small(call, NOTICE.size, sent)

    notices = [NOTICE.unpack(notice) for notice in call.take_all([NOTICE.size] * count, sent[rank])]
    told, told_places, threads, summaries = zip(*notices, strict=True)
    if list(told) != list(sizes):
        raise ValueError(f"the ranks have {told} bytes for this one, not {sizes}")
    largest, total = max(summaries) >> 32, sum(summary & U32_MAX for summary in summaries)
    cheap = count * largest <= call.stage.room or count * (count - 1) * largest <= 2 * total
    if largest <= EXCHANGED_SMALL and cheap:
        _exchange_small(call, largest, blocks)
    else:
        places = {peer: places.get(peer, told_places[peer]) for peer in call.all if peer != rank}
        _exchange_large(call, blocks, sizes, places, threads)
    return call.take_all(sizes, blocks[rank])

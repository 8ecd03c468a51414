"""One rank's membership of a group or combine: offering, taking a seal, and the end of an epoch."""

import os
import struct
from dataclasses import dataclass

from second.connection import Connection, Message
from second.transport import Path
from second.wire import Failure, Reader, text

RANK_LEFT, SHARDS_MAX = 9, 16


@dataclass(frozen=True)
class Place:
    job: str
    name: str
    rank: int
    size: int


@dataclass(frozen=True)
class Seal:
    stream: int
    roster: int
    epoch: int
    shape: int
    chunk_size: int
    starts: list[int]  # of each lane
    first_shard: int
    width: int
    ticket: int

    @staticmethod
    def read(fields: Reader) -> "Seal":
        stream = fields.number(4)
        for _ in ("tenant", "job", "group", "root", "outline"):
            fields.text()
        roster, epoch, _size, shape, chunk_size, lanes = struct.unpack("!QIHQHH", fields.take(26))
        starts = [fields.number(8) for _ in range(lanes)]
        _receivers, field_count = fields.number(2), fields.number(2)
        fields.take(field_count)
        for _operator in range(fields.number(2)):
            fields.text()
            fields.take(10)
        _encrypted, first_shard, width, _branches, _leaf, ticket = struct.unpack("!BHHHII", fields.take(15))
        return Seal(stream, roster, epoch, shape, chunk_size, starts, first_shard, width, ticket)


class Member:
    """A subclass opens a stream for each lane when an epoch begins."""

    def __init__(self, connection: Connection, place: Place, receivers: int = 0, fields: bytes = b"") -> None:
        self.connection, self.place = connection, place
        self.failure: Failure | None = None
        self.sealed = self.complete = False
        self._recipe = struct.pack("!HH", receivers, len(fields)) + fields + bytes(2)
        self._nonce, self._roster, self._epoch = os.urandom(8), 0, 0
        connection.listeners.append(self._listen)
        self.offer()

    def begin_epoch(self, paths: list[Path]) -> None:
        raise NotImplementedError

    def end_epoch(self) -> None:
        raise NotImplementedError

    def layout(self) -> bytes:
        """What a new epoch must keep: at first nothing."""
        return bytes(12)

    def offer(self) -> None:
        place, peer, settings = self.place, self.connection.peer, self.connection.settings
        self._ticket = next(self.connection.tickets)
        words = range(0, place.size, 64)
        self.connection.tell(
            Message.OFFER,
            struct.pack("!II", 0, self._ticket)  # a host has no leaf, leaf name or version
            + text("")
            + bytes(4)
            + b"".join(map(text, (settings.tenant, place.job, place.name)))
            + struct.pack("!Q8sH", self._roster, self._nonce, place.size)
            + b"".join(((1 << place.rank >> word) % 2**64).to_bytes(8) for word in words)
            + struct.pack("!IIHHH", self._epoch, settings.patience_ms, peer.chunk_size, SHARDS_MAX, 0)
            + self.layout()
            + bytes(6)  # no parents, and no pod
            + self._recipe,
        )

    def interrupt(self) -> None:
        if self.sealed:
            self.sealed = False
            self.end_epoch()

    def depart(self) -> None:
        if self.sealed:
            failure = bytes([RANK_LEFT]) + text("left the group")
            self.connection.tell(Message.END, struct.pack("!II", self.seal.stream, 0) + failure + bytes(1))
        self.interrupt()
        self.connection.listeners.remove(self._listen)

    def _listen(self, kind: Message, fields: Reader) -> None:
        if kind == Message.SEAL and (seal := Seal.read(fields)).ticket == self._ticket:
            self.seal, self.sealed, self._roster, self._epoch = seal, True, seal.roster, seal.epoch
            lanes = len(seal.starts)
            self.begin_epoch([self.connection.shard((seal.first_shard + n) % lanes) for n in range(lanes)])
        elif kind == Message.REJECT and fields.number(8) == self._ticket:
            for _ in ("tenant", "job", "group"):
                fields.text()
            self._roster = fields.number(8)
            self._take_verdict(fields.failure())
        elif kind == Message.END and self.sealed and fields.number(4) == self.seal.stream:
            _silence_ms, failure, self.complete = fields.number(4), fields.failure(), bool(fields.number(1))
            self.interrupt()
            self._take_verdict(failure)

    def _take_verdict(self, failure: Failure | None) -> None:
        self.failure = failure
        if not failure:
            self.offer()

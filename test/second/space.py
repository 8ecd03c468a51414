"""A handle on a space: sequences, topics, locks and keys."""

import socket
import struct
from collections import deque
from collections.abc import Sequence
from enum import IntEnum
from typing import NamedTuple

import xxhash

from second.connection import Connection, Message
from second.transport import OrderedStream, Path
from second.wire import Kind, Reader, text

PAYLOAD, WINDOW = 1200, 32
SHARED, TRY = 1, 2  # flags of a lock
QUEUED, BUSY, INVALID, EXISTED, CHANGED = 1, 2, 8, 64, 128  # of an outcome
GRANT, LAPSE, MESSAGE = 1, 2, 3  # news
Code = IntEnum(
    "Code",
    "READ WRITE DELETE CAS CAADD CASUB FAA FASUB FAOR FAAND FANAND FAXOR LIST NEXT ADVANCE PUBLISH SUBSCRIBE "
    "CREDIT UNSUBSCRIBE ACQUIRE RECLAIM RELEASE RENEW CALL",
)


class Reply(NamedTuple):
    code: int
    outcome: int
    words: tuple[int, ...]  # always four
    data: bytes


class Pipe(OrderedStream):
    def __init__(self, path: Path, number: int, news: deque[Reply]) -> None:
        super().__init__(path, number, self._take)
        self.unsent, self._unread = bytearray(), bytearray()
        self.answers: deque[Reply] = deque()
        self._news, self.told = news, (0, WINDOW)

    def marks(self) -> tuple[int, int]:
        return self.read, self.read + WINDOW

    def advance(self) -> None:
        while self.unsent and self.written < self.peer_mark + WINDOW:
            self.write(bytes(self.unsent[:PAYLOAD]))
            del self.unsent[:PAYLOAD]
        if self.told and self.read >= self.told[0] + WINDOW // 4:
            self.send(Kind.NOTE)

    def _take(self, _code: int, payload: bytes) -> None:
        self._unread += payload
        while len(self._unread) >= 4:
            both, code, outcome = struct.unpack_from("<HBB", self._unread)
            count, size = divmod(both, 1 << 12)
            if len(self._unread) < size:
                return
            words = struct.unpack_from(f"<{count}Q", self._unread, 4) + (0,) * (4 - count)
            reply = Reply(code, outcome, words, bytes(self._unread[4 + 8 * count : size]))
            del self._unread[:size]
            (self._news if 0 < code < 128 else self.answers).append(reply)


class Space:
    """The caller renews its lease, with Code.RENEW."""

    def __init__(self, leaf: Connection, name: str = "default", lease_ms: int = 0) -> None:
        self.connection = self._leaf = leaf
        self.news: deque[Reply] = deque()
        self.pipes: list[Pipe] = []
        self._opening = next(leaf.tickets).to_bytes(4) + text(name) + lease_ms.to_bytes(4)
        if home := self._open():
            self.connection = Connection(home, leaf.settings, to_leaf=False)
            if self._open():
                raise ConnectionError(f"the home of {name} points elsewhere too")

    def _open(self) -> tuple[str, int] | None:
        """Returns the home, if that is another switch."""
        answers: list[Reader] = []

        def listen(kind: Message, fields: Reader) -> None:
            if kind == Message.OPENED and fields.take(4) == self._opening[:4]:
                answers.append(fields)

        self.connection.listeners.append(listen)
        self.connection.tell(Message.OPEN, self._opening)
        self.connection.wait(lambda: answers)
        self.connection.listeners.remove(listen)
        if failure := answers[0].failure():
            raise failure
        home, port, stream, self.lease_ms, shards, self.durable, _emptied, self.generation = struct.unpack(
            "!4sHIIH??Q", answers[0].take(26)
        )
        if any(home):
            return socket.inet_ntoa(home), port
        self.pipes = [Pipe(self.connection.shard(shard), stream, self.news) for shard in range(shards)]
        return None

    def close(self) -> None:
        self.connection.tell(Message.CLOSE, self._opening)
        for pipe in self.pipes:
            pipe.close()
        if self.connection is not self._leaf:
            self.connection.close()

    def shard_of(self, name: bytes) -> int:
        return int((xxhash.xxh3_64_intdigest(name) >> 32) * len(self.pipes) >> 32)

    def start(
        self, code: Code, name: bytes, words: Sequence[int] = (), data: bytes = b"", shard: int | None = None
    ) -> Pipe:
        """Writes a request. Its answer comes from finish(), after those that its pipe already owes."""
        pipe = self.pipes[self.shard_of(name) if shard is None else shard]
        body = b"".join((word % 2**64).to_bytes(8, "little") for word in words) + name + data
        pipe.unsent += struct.pack("<HBB", len(words) << 12 | 4 + len(body), code, len(name)) + body
        return pipe

    def finish(self, pipe: Pipe) -> Reply:
        self.connection.wait(lambda: pipe.answers)
        return pipe.answers.popleft()

    def ask(self, code: Code, name: bytes, *words: int, data: bytes = b"", shard: int | None = None) -> Reply:
        return self.finish(self.start(code, name, words, data, shard))

    def next_news(self) -> Reply:
        self.connection.wait(lambda: self.news)
        return self.news.popleft()

    def keys(self, prefix: bytes) -> list[bytes]:
        names = []
        for shard in range(len(self.pipes)):
            cursor: tuple[int, ...] | None = None
            while cursor != (0, 0):
                reply = self.ask(Code.LIST, prefix, *(cursor or (0, 0)), shard=shard)
                cursor, page = reply.words[:2], Reader(reply.data)
                while page.used < len(page.data):
                    names.append(page.take(page.number(1)))
        return sorted(names)

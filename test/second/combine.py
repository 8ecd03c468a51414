"""One rank of a combine whose fields are sums of integers."""

from collections import Counter, defaultdict, deque
from collections.abc import Callable, Iterable, Sequence

import xxhash

from second.connection import Connection
from second.member import Member, Place
from second.transport import OrderedStream, Path
from second.wire import Kind, Reader

KEY_MAX, PIECE, TALLY, END, DONE, PADDING = range(250, 256)
SUM, WINDOW = 1, 128  # a window that is allowed at any chunk size


def number(value: int) -> bytes:
    size = max(1, -(-value.bit_length() // 7))
    if size > 8:
        return b"\0" + value.to_bytes(8, "little")
    return ((2 * value + 1) << size - 1).to_bytes(size, "little")


def read_number(reader: Reader) -> int:
    first = reader.take(1)
    if not first[0]:
        return int.from_bytes(reader.take(8), "little")
    size = (first[0] & -first[0]).bit_length()
    return int.from_bytes(first + reader.take(size - 1), "little") >> size


class Duct(OrderedStream):
    """One lane."""

    def __init__(self, path: Path, stream: int, size: int, deliver: Callable[[int, bytes], None]) -> None:
        super().__init__(path, stream, deliver)
        self._size, self._filling = size, b""
        self._ready: deque[bytes] = deque()

    def add(self, item: bytes) -> None:
        if len(self._filling) + len(item) > self._size:
            self._ready.append(self._filling.ljust(self._size, bytes([PADDING])))
            self._filling = b""
        self._filling += item
        if item[0] in (END, DONE):
            self._ready.append(self._filling)
            self._filling = b""

    def marks(self) -> tuple[int, int]:
        return self.read, self.read + WINDOW

    def advance(self) -> None:
        ready = min(self.written + len(self._ready), self.peer_mark + WINDOW) % 2**16
        while self._ready and self.written < self.peer_credit:
            self.write(self._ready.popleft(), ready)
        if self.marks() != self.told:
            self.send(Kind.NOTE, code=ready)


class Combine(Member):
    def __init__(self, connection: Connection, place: Place, receivers: int, fields: int) -> None:
        self.receivers, self._fields = receivers, fields
        self.totals: defaultdict[bytes, list[int]] = defaultdict(lambda: [0] * fields)
        self.arrived = self.merged = self._announced = self._ends = 0
        self._pieces: defaultdict[int, bytes] = defaultdict(bytes)
        self._ducts: list[Duct] = []
        super().__init__(connection, place, receivers, bytes([SUM] * fields))
        self._wait(lambda: any(duct.peer_credit for duct in self._ducts))

    def begin_epoch(self, paths: list[Path]) -> None:
        if any(duct.peer_credit for duct in self._ducts):
            raise ConnectionError("a combine cannot be replayed")
        self._ducts = [Duct(path, self.seal.stream, self.seal.chunk_size, self._read) for path in paths]

    def end_epoch(self) -> None:
        for duct in self._ducts:
            duct.close()

    def _wait(self, condition: Callable[[], bool]) -> None:
        self.connection.wait(lambda: self.failure or condition())
        if self.failure and not condition():
            raise self.failure

    def _add(self, lane: int, first: int, receiver: int, rest: bytes) -> None:
        self._ducts[lane].add(bytes([first]) + (number(receiver) if self.receivers > 1 else b"") + rest)

    def _send(self, key: bytes, values: Sequence[int]) -> int:
        """Returns the receiver."""
        upper, lower = divmod(int(xxhash.xxh3_64_intdigest(key)), 2**32)
        receiver, lane = upper * self.receivers >> 32, lower * len(self._ducts) >> 32
        numbers = b"".join(number(2 * value if value >= 0 else -2 * value - 1) for value in values)
        if len(key) <= KEY_MAX:
            self._add(lane, len(key), receiver, key + numbers)
            return receiver
        whole = numbers + key
        for start in range(0, len(whole), KEY_MAX):
            piece, last = whole[start : start + KEY_MAX], start + KEY_MAX >= len(whole)
            self._add(0, PIECE, receiver, number(2 * self.place.rank + last) + number(len(piece)) + piece)
        return receiver

    def _take_record(self, reader: Reader, key: bytes | None) -> None:
        """Without a key, it follows the values."""
        values = [read_number(reader) for _ in range(self._fields)]
        total = self.totals[reader.data[reader.used :] if key is None else key]
        for field, value in enumerate(values):
            total[field] += ~(value >> 1) if value & 1 else value >> 1
        self.arrived += 1

    def _read(self, _code: int, chunk: bytes) -> None:
        reader = Reader(chunk)
        while reader.used < len(chunk) and (first := reader.number(1)) != PADDING:
            if first <= KEY_MAX:
                self._take_record(reader, reader.take(first))
                continue
            one, other = read_number(reader), read_number(reader)
            if first == PIECE:
                self._pieces[one // 2] += reader.take(other)
                if one % 2:
                    self._take_record(Reader(self._pieces.pop(one // 2)), None)
            elif first == TALLY:
                self._announced += one
                self.merged += other
            elif first == END:
                self._ends += 1

    def run(self, records: Iterable[tuple[bytes, Sequence[int]]]) -> dict[bytes, list[int]]:
        """Sends the records, and returns this rank's share of everyone's."""
        for receiver, count in Counter(self._send(*record) for record in records).items():
            self._add(0, TALLY, receiver, number(count) + number(0))
        for lane in range(len(self._ducts)):
            self._add(lane, END, 0, 2 * number(0))
        if self.place.rank < self.receivers:
            self._wait(lambda: self._ends == len(self._ducts))
            if self.arrived + self.merged != self._announced:
                raise ValueError(f"{self.arrived} records and {self.merged} merged are not {self._announced}")
            self._add(0, DONE, 0, 2 * number(0))
        self._wait(lambda: self.complete)
        self.depart()
        return dict(self.totals)

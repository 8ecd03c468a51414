"""A path delivers each datagram once, in any order. Its streams add marks and credit."""

import time
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass

from second.wire import URGENT, Header, Kind, widen

WINDOW = 32  # unacknowledged datagrams: so few that they need no congestion control here
PROBE_S, REORDER_S, BEHIND_MAX = 0.02, 0.01, 8192


class Stream:
    """What one end has told the other. A subclass says what the offsets and payloads mean."""

    def __init__(self, path: "Path", number: int, start: int = 0) -> None:
        self.path, self.number = path, number
        self.peer_mark, self.peer_credit = start, start
        self.told: tuple[int, int] | None = None
        path.streams[number] = self

    def marks(self) -> tuple[int, int]:
        """This end's mark, and the end of its credit."""
        return 0, 0

    def receive(self, header: Header, payload: bytes) -> None:
        raise NotImplementedError

    def advance(self) -> None:
        """Sends what it may."""

    def hear(self, header: Header) -> None:
        mark = widen(header.mark, 32, self.peer_mark)
        self.peer_mark = max(self.peer_mark, mark)
        self.peer_credit = max(self.peer_credit, mark + header.credit)

    def send(self, kind: Kind, offset: int = 0, code: int = 0, payload: bytes = b"") -> None:
        mark, end = self.told = self.marks()
        header = Header(kind, stream=self.number, code=code, offset=offset, mark=mark, credit=end - mark)
        self.path.waiting.append(Parcel(header, payload))

    def close(self) -> None:
        """Its sequence numbers must still arrive, or the path would stop at the gap."""
        del self.path.streams[self.number]
        for parcel in (*self.path.unacknowledged.values(), *self.path.waiting):
            if parcel.header.stream == self.number:
                parcel.header.kind, parcel.payload = Kind.VOID, b""


@dataclass
class Parcel:
    header: Header
    payload: bytes
    sent_at: float = 0


class Path:
    def __init__(self, transmit: Callable[[Header, bytes], None]) -> None:
        self._transmit = transmit
        self.streams: dict[int, Stream] = {}
        self.waiting: deque[Parcel] = deque()
        self.unacknowledged: dict[int, Parcel] = {}
        self.resent = 0
        self._next_packet = self._next_sequence = self._peer_ack = 0
        self._seen_end = self._ack = (
            0  # one beyond the newest packet; the first sequence number that is missing
        )
        self._early: set[int] = set()
        self._owes_ack, self._probed_at = False, 0.0

    def emit(self, header: Header, payload: bytes = b"") -> None:
        header.packet, header.ack = self._next_packet, self._ack
        self._next_packet += 1
        self._transmit(header, payload)

    def acknowledge(self, flags: int = 0) -> None:
        bits = sum(1 << sequence - self._ack for sequence in self._early)
        bitmap = bits.to_bytes((bits.bit_length() + 7) // 8, "little")
        self.emit(Header(Kind.ACK, flags), self._seen_end.to_bytes(8) + bitmap)
        self._owes_ack = False

    def _dispatch(self, parcel: Parcel) -> None:
        self._probed_at = parcel.sent_at = time.monotonic()
        self.emit(parcel.header, parcel.payload)

    def flush(self) -> None:
        for stream in self.streams.values():
            stream.advance()
        first = min(self.unacknowledged, default=self._next_sequence)
        while self.waiting and self._next_sequence < first + WINDOW:
            parcel = self.unacknowledged[self._next_sequence] = self.waiting.popleft()
            parcel.header.sequence = self._next_sequence
            self._next_sequence += 1
            self._dispatch(parcel)
        if self.unacknowledged and time.monotonic() > self._probed_at + PROBE_S:
            self._probed_at = time.monotonic()
            self.acknowledge(URGENT)
        elif self._owes_ack:
            self.acknowledge()

    def _take_ack(self, header: Header, payload: bytes) -> None:
        ack = self._peer_ack = widen(header.ack, 16, self._peer_ack)
        is_ack = header.kind == Kind.ACK
        seen_end = int.from_bytes(payload[:8]) if is_ack else 0
        bits = int.from_bytes(payload[8:], "little") if is_ack else 0
        for sequence, parcel in list(self.unacknowledged.items()):
            later = seen_end - 1 - parcel.header.packet
            if sequence < ack or bits >> sequence - ack & 1:
                del self.unacknowledged[sequence]
            elif later >= 3 or (later > 0 and time.monotonic() > parcel.sent_at + REORDER_S):
                self.resent += 1
                self._dispatch(parcel)

    def receive(self, header: Header, payload: bytes) -> None:
        if header.packet + BEHIND_MAX < self._seen_end:
            return
        if header.packet >= self._seen_end:
            self._seen_end = header.packet + 1
            self._take_ack(header, payload)
        self._owes_ack |= header.kind != Kind.ACK or bool(header.flags & URGENT)
        sequence = widen(header.sequence, 16, self._ack)
        if header.kind == Kind.ACK or sequence < self._ack or sequence in self._early:
            return
        if header.kind != Kind.VOID:
            if not (stream := self.streams.get(header.stream)):
                return  # it comes again, as data once the stream is open or as a VOID
            stream.hear(header)
            if header.kind == Kind.DATA:
                stream.receive(header, payload)
        self._early.add(sequence)
        while self._ack in self._early:
            self._early.remove(self._ack)
            self._ack += 1


class OrderedStream(Stream):
    """Numbers what it writes from 0, and puts what it reads in order."""

    def __init__(self, path: Path, number: int, deliver: Callable[[int, bytes], None]) -> None:
        super().__init__(path, number)
        self._deliver = deliver
        self.read = self.written = 0
        self._early: dict[int, tuple[int, bytes]] = {}

    def write(self, payload: bytes, code: int = 0) -> None:
        self.send(Kind.DATA, self.written, code, payload)
        self.written += 1

    def receive(self, header: Header, payload: bytes) -> None:
        self._early[widen(header.offset, 16, self.read)] = header.code, payload
        while self.read in self._early:
            self.read += 1
            self._deliver(*self._early.pop(self.read - 1))

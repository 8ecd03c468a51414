"""A group for collectives: it moves one stage's chunks after another's, and replays them in a new epoch."""

import struct
from collections import deque
from collections.abc import Callable

from second.connection import Connection
from second.member import Member, Place
from second.stage import Stage
from second.transport import Path, Stream
from second.wire import HEADER, Header, Kind, widen

AHEAD, ASKED_MAX = 4, 8192


class Ledger:
    """One lane's chunks by offset, which outlast an epoch."""

    def __init__(self) -> None:
        self.end = self.stable = self.greatest_mark = 0
        self.inputs: dict[int, tuple[int, bytes]] = {}  # code and payload, until they are stable
        self.expected: set[int] = set()  # likewise
        self.results: dict[int, bytes] = {}


class Lane(Stream):
    """One lane in one epoch."""

    def __init__(self, path: Path, number: int, start: int, ledger: Ledger) -> None:
        super().__init__(path, number, start)
        self.ledger = ledger
        self.unsent = deque(offset for offset in sorted(ledger.inputs) if offset >= start)
        self.lacking = deque(offset for offset in sorted(ledger.expected) if offset >= start)
        self._arrived: set[int] = set()

    def mark(self) -> int:
        while self.lacking and self.lacking[0] in self._arrived:
            self._arrived.remove(self.lacking.popleft())
        return min((queue[0] for queue in (self.unsent, self.lacking) if queue), default=self.ledger.end)

    def marks(self) -> tuple[int, int]:
        mark = self.mark()
        return mark, min(self.ledger.end + AHEAD, mark + ASKED_MAX)

    def receive(self, header: Header, payload: bytes) -> None:
        offset = widen(header.offset, 16, self.peer_mark)
        self._arrived.add(offset)
        if offset >= self.ledger.greatest_mark:
            self.ledger.results[offset] = payload

    def advance(self) -> None:
        ledger = self.ledger
        while self.unsent and self.unsent[0] < self.peer_credit:
            offset = self.unsent.popleft()
            self.send(Kind.DATA, offset, *ledger.inputs[offset])
        if self.marks() != self.told:
            self.send(Kind.NOTE)
        ledger.greatest_mark = max(ledger.greatest_mark, self.mark())
        while ledger.stable < self.peer_mark:
            ledger.inputs.pop(ledger.stable, None)
            ledger.expected.discard(ledger.stable)
            ledger.stable += 1


class Group(Member):
    def __init__(self, connection: Connection, place: Place) -> None:
        self._ledgers: list[Ledger] = []
        self._lanes: list[Lane] = []
        self._bound = False
        super().__init__(connection, place)
        # Credit fixes the layout, so plans that are made after it hold in every epoch.
        self._wait(self._has_had_credit)

    def _has_had_credit(self) -> bool:
        self._bound |= any(lane.peer_credit for lane in self._lanes)
        return self._bound

    def begin_epoch(self, paths: list[Path]) -> None:
        self.burst = min(64, 65000 // (HEADER.size + self.seal.chunk_size))
        if not self._has_had_credit():
            self._ledgers = [Ledger() for _ in paths]
        self._lanes = [
            Lane(path, self.seal.stream, start, ledger)
            for path, start, ledger in zip(paths, self.seal.starts, self._ledgers, strict=True)
        ]

    def end_epoch(self) -> None:
        for lane in self._lanes:
            lane.close()

    def layout(self) -> bytes:
        if not self._has_had_credit():
            return super().layout()
        marks = [each.greatest_mark for each in self._ledgers] + [each.stable for each in self._ledgers]
        return struct.pack(
            f"!QHH{len(marks)}Q", self.seal.shape, self.seal.chunk_size, len(self._lanes), *marks
        )

    def _wait(self, condition: Callable[[], bool]) -> None:
        while True:
            try:
                self.connection.wait(lambda: self.failure or condition())
                break
            except ConnectionResetError:
                self.interrupt()
                self.connection.connect()
                self.offer()
        if self.failure and not condition():
            raise self.failure

    def run(self, stage: Stage) -> dict[int, bytes]:
        """The payloads that came for this rank, by chunk."""
        places = []
        for chunk in range(stage.length):
            lane = self._lanes[chunk // self.burst % len(self._lanes)]
            ledger = lane.ledger
            places.append((ledger, ledger.end))
            if chunk in stage.sends:
                ledger.inputs[ledger.end] = stage.sends[chunk]
                lane.unsent.append(ledger.end)
            if chunk in stage.receives:
                ledger.expected.add(ledger.end)
                lane.lacking.append(ledger.end)
            ledger.end += 1
        self._wait(lambda: all(lane.mark() == lane.ledger.end for lane in self._lanes))
        return {
            n: ledger.results.pop(offset) for n, (ledger, offset) in enumerate(places) if n in stage.receives
        }

    def leave(self) -> None:
        """Waits until nobody can need this rank's inputs again. Another's leaving shows that too."""
        self._wait(lambda: bool(self.failure) or all(each.stable == each.end for each in self._ledgers))
        self.depart()

"""One connection to a switch: its socket, its paths, its control messages and its sign of life."""

import contextlib
import functools
import itertools
import select
import socket
import time
from collections.abc import Callable
from enum import IntEnum

from second.handshake import OWN_SLOT, Address, Settings, shake_hands
from second.transport import OrderedStream, Path
from second.wire import ENCRYPTED, HEADER, URGENT, Header, Kind, Reader

PING_S, TICK_S = 0.1, 0.005
FRAGMENT, CONTINUES, OPTIONAL = 1024, 1, 128
IP_MTU_DISCOVER, IP_PMTUDISC_DO = 10, 2  # Linux's way to set DF


class Message(IntEnum):
    OFFER = 1
    REJECT = 3
    SEAL = 4
    END = 5
    OPEN = 8
    OPENED = 9
    CLOSE = 10


class Connection:
    def __init__(self, address: Address, settings: Settings, *, to_leaf: bool = True) -> None:
        self.settings, self._address, self._to_leaf = settings, address, to_leaf
        self.tickets = itertools.count(1)
        self.listeners: list[Callable[[Message, Reader], None]] = []  # each is shown every message
        self._udp = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
        self._udp.setsockopt(socket.IPPROTO_IP, IP_MTU_DISCOVER, IP_PMTUDISC_DO)
        self._udp.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1 << 20)
        try:
            self.connect()
        except BaseException:
            self._udp.close()
            raise

    def connect(self) -> None:
        """Starts afresh, as after a ConnectionResetError."""
        self.peer = shake_hands(self._udp, self._address, self.settings, self._to_leaf)
        self.paths: dict[int, Path] = {}
        self._control = OrderedStream(self._path(0), 0, self._take_fragment)
        self._message = b""
        self._heard_at = self._pinged_at = time.monotonic()

    def close(self) -> None:
        self.wait(lambda: not self.paths[0].waiting and not self.paths[0].unacknowledged)
        self.paths[0].emit(Header(Kind.BYE))
        self._udp.close()

    def shard(self, number: int) -> Path:
        return self._path(1 + number)

    def tell(self, kind: int, fields: bytes) -> None:
        message = bytes([kind]) + fields
        for start in range(0, len(message), FRAGMENT):
            end = start + FRAGMENT
            self._control.write(message[start:end], CONTINUES if end < len(message) else 0)

    def wait(self, condition: Callable[[], object]) -> None:
        """Serves the connection until the condition holds."""
        deadline = time.monotonic() + (self.settings.patience_ms + self.settings.timeout_ms) / 1000
        while True:
            for path in self.paths.values():
                path.flush()
            if condition():
                return
            if time.monotonic() > self._pinged_at + PING_S:
                self._pinged_at = time.monotonic()
                self.paths[0].acknowledge(URGENT)
            select.select([self._udp], [], [], TICK_S)
            with contextlib.suppress(BlockingIOError):
                while True:
                    self._receive(*self._udp.recvfrom(65536, socket.MSG_DONTWAIT))
            if time.monotonic() > self._heard_at + self.settings.timeout_ms / 1000:
                raise TimeoutError(f"{self.peer.name} is silent")
            if time.monotonic() > deadline:
                raise TimeoutError(f"{self.peer.name} answers, but what was waited for has not come")

    def _path(self, port: int) -> Path:
        if port not in self.paths:
            self.paths[port] = Path(functools.partial(self._transmit, port))
        return self.paths[port]

    def _transmit(self, port: int, header: Header, payload: bytes) -> None:
        header.slot, header.tag = self.peer.slot, self.peer.tag
        if self.peer.ciphers:
            header.flags |= ENCRYPTED
            payload = self.peer.ciphers[0].encrypt(port, header.packet, header.pack(), payload)
        self._udp.sendto(header.pack() + payload, (self.peer.address[0], self.peer.address[1] + port))

    def _receive(self, datagram: bytes, source: Address) -> None:
        header, port = Header.unpack(datagram), source[1] - self.peer.address[1]
        if not header or source[0] != self.peer.address[0] or header.tag != self.peer.tag:
            return
        if header.kind == Kind.RESET and header.slot == self.peer.slot:
            # Anyone can forge one, so with encryption it counts only once the switch has fallen silent.
            if not self.peer.ciphers or time.monotonic() > self._heard_at + 2 * PING_S:
                raise ConnectionResetError(f"{self.peer.name} does not know this connection")
            return
        if header.slot != OWN_SLOT or not Kind.BYE <= header.kind <= Kind.VOID or not 0 <= port <= 16:
            return
        payload: bytes | None = datagram[HEADER.size :]
        if self.peer.ciphers:
            payload = self.peer.ciphers[1].decrypt(
                port, header.packet, datagram[: HEADER.size], datagram[HEADER.size :]
            )
        if payload is None:
            return
        if header.kind == Kind.BYE:
            raise ConnectionResetError(f"{self.peer.name} ended this connection")
        self._heard_at = time.monotonic()
        self._path(port).receive(header, payload)

    def _take_fragment(self, code: int, fragment: bytes) -> None:
        self._message += fragment
        if code != CONTINUES:
            message, self._message = self._message, b""
            if message[0] < OPTIONAL:
                for listen in list(self.listeners):
                    listen(Message(message[0]), Reader(message[1:]))

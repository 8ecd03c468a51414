"""The header of every datagram, and the fields that messages are made of."""

import struct
from dataclasses import dataclass
from enum import IntEnum

VERSION = 0xB1
HEADER = struct.Struct("!BBHI6sHIHHIHH")
URGENT, ENCRYPTED = 0x10, 0x80  # flags
IP_AND_UDP, TRAILER = 28, 16  # bytes


class Kind(IntEnum):
    HELLO = 1
    CHALLENGE = 2
    CONNECT = 3
    WELCOME = 4
    REFUSE = 5
    RESET = 6
    BYE = 7
    ACK = 8
    DATA = 9
    NOTE = 10
    VOID = 11


class Failure(Exception):
    """What the switch or another rank reported."""

    def __init__(self, status: int, text: str) -> None:
        super().__init__(f"status {status}: {text}")
        self.status = status


@dataclass
class Header:
    kind: int
    flags: int = 0
    slot: int = 0
    tag: int = 0
    packet: int = 0
    sequence: int = 0
    stream: int = 0
    code: int = 0
    offset: int = 0
    mark: int = 0
    credit: int = 0
    ack: int = 0

    def pack(self) -> bytes:
        route = VERSION, self.flags | self.kind, self.slot, self.tag, self.packet.to_bytes(6)
        place = self.sequence % 2**16, self.stream, self.code, self.offset % 2**16
        return HEADER.pack(*route, *place, self.mark % 2**32, self.credit, self.ack % 2**16)

    @staticmethod
    def unpack(datagram: bytes) -> "Header | None":
        if len(datagram) < HEADER.size or datagram[0] != VERSION:
            return None
        _, both, slot, tag, packet, *rest = HEADER.unpack_from(datagram)
        return Header(both & 0x0F, both & 0xF0, slot, tag, int.from_bytes(packet), *rest)


def widen(low: int, bits: int, near: int) -> int:
    """The number with these low bits that is nearest to `near`."""
    half = 1 << bits - 1
    return near + (low - near + half) % (2 * half) - half


def text(string: str) -> bytes:
    encoded = string.encode()
    return len(encoded).to_bytes(2) + encoded


class Reader:
    """Takes fields from the front. Whatever is left over belongs to a later release."""

    def __init__(self, data: bytes) -> None:
        self.data, self.used = data, 0

    def take(self, size: int) -> bytes:
        if self.used + size > len(self.data):
            raise ValueError(f"a field of {size} bytes at {self.used} lies beyond {self.data.hex()}")
        self.used += size
        return self.data[self.used - size : self.used]

    def number(self, size: int) -> int:
        return int.from_bytes(self.take(size))

    def text(self) -> str:
        return self.take(self.number(2)).decode()

    def failure(self) -> Failure | None:
        status, reason = self.number(1), self.text()
        return Failure(status, reason) if status else None

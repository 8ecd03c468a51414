"""From HELLO to WELCOME."""

import os
import select
import socket
import struct
import time
from dataclasses import dataclass

from second.secure import NO_PROOF, Cipher, Exchange
from second.wire import HEADER, IP_AND_UDP, TRAILER, URGENT, VERSION, Failure, Header, Kind, Reader, text

Address = tuple[str, int]
NONE, KEY, ENCRYPTION = range(3)  # protections
HOST, OWN_SLOT, RETRY_S = 1, 0, 0.05


@dataclass(frozen=True)
class Settings:
    tenant: str = "default"
    key: bytes | None = None
    timeout_ms: int = 10_000
    patience_ms: int = 30_000  # for any one wait, such as for the other ranks
    mtu: int = 1500


@dataclass(frozen=True)
class Welcome:
    address: Address
    name: str
    slot: int
    tag: int
    chunk_size: int
    ciphers: tuple[Cipher, Cipher] | None  # up and down, if it is encrypted


def _ask(
    udp: socket.socket, to: Address, request: bytes, wanted: Kind, deadline: float
) -> tuple[Reader, Address]:
    """Repeats a request until it is answered. The reader stands after the nonce."""
    nonce = request[HEADER.size :][:8]
    while time.monotonic() < deadline:
        udp.sendto(request, to)
        while select.select([udp], [], [], RETRY_S)[0]:
            datagram, source = udp.recvfrom(65536)
            header, answer = Header.unpack(datagram), Reader(datagram[HEADER.size :])
            if header and header.kind in (wanted, Kind.REFUSE) and answer.take(8) == nonce:
                if header.kind == Kind.REFUSE:
                    raise Failure(answer.number(1), answer.text())
                return answer, source
    raise TimeoutError(f"no {wanted.name} from {to}")


def shake_hands(udp: socket.socket, address: Address, settings: Settings, to_leaf: bool) -> Welcome:
    nonce, deadline = os.urandom(8), time.monotonic() + settings.timeout_ms / 1000
    hello = Header(Kind.HELLO, URGENT if to_leaf else 0).pack() + nonce
    challenge, address = _ask(udp, address, hello.ljust(64, b"\0"), Kind.CHALLENGE, deadline)
    cookie, mtu = challenge.take(8), min(challenge.number(2), settings.mtu)

    buffer = udp.getsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF)
    exchange = Exchange(settings.key) if settings.key else None
    start = nonce + cookie + struct.pack("!HBII", OWN_SLOT, HOST, settings.timeout_ms, buffer)
    start += bytes([KEY]) + exchange.public if exchange else bytes([NONE])
    transcript = bytes([VERSION, Kind.CONNECT]) + start + NO_PROOF + text(settings.tenant)
    proof = exchange.prove(transcript) if exchange else b""
    connect = Header(Kind.CONNECT).pack() + start + proof + text(settings.tenant)
    welcome, _ = _ask(udp, address, connect.ljust(mtu - IP_AND_UDP, b"\0"), Kind.WELCOME, deadline)

    slot, tag, protection = welcome.number(2), welcome.number(4), welcome.number(1)
    public = welcome.take(32) if protection else b""
    start = welcome.data[: welcome.used]
    proof, name = welcome.take(32) if protection else b"", welcome.text()
    if bool(protection) != bool(exchange):
        raise ConnectionError(f"only one end has a key for the tenant {settings.tenant}")
    answer = bytes([VERSION, Kind.WELCOME]) + start + NO_PROOF + text(name)
    ciphers = exchange.conclude(transcript, answer, public, proof) if exchange else None
    encrypted = protection == ENCRYPTION
    chunk_size = (mtu - IP_AND_UDP - HEADER.size - TRAILER * encrypted) // 32 * 32
    return Welcome(address, name, slot, tag, chunk_size, ciphers if encrypted else None)

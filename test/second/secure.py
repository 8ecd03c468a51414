"""A tenant's key: the proofs of one handshake, and the cipher that follows from it."""

import hashlib
import hmac

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey, X25519PublicKey
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat

NO_PROOF = bytes(32)


def derive(key: bytes, number: int, context: bytes, size: int = 32) -> bytes:
    return hashlib.blake2b(
        key=key, salt=number.to_bytes(8, "little"), person=context, digest_size=size
    ).digest()


class Cipher:
    """One direction of a connection. `port` is 0 for control, and 1 + s for shard s."""

    def __init__(self, secret: bytes) -> None:
        self._secret = secret

    def _aes(self, port: int, packet: int) -> AESGCM:
        return AESGCM(derive(self._secret, port << 32 | packet >> 23, b"tribdata", 16))

    def encrypt(self, port: int, packet: int, header: bytes, payload: bytes) -> bytes:
        return bytes(self._aes(port, packet).encrypt(packet.to_bytes(12), payload, header))

    def decrypt(self, port: int, packet: int, header: bytes, sealed: bytes) -> bytes | None:
        try:
            return bytes(self._aes(port, packet).decrypt(packet.to_bytes(12), sealed, header))
        except InvalidTag:
            return None


class Exchange:
    """One attempt to connect. Its arguments `connect` and `welcome` are the transcripts C and W."""

    def __init__(self, key: bytes) -> None:
        self._key, self._private = key, X25519PrivateKey.generate()
        self.public: bytes = self._private.public_key().public_bytes(Encoding.Raw, PublicFormat.Raw)

    def prove(self, transcript: bytes) -> bytes:
        return hashlib.blake2b(transcript, key=self._key, digest_size=32).digest()

    def conclude(self, connect: bytes, welcome: bytes, public: bytes, proof: bytes) -> tuple[Cipher, Cipher]:
        """The ciphers up and down."""
        root = self.prove(
            connect + welcome + self._private.exchange(X25519PublicKey.from_public_bytes(public))
        )
        if not hmac.compare_digest(proof, derive(root, 1, b"tribroot")):
            raise ConnectionError("the switch did not prove the tenant's key")
        return Cipher(derive(root, 2, b"tribroot")), Cipher(derive(root, 3, b"tribroot"))

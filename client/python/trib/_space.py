"""Sequences, ordered multicast, locks, atomic operators and calls to programs."""

from dataclasses import dataclass
from numbers import Integral, Number
from typing import Literal, Self

from ._arguments import (
    I64,
    U64,
    Data,
    Pointer,
    Struct,
    choose,
    constants,
    integer,
    octets,
    setting_ms,
    text,
    timeout_ms,
)
from ._errors import ArgumentError, NotFoundError
from ._handle import Handle
from ._libtrib import ffi, lib

AtomicOp = Literal[
    "read", "write", "delete", "cas", "caadd", "casub", "faa", "fasub", "faor", "faand", "fanand", "faxor"
]
Compare = Literal["eq", "ge", "le"]
_ATOMIC_OPS = constants(AtomicOp)
_COMPARES = constants(Compare)


@dataclass(frozen=True)
class SpaceInfo:
    home_name: str
    home_address: str
    durable: bool
    emptied: bool  # it is volatile, and held keys before the home last started
    generation: int  # differs after every start of the home
    lease_ms: int


@dataclass(frozen=True)
class AtomicResult:
    found: bool  # the key existed before
    applied: bool  # it was written or deleted
    old: int  # of integer operators
    value: bytes  # of a read, and of a cas that did not apply
    ttl: float | None  # of that value; None if it is permanent


@dataclass(frozen=True)
class CallResult:
    """A program's answer. It is true if that is yes."""

    yes: bool
    found: bool  # the program had state for the key before
    reply: bytes

    def __bool__(self) -> bool:
        return self.yes


@dataclass(frozen=True)
class Message:
    stamp: int
    data: bytes


@dataclass(frozen=True)
class Gap:
    """The `missed` stamps from `stamp` on will not be delivered."""

    stamp: int
    missed: int
    restarted: bool  # it is from before the home last started, so some of its stamps were never used


def _value(what: str, value: Data | int) -> bytes:
    """The switch keeps integers in decimal. NumPy's scalars are buffers too, but mean their numbers."""
    if isinstance(value, int | Integral):
        return b"%d" % int(value)
    if isinstance(value, Number):
        raise ArgumentError(f"{what} must be str, bytes or an integer, not {type(value).__name__}")
    return octets(what, value)


class Space(Handle):
    """See Client.space(). A request takes effect exactly once.

    After any Error but UnknownOutcomeError it has had no effect. One that Ctrl-C interrupted may have.
    """

    _kind = "space"

    def __init__(self, client: Handle, options: Struct) -> None:
        super().__init__(client)
        self._open(lib.trib_space_open, options.pointer)

    def info(self) -> SpaceInfo:
        return self._info(lib.trib_space_get_info, SpaceInfo)

    def accept_loss(self) -> None:
        """Lets this handle use a volatile space again, after a restart has emptied it."""
        self._call(lib.trib_space_accept_loss)

    def _number(self, function: Pointer, *arguments: object) -> int:
        number = ffi.new("uint64_t *")
        self._call(function, *arguments, number)
        return int(number[0])

    def next(self, sequence: str, count: int = 1) -> int:
        """Takes `count` numbers, and returns the first."""
        return self._number(lib.trib_seq_next, text("the name", sequence), integer("the count", count, U64))

    def advance(self, sequence: str, used: int) -> int:
        """Makes every later number greater than `used`. Returns the number that the next will follow."""
        return self._number(lib.trib_seq_advance, text("the name", sequence), integer("used", used, U64))

    def publish(self, topic: str, message: Data) -> int:
        """Returns the message's stamp."""
        data = octets("the message", message)
        return self._number(lib.trib_publish, text("the topic", topic), data, len(data))

    def subscribe(self, topic: str, start: int = 0) -> "Subscription":
        """Delivers from the stamp `start` on, or with 0 whatever is published after this returns."""
        return Subscription(self, topic, start)

    def lock(self, name: str, *, shared: bool = False, timeout: float | None = None) -> "Lock":
        """Returns the lock once it is held, or raises TimedOutError. A timeout of 0 asks once."""
        return Lock(self, name, shared, timeout)

    def atomic(
        self,
        op: AtomicOp,
        key: Data,
        *,
        value: Data | int = b"",
        expected: Data | int | None = None,
        operand: int = 0,
        compare: Compare = "eq",
        bound: int = 0,
        ttl: float | None = None,
    ) -> AtomicResult:
        """Any operator. A missing key or a comparison that fails is no error; see the result."""
        key, value = octets("the key", key), _value("the value", value)
        expected = None if expected is None else _value("the expected value", expected)
        arguments = Struct(
            "trib_atomic_args",
            op=choose("atomic operator", op, _ATOMIC_OPS),
            compare=choose("comparison", compare, _COMPARES),
            key=key,
            key_size=len(key),
            value=value,
            value_size=len(value),
            expected=expected,
            expected_size=len(expected or b""),
            operand=integer("the operand", operand, I64),
            bound=integer("the bound", bound, I64),
            ttl_ms=setting_ms("the ttl", ttl, I64[-1]),
        )
        result = ffi.new("trib_atomic_result *")
        self._call(lib.trib_atomic, arguments.pointer, result)
        held = ffi.unpack(result.value, result.size)
        return AtomicResult(
            bool(result.found), bool(result.applied), result.old, held, result.ttl_ms / 1000 or None
        )

    def read(self, key: Data) -> bytes:
        """Raises NotFoundError for a missing key."""
        result = self.atomic("read", key)
        if not result.found:
            raise NotFoundError(f"there is no key {key!r}")
        return result.value

    def write(self, key: Data, value: Data | int, *, ttl: float | None = None) -> None:
        self.atomic("write", key, value=value, ttl=ttl)

    def delete(self, key: Data) -> bool:
        """Returns whether the key existed."""
        return self.atomic("delete", key).found

    def cas(
        self, key: Data, expected: Data | int | None, value: Data | int, *, ttl: float | None = None
    ) -> bool:
        """Writes the value if the key holds `expected`, or with None is missing. Says whether it did."""
        return self.atomic("cas", key, expected=expected, value=value, ttl=ttl).applied

    def add(self, key: Data, amount: int = 1, *, ttl: float | None = None) -> int:
        """Returns the value before. A missing key counts as 0."""
        return self.atomic("faa", key, operand=amount, ttl=ttl).old

    def keys(self, prefix: Data = b"") -> list[bytes]:
        """The keys that start with `prefix`, sorted. It is not a snapshot."""
        start = octets("the prefix", prefix)
        keys, count = ffi.new("trib_key **"), ffi.new("size_t *")
        try:
            self._call(lib.trib_list, start, len(start), keys, count)
            return [ffi.unpack(keys[0][i].data, keys[0][i].size) for i in range(count[0])]
        finally:
            lib.free(keys[0])

    def call(self, program: str, key: Data = b"", request: Data | int = b"") -> CallResult:
        """Runs a program's request handler once, on this space's home. The answer "no" is no error."""
        key, request = octets("the key", key), _value("the request", request)
        arguments = Struct(
            "trib_call_args",
            program=text("the program", program),
            key=key,
            key_size=len(key),
            request=request,
            request_size=len(request),
        )
        result = ffi.new("trib_call_result *")
        self._call(lib.trib_call, arguments.pointer, result)
        return CallResult(bool(result.yes), bool(result.found), ffi.unpack(result.reply, result.size))

    def _free(self, pointer: Pointer) -> int:
        return int(lib.trib_space_close(pointer))


class Lock(Handle):
    """A held lock, whose lease libtrib renews. Closing releases it, and raises LostError if it was lost."""

    _kind = "lock"

    def __init__(self, space: Space, name: str, shared: bool, timeout: float | None) -> None:
        super().__init__(space)
        mode = lib.TRIB_SHARED if shared else lib.TRIB_EXCLUSIVE
        self._open(lib.trib_lock_acquire, text("the name", name), mode, timeout_ms(timeout))
        self.token: int = self._use(lib.trib_lock_token)
        """The fencing token: greater than that of every earlier grant of this name."""

    def check(self) -> float:
        """Returns how long the lock is safe even if nothing more is heard, or raises LostError."""
        remaining_ms = ffi.new("uint32_t *")
        self._call(lib.trib_lock_check, remaining_ms)
        return int(remaining_ms[0]) / 1000

    def _free(self, pointer: Pointer) -> int:
        return int(lib.trib_lock_release(pointer))


class Subscription(Handle):
    """A topic's messages and gaps, which cover every stamp once, in order. Iterating waits for them."""

    _kind = "subscription"

    def __init__(self, space: Space, topic: str, start: int) -> None:
        super().__init__(space)
        self._unread: list[Pointer] = []
        self._open(lib.trib_subscribe, text("the topic", topic), integer("the start", start, U64))

    def receive(self, timeout: float | None = None) -> Message | Gap:
        """After TimedOutError, UnreachableError or Ctrl-C the subscription goes on where it was."""
        got = self._unread.pop(0) if self._unread else ffi.new("trib_message *")
        try:
            if not got.stamp:
                self._call(lib.trib_receive, got, timeout_ms(timeout))
            if got.missed:
                return Gap(got.stamp, got.missed, bool(got.restarted))
            return Message(got.stamp, ffi.unpack(got.data, got.size))
        except BaseException:
            if got.stamp:  # it arrived together with the signal
                self._unread.append(got)
            raise

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> Message | Gap:
        return self.receive()

    def _free(self, pointer: Pointer) -> int:
        return int(lib.trib_unsubscribe(pointer))

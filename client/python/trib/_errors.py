"""One exception for each trib_status."""

from typing import ClassVar

from ._libtrib import ffi, lib


class Error(Exception):
    """The base of this package's exceptions. Its text is libtrib's message."""

    _by_status: ClassVar[dict[int, type["Error"]]] = {}

    def __init_subclass__(cls, status: str | None = None) -> None:
        if status:
            Error._by_status[getattr(lib, f"TRIB_ERR_{status}")] = cls


class ArgumentError(Error, ValueError, status="ARGUMENT"):
    """An argument or a setting is not valid. Nothing was sent."""


class HostError(Error, OSError, status="SYSTEM"):
    """This host refused memory, a socket, a thread or a file."""


class UnreachableError(Error, ConnectionError, status="UNREACHABLE"):
    """The switch did not answer within the timeout."""


class RefusedError(Error, status="REFUSED"):
    """A limit of the switch, a tenant that it does not know, or a request that a program rejects."""


class IncompleteError(Error, status="INCOMPLETE"):
    """Some ranks did not join, or come back, in time."""


class MismatchError(Error, status="MISMATCH"):
    """Ranks disagree about the group or an operation."""


class RankDiedError(Error, status="RANK_DIED"):
    """Another rank fell silent."""


class RankLeftError(Error, status="RANK_LEFT"):
    """Another rank left a group that still needed it."""


class ForkedError(Error, status="FORKED"):
    """The handle belongs to the parent process."""


class UnknownOutcomeError(Error, status="UNKNOWN_OUTCOME"):
    """The change took effect once or not at all."""


class LostError(Error, status="LOST"):
    """A lock's lease ran out, or a restart emptied a volatile space."""


class TimedOutError(Error, TimeoutError, status="TIMEOUT"):
    """No lock, message or result came in the time allowed."""


class FullError(Error, status="FULL"):
    """The switch's memory or disk, or a sequence's 64 bits. Nothing changed."""


class NotFoundError(Error, LookupError, status="NOT_FOUND"):
    """There is no such key, or no such program with a request handler."""


class NotAnIntegerError(Error, TypeError, status="NOT_AN_INTEGER"):
    """An integer operator met another kind of value. Nothing changed."""


class CancelledError(Error, status="CANCELLED"):
    """The wait was ended by a close or an abort."""


class TotalOverflowError(Error, OverflowError, status="OVERFLOW"):
    """A key's total in a combine does not fit 64 bits."""


class ClosedError(Error, ValueError):
    """The handle, or one that it came from, is closed."""


def error_of(status: int) -> Error:
    """Call it on the thread that got the status, before that uses libtrib again."""
    return Error._by_status.get(status, Error)(ffi.string(lib.trib_last_error()).decode(errors="replace"))

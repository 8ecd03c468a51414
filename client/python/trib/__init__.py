"""Collectives, combine, sequences, ordered multicast, locks and atomics on a Tributary switch.

with trib.Client() as client, client.join() as group:
    group.allreduce(array)
"""

from ._buffers import Buffer, DType, Op
from ._client import Client, ClientInfo
from ._collectives import Collectives
from ._combine import Combine, CombineInfo, Field
from ._errors import (
    ArgumentError,
    CancelledError,
    ClosedError,
    Error,
    ForkedError,
    FullError,
    HostError,
    IncompleteError,
    LostError,
    MismatchError,
    NotAnIntegerError,
    NotFoundError,
    RankDiedError,
    RankLeftError,
    RefusedError,
    TimedOutError,
    TotalOverflowError,
    UnknownOutcomeError,
    UnreachableError,
)
from ._group import Group, GroupInfo, Request
from ._libtrib import ffi as _ffi
from ._libtrib import lib as _lib
from ._space import AtomicOp, AtomicResult, CallResult, Gap, Lock, Message, Space, SpaceInfo, Subscription

__version__: str = _ffi.string(_lib.trib_version()).decode()

__all__ = [
    "ArgumentError",
    "AtomicOp",
    "AtomicResult",
    "Buffer",
    "CallResult",
    "CancelledError",
    "Client",
    "ClientInfo",
    "ClosedError",
    "Collectives",
    "Combine",
    "CombineInfo",
    "DType",
    "Error",
    "Field",
    "ForkedError",
    "FullError",
    "Gap",
    "Group",
    "GroupInfo",
    "HostError",
    "IncompleteError",
    "Lock",
    "LostError",
    "Message",
    "MismatchError",
    "NotAnIntegerError",
    "NotFoundError",
    "Op",
    "RankDiedError",
    "RankLeftError",
    "RefusedError",
    "Request",
    "Space",
    "SpaceInfo",
    "Subscription",
    "TimedOutError",
    "TotalOverflowError",
    "UnknownOutcomeError",
    "UnreachableError",
]

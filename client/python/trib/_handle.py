"""The life of libtrib's handles, and how a wait is interrupted.

A pointer must not be used during or after the call that frees it. So closing refuses new calls, cancels those
that wait, closes the handles that came from this one, and only then frees. Nothing is closed by the garbage
collector: leaving a group waits for other ranks, and a lock must not lapse with a variable.
"""

import atexit
import os
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from types import TracebackType
from typing import ClassVar, Self, TypeVar

from ._arguments import Pointer, Struct
from ._errors import ClosedError, Error, error_of
from ._libtrib import ffi, lib

T = TypeVar("T")
HOOK_INTERVAL_US = 50_000
CLOSE_POLL_S = 0.002


class _Thread(threading.local):
    def __init__(self) -> None:
        self.calls: list[Handle] = []  # more than one if a signal handler calls libtrib during a wait
        self.deferred: list[Callable[[], None]] = []  # closes that such a handler asked for
        self.raised: BaseException | None = None  # by such a handler


_thread = _Thread()
_clients: dict["Handle", None] = {}


def _keep_raised(kind: object, raised: BaseException, traceback: TracebackType | None) -> None:
    _thread.raised = raised.with_traceback(traceback)


def should_stop(context: Pointer) -> bool:
    """The wait hook. Merely entering it lets Python run signal handlers."""
    return _thread.calls[-1]._stops_waiting()


ffi.def_extern(error=1, onerror=_keep_raised)(should_stop)


def check(status: int) -> None:
    """What a signal handler raised during the call comes before the call's own failure."""
    if _thread.raised:
        raised, _thread.raised = _thread.raised, None
        raise raised
    if status > lib.TRIB_PENDING:
        raise error_of(status)


def _close_deferred() -> None:
    while _thread.deferred and not _thread.calls:
        _thread.deferred.pop()()


class Handle:
    """Something that must be closed, by close() or a `with` block. Any thread may use it."""

    _kind: ClassVar[str]
    _waits_for_ranks: ClassVar[bool] = False  # in its close, which must therefore be able to give up

    def __init__(self, parent: "Handle | None") -> None:
        self._parent = parent
        self._place: Pointer = ffi.new(f"trib_{self._kind} **")
        self._pid = os.getpid()
        self._children: dict[Handle, None] = {}
        self._siblings = parent._children if parent else _clients
        self._calls: list[object] = []
        self._closer = threading.RLock()
        self._closing = self._freeing = self._hurried = False

    def _free(self, pointer: Pointer) -> int:
        raise NotImplementedError

    def _open(self, function: Callable[..., int], *arguments: object) -> None:
        """It is listed before it exists, so that a KeyboardInterrupt at any point cannot leak it."""

        def create(*parent: Pointer) -> None:
            self._siblings[self] = None
            check(function(*parent, *arguments, self._place))

        try:
            if self._parent:
                self._parent._use(create)
            else:
                create()
        except BaseException:
            self._abandon()
            raise

    def _use(self, action: Callable[[Pointer], T]) -> T:
        """Keeps the pointer valid while the action runs."""
        token, calls, depth = object(), _thread.calls, len(_thread.calls)
        try:
            # A closer sets its flag and then looks at the calls, so one of the two sees the other.
            self._calls.append(token)
            calls.append(self)
            if self.closed:
                raise ClosedError(f"the {self._kind} is closed")
            return action(self._place[0])
        finally:
            del calls[depth:]
            self._calls.remove(token)
            _close_deferred()

    def _call(self, function: Callable[..., int], *arguments: object) -> None:
        self._use(lambda pointer: check(function(pointer, *arguments)))

    def _info(self, function: Callable[..., int], kind: type[T]) -> T:
        info = Struct(f"trib_{self._kind}_info")
        self._call(function, info.pointer)
        return info.read(kind)

    def _lineage(self) -> list["Handle"]:
        return [self, *self._parent._lineage()] if self._parent else [self]

    def _stops_waiting(self) -> bool:
        if self._freeing:
            return self._waits_for_ranks and any(handle._hurried for handle in self._lineage())
        return self.closed

    @property
    def closed(self) -> bool:
        """Whether this handle, or one that it came from, has been closed."""
        return self._closing or (self._parent is not None and self._parent.closed)

    def close(self) -> None:
        """Also closes what came from it, and cancels the calls that wait in other threads.

        It may be called again, and frees the handle even if it raises. In a forked child it does nothing.
        """
        self._close(hurry=False)

    def _abandon(self) -> None:
        """After a failure. Others may never finish what this rank began, and errors would hide the cause."""
        with suppress(Error):
            self._close(hurry=True)

    def _close(self, hurry: bool) -> None:
        if self._pid != os.getpid():
            return
        self._closing = True
        self._hurried |= hurry
        if any(self in handle._lineage() for handle in _thread.calls):
            _thread.deferred.append(self._abandon if hurry else self.close)
            return
        # Closing is rare, so it polls, and calls need no lock.
        while self._calls:
            time.sleep(CLOSE_POLL_S)
        with self._closer:
            failure = _close_all(self._children, hurry)
            try:
                self._release()
            except Error as error:
                failure = failure or error
        _close_deferred()
        if failure:
            raise failure

    def _release(self) -> None:
        depth = len(_thread.calls)
        try:
            _thread.calls.append(self)
            pointer, self._place[0], self._freeing = self._place[0], ffi.NULL, True
            if pointer:
                check(self._free(pointer))
        finally:
            del _thread.calls[depth:]
            self._siblings.pop(self, None)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, raised: BaseException | None, traceback: object) -> None:
        if is_failure(raised):
            self._abandon()
        else:
            self.close()

    def __reduce__(self) -> str:
        raise TypeError(f"a {self._kind} cannot be copied or pickled; open one in each process")


def is_failure(raised: BaseException | None) -> bool:
    if isinstance(raised, SystemExit):
        return bool(raised.code)
    return raised is not None and not isinstance(raised, GeneratorExit)


def is_crashing() -> bool:
    """Whether an uncaught exception is ending the interpreter."""
    return is_failure(getattr(sys, "last_value", None)) and not hasattr(sys, "ps1")


def _close_all(handles: dict[Handle, None], hurry: bool) -> BaseException | None:
    """The newest first, as nested blocks would. Returns what interrupted it, or else the first failure."""
    failure: BaseException | None = None
    for handle in reversed(list(handles)):
        while handle in handles:
            try:
                handle._close(hurry)
            except Error as error:
                failure = failure or error
            except BaseException as interruption:
                if failure and not isinstance(failure, Error):
                    raise  # the second Ctrl-C leaves the rest open
                failure, hurry = interruption, True
    return failure


@atexit.register
def _close_at_exit() -> None:
    """A process that just ends counts as dead, and keeps its locks until their leases run out."""
    failure = _close_all(_clients, is_crashing())
    if failure and not isinstance(failure, Error):
        raise failure


os.register_at_fork(after_in_child=_clients.clear)

"""Groups, and the requests of their non-blocking collectives."""

import math
import os
import threading
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice

from ._arguments import Pointer, Struct, timeout_ms
from ._collectives import Collectives
from ._errors import ClosedError, Error, TimedOutError, error_of
from ._handle import CLOSE_POLL_S, Handle, check
from ._libtrib import ffi, lib
from ._operator import Operator

TURN_S = 0.04  # of a wait for a request; between turns, signal handlers run and other waiters get theirs


@dataclass(frozen=True)
class GroupInfo:
    epoch: int  # 1, plus one for each recovery
    lanes: int
    chunk_size: int


class Group(Handle, Collectives[None]):
    """Ranks that start the same collectives in the same order. See Client.join()."""

    _kind = "group"
    _waits_for_ranks = True

    def __init__(self, client: Handle, options: Struct, operators: Sequence[str] = ()) -> None:
        super().__init__(client)
        loaded = [Operator(source) for source in ([operators] if isinstance(operators, str) else operators)]
        self._operators = {each.name: each for each in loaded}
        codes = ffi.new("trib_op[]", [each.codes[1] for each in loaded])
        options.pointer.operators, options.pointer.operator_count = codes, len(loaded)
        self._pending: dict[Request, None] = {}
        self._open(lib.trib_group_join, options.pointer)
        self.rank, self.size = self._use(
            lambda group: (lib.trib_group_rank(group), lib.trib_group_size(group))
        )

    @property
    def start(self) -> Collectives["Request"]:
        """The non-blocking forms: `request = group.start.allreduce(data)`."""
        return _Starter(self)

    def info(self) -> GroupInfo:
        return self._info(lib.trib_group_get_info, GroupInfo)

    def abort(self) -> None:
        """Closes the group without waiting for unfinished operations, which then fail on every rank."""
        self._abandon()

    def _issue(self, name: str, *arguments: object) -> None:
        self._call(getattr(lib, f"trib_{name}"), *arguments)

    def _free(self, pointer: Pointer) -> int:
        status: int = lib.trib_group_leave(pointer)
        for request in list(self._pending):
            request._settle(status)
        return status

    def _expect_closer(self) -> None:
        """The thread that is closing the group will settle its requests, but not in a forked child."""
        if self._pid != os.getpid():
            raise ClosedError("the group is closed")
        time.sleep(CLOSE_POLL_S)

    def _collect_forgotten(self) -> None:
        """Lets go of the buffers of requests that finished with nobody waiting for them."""
        for request in list(islice(self._pending, 2)):
            request.done()


class _Starter(Collectives["Request"]):
    def __init__(self, group: Group) -> None:
        self._group = group
        self.rank, self.size, self._operators = group.rank, group.size, group._operators

    def _issue(self, name: str, *arguments: object) -> "Request":
        self._group._collect_forgotten()
        request = Request(self._group, arguments)

        def start(group: Pointer) -> None:
            try:
                self._group._pending[request] = None
                check(getattr(lib, f"trib_i{name}")(group, *arguments, request._place))
            finally:
                if not request._place[0]:
                    self._group._pending.pop(request, None)

        self._group._use(start)
        return request


class Request:
    """A collective that runs in the background. It owns its buffers, and keeps them alive, until done."""

    def __init__(self, group: Group, buffers: object) -> None:
        self._group = group
        self._buffers = buffers
        self._place: Pointer = ffi.new("trib_request **")
        self._collector = threading.Lock()  # libtrib frees a request in the call that sees it finished
        self._settled = False
        self._error: Error | None = None

    def done(self) -> bool:
        """Whether it has ended, well or not. If so, wait() returns or raises at once."""
        with suppress(ClosedError):
            self._advance(0)
        return self._settled

    def wait(self, timeout: float | None = None) -> None:
        """Raises the operation's failure. After TimedOutError or Ctrl-C the operation goes on."""
        limit_ms = timeout_ms(timeout)
        deadline = math.inf if limit_ms == lib.TRIB_FOREVER else time.monotonic() + limit_ms / 1000
        while not self._settled:
            left_s = max(deadline - time.monotonic(), 0)
            try:
                self._advance(min(left_s, TURN_S))
            except ClosedError:
                self._group._expect_closer()
            if not self._settled and not left_s:
                raise TimedOutError(f"the collective did not finish within {timeout} s; it goes on")
        if self._error:
            raise self._error

    def _advance(self, seconds: float) -> None:
        if not self._settled:
            self._group._use(lambda _: self._collect(seconds))

    def _collect(self, seconds: float) -> None:
        if not self._collector.acquire(timeout=seconds):
            return
        statuses: list[int] = []
        try:
            if not self._settled and self._place[0]:
                # With no bytecode between the call and the note of its status, Ctrl-C cannot part the two.
                statuses.extend(map(lib.trib_wait_for, [self._place[0]], [math.ceil(seconds * 1000)]))
        finally:
            if statuses and statuses[0] != lib.TRIB_PENDING:
                self._settle(statuses[0])
            self._collector.release()
        check(lib.TRIB_OK)

    def _settle(self, status: int) -> None:
        self._place[0] = ffi.NULL
        self._error = error_of(status) if status else None
        self._buffers = None
        self._settled = True
        self._group._pending.pop(self, None)

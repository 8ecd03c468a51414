"""Operations in flight, and the thread that completes them while the caller computes."""

import math
import queue
import threading
import time
from collections.abc import Callable
from datetime import timedelta

import torch
import torch.distributed as dist

from .._errors import TimedOutError
from .._group import Group, Request
from ._staging import Stage, Tensors

NO_TIMEOUT = timedelta(0)
LONGEST_WAIT_S = 30 * 86400  # that libtrib can count; a later deadline is taken as none


class Work(dist.Work):  # type: ignore[misc]
    """Some requests, and what must be done with their results."""

    def __init__(self, completer: "Completer", name: str, outputs: Tensors, timeout: timedelta) -> None:
        super().__init__()
        self.requests: list[Request] = []
        self.afterwards: list[Callable[[], object]] = []
        self._completer = completer
        self._name = name
        self._outputs = list(outputs)
        self._timeout = timeout
        self._deadline = time.monotonic() + timeout.total_seconds() if timeout else math.inf
        self._done = threading.Event()
        self._error: Exception | None = None
        self._future = torch.futures.Future()

    def receive_into(self, tensors: Tensors, *, load: bool = False, private: bool = False) -> Stage:
        stage = Stage(tensors, load=load, private=private)
        self.afterwards.append(stage.store)
        return stage

    def complete(self) -> None:
        """It may be called again after a KeyboardInterrupt, or once it is done."""
        if self._done.is_set():
            return
        try:
            self._await_requests()
            with torch.inference_mode():
                while self.afterwards:
                    self.afterwards.pop(0)()
        except Exception as error:
            self._error = dist.DistBackendError(f"trib: {self._name}: {error}")
            self._error.__cause__ = error
        self._done.set()
        self._future.set_result(None)

    def _await_requests(self) -> None:
        try:
            for request in self.requests:
                left_s = max(self._deadline - time.monotonic(), 0)
                request.wait(left_s if left_s < LONGEST_WAIT_S else None)
        except TimedOutError:
            self._completer.group.abort()  # libtrib must let go of the tensors
            raise TimedOutError(
                f"not every rank had taken part after the timeout of {self._timeout.total_seconds():g} s, "
                "so the group is aborted"
            ) from None

    def is_completed(self) -> bool:
        return self._done.is_set()

    def wait(self, timeout: timedelta = NO_TIMEOUT) -> bool:
        if self._completer.is_current():
            self.complete()
        if not self._done.wait(timeout.total_seconds() if timeout > NO_TIMEOUT else None):
            raise dist.DistBackendError(f"trib: {self._name}: timed out after {timeout}; it goes on")
        self.result()
        return True

    def result(self) -> list[torch.Tensor]:
        if self._error:
            raise self._error
        return self._outputs

    def get_future(self) -> torch.futures.Future:
        # C++ callers, such as DDP, see only a failure that a callback raised, not one of set_exception().
        return self._future.then(lambda _: self.result())


class Completer:
    """Completes a group's works in the order in which they began."""

    def __init__(self, group: Group) -> None:
        self.group = group
        self._queue: queue.Queue[Work | None] = queue.Queue()
        self._thread = threading.Thread(target=self._run, name="trib-torch", daemon=True)
        self._thread.start()

    def is_current(self) -> bool:
        return threading.current_thread() is self._thread

    def submit(self, work: Work, in_background: bool) -> Work:
        """A caller that would wait anyway saves the hand-over. A future's callback, as in PowerSGD, may wait
        for what it starts, and is on the very thread that would have to complete that."""
        if self.is_current() or not (in_background or self._queue.unfinished_tasks):
            try:
                work.complete()
            except BaseException:
                self._queue.put(work)
                raise
        else:
            self._queue.put(work)
        return work

    def _run(self) -> None:
        while work := self._queue.get():
            work.complete()
            del work  # and with it the tensors
            self._queue.task_done()

    def stop(self) -> None:
        """Returns when all works are complete."""
        self._queue.put(None)
        if not self.is_current():
            self._thread.join()


class StagedReceive(dist.Work):  # type: ignore[misc]
    """One of Gloo's receives, into a copy of the tensor."""

    def __init__(self, inner: dist.Work, stage: Stage) -> None:
        super().__init__()
        self._inner = inner
        self._stage: Stage | None = stage

    def wait(self, timeout: timedelta = NO_TIMEOUT) -> bool:
        if self._stage:
            self._inner.wait(timeout)
            with torch.inference_mode():
                self._stage.store()
            self._stage = None
        return True

    def is_completed(self) -> bool:
        return self._stage is None

    def source_rank(self) -> int:
        return int(self._inner._source_rank())

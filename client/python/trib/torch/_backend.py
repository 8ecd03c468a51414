"""One process group: collectives go to the switch, point-to-point and sparse tensors to Gloo."""

import atexit
import os
from collections.abc import Callable, Sequence
from contextlib import suppress
from datetime import timedelta
from typing import Any

import torch
import torch.distributed as dist

from .._client import Client
from .._errors import ArgumentError, Error
from .._handle import is_crashing
from ._operations import Operations
from ._reduction import wire_type
from ._rendezvous import fresh_name
from ._staging import Stage, Tensors
from ._work import Completer, StagedReceive, Work

JOB = "torch"
JOIN_TIMEOUTS_S = (0.5, 86400)  # what libtrib takes

Opts = Any  # one of c10d's options classes, which have no common base


def _only(tensors: Sequence[Any]) -> Any:
    if len(tensors) != 1:
        raise ArgumentError(f"trib: a rank gives one tensor to a collective, not {len(tensors)}")
    return tensors[0]


class Backend(dist.BackendBase):  # type: ignore[misc]
    """The method names are c10d's. `group` is the trib.Group underneath."""

    def __init__(self, opts: Opts, options: object = None) -> None:
        rank, size = opts.group_rank, opts.group_size
        super().__init__(rank, size)
        wire = wire_type(options)
        self._timeout: timedelta = opts.timeout
        self._pid = os.getpid()
        self._client = Client()
        try:
            name = fresh_name(opts.store, rank, size, opts.group_desc, opts.timeout)
            _, join_timeout, _ = sorted([*JOIN_TIMEOUTS_S, opts.timeout.total_seconds()])
            self.group = self._client.join(name, job=JOB, rank=rank, size=size, join_timeout=join_timeout)
            # Connecting takes every rank, so it cannot wait for the first send.
            self._gloo = dist.ProcessGroupGloo(dist.PrefixStore(name, opts.store), rank, size, opts.timeout)
        except BaseException:
            self._client._abandon()
            raise
        self._ops = Operations(self.group, wire)
        self._completer = Completer(self.group)
        atexit.register(self._end_at_exit)

    def getBackendName(self) -> str:
        return "trib"

    def set_timeout(self, timeout: timedelta) -> None:
        self._timeout = timeout
        self._gloo.set_timeout(timeout)

    def shutdown(self) -> None:
        """Finishes what was started. It is quiet, since failures go to whoever waits for them."""
        if self._pid == os.getpid():
            atexit.unregister(self._end_at_exit)
            self._completer.stop()
            with suppress(Error):
                self._client.close()
            self._gloo.shutdown()

    def abort(self) -> None:
        self.group.abort()
        self.shutdown()

    def _end_at_exit(self) -> None:
        if is_crashing():
            self.group.abort()
        self.shutdown()

    def _run(
        self, name: str, opts: Opts, outputs: Tensors, start: Callable[..., None], *calls: Sequence[object]
    ) -> Work:
        """Starts the operation once for each of `calls`, which are its arguments."""
        timeout = opts.timeout if opts.timeout > timedelta(0) else self._timeout
        work = Work(self._completer, name, outputs, timeout)
        try:
            for arguments in calls:
                start(work, *arguments)
        except ArgumentError as error:
            self._completer.submit(work, in_background=False).wait()  # what did start still uses its tensors
            raise ArgumentError(f"trib: {name}: {error}") from None
        except Error as error:
            raise dist.DistBackendError(f"trib: {name}: {error}") from error
        return self._completer.submit(work, opts.asyncOp)

    def barrier(self, opts: Opts) -> Work:
        return self._run("barrier", opts, [], self._ops.barrier, ())

    def broadcast(self, tensors: Tensors, opts: Opts) -> Work:
        return self._run("broadcast", opts, tensors, self._ops.broadcast, (_only(tensors), opts.rootRank))

    def allreduce(self, tensors: Tensors, opts: Opts) -> dist.Work:
        if _only(tensors).is_sparse:
            return self._gloo.allreduce(tensors, opts)
        return self.allreduce_coalesced(tensors, opts)

    def allreduce_sparse(self, tensors: Tensors, opts: Opts) -> dist.Work:
        return self._gloo.allreduce(tensors, opts)

    def allreduce_coalesced(self, tensors: Tensors, opts: Opts) -> Work:
        calls = [(tensor, opts.reduceOp, None) for tensor in tensors]
        return self._run("all_reduce", opts, tensors, self._ops.reduce, *calls)

    def reduce(self, tensors: Tensors, opts: Opts) -> Work:
        return self._run(
            "reduce", opts, tensors, self._ops.reduce, (_only(tensors), opts.reduceOp, opts.rootRank)
        )

    def allgather(self, outputs: Sequence[Tensors], inputs: Tensors, opts: Opts) -> Work:
        return self._run("all_gather", opts, _only(outputs), self._ops.allgather, (outputs[0], _only(inputs)))

    def all_gather_single(self, output: torch.Tensor, tensor: torch.Tensor, opts: Opts) -> Work:
        return self._run("all_gather", opts, [output], self._ops.allgather, (output, tensor))

    def allgather_coalesced(self, outputs: Sequence[Tensors], inputs: Tensors, opts: Opts) -> Work:
        """outputs[r][i] gets rank r's inputs[i]."""
        calls = zip(zip(*outputs, strict=True), inputs, strict=True)
        return self._run("all_gather", opts, [t for row in outputs for t in row], self._ops.allgather, *calls)

    def all_gather_single_coalesced(self, outputs: Tensors, inputs: Tensors, opts: Opts) -> Work:
        return self._run("all_gather", opts, outputs, self._ops.allgather, *zip(outputs, inputs, strict=True))

    def gather(self, outputs: Sequence[Tensors], inputs: Tensors, opts: Opts) -> Work:
        mine = _only(outputs) if opts.rootRank == self.group.rank else []
        return self._run("gather", opts, mine, self._ops.gather, (mine, _only(inputs), opts.rootRank))

    def gather_single(self, output: torch.Tensor, tensor: torch.Tensor, opts: Opts) -> Work:
        return self._run("gather", opts, [output], self._ops.gather, (output, tensor, opts.rootRank))

    def scatter(self, outputs: Tensors, inputs: Sequence[Tensors], opts: Opts) -> Work:
        mine = _only(inputs) if opts.rootRank == self.group.rank else []
        return self._run("scatter", opts, outputs, self._ops.scatter, (_only(outputs), mine, opts.rootRank))

    def reduce_scatter(self, outputs: Tensors, inputs: Sequence[Tensors], opts: Opts) -> Work:
        calls = [(output, blocks, opts.reduceOp) for output, blocks in zip(outputs, inputs, strict=True)]
        return self._run("reduce_scatter", opts, outputs, self._ops.reduce_scatter, *calls)

    def reduce_scatter_single(self, output: torch.Tensor, tensor: torch.Tensor, opts: Opts) -> Work:
        return self.reduce_scatter([output], [tensor], opts)

    def reduce_scatter_single_coalesced(self, outputs: Tensors, inputs: Tensors, opts: Opts) -> Work:
        return self.reduce_scatter(outputs, inputs, opts)

    def alltoall(self, outputs: Tensors, inputs: Tensors, opts: Opts) -> Work:
        return self._run("all_to_all", opts, outputs, self._ops.alltoall, (outputs, inputs))

    def all_to_all_single(
        self, output: torch.Tensor, tensor: torch.Tensor, out_splits: list[int], splits: list[int], opts: Opts
    ) -> Work:
        return self._run(
            "all_to_all", opts, [output], self._ops.alltoall, (output, tensor, out_splits, splits)
        )

    def send(self, tensors: Tensors, destination: int, tag: int) -> dist.Work:
        return self._gloo.send([Stage([_only(tensors)], load=True).flat], destination, tag)

    def recv(self, tensors: Tensors, source: int, tag: int) -> dist.Work:
        stage = Stage([_only(tensors)], load=False)
        return StagedReceive(self._gloo.recv([stage.flat], source, tag), stage)

    def recv_anysource(self, tensors: Tensors, tag: int) -> dist.Work:
        stage = Stage([_only(tensors)], load=False)
        return StagedReceive(self._gloo.recv_anysource([stage.flat], tag), stage)

    def monitored_barrier(self, opts: Opts, wait_all_ranks: bool = False) -> None:
        self._gloo.monitored_barrier(opts.timeout, wait_all_ranks)

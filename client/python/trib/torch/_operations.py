"""Starts each collective on tensors, and tells its Work what is left to do."""

import math
from collections.abc import Sequence
from typing import TypeAlias

import torch
from torch.distributed import ReduceOp

from .._buffers import DType
from .._errors import ArgumentError
from .._group import Group
from ._reduction import Reduction
from ._staging import Stage, Tensors
from ._work import Work

Blocks: TypeAlias = torch.Tensor | Tensors  # a block for each rank: in one tensor, or in a list


def _listed(blocks: Blocks) -> Tensors:
    return [blocks] if isinstance(blocks, torch.Tensor) else blocks


def _multiply(stage: Stage, how: Reduction) -> None:
    if how.factor is not None:
        stage.flat.mul_(how.factor.detach().cpu() if isinstance(how.factor, torch.Tensor) else how.factor)


class Operations:
    """libtrib is given bytes here, so counts are in bytes, except in reductions."""

    def __init__(self, group: Group, wire: DType) -> None:
        self._start = group.start
        self._rank, self._size = group.rank, group.size
        self._wire = wire

    def _sizes(self, blocks: Tensors) -> list[int]:
        if len(blocks) != self._size:
            raise ArgumentError(f"the list has {len(blocks)} tensors, but the group has {self._size} ranks")
        return [block.nbytes for block in blocks]

    def _counts(self, blocks: Blocks, own: torch.Tensor) -> list[int] | None:
        """None if all blocks are equal."""
        sizes = [] if isinstance(blocks, torch.Tensor) else self._sizes(blocks)
        _expect_same_dtype(_listed(blocks)[0], own)
        return sizes if len(set(sizes)) > 1 else None

    def _expect_equal(self, blocks: Blocks, own: torch.Tensor) -> None:
        if sizes := self._counts(blocks, own):
            raise ArgumentError(f"the tensors of the list must be of one size, but have {sizes} bytes")

    def _split(self, blocks: Blocks, rows: Sequence[int]) -> list[int]:
        if not isinstance(blocks, torch.Tensor):
            return self._sizes(blocks)
        if not blocks.dim() or (not rows and len(blocks) % self._size):
            raise ArgumentError(
                f"dimension 0 of {list(blocks.shape)} does not divide by {self._size}; give split sizes"
            )
        row_size = math.prod(blocks.shape[1:]) * blocks.itemsize
        return [count * row_size for count in rows or [len(blocks) // self._size] * self._size]

    def _divide(self, work: Work, stage: Stage, how: Reduction) -> None:
        if how.divides:
            work.afterwards.insert(0, lambda: stage.flat.div_(self._size, rounding_mode="trunc"))

    def barrier(self, work: Work) -> None:
        work.requests.append(self._start.barrier())

    def broadcast(self, work: Work, tensor: torch.Tensor, root: int) -> None:
        stage = Stage([tensor], load=True) if root == self._rank else work.receive_into([tensor])
        work.requests.append(self._start.broadcast(stage.memory(), root=root))

    def reduce(self, work: Work, tensor: torch.Tensor, op: ReduceOp, root: int | None) -> None:
        """With no root, every rank gets the result."""
        how = Reduction(tensor.dtype, tensor.numel(), op, self._wire)
        if root in (None, self._rank):
            stage = work.receive_into([tensor], load=True, private=how.needs_host)
            self._divide(work, stage, how)
        else:
            stage = Stage([tensor], load=True, private=how.needs_host)
        _multiply(stage, how)
        if root is None:
            work.requests.append(self._start.allreduce(stage.memory(), how.op, dtype=how.dtype))
        else:
            work.requests.append(self._start.reduce(stage.memory(), how.op, root=root, dtype=how.dtype))

    def reduce_scatter(self, work: Work, output: torch.Tensor, blocks: Blocks, op: ReduceOp) -> None:
        sizes = self._counts(blocks, output)
        how = Reduction(output.dtype, sum(map(torch.numel, _listed(blocks))), op, self._wire)
        source = Stage(_listed(blocks), load=True, private=how.needs_host)
        _multiply(source, how)
        target = work.receive_into([output], private=how.needs_host)
        self._divide(work, target, how)
        part_size = output.itemsize // (2 if output.is_complex() else 1)
        counts = sizes and [size // part_size for size in sizes]
        work.requests.append(
            self._start.reduce_scatter(
                source.memory(), target.memory(), how.op, counts=counts, dtype=how.dtype
            )
        )

    def allgather(self, work: Work, blocks: Blocks, tensor: torch.Tensor) -> None:
        counts = self._counts(blocks, tensor)
        source, target = Stage([tensor], load=True), work.receive_into(_listed(blocks))
        work.requests.append(self._start.allgather(source.memory(), target.memory(), counts=counts))

    def gather(self, work: Work, blocks: Blocks, tensor: torch.Tensor, root: int) -> None:
        target = None
        if root == self._rank:
            self._expect_equal(blocks, tensor)
            target = work.receive_into(_listed(blocks)).memory()
        work.requests.append(self._start.gather(Stage([tensor], load=True).memory(), target, root=root))

    def scatter(self, work: Work, output: torch.Tensor, blocks: Tensors, root: int) -> None:
        source = None
        if root == self._rank:
            self._expect_equal(blocks, output)
            source = Stage(blocks, load=True).memory()
        work.requests.append(self._start.scatter(source, work.receive_into([output]).memory(), root=root))

    def alltoall(
        self,
        work: Work,
        outputs: Blocks,
        inputs: Blocks,
        out_rows: Sequence[int] = (),
        rows: Sequence[int] = (),
    ) -> None:
        """Always with counts: that this rank's blocks are equal says nothing about the other ranks'."""
        counts, out_counts = self._split(inputs, rows), self._split(outputs, out_rows)
        _expect_same_dtype(_listed(outputs)[0], _listed(inputs)[0])
        target = work.receive_into(_listed(outputs))
        source = Stage(
            _listed(inputs), load=True, private=torch._C._is_alias_of(target.flat, _listed(inputs)[0])
        )
        work.requests.append(
            self._start.alltoall(source.memory(), target.memory(), counts=counts, out_counts=out_counts)
        )


def _expect_same_dtype(first: torch.Tensor, second: torch.Tensor) -> None:
    if first.dtype != second.dtype:
        raise ArgumentError(f"input and output must have one dtype, not {first.dtype} and {second.dtype}")

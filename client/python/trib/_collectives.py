"""Each collective's arguments, checked against its buffers, for its blocking and non-blocking form."""

from collections.abc import Mapping, Sequence
from itertools import accumulate
from typing import Generic, TypeVar

from ._arguments import U64, Pointer, integer
from ._buffers import Buffer, DType, Op, Reduction, View
from ._errors import ArgumentError
from ._libtrib import ffi
from ._operator import Operator

R = TypeVar("R")
Counts = Sequence[int]


def _views(data: Buffer, out: Buffer | None) -> tuple[View, View]:
    """With no `out`, the result replaces the data."""
    source = View("data", data, writable=out is None)
    return source, source if out is None else View("out", out, writable=True)


def _pair(data: Buffer, out: Buffer | None) -> tuple[View, View]:
    source, target = _views(data, out)
    target.expect_elements_of(source)
    return source, target


def _needed(what: str, buffer: Buffer | None, who: str) -> Buffer:
    if buffer is None:
        raise ArgumentError(f"{who} must pass {what}")
    return buffer


class Collectives(Generic[R]):
    """The collectives of a group. Those of a Group return None when done; those of Group.start a Request.

    Results are written to the buffers. A buffer with a block for each rank holds them one after another, in
    the order of ranks. Blocks are equal unless `counts` gives each one's number of items.
    """

    rank: int
    size: int
    _operators: Mapping[str, Operator]  # of programs, by name

    def _issue(self, name: str, *arguments: object) -> R:
        raise NotImplementedError

    def _root(self, root: int) -> int:
        return integer("the root", root, range(self.size))

    def _sizes(self, counts: Counts, item_size: int) -> list[int]:
        if len(counts) != self.size:
            raise ArgumentError(f"there are {len(counts)} counts, but the group has {self.size} ranks")
        return [integer("a count", count, U64) * item_size for count in counts]

    def _blocks(self, whole: View, sizes: list[int]) -> Pointer:
        whole.expect(sum(sizes), "the sum of the counts")
        return ffi.new("trib_block[]", list(zip(accumulate(sizes, initial=0), sizes, strict=False)))

    def _layout(self, own: View, whole: View | None, counts: Counts | None) -> Pointer:
        """Checks this rank's block and the buffer of all. Returns the blocks, if there are any to give."""
        if counts is None:
            if whole:
                whole.expect(own.size * self.size, f"a block like {own.what} for each of {self.size} ranks")
            return ffi.NULL
        sizes = self._sizes(counts, own.item_size)
        own.expect(sizes[self.rank], "this rank's count")
        return self._blocks(whole, sizes) if whole else ffi.NULL

    def barrier(self) -> R:
        """Ends when every rank has arrived."""
        return self._issue("barrier")

    def allreduce(
        self, data: Buffer, op: Op | str = "sum", *, out: Buffer | None = None, dtype: DType | None = None
    ) -> R:
        """Combines all ranks' data, position by position, into `out` or else in place."""
        source, target = _views(data, out)
        how = Reduction(source, op, dtype, self._operators)
        how.expect_result(target, source.size, "as many as data")
        return self._issue("allreduce", source.pointer, target.pointer, how.count(source), *how.codes)

    def reduce(
        self,
        data: Buffer,
        op: Op | str = "sum",
        *,
        root: int = 0,
        out: Buffer | None = None,
        dtype: DType | None = None,
    ) -> R:
        """Like allreduce(), but only the root's buffer is written."""
        is_root = self._root(root) == self.rank
        source, target = _views(data, out) if is_root else (View("data", data, writable=False), None)
        how = Reduction(source, op, dtype, self._operators)
        if target:
            how.expect_result(target, source.size, "as many as data")
        output = target.pointer if target else ffi.NULL
        return self._issue("reduce", source.pointer, output, how.count(source), *how.codes, root)

    def reduce_scatter(
        self,
        data: Buffer,
        out: Buffer,
        op: Op | str = "sum",
        *,
        counts: Counts | None = None,
        dtype: DType | None = None,
    ) -> R:
        """Combines all ranks' data, and gives each rank its block of the result."""
        source, target = _views(data, _needed("out", out, "every rank"))
        how = Reduction(source, op, dtype, self._operators)
        if counts is None:
            count = how.count(target, how.result_size)
            block = count * how.element_size
            how.expect_result(target, block, "whole elements")
            source.expect(block * self.size, f"a block like out for each of {self.size} ranks")
            return self._issue("reduce_scatter", source.pointer, target.pointer, count, *how.codes)
        sizes = self._sizes(counts, how.item_size)
        source.expect(sum(sizes), "the sum of the counts")
        how.expect_result(target, sizes[self.rank], "this rank's count")
        elements = ffi.new("size_t[]", [size // how.element_size for size in sizes])
        return self._issue("reduce_scatterv", source.pointer, target.pointer, elements, *how.codes)

    def broadcast(self, data: Buffer, *, root: int = 0) -> R:
        """Copies the root's data over every other rank's."""
        view = View("data", data, writable=self._root(root) != self.rank)
        return self._issue("broadcast", view.pointer, view.size, root)

    def gather(
        self, data: Buffer, out: Buffer | None = None, *, root: int = 0, counts: Counts | None = None
    ) -> R:
        """Puts every rank's data into the root's `out`. All ranks give `counts`, or none does."""
        target = None
        if self._root(root) == self.rank:
            source, target = _pair(data, _needed("out", out, "the root"))
        else:
            source = View("data", data, writable=False)
        blocks = self._layout(source, target, counts)
        output = target.pointer if target else ffi.NULL
        if counts is None:
            return self._issue("gather", source.pointer, output, source.size, root)
        return self._issue("gatherv", source.pointer, source.size, output, blocks, root)

    def scatter(self, data: Buffer | None, out: Buffer, *, root: int = 0, counts: Counts | None = None) -> R:
        """Gives each rank its block of the root's data. All ranks give `counts`, or none does."""
        source = None
        if self._root(root) == self.rank:
            source, target = _pair(_needed("data", data, "the root"), _needed("out", out, "every rank"))
        else:
            target = View("out", out, writable=True)
        blocks = self._layout(target, source, counts)
        given = source.pointer if source else ffi.NULL
        if counts is None:
            return self._issue("scatter", given, target.pointer, target.size, root)
        return self._issue("scatterv", given, blocks, target.pointer, target.size, root)

    def allgather(self, data: Buffer, out: Buffer, *, counts: Counts | None = None) -> R:
        """Puts every rank's data into every rank's `out`."""
        source, target = _pair(data, _needed("out", out, "every rank"))
        blocks = self._layout(source, target, counts)
        if counts is None:
            return self._issue("allgather", source.pointer, target.pointer, source.size)
        return self._issue("allgatherv", source.pointer, target.pointer, blocks)

    def alltoall(
        self,
        data: Buffer,
        out: Buffer | None = None,
        *,
        counts: Counts | None = None,
        out_counts: Counts | None = None,
    ) -> R:
        """Sends block r of the data to rank r, whose `out`, or else data, gets a block from each rank."""
        source, target = _pair(data, out)
        if counts is not None and out_counts is not None:
            sent = self._blocks(source, self._sizes(counts, source.item_size))
            received = self._blocks(target, self._sizes(out_counts, target.item_size))
            return self._issue("alltoallv", source.pointer, sent, target.pointer, received)
        if counts is not None or out_counts is not None:
            raise ArgumentError("give both counts and out_counts, or neither")
        if (items := source.size // source.item_size) % self.size:
            raise ArgumentError(f"data has {items} items, which {self.size} ranks cannot share equally")
        target.expect(source.size, "as many as data")
        return self._issue("alltoall", source.pointer, target.pointer, source.size // self.size)

"""Calls of every collective, with what NumPy expects of them, on ranks that all live in this process.

with World(hosts=range(4)) as world:
    world.run(world.case("gatherv", 1000, root=2), world.case("reduce", 80, kind="f16", op="avg"))
"""

import ctypes as c
import functools
import itertools

import libtrib as trib
import numpy as np

from harness import tribctl

KINDS = dict(  # in trib.h's order
    zip(
        ["i32", "i64", "f32", "f64", "i8", "i16", "u8", "u16", "u32", "u64", "f16", "bf16"],
        ["<i4", "<i8", "<f4", "<f8", "i1", "<i2", "u1", "<u2", "<u4", "<u8", "<f2", "<u2"],
        strict=True,
    )
) | {"f32-as-f16": "<f4", "f32-as-bf16": "<f4"}
OPS = {
    "sum": np.add,
    "min": np.minimum,
    "max": np.maximum,
    "prod": np.multiply,
    "minloc": None,
    "maxloc": None,
    "land": np.logical_and,
    "lor": np.logical_or,
    "lxor": np.logical_xor,
    "band": np.bitwise_and,
    "bor": np.bitwise_or,
    "bxor": np.bitwise_xor,
    "avg": np.add,
}
REDUCTIONS = ["allreduce", "reduce", "reduce_scatter", "reduce_scatterv"]
MOVES = [
    "broadcast",
    *(name + v for name in ("gather", "scatter", "allgather", "alltoall") for v in ("", "v")),
]
COLLECTIVES = REDUCTIONS + MOVES
FILLER, GUARD = 0xA5, 33


def is_float(kind):
    return "f" in kind


def is_valid(kind, op):
    if op.endswith("loc"):
        return "-as-" not in kind
    return op in ("sum", "min", "max", "prod") or is_float(kind) == (op == "avg")


PAIRS = [(kind, op) for kind in KINDS for op in OPS if is_valid(kind, op)]


def numbered(kind, op):
    return list(KINDS).index(kind) + 1, list(OPS).index(op) + 1


def element(kind, op):
    if op.endswith("loc"):
        return np.dtype([("value", KINDS[kind]), ("index", "<i4")], align=True)
    return np.dtype(KINDS[kind])


def on_wire(kind, values):
    """Rounded to the type that travels, and kept in the one that a switch accumulates in."""
    if kind.endswith("bf16"):
        fraction, exponent = np.frexp(values)
        return np.ldexp(np.rint(fraction * 256) / 256, exponent).astype(np.float32)
    return values.astype(np.float16).astype(np.float32) if kind.endswith("f16") else values


def in_memory(kind, values):
    return (values.view("<u4") >> 16 if kind == "bf16" else values).astype(KINDS[kind])


def random_values(random, kind, op, count):
    if op.endswith("loc"):  # few, so that they tie
        return random.integers(-2, 3, count).astype(np.float32 if is_float(kind) else KINDS[kind])
    if is_float(kind):
        values = np.ldexp(random.uniform(1, 2, count), random.integers(-3, 3, count))
        values = (values * random.choice([-1, 1], count)).astype("<f8" if kind == "f64" else "<f4")
        return values if "-as-" in kind else on_wire(kind, values)
    values = np.frombuffer(random.bytes(count * np.dtype(KINDS[kind]).itemsize), KINDS[kind])
    return values * (random.random(count) < 0.6) if op.startswith("l") else values


def ranks_in(tree):
    return 1 if isinstance(tree, int) else sum(map(ranks_in, tree))


def fold(tree, inputs, kind, op, is_root=True):
    """What the switch at the top of `tree` sends on. A tree is a rank, or a list of trees."""
    if isinstance(tree, int):
        return on_wire(kind, inputs[tree])
    parts = [fold(child, inputs, kind, op, False) for child in tree]
    means = op == "avg" and kind in ("f16", "f32-as-f16")
    if means:
        parts = [part * np.float32(ranks_in(child)) for part, child in zip(parts, tree, strict=True)]
    total = functools.reduce(OPS[op], [part != 0 for part in parts] if op.startswith("l") else parts)
    if op == "avg" and (is_root or means):
        total = total / total.dtype.type(ranks_in(tree))
    return on_wire(kind, total)


def pairs(kind, values, indexes, padding):
    made = np.full(len(values) * element(kind, "minloc").itemsize, padding, np.uint8)
    made.view(element(kind, "minloc"))["value"] = in_memory(kind, values)
    made.view(element(kind, "minloc"))["index"] = indexes
    return made


def reduction(random, tree, count, kind, op):
    """The bytes of each rank's input, and of the result."""
    values = [random_values(random, kind, op, count) for _ in range(ranks_in(tree))]
    if not op.endswith("loc"):
        with np.errstate(over="ignore"):
            arrays = [
                in_memory(kind, each).view(np.uint8) for each in [*values, fold(tree, values, kind, op)]
            ]
        return arrays[:-1], arrays[-1]
    indexes = random.integers(-1000, 1000, (len(values), count))
    best = np.min(values, axis=0) if op == "minloc" else np.max(values, axis=0)
    lowest = np.where(np.equal(values, best), indexes, 1000).min(axis=0)
    inputs = [pairs(kind, *each, FILLER) for each in zip(values, indexes, strict=True)]
    return inputs, pairs(kind, best, lowest, 0)


class Buffer:
    """Blocks between guards, one after another or else `scattered` in any order, with gaps."""

    def __init__(self, sizes, scattered=None):
        self.blocks = np.zeros((len(sizes), 2), np.uint64)
        end = 0
        for index in scattered.permutation(len(sizes)) if scattered else range(len(sizes)):
            end += int(scattered.integers(4)) if scattered else 0
            self.blocks[index] = end, sizes[index]
            end += int(sizes[index])
        self.memory = np.full(GUARD + end + GUARD, FILLER, np.uint8)
        self.expected = self.memory.copy()
        self.undefined = slice(0)

    def span(self, index):
        offset, size = map(int, self.blocks[index])
        return slice(GUARD + offset, GUARD + offset + size)

    def at(self, index=None):
        return c.c_void_p(self.memory.ctypes.data + (GUARD if index is None else self.span(index).start))

    def give(self, index, data):
        self.memory[self.span(index)] = self.expected[self.span(index)] = data

    def expect(self, index, data):
        self.expected[self.span(index)] = data

    def wrong(self):
        differs = self.memory != self.expected
        differs[self.undefined] = False
        return np.flatnonzero(differs)


class Case:
    """One call on all ranks. `size` is a block's bytes; in the v forms each has about that many, or none."""

    def __init__(self, random, tree, name, size, *, root=0, in_place=False, kind="f32", op="sum"):
        self.label = f"{name}({size=}, {root=}, {in_place=}, {kind}, {op})"
        self.random, self.name, self.root, self.in_place = random, name, root, in_place
        self.ranks, self.varies = ranks_in(tree), name.endswith("v")
        self.buffers = [[] for _ in range(self.ranks)]
        if name in REDUCTIONS:
            self.arguments = list(self._reduce(tree, size, kind, op))
        else:
            self.arguments = list(getattr(self, "_" + name.removesuffix("v"))(size))

    def _sizes(self, size, shape):
        if not self.varies:
            return np.full(shape, size)
        sizes = self.random.integers(size // 2, 3 * size // 2 + 1, shape)
        if self.ranks > 2:
            sizes.flat[self.random.integers(sizes.size, size=1 + sizes.size // 8)] = 0
        return sizes

    def _data(self, sizes):
        return [np.frombuffer(self.random.bytes(size), np.uint8) for size in sizes]

    def _buffer(self, rank, sizes, scattered=False):
        self.buffers[rank].append(Buffer(sizes, self.random if scattered else None))
        return self.buffers[rank][-1]

    def _holding(self, rank, blocks, how, scattered=False):
        buffer = self._buffer(rank, [len(block) for block in blocks], scattered)
        for index, block in enumerate(blocks):
            how(buffer, index, block)
        return buffer

    def _reduce(self, tree, size, kind, op):
        width, scatters = element(kind, op).itemsize, "scatter" in self.name
        counts = self._sizes(size // width, self.ranks if scatters else 1).astype(np.uint64)
        inputs, result = reduction(self.random, tree, int(counts.sum()), kind, op)
        cuts = np.cumsum(counts[:-1]).astype(int) * width
        for rank in range(self.ranks):
            source, own = self._holding(rank, np.split(inputs[rank], cuts), Buffer.give), rank * scatters
            share = np.split(result, cuts)[own]
            if self.name == "reduce" and rank != self.root:
                output = None
            elif not self.in_place:
                output = self._holding(rank, [share], Buffer.expect).at()
            elif rank % 2:
                source.expect(own, share)
                output = source.at(own)
            else:
                source.expected[GUARD : GUARD + len(share)] = share
                source.undefined = slice(GUARD + len(share), -GUARD)
                output = source.at()
            count = counts.copy() if self.varies else c.c_size_t(int(counts[0]))
            yield source.at(), output, count, *numbered(kind, op), *[self.root][: self.name == "reduce"]

    def _broadcast(self, size):
        data = self._data([size])
        for rank in range(self.ranks):
            buffer = self._holding(rank, data, Buffer.give if rank == self.root else Buffer.expect)
            yield buffer.at(), c.c_size_t(size), self.root

    def _one_and_each(self, size, one_does, each_does, who):
        """For each rank: its own block's address and size, and the address and blocks of all."""
        data = self._data(self._sizes(size, self.ranks))
        for rank, own in enumerate(data):
            each = self._holding(rank, data, each_does, self.varies) if rank in who else None
            if each and self.in_place:
                each.give(rank, own)
            one = each.at(rank) if each and self.in_place else self._holding(rank, [own], one_does).at()
            yield one, c.c_size_t(len(own)), each and each.at(), each and each.blocks.copy()

    def _gather(self, size):
        for one, own, each, blocks in self._one_and_each(size, Buffer.give, Buffer.expect, [self.root]):
            yield (one, own, each, blocks, self.root) if self.varies else (one, each, own, self.root)

    def _scatter(self, size):
        for one, own, each, blocks in self._one_and_each(size, Buffer.expect, Buffer.give, [self.root]):
            yield (each, blocks, one, own, self.root) if self.varies else (each, one, own, self.root)

    def _allgather(self, size):
        for one, own, each, blocks in self._one_and_each(size, Buffer.give, Buffer.expect, range(self.ranks)):
            yield one, each, blocks if self.varies else own

    def _alltoall(self, size):
        sizes = self._sizes(size, (self.ranks, self.ranks))
        data = [self._data(row) for row in (np.minimum(sizes, sizes.T) if self.in_place else sizes)]
        for rank in range(self.ranks):
            source = self._holding(rank, data[rank], Buffer.give, self.varies)
            sizes = [len(row[rank]) for row in data]
            target = source if self.in_place else self._buffer(rank, sizes, self.varies)
            for sender, row in enumerate(data):
                target.expect(sender, row[rank])
            if self.varies:
                yield source.at(), source.blocks.copy(), target.at(), target.blocks.copy()
            else:
                yield source.at(), target.at(), c.c_size_t(size)

    def start(self, rank, group):
        """The library must have copied the counts and blocks, so they are spoilt at once."""
        request = trib.make("i" + self.name, group, *self.arguments[rank])
        for argument in self.arguments[rank]:
            if isinstance(argument, np.ndarray):
                argument.fill(2**60)
        return request

    def check(self, rank):
        """Then it spoils the buffers, so that a replay from memory that was given back shows."""
        for buffer in self.buffers[rank]:
            wrong = buffer.wrong()
            assert not len(wrong), f"{self.label}: rank {rank} is wrong at bytes {wrong[:5] - GUARD}"
            buffer.memory.fill(0)


def connect_on(host):
    """A socket stays in the namespace that its thread was in."""
    if host is not None:
        with open(f"/run/netns/h{host}") as namespace:
            assert c.CDLL(None).setns(namespace.fileno(), 0) == 0
    return trib.connect()


class World:
    """`hosts` is each rank's host in the lab, or a number of ranks here. `tree` is as in fold()."""

    serial = itertools.count()

    def __init__(self, hosts, tree=None):
        hosts = [None] * hosts if isinstance(hosts, int) else list(hosts)
        seed = next(World.serial)
        self.name, self.random = f"world{seed}", np.random.default_rng(seed)
        self.tree = tree or list(range(len(hosts)))
        self.clients = trib.in_threads(connect_on, hosts)
        self.groups = trib.join(self.clients, self.name)

    def __enter__(self):
        return self

    def __exit__(self, failure, *_):
        if not failure:
            trib.in_threads(lambda client: trib.do("disconnect", client), self.clients)

    def case(self, name, size, **how):
        return Case(self.random, self.tree, name, size, **how)

    def every_collective(self, *sizes):
        """Roots, types and operators are drawn at random."""
        for size, name, in_place in itertools.product(sizes, COLLECTIVES, (False, True)):
            kind, op = PAIRS[self.random.integers(len(PAIRS))]
            root = int(self.random.integers(len(self.groups)))
            yield self.case(name, size, root=root, in_place=in_place, kind=kind, op=op)

    def start(self, *cases):
        return [
            (case, rank, case.start(rank, group)) for rank, group in enumerate(self.groups) for case in cases
        ]

    def finish(self, started):
        for case, rank, request in started:
            status = trib.call("wait_for", request, 60_000)
            assert status == 0, f"{case.label}: rank {rank}: status {status}: {trib.last_error()}"
            case.check(rank)

    def run(self, *cases):
        """All are outstanding at once."""
        self.finish(self.start(*cases))

    def run_blocking(self, *cases):
        def as_rank(rank):
            for case in cases:
                trib.do(case.name, self.groups[rank], *case.arguments[rank])
                case.check(rank)

        trib.in_threads(as_rank, range(len(self.groups)))

    def row(self, switch=None):
        return next((row for row in reversed(tribctl("group", switch)) if row["name"] == self.name), {})

    def datagrams(self):
        """What each rank has sent and received."""
        infos = [trib.client_info(client) for client in self.clients]
        return np.array([(info.datagrams_sent, info.datagrams_received) for info in infos], np.int64)

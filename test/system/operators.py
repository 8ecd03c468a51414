"""Programs' operators through ctypes, hard sums, and what they should come to."""

import ctypes as c
import math
import random
import sys
from fractions import Fraction

import numpy as np
from libtrib import GroupOptions, connect, do, in_threads, make

from harness import ROOT, run

I16, U8 = 6, 7
TINY, HUGE = 5e-324, sys.float_info.max


class OperatorGroupOptions(GroupOptions):
    _fields_ = (("operators", c.POINTER(c.c_int)), ("operator_count", c.c_size_t))


def build_odd(path, *flags):
    """As a user would, with nothing but the header."""
    source = ROOT / "test/system/odd_operators.c"
    run(["cc", "-O1", "-shared", "-fPIC", f"-I{ROOT}/client/include", *flags, "-o", path, source])
    path.chmod(0o755)
    return path


def load(source):
    op = c.c_int()
    do("op_load", str(source).encode(), c.byref(op))
    return op.value


def options_with(name, rank, size, ops):
    own = (c.c_int * len(ops))(*ops)
    return OperatorGroupOptions(
        c.sizeof(OperatorGroupOptions), name.encode(), None, rank, size, 0, own, len(ops)
    )


def join_with(name, size, ops):
    """All ranks of a group. Odd ranks list the operators backwards."""

    def join(rank):
        own = ops[:: -1 if rank % 2 else 1]
        return make("group_join", connect(), c.byref(options_with(name, rank, size, own)))

    return in_threads(join, range(size))


def shifted(array, shift):
    """A copy that lies so many bytes off its alignment."""
    copy = np.ndarray(array.shape, array.dtype, np.zeros(array.nbytes + shift + 1, np.uint8), shift)
    copy[...] = array
    return copy


def exact(terms):
    """math.fsum. Where that gives up, IEEE 754 applied to the true sum."""
    if not all(map(math.isfinite, terms)):
        total = sum(term for term in terms if not math.isfinite(term))
        return math.nan if math.isnan(total) else total
    try:
        return math.fsum(terms) + 0.0
    except OverflowError:
        total = sum(map(Fraction, terms))
        try:
            return float(total)
        except OverflowError:
            return math.inf if total > 0 else -math.inf


def bits(values):
    return np.asarray(values, np.float64).view(np.uint64).tolist()


def _hard_sum(chance, count):
    def scaled(low, high):
        return math.ldexp(chance.uniform(-1, 1), chance.randint(low, high))

    x = scaled(-1000, 1000)
    half = math.ulp(x) / 2
    nudge = chance.choice([0, TINY, -TINY, half * 2.0 ** -chance.randint(1, 130)])
    return chance.choice(
        [
            lambda: [scaled(-1074, 1024) for _ in range(count)],
            lambda: [scaled(-30, 30) for _ in range(count)],
            lambda: [scaled(-1074, -1018) for _ in range(count)],
            lambda: [scaled(1020, 1024) for _ in range(count)],
            lambda: [x, -x, scaled(-1074, 0), scaled(-1074, 0)],
            lambda: [x, chance.choice([half, -half]), nudge],
            lambda: [x, -math.nextafter(x, 0), nudge],
        ]
    )()


def hard_sums(count, ranks, seed):
    """`count` lists of one term for each of four or more ranks."""
    chance, inf, nan = random.Random(seed), math.inf, math.nan
    sums = [
        *([1e100, 1, -1e100], [0.1, 0.2, 0.3, -0.6], [1, 2**-53], [1 + 2**-52, 2**-53], [1, 2**-53, TINY]),
        *([1, -(2**-54)], [1, -(2**-54), -TINY], [TINY, TINY], [2**-1022, -TINY], [2**-1021, TINY]),
        *([2**-1021, 3 * TINY], [HUGE, HUGE, -HUGE], [HUGE, HUGE], [HUGE, 2.0**970], [HUGE, 2.0**970, -TINY]),
        *(
            [inf, 1],
            [inf, inf],
            [inf, -inf],
            [-inf, HUGE, HUGE],
            [nan, 1],
            [nan, inf],
            [1, -1],
            [0.0] * ranks,
        ),
    ]
    sums += [[-term for term in terms] for terms in sums]
    sums += [_hard_sum(chance, ranks) for _ in range(count - len(sums))]
    return [chance.sample([*map(float, terms), *[0.0] * (ranks - len(terms))], ranks) for terms in sums]

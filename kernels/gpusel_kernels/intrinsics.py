"""The primitives that kernels are written in, with their meaning on plain NumPy.

A *worker* (a CPU thread or a CUDA block) runs WIDTH *lanes* in lockstep. A `Lanes` value holds one
number in each lane. Each run of TEAM adjacent lanes is a *team*, which shares the rows of one
problem, so a worker solves WIDTH / TEAM problems at once. It has two arrays of *slots*:

- In *row storage*, a slot holds one value for each lane.
- In *team storage*, a slot holds one value for each team. If SPLIT is 1, every lane keeps a copy
  and repeats the arithmetic on it. Otherwise the team has one copy, its lanes divide the loops over
  `split_range`, and `synchronize_split` must separate one lane's write from another's access.

A backend replaces the names here, constants included, when it compiles a kernel. Code on `Lanes`
must branch alike in all lanes. Scalar code addresses single lanes: each thread has
WIDTH / `get_thread_count()` of them, from `get_first_lane()` on.
"""

from typing import Any, TypeAlias

import numpy as np
from numpy import int32, uint64
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
Lanes: TypeAlias = NDArray[Any]
Index: TypeAlias = int | np.integer[Any]
Flags: TypeAlias = NDArray[np.bool_]

WIDTH = 32
TEAM = 8
SPLIT = 1
REAL: Any = np.float32
EPSILON = float(np.finfo(REAL).eps)
FIXED_ROWS = 0
FIXED_COLUMNS = 0
"""Rows for each lane, and columns, if the kernel is compiled for constant sizes; otherwise 0."""


def get_worker_index(worker: int) -> int:
    """CUDA ignores the argument and reads the thread's position in the grid."""
    return worker


def get_row_storage(arena: Array) -> Array:
    """This worker's row storage. A CPU thread is passed its own."""
    return arena


def get_team_storage(arena: Array) -> Array:
    return arena


def get_first_lane() -> int:
    """The first of the lanes whose scalar code this thread runs."""
    return 0


def get_thread_count() -> int:
    """The worker's threads. A loop from `get_first_lane()` in such steps covers a range."""
    return 1


def synchronize() -> None:
    """Orders the memory accesses before it, in all lanes, ahead of those after it."""


def sum_over_threads(value: Any) -> Any:
    """The sum of an integer over the worker's threads, in each of them."""
    return value


def fetch_and_increment(counters: Array, index: int) -> int:
    """Returns a counter and adds 1 to it, atomically. Scalar kernels have one thread on the CPU."""
    value: int = counters[index]
    counters[index] = value + 1
    return value


def count_bits(word: uint64) -> int:
    # LLVM recognises this as a population count.
    word = word - ((word >> uint64(1)) & uint64(0x5555555555555555))
    nibbles = uint64(0x3333333333333333)
    word = (word & nibbles) + ((word >> uint64(2)) & nibbles)
    word = (word + (word >> uint64(4))) & uint64(0x0F0F0F0F0F0F0F0F)
    return int32((word * uint64(0x0101010101010101)) >> uint64(56))  # type: ignore[return-value]


def softplus(value: Any) -> Any:
    """log(1 + exp(value)) of a float32 scalar."""
    return max(value, np.float32(0)) + np.log1p(np.exp(-abs(value)))


def get_item(array: Array, index: Index) -> Any:
    """`array[index]`, without the cost of allowing for a negative index."""
    return array[index]


def set_item(array: Array, index: int, value: Any) -> None:
    array[index] = value


def real(number: float) -> Lanes:
    return np.full(WIDTH, number, REAL)


def to_index(value: Lanes) -> int:
    """The whole number that every lane holds."""
    return int(value[0])


def to_scalar(value: Lanes) -> Any:
    """The number that every lane holds."""
    return value[0]


def load(work: Array, slot: int) -> Lanes:
    return work[slot * WIDTH : (slot + 1) * WIDTH].astype(REAL)


def store(work: Array, slot: int, value: Lanes) -> None:
    work[slot * WIDTH : (slot + 1) * WIDTH] = value


def get_element(work: Array, slot: int, offset: int) -> Any:
    """The scalar that lies `offset` lanes after the start of a slot. The address has 64 bits."""
    return get_item(work, slot * WIDTH + offset)


def set_element(work: Array, slot: int, offset: int, value: Any) -> None:
    set_item(work, slot * WIDTH + offset, value)


def where(flags: Flags, if_true: Lanes, if_false: Lanes) -> Lanes:
    return np.where(flags, if_true, if_false)


def maximum(a: Lanes, b: Lanes) -> Lanes:
    """The larger value. It is `b` where `a` is NaN, and either one where `b` is NaN."""
    return where(a > b, a, b)


def minimum(a: Lanes, b: Lanes) -> Lanes:
    """The smaller value, with NaN as in `maximum`."""
    return where(a < b, a, b)


def absolute(value: Lanes) -> Lanes:
    return maximum(-value, value)


def sqrt(value: Any) -> Any:
    """Of lanes, or of a float64 scalar."""
    return np.sqrt(value)


def exp2(exponent: Lanes) -> Lanes:
    """2^exponent, for a whole number that gives a normal float."""
    result: Lanes = np.ldexp(REAL(1), exponent.astype(np.int32))
    return result


def any_lane(flags: Flags) -> bool:
    return bool(flags.any())


def reduce_sum(value: Lanes) -> Lanes:
    """The sum over each team, in all its lanes, added in the order of a butterfly."""
    lanes = np.arange(WIDTH)
    for level in range(TEAM.bit_length() - 1):
        value = value + value[lanes ^ (1 << level)]
    return value


def reduce_max(value: Lanes) -> Lanes:
    """The maximum over each team, in all its lanes."""
    return np.repeat(value.reshape(-1, TEAM).max(axis=1), TEAM)


def load_team(system: Array, slot: int) -> Lanes:
    return load(system, slot)


def store_team(system: Array, slot: int, value: Lanes) -> None:
    """Call it in a loop over `split_range`, or under `is_split_leader`."""
    store(system, slot, value)


def store_team_sums(system: Array, slot: int, s0: Lanes, s1: Lanes, s2: Lanes, s3: Lanes) -> None:
    """Stores the `reduce_sum` of four values in adjacent slots."""
    store(system, slot, reduce_sum(s0))
    store(system, slot + 1, reduce_sum(s1))
    store(system, slot + 2, reduce_sum(s2))
    store(system, slot + 3, reduce_sum(s3))


def get_team_element(system: Array, slot: int, lane: int) -> Any:
    """The scalar that this lane's team holds in a slot."""
    return get_element(system, slot, lane)


def set_team_element(system: Array, slot: int, lane: int, value: Any) -> None:
    set_element(system, slot, lane, value)


def split_range(start: int, stop: int) -> range:
    """This lane's part of a loop over team storage."""
    return range(start, stop)


def reduce_split(value: Lanes) -> Lanes:
    """Completes a sum that was accumulated over `split_range`."""
    return value


def is_split_leader() -> bool:
    """Whether this lane writes a value that its whole team has computed."""
    return True


def synchronize_split() -> None:
    """`synchronize`, if lanes share team storage."""

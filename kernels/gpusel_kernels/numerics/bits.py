"""Bit-packed masks: column c is bit c % 64 of word c // 64, and unused bits are 0.

Every operand is a uint64, since Numba and CuPy turn uint64 with a plain integer into a float.
"""

from numpy import uint64

from gpusel_kernels.intrinsics import Array, count_bits, get_worker_index

ZERO, ONE, TWO = uint64(0), uint64(1), uint64(2)
WORD_SHIFT, BIT_MASK = uint64(6), uint64(63)
PADDING_INDEX = -1
VALID, EMPTY, REPEATED, OUT_OF_RANGE = range(4)
"""The status of a list of column indices."""


def find_lowest_bit(word: uint64) -> int:
    return count_bits(~word & (word - ONE))


def clear_lowest_bit(word: uint64) -> uint64:
    return word & (word - ONE)


def flip_bit(mask: Array, column: uint64) -> None:
    mask[column >> WORD_SHIFT] = mask[column >> WORD_SHIFT] ^ (ONE << (column & BIT_MASK))


def is_bit_set(mask: Array, column: uint64) -> bool:
    return (mask[column >> WORD_SHIFT] >> (column & BIT_MASK)) & ONE != ZERO  # type: ignore[no-any-return]


def count_mask_bits(mask: Array, word_count: int) -> int:
    size = 0
    for index in range(word_count):
        size += count_bits(mask[index])
    return size


def count_common_bits(first: uint64, second: uint64) -> uint64:
    return uint64(count_bits(first & second))


def pack_indices(
    worker: int,
    worker_count: int,
    subset_count: int,
    indices: Array,
    masks: Array,
    statuses: Array,
    index_count: int,
    column_count: int,
) -> None:
    """Sets the bits at `indices` (subsets, index_count) in `masks`, which must be zero on entry."""
    for subset in range(get_worker_index(worker), subset_count, worker_count):
        mask, status = masks[subset], EMPTY
        for position in range(index_count):
            column = indices[subset, position]
            if column < PADDING_INDEX or column >= column_count:
                status = OUT_OF_RANGE
                break
            if column != PADDING_INDEX:
                if is_bit_set(mask, uint64(column)):
                    status = REPEATED
                    break
                flip_bit(mask, uint64(column))
                status = VALID
        statuses[subset] = status

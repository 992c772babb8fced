"""Sets and clears random bits of each mask until its size is within limits."""

from numpy import uint64

from gpusel_kernels.intrinsics import Array, count_bits, get_worker_index
from gpusel_kernels.numerics.bits import (
    ONE,
    ZERO,
    clear_lowest_bit,
    count_mask_bits,
    find_lowest_bit,
    flip_bit,
    is_bit_set,
)
from gpusel_kernels.numerics.rng import (
    RESIZE_COUNTER,
    draw_bits,
    is_below_threshold,
    scale_to_range,
)

ADD, SWAP, DROP, MUTATION_KIND_COUNT = uint64(0), uint64(1), uint64(2), uint64(3)


def draw_unset_column(mask: Array, column_count: uint64, key: uint64) -> uint64:
    column = scale_to_range(key, column_count)
    while is_bit_set(mask, column):
        key = draw_bits(key, ZERO)
        column = scale_to_range(key, column_count)
    return column


def draw_set_column(mask: Array, forced: Array, free_count: int, key: uint64) -> uint64:
    """One of the `free_count` columns that are set and not forced."""
    rank, index = scale_to_range(key, uint64(free_count)), 0
    word = mask[0] & ~forced[0]
    while rank >= uint64(count_bits(word)):
        rank, index = rank - uint64(count_bits(word)), index + 1
        word = mask[index] & ~forced[index]
    while rank > ZERO:
        word, rank = clear_lowest_bit(word), rank - ONE
    return uint64(index * 64 + find_lowest_bit(word))


def resize_mask(
    mask: Array,
    size: int,
    forced: Array,
    forced_count: int,
    column_count: uint64,
    min_size: int,
    max_size: int,
    stream_key: uint64,
    mutation_threshold: uint64,
) -> int:
    """Brings a mask's `size` between the limits, and returns it.

    With the mutation's probability, the mask first gains, swaps or loses one bit. It must hold the
    `forced` bits, and the limits must lie between `forced_count` and `column_count`.
    """
    key = draw_bits(stream_key, RESIZE_COUNTER)
    if is_below_threshold(key, mutation_threshold):
        kind = scale_to_range(key, MUTATION_KIND_COUNT)
        adds_column = kind != DROP and uint64(size) < column_count
        added_column = ZERO
        if adds_column:
            added_column = draw_unset_column(mask, column_count, draw_bits(key, ADD))
        if kind != ADD and size > forced_count:
            flip_bit(mask, draw_set_column(mask, forced, size - forced_count, draw_bits(key, SWAP)))
            size -= 1
        if adds_column:
            flip_bit(mask, added_column)
            size += 1
    key = draw_bits(key, MUTATION_KIND_COUNT)
    while size < min_size:
        flip_bit(mask, draw_unset_column(mask, column_count, draw_bits(key, uint64(size))))
        size += 1
    while size > max_size:
        bits = draw_bits(key, uint64(size))
        flip_bit(mask, draw_set_column(mask, forced, size - forced_count, bits))
        size -= 1
    return size


def resize_masks(
    worker: int,
    worker_count: int,
    row_count: int,
    masks: Array,
    keys: Array,
    min_sizes: Array,
    max_sizes: Array,
    forced: Array,
    column_counts: Array,
    sizes: Array,
    word_count: int,
    rows_per_task: int,
    mutation_threshold: uint64,
) -> None:
    for row in range(get_worker_index(worker), row_count, worker_count):
        mask, task = masks[row], row // rows_per_task
        sizes[row] = resize_mask(
            mask, count_mask_bits(mask, word_count), forced[task],
            count_mask_bits(forced[task], word_count), column_counts[task], min_sizes[row],
            max_sizes[row], keys[row], mutation_threshold,
        )  # fmt: skip

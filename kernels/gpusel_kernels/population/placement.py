"""Turns lists of positions in a pool into masks, and repairs positions that repeat."""

from numpy import int32, uint64

from gpusel_kernels.intrinsics import Array, get_worker_index
from gpusel_kernels.numerics.bits import ZERO, flip_bit, is_bit_set
from gpusel_kernels.numerics.rng import RESIZE_COUNTER, draw_bits, scale_to_range


def set_pool_columns(
    worker: int,
    worker_count: int,
    row_count: int,
    masks: Array,
    positions: Array,
    keys: Array,
    position_counts: Array,
    pools: Array,
    pool_sizes: Array,
    rows_per_task: int,
) -> None:
    """Sets the columns at each row's first `position_counts` positions in its task's pool.

    A position whose column is set already is drawn again, in place.
    """
    for row in range(get_worker_index(worker), row_count, worker_count):
        mask, task, key = masks[row], row // rows_per_task, draw_bits(keys[row], RESIZE_COUNTER)
        for a in range(position_counts[task]):
            while is_bit_set(mask, uint64(pools[task, positions[row, a]])):
                key = draw_bits(key, ZERO)
                positions[row, a] = int32(scale_to_range(key, uint64(pool_sizes[task])))
            flip_bit(mask, uint64(pools[task, positions[row, a]]))

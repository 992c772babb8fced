"""Binary PSO's step: accelerates each bit toward two bests, then draws the bit again.

A velocity is a whole number that indexes a table of thresholds, so every device draws the same
bits.
"""

from numpy import int32, uint64

from gpusel_kernels.intrinsics import Array, get_worker_index
from gpusel_kernels.numerics.bits import ONE, TWO, ZERO
from gpusel_kernels.numerics.rng import draw_bits, is_below_threshold, scale_to_range


def compute_acceleration(
    best: uint64, current: uint64, bit: uint64, coefficient: uint64, bits: uint64
) -> int32:
    """U(0, coefficient) times (best - current), at one bit."""
    difference = int32((best >> bit) & ONE) - int32((current >> bit) & ONE)
    return difference * int32(scale_to_range(bits, coefficient))


def move_binary_particles(
    worker: int,
    worker_count: int,
    item_count: int,
    next_masks: Array,
    velocities: Array,
    masks: Array,
    personal_bests: Array,
    global_bests: Array,
    keys: Array,
    thresholds: Array,
    column_counts: Array,
    velocity_limits: Array,
    word_count: int,
    rows_per_task: int,
    coefficient: uint64,
) -> None:
    """An item is one word of one mask. `velocity_limits` is (tasks, 2): the minimum and maximum."""
    for item in range(get_worker_index(worker), item_count, worker_count):
        row, index = item // word_count, item % word_count
        task, word_velocities, key = row // rows_per_task, velocities[item], keys[row]
        x, p, g = masks[row, index], personal_bests[row, index], global_bests[task, index]
        word, low, high = ZERO, velocity_limits[task, 0], velocity_limits[task, 1]
        for position in range(min(64, column_counts[task] - 64 * index)):
            bit = uint64(position)
            bits = draw_bits(key, uint64(64 * index + position))
            if (((x ^ p) | (x ^ g)) >> bit) & ONE != ZERO:
                change = compute_acceleration(p, x, bit, coefficient, draw_bits(bits, ONE))
                change += compute_acceleration(g, x, bit, coefficient, draw_bits(bits, TWO))
                word_velocities[position] = min(max(word_velocities[position] + change, low), high)
            is_set = is_below_threshold(bits, thresholds[word_velocities[position]])
            word = word | (uint64(is_set) << bit)
        next_masks[row, index] = word

"""The layout of forward selection, and its start: a tile's values and its columns' statistics.

A *tile* is TILE_SLOTS slots of columns, one column in each lane, for all the training rows of one
set in class order. A *selection* is one subsample of one set. For each selection, a tile's `state`
has TILE_SLOTS slots for each field: what the selected columns leave unexplained of a column's
VARIANCE and, from CONTRAST on, of each contrast of its class means. A column that is selected or
absent has a variance of NaN, and so never scores best.
"""

from gpusel_kernels.intrinsics import (
    WIDTH,
    Array,
    Lanes,
    get_first_lane,
    get_item,
    get_thread_count,
    get_worker_index,
    load,
    real,
    set_element,
    store,
    synchronize,
    where,
)
from gpusel_kernels.linalg.row_sums import load_four, make_zeros
from gpusel_kernels.numerics.elementary import NAN

TILE_SLOTS = 8
"""Enough independent sums to fill a CPU's multiply-add units."""
VARIANCE, CONTRAST = range(2)
MIN_VARIANCE = 1e-12


def gather_tiles(
    worker: int,
    worker_count: int,
    row_arena: Array,
    team_arena: Array,
    values: Array,
    columns: Array,
    rows: Array,
    training_counts: Array,
    tiles: Array,
    floors: Array,
    set_count: int,
    tile_count: int,
    slot_count: int,
    min_variance_fraction: float,
) -> None:
    """Transposes the `columns` (sets, slots) of `values` into `tiles`, centred on their means.

    `floors` gets each column's minimum within-class variance, or NaN for a column of -1.
    """
    for item in range(get_worker_index(worker), set_count * tile_count, worker_count):
        index, first_slot = item // tile_count, item % tile_count * TILE_SLOTS * WIDTH
        tile = tiles[item]
        floor = floors[item]
        set_rows = rows[index]
        count = training_counts[index]
        for offset in range(get_first_lane(), TILE_SLOTS * WIDTH, get_thread_count()):
            slot = first_slot + offset
            column = columns[index, min(slot, slot_count - 1)]
            set_element(floor, 0, offset, 0.0 if slot < slot_count and column >= 0 else NAN)
            source = values[index, max(column, 0)]
            for row in range(count):
                value = get_item(source, get_item(set_rows, row))
                set_element(tile, row * TILE_SLOTS, offset, value)
        synchronize()
        for vector in range(TILE_SLOTS):
            total, square_sum = real(0), real(0)
            for row in range(count):
                total += load(tile, row * TILE_SLOTS + vector)
            mean = total / real(count)
            for row in range(count):
                deviation = load(tile, row * TILE_SLOTS + vector) - mean
                store(tile, row * TILE_SLOTS + vector, deviation)
                square_sum += deviation * deviation
            lower_bound = square_sum / real(count) * min_variance_fraction + MIN_VARIANCE
            store(floor, vector, load(floor, vector) + lower_bound)


def add_class_sums(
    state: Array,
    slot: int,
    total: Lanes,
    square_sum: Lanes,
    size: int,
    weights: Array,
    contrast_count: int,
) -> None:
    """Adds one class's squared deviations, and its mean with its `weights` in the contrasts."""
    mean = total * (1.0 / real(max(size, 1)))
    store(state, slot, load(state, slot) + (square_sum - total * mean))
    for contrast in range(contrast_count):
        field = slot + (CONTRAST + contrast) * TILE_SLOTS
        store(state, field, load(state, field) + mean * get_item(weights, contrast))


def initialize_states(
    worker: int,
    worker_count: int,
    row_arena: Array,
    team_arena: Array,
    tiles: Array,
    floors: Array,
    members: Array,
    class_bounds: Array,
    class_counts: Array,
    contrast_weights: Array,
    contrast_counts: Array,
    states: Array,
    problem_count: int,
    tile_count: int,
    subsample_count: int,
    part_count: int,
    field_count: int,
) -> None:
    """A problem is a tile and one of `part_count` parts of its set's subsamples."""
    for problem in range(get_worker_index(worker), problem_count, worker_count):
        item, part = problem // part_count, problem % part_count
        index, tile, floor, state = item // tile_count, tiles[item], floors[item], states[item]
        class_count, contrast_count = class_counts[index], contrast_counts[index]
        for subsample in range(part, subsample_count, part_count):
            selection = index * subsample_count + subsample
            rows, bounds = members[selection], class_bounds[selection]
            first_slot = subsample * field_count * TILE_SLOTS
            for slot in range(field_count * TILE_SLOTS):
                store(state, first_slot + slot, real(0))
            for label in range(class_count):
                start, stop = get_item(bounds, label), get_item(bounds, label + 1)
                weights, size = contrast_weights[index, label], stop - start
                for vector in range(0, TILE_SLOTS, 4):
                    s0, s1, s2, s3 = make_zeros()
                    q0, q1, q2, q3 = make_zeros()
                    for member in range(start, stop):
                        x0, x1, x2, x3 = load_four(
                            tile, get_item(rows, member) * TILE_SLOTS + vector
                        )
                        s0, s1, s2, s3 = s0 + x0, s1 + x1, s2 + x2, s3 + x3
                        q0, q1, q2, q3 = q0 + x0 * x0, q1 + x1 * x1, q2 + x2 * x2, q3 + x3 * x3
                    target = first_slot + vector
                    add_class_sums(state, target, s0, q0, size, weights, contrast_count)
                    add_class_sums(state, target + 1, s1, q1, size, weights, contrast_count)
                    add_class_sums(state, target + 2, s2, q2, size, weights, contrast_count)
                    add_class_sums(state, target + 3, s3, q3, size, weights, contrast_count)
            scale = 1.0 / real(count_degrees_of_freedom(bounds, class_count))
            for vector in range(TILE_SLOTS):
                variance = load(state, first_slot + vector) * scale
                lower_bound = load(floor, vector)
                store(
                    state, first_slot + vector, where(variance > lower_bound, variance, lower_bound)
                )


def count_degrees_of_freedom(class_bounds: Array, class_count: int) -> int:
    return max(get_item(class_bounds, class_count) - class_count, 1)

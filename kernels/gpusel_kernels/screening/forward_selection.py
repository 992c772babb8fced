"""One step of many forward selections: scores every column, then adds each selection's best.

With C the shrunken within-class covariance of the columns, a step extends C's Cholesky factor by
one column, X' u, for a *direction* u over the subsample's rows. Only those rows are multiplied,
which for halves of the rows takes half the work of a dense product. `tiles` gives the layout.
"""

from numpy import float64

from gpusel_kernels.intrinsics import (
    WIDTH,
    Array,
    Lanes,
    fetch_and_increment,
    get_first_lane,
    get_item,
    get_row_storage,
    get_thread_count,
    get_worker_index,
    load,
    maximum,
    real,
    reduce_max,
    set_element,
    set_item,
    sqrt,
    store,
    synchronize,
    to_index,
    to_scalar,
    where,
)
from gpusel_kernels.linalg.row_sums import load_four, make_zeros
from gpusel_kernels.numerics.elementary import HUGE, NAN
from gpusel_kernels.screening.criterion import score_contrast
from gpusel_kernels.screening.tiles import CONTRAST, TILE_SLOTS, count_degrees_of_freedom

MIN_DISTANCE, PIVOT = range(2)
"""A selection's `summary`. From PIVOT on, each contrast has a pivot and then a squared distance."""
LANE_INDICES, PRODUCTS = range(2)
"""Slots of row storage. PRODUCTS has TILE_SLOTS for each subsample whose sums are unfinished."""


def multiply_rows(
    tile: Array, rows: Array, weights: Array, count: int, work: Array, slot: int, is_first: bool
) -> None:
    """Adds weights[m] * tile[rows[m]] for m below `count`, to the slots from `slot` on."""
    a0, a1, a2, a3 = make_zeros()
    b0, b1, b2, b3 = make_zeros()
    if not is_first:
        a0, a1, a2, a3 = load_four(work, slot)
        b0, b1, b2, b3 = load_four(work, slot + 4)
    for member in range(count):
        weight, source = real(get_item(weights, member)), get_item(rows, member) * TILE_SLOTS
        x0, x1, x2, x3 = load_four(tile, source)
        a0, a1, a2, a3 = a0 + x0 * weight, a1 + x1 * weight, a2 + x2 * weight, a3 + x3 * weight
        x0, x1, x2, x3 = load_four(tile, source + 4)
        b0, b1, b2, b3 = b0 + x0 * weight, b1 + x1 * weight, b2 + x2 * weight, b3 + x3 * weight
    store_four(work, slot, a0, a1, a2, a3)
    store_four(work, slot + 4, b0, b1, b2, b3)


def store_four(work: Array, slot: int, s0: Lanes, s1: Lanes, s2: Lanes, s3: Lanes) -> None:
    store(work, slot, s0)
    store(work, slot + 1, s1)
    store(work, slot + 2, s2)
    store(work, slot + 3, s3)


def update_columns(
    state: Array, first_slot: int, work: Array, slot: int, summary: Array, contrast_count: int
) -> tuple[Lanes, Lanes]:
    """Applies the factor's column in `work`. Returns the best score and its first offset."""
    best_score, best_vector = real(-HUGE), real(0)
    min_distance = real(get_item(summary, MIN_DISTANCE))
    for vector in range(TILE_SLOTS):
        entry = load(work, slot + vector)
        variance = load(state, first_slot + vector) - entry * entry
        store(state, first_slot + vector, variance)
        inverse, score = 1.0 / variance, real(0)
        for contrast in range(contrast_count):
            field = first_slot + (CONTRAST + contrast) * TILE_SLOTS + vector
            difference = load(state, field) - entry * get_item(summary, PIVOT + 2 * contrast)
            store(state, field, difference)
            distance = real(get_item(summary, PIVOT + 2 * contrast + 1))
            gain = difference * difference * inverse
            score += score_contrast(gain, distance, min_distance, contrast_count)
        best_vector = where(score > best_score, real(vector * WIDTH), best_vector)
        best_score = maximum(score, best_score)
    max_score, offsets = reduce_max(best_score), best_vector + load(work, LANE_INDICES)
    return max_score, -reduce_max(where(best_score >= max_score, -offsets, real(-HUGE)))


def score_columns(
    worker: int,
    worker_count: int,
    row_arena: Array,
    team_arena: Array,
    tiles: Array,
    members: Array,
    directions: Array,
    class_bounds: Array,
    summaries: Array,
    contrast_counts: Array,
    states: Array,
    best_scores: Array,
    best_offsets: Array,
    problem_count: int,
    tile_count: int,
    subsample_count: int,
    part_count: int,
    field_count: int,
    class_count: int,
    block_count: int,
    block_size: int,
) -> None:
    """Sets each tile's best column, in arrays (selections, tiles).

    `members` and `directions` are (blocks, selections, block_size). Members ascend, so the same
    block of all subsamples reads about the same rows, which stay in the first-level cache. No sum's
    order depends on the blocks. In the first step nothing is selected yet, and `block_size` is 0.
    """
    work = get_row_storage(row_arena)
    for lane in range(get_first_lane(), WIDTH, get_thread_count()):
        set_element(work, LANE_INDICES, lane, lane)
    synchronize()
    for problem in range(get_worker_index(worker), problem_count, worker_count):
        item, part = problem // part_count, problem % part_count
        index, tile, state = item // tile_count, tiles[item], states[item]
        for block in range(block_count):
            slot = PRODUCTS
            for subsample in range(part, subsample_count, part_count):
                selection = index * subsample_count + subsample
                count = min(block_size, class_bounds[selection, class_count] - block * block_size)
                rows, weights = members[block, selection], directions[block, selection]
                multiply_rows(tile, rows, weights, count, work, slot, block == 0)
                if block == block_count - 1:
                    score, offset = update_columns(
                        state, subsample * field_count * TILE_SLOTS, work, slot,
                        summaries[selection], contrast_counts[index],
                    )  # fmt: skip
                    if get_first_lane() == 0:
                        best_scores[selection, item % tile_count] = to_scalar(score)
                        best_offsets[selection, item % tile_count] = to_index(offset)
                slot += TILE_SLOTS if block_count > 1 else 0


def update_summary(
    summary: Array, state: Array, element: int, tile_width: int, contrast_count: int
) -> float64:
    """Selects the column whose variance is at `element`, and returns its standard deviation."""
    deviation, min_distance = sqrt(float64(get_item(state, element))), float64(HUGE)
    set_item(state, element, NAN)
    for contrast in range(contrast_count):
        pivot = get_item(state, element + (CONTRAST + contrast) * tile_width) / deviation
        distance = get_item(summary, PIVOT + 2 * contrast + 1) + pivot * pivot
        set_item(summary, PIVOT + 2 * contrast, pivot)
        set_item(summary, PIVOT + 2 * contrast + 1, distance)
        min_distance = min(min_distance, distance)
    set_item(summary, MIN_DISTANCE, sqrt(min_distance))
    return deviation  # type: ignore[no-any-return]


def compute_direction(
    directions: Array,
    selection: int,
    step: int,
    x: Array,
    bounds: Array,
    class_count: int,
    shrinkage: float64,
    deviation: float64,
) -> None:
    """u = ((1 - shrinkage) (x - class means) / dof - sum_s (u_s' x) u_s) / deviation."""
    direction, member_count = directions[step, selection], get_item(bounds, class_count)
    weight = (1 - shrinkage) / count_degrees_of_freedom(bounds, class_count) / deviation
    for label in range(class_count):
        start, stop, total = get_item(bounds, label), get_item(bounds, label + 1), float64(0)
        for member in range(start, stop):
            total += get_item(x, member)
        mean = total / max(stop - start, 1)
        for member in range(start, stop):
            set_item(direction, member, (get_item(x, member) - mean) * weight)
    for earlier_step in range(step):
        earlier, projection = directions[earlier_step, selection], float64(0)
        for member in range(member_count):
            projection += get_item(earlier, member) * get_item(x, member)
        projection /= deviation
        for member in range(member_count):
            value = get_item(direction, member) - projection * get_item(earlier, member)
            set_item(direction, member, value)


def select_columns(
    worker: int,
    worker_count: int,
    selection_count: int,
    tiles: Array,
    members: Array,
    class_bounds: Array,
    class_counts: Array,
    contrast_counts: Array,
    shrinkages: Array,
    forced_slots: Array,
    best_scores: Array,
    best_offsets: Array,
    states: Array,
    summaries: Array,
    directions: Array,
    selected_values: Array,
    votes: Array,
    tile_count: int,
    tile_width: int,
    subsample_count: int,
    field_count: int,
    forced_count: int,
    step: int,
) -> None:
    """Each selection adds its best column, or the next forced one, and votes for it.

    `directions` is (steps, selections, members). A selection that has no column left does nothing.
    """
    for selection in range(get_worker_index(worker), selection_count, worker_count):
        index, subsample = selection // subsample_count, selection % subsample_count
        scores, best_tile = best_scores[selection], 0
        best_score = get_item(scores, 0)
        for other in range(1, tile_count):
            if get_item(scores, other) > best_score:
                best_tile, best_score = other, get_item(scores, other)
        slot = best_tile * tile_width + best_offsets[selection, best_tile]
        if step < forced_count:
            slot = forced_slots[index, step]
        elif best_score < -0.5 * HUGE:
            continue
        fetch_and_increment(votes[index], slot)
        item, offset = index * tile_count + slot // tile_width, slot % tile_width
        element = subsample * field_count * tile_width + offset
        deviation = update_summary(
            summaries[selection], states[item], element, tile_width, contrast_counts[index]
        )
        tile, rows, x = tiles[item], members[selection], selected_values[selection]
        bounds, class_count = class_bounds[selection], class_counts[index]
        for member in range(get_item(bounds, class_count)):
            set_item(x, member, get_item(tile, get_item(rows, member) * tile_width + offset))
        compute_direction(
            directions, selection, step, x, bounds, class_count, shrinkages[subsample], deviation
        )

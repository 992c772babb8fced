"""An extreme learning machine's H = sigmoid(X W + b), with one subset for each team.

A row of H takes `stride` slots: its units, padded to `width`, then INPUT_SLOTS, through which the
inputs pass four columns at a time, and one for the row's weight. Meanwhile team storage holds those
columns' rows of W, and then b.
"""

from numpy import int32, uint64

from gpusel_kernels.intrinsics import (
    TEAM,
    WIDTH,
    Array,
    get_element,
    get_first_lane,
    get_item,
    get_thread_count,
    real,
    set_element,
    set_team_element,
    split_range,
    store,
    store_team,
    synchronize_split,
)
from gpusel_kernels.linalg.row_sums import TILE, load_four, load_team_four
from gpusel_kernels.numerics.bits import ZERO, find_lowest_bit
from gpusel_kernels.numerics.elementary import sigmoid

INPUT_SLOTS = 4


def get_row_index(row: int) -> int:
    """Of this thread's `row`. Only CUDA gives an ELM several lanes, and each is a thread there."""
    return row * TEAM + get_first_lane() % TEAM


def clear_inputs(work: Array, end: int, stride: int, width: int, system: Array) -> None:
    """Teams whose subsets have run out of columns then add exact zeros."""
    for row in range(0, end, stride):
        for a in range(INPUT_SLOTS):
            store(work, row + width + a, real(0))
    for unit in split_range(0, width):
        for a in range(INPUT_SLOTS):
            store_team(system, unit * INPUT_SLOTS + a, real(0))


def find_next_column(mask: Array, start: int) -> int:
    """The mask's first column from `start` on. There must be one."""
    index = start // 64
    word = (mask[index] >> uint64(start % 64)) << uint64(start % 64)
    while word == ZERO:
        index += 1
        word = mask[index]
    return int32(index * 64 + find_lowest_bit(word))  # type: ignore[return-value]


def add_inputs(
    work: Array, end: int, stride: int, width: int, system: Array, is_first: bool
) -> None:
    """Adds four columns' products to the sums so far, or to the bias, in tiles of four units."""
    for unit in range(0, width, TILE):
        a0, a1, a2, a3 = load_team_four(system, unit * INPUT_SLOTS, 1)
        b0, b1, b2, b3 = load_team_four(system, (unit + 1) * INPUT_SLOTS, 1)
        c0, c1, c2, c3 = load_team_four(system, (unit + 2) * INPUT_SLOTS, 1)
        d0, d1, d2, d3 = load_team_four(system, (unit + 3) * INPUT_SLOTS, 1)
        for row in range(0, end, stride):
            x0, x1, x2, x3 = load_four(work, row + width)
            if is_first:
                a, b, c, d = load_team_four(system, width * INPUT_SLOTS + unit, 1)
            else:
                a, b, c, d = load_four(work, row + unit)
            store(work, row + unit, a + x0 * a0 + x1 * a1 + x2 * a2 + x3 * a3)
            store(work, row + unit + 1, b + x0 * b0 + x1 * b1 + x2 * b2 + x3 * b3)
            store(work, row + unit + 2, c + x0 * c0 + x1 * c1 + x2 * c2 + x3 * c3)
            store(work, row + unit + 3, d + x0 * d0 + x1 * d1 + x2 * d2 + x3 * d3)


def apply_sigmoid(work: Array, end: int, stride: int, width: int) -> None:
    for row in range(0, end, stride):
        for unit in range(0, width, TILE):
            a, b, c, d = load_four(work, row + unit)
            store(work, row + unit, sigmoid(a))
            store(work, row + unit + 1, sigmoid(b))
            store(work, row + unit + 2, sigmoid(c))
            store(work, row + unit + 3, sigmoid(d))


def build_hidden_layer(
    work: Array,
    rows_per_lane: int,
    width: int,
    cursor: int,
    system: Array,
    lane_stop: int,
    queue: Array,
    first_entry: int,
    max_size: int,
    sizes: Array,
    masks: Array,
    values: Array,
    weights: Array,
    bias: Array,
    first_column: int,
    row_order: Array,
    row_count: int,
    unit_count: int,
) -> None:
    """H of the subsets in `queue` from `first_entry` on, for the lanes before `lane_stop`.

    The slot `cursor` keeps the column that each lane continues from. Rows up to it are padding.
    """
    stride = width + INPUT_SLOTS + 1
    end = rows_per_lane * stride
    for slot in range(end, cursor + 1):
        store(work, slot, real(0))
    synchronize_split()
    for unit in split_range(0, width):
        store_team(
            system, width * INPUT_SLOTS + unit, real(get_item(bias, min(unit, unit_count - 1)))
        )
    for offset in range(0, max_size, INPUT_SLOTS):
        synchronize_split()
        clear_inputs(work, end, stride, width, system)
        for lane_offset in range(WIDTH // get_thread_count()):
            lane = get_first_lane() + lane_offset
            if lane >= lane_stop:
                break
            subset = queue[first_entry + lane // TEAM]
            start = int32(get_element(work, cursor, lane))
            for a in range(INPUT_SLOTS):
                if offset + a < sizes[subset]:
                    column = find_next_column(masks[subset], start)  # type: ignore[arg-type]
                    inputs = values[first_column + column]
                    input_weights = weights[first_column + column]
                    for row in range(rows_per_lane):
                        if TEAM == 1 or get_row_index(row) < row_count:
                            value = get_item(inputs, get_item(row_order, get_row_index(row)))
                            set_element(work, row * stride + width + a, lane, value)
                    for unit in split_range(0, unit_count):
                        value = get_item(input_weights, unit)
                        set_team_element(system, unit * INPUT_SLOTS + a, lane, value)
                    start = int32(column + 1)
            set_element(work, cursor, lane, start)
        synchronize_split()
        add_inputs(work, end, stride, width, system, offset == 0)
    apply_sigmoid(work, end, stride, width)

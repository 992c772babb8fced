"""Rank-normal scores of one column, in two passes over its sorted rows.

Training rows that tie at ranks a to b, from 0, score `quantiles[a + b]`. Any other row is
interpolated linearly between the training rows around it, and clamped at the ends. The passes do
not branch on whether a row is a training row, since a CPU would mispredict that.
"""

from numpy import float64, int32, int64

from gpusel_kernels.intrinsics import Array, get_item, set_item
from gpusel_kernels.preprocessing.columns import count_non_missing, read_sorted


def read_imputed(
    values: Array,
    start: int64,
    stride: int64,
    order: Array,
    index: int,
    row_count: int,
    missing_count: int,
    fill_index: int,
    fill: float64,
) -> tuple[int, float64]:
    """The row and value at `index` of the order, once the missing rows move to `fill_index`."""
    if missing_count > 0 and index >= fill_index:
        if index < fill_index + missing_count:
            return int32(get_item(order, row_count - 1 - (index - fill_index))), fill  # type: ignore[return-value]
        index -= missing_count
    return int32(get_item(order, index)), read_sorted(values, start, stride, order, index)  # type: ignore[return-value]


def write_scores(
    values: Array,
    start: int64,
    stride: int64,
    order: Array,
    row_count: int,
    missing_count: int,
    fill_index: int,
    fill: float64,
    positions: Array,
    training_count: int,
    with_held_out: bool,
    quantiles: Array,
    offset: float64,
    out: Array,
) -> None:
    # Upward, `out` gets the number of training values below each row's.
    rank, count_below, previous = 0, 0, float64(0)
    for index in range(row_count):
        row, value = read_imputed(
            values, start, stride, order, index, row_count, missing_count, fill_index, fill
        )
        position, count_below = get_item(positions, row), rank if value > previous else count_below
        set_item(out, position, count_below)
        rank, previous = rank + (1 if position < training_count else 0), value

    # Downward, the number that are not above it completes the range of its ties.
    count_up_to, is_in_gap, previous_score = rank, False, float64(0)
    lower_knot, lower_score, upper_knot, upper_score = previous, previous, previous, previous
    for index in range(row_count - 1, -1, -1):
        row, value = read_imputed(
            values, start, stride, order, index, row_count, missing_count, fill_index, fill
        )
        position, count_up_to = get_item(positions, row), rank if value < previous else count_up_to
        count_below = int32(get_item(out, position))  # type: ignore[assignment]
        score = get_item(quantiles, max(count_below + count_up_to - 1, 0))
        was_in_gap, is_in_gap = is_in_gap, with_held_out and count_below == count_up_to
        if is_in_gap:  # between two training values, or beyond them all
            if not was_in_gap:
                upper_knot, upper_score, lower_index = previous, previous_score, index
                while rank > 0 and get_item(positions, row) >= training_count:
                    lower_index -= 1
                    row, lower_knot = read_imputed(
                        values, start, stride, order, lower_index, row_count, missing_count,
                        fill_index, fill,
                    )  # fmt: skip
                lower_rank = int32(get_item(out, get_item(positions, row)))
                lower_score = get_item(quantiles, lower_rank + rank - 1 if rank > 0 else 0)
            score = lower_score if rank == training_count else upper_score
            if rank > 0 and rank < training_count:
                score -= (upper_knot - value) / (upper_knot - lower_knot) * (score - lower_score)
        set_item(out, position, score - offset)
        rank, previous = rank - (1 if position < training_count else 0), value
        previous_score = score


def write_normal_scores(
    values: Array,
    start: int64,
    stride: int64,
    order: Array,
    row_count: int,
    fill: float64,
    positions: Array,
    training_count: int,
    with_held_out: bool,
    quantiles: Array,
    offset: float64,
    out: Array,
) -> None:
    """Writes score - `offset` at each position. Held-out rows get 0 unless `with_held_out`."""
    missing_count = row_count - count_non_missing(values, start, stride, order, row_count)
    if missing_count == 0:  # inlined with a constant 0, so the compiler removes the imputation
        write_scores(
            values, start, stride, order, row_count, 0, 0, fill,
            positions, training_count, with_held_out, quantiles, offset, out,
        )  # fmt: skip
    else:
        fill_index = 0
        while read_sorted(values, start, stride, order, fill_index) < fill:
            fill_index += 1
        write_scores(
            values, start, stride, order, row_count, missing_count, fill_index, fill,
            positions, training_count, with_held_out, quantiles, offset, out,
        )  # fmt: skip
    if not with_held_out:
        for position in range(training_count, row_count):
            set_item(out, position, 0.0)

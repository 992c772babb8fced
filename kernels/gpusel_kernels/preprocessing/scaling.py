"""Median imputation and scaling, with one thread for each column of each training set.

`rows` (sets, rows) lists a set's training rows and then the others, and `positions` is its inverse.
"""

from numpy import float64, int32, int64

from gpusel_kernels.intrinsics import Array, get_item, get_worker_index, set_item, sqrt
from gpusel_kernels.preprocessing.columns import (
    count_equal_training_rows,
    count_non_missing,
    count_training,
    find_training_row,
    read_sorted,
    read_value,
)
from gpusel_kernels.preprocessing.rank_normal import write_normal_scores

Z_SCORE, RANGE, RANK_NORMAL = range(3)
FILL, CENTRE, SPREAD, SCALED_MEDIAN, STATISTIC_COUNT = range(5)
"""A column's statistics. FILL is its median, and SPREAD is 0 if it is constant or all missing.
SCALED_MEDIAN is the scaled value of the upper of the two middle training rows."""


def scale_linearly(value: float64, centre: float64, spread: float64) -> float64:
    return (value - centre) / spread if spread > 0 else float64(0)


def fit_z_score(
    values: Array, start: int64, stride: int64, rows: Array, training_count: int, out: Array
) -> None:
    fill, total, square_sum = out[FILL], float64(0), float64(0)
    for position in range(training_count):
        total += read_value(values, start, stride, get_item(rows, position), fill)
    mean = total / training_count
    for position in range(training_count):
        deviation = read_value(values, start, stride, get_item(rows, position), fill) - mean
        square_sum += deviation * deviation
    out[CENTRE] = mean
    if out[SPREAD] > 0:  # a constant's deviation may round to just above 0
        out[SPREAD] = sqrt(square_sum / training_count)


def fit_columns(
    worker: int,
    worker_count: int,
    item_count: int,
    values: Array,
    row_stride: int64,
    column_stride: int64,
    orders: Array,
    rows: Array,
    positions: Array,
    training_counts: Array,
    quantiles: Array,
    statistics: Array,
    columns: Array,
    row_count: int,
    column_count: int,
    scaling: int,
) -> None:
    """Sets these `columns` of `statistics` (sets, all columns, STATISTIC_COUNT), which are 0."""
    for item in range(get_worker_index(worker), item_count, worker_count):
        index, column = item // column_count, columns[item % column_count]
        start, order, out = column * column_stride, orders[column], statistics[index, column]
        position_of, count = positions[index], training_counts[index]
        non_missing_count = count_non_missing(values, start, row_stride, order, row_count)
        missing = 0
        for other in range(non_missing_count, row_count):
            missing += count_training(order, position_of, count, other)
        present = count - missing
        if present == 0:
            continue
        first = find_training_row(order, position_of, count, 0, 1, 0)
        lower = find_training_row(order, position_of, count, first, 1, (present - 1) // 2)
        upper = find_training_row(order, position_of, count, lower, 1, 1 - present % 2)
        last = find_training_row(order, position_of, count, non_missing_count - 1, -1, 0)
        low = read_sorted(values, start, row_stride, order, first)
        high = read_sorted(values, start, row_stride, order, last)
        median = read_sorted(values, start, row_stride, order, upper)
        out[FILL] = (read_sorted(values, start, row_stride, order, lower) + median) / 2
        out[CENTRE], out[SPREAD] = (high + low) / 2, (high - low) / 2
        if missing > 0:
            median = out[FILL]
        if scaling == RANK_NORMAL:
            ties_below = count_equal_training_rows(
                values, start, row_stride, order, position_of, count, upper - 1, -1, -1, median
            )
            ties_above = count_equal_training_rows(
                values,
                start,
                row_stride,
                order,
                position_of,
                count,
                upper,
                1,
                non_missing_count,
                median,
            )
            rank_sum = 2 * (present // 2) - ties_below + ties_above + missing - 1
            out[SCALED_MEDIAN] = quantiles[index, rank_sum]
        else:
            if scaling == Z_SCORE:
                fit_z_score(values, start, row_stride, rows[index], count, out)
            out[SCALED_MEDIAN] = scale_linearly(median, out[CENTRE], out[SPREAD])


def scale_columns(
    worker: int,
    worker_count: int,
    item_count: int,
    values: Array,
    row_stride: int64,
    column_stride: int64,
    orders: Array,
    rows: Array,
    positions: Array,
    training_counts: Array,
    quantiles: Array,
    statistics: Array,
    columns: Array,
    scaled: Array,
    offsets: Array,
    row_count: int,
    slot_count: int,
    scaling: int,
    is_centred: bool,
    with_held_out: bool,
) -> None:
    """Writes `columns` (sets, slots) to `scaled`, for the training rows or else for all.

    That is (sets, slots, positions), and like `offsets` (sets, slots) it must be 0 on entry.
    A column of -1 is skipped.
    """
    for item in range(get_worker_index(worker), item_count, worker_count):
        index, slot = item // slot_count, item % slot_count
        column = int32(columns[index, slot])
        if column < 0:
            continue
        start, fitted, out = column * column_stride, statistics[index, column], scaled[index, slot]
        fill, centre, spread = fitted[FILL], fitted[CENTRE], fitted[SPREAD]
        offset = fitted[SCALED_MEDIAN] if is_centred else float64(0)
        offsets[index, slot] = offset
        if scaling == RANK_NORMAL:
            write_normal_scores(
                values, start, row_stride, orders[column], row_count, fill, positions[index],
                training_counts[index], with_held_out, quantiles[index], offset, out,
            )  # fmt: skip
        else:
            set_rows = rows[index]
            for position in range(row_count if with_held_out else training_counts[index]):
                value = read_value(values, start, row_stride, get_item(set_rows, position), fill)
                set_item(out, position, scale_linearly(value, centre, spread) - offset)

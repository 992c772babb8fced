"""Reads one column of a matrix in ascending order, for any training set, without sorting.

`values` is the flat matrix, in C or Fortran order: a column's row r is at `start + r * stride`.
Its `order` lists all rows by ascending value, with the missing (NaN) ones last. A training set
gives each row a *position*, and those below `training_count` are its training rows.
"""

from numpy import float64, int32, int64

from gpusel_kernels.intrinsics import Array, get_item


def read_value(values: Array, start: int64, stride: int64, row: int, fill: float64) -> float64:
    """`fill` replaces a missing value."""
    value = get_item(values, start + row * stride)
    return value if value == value else fill


def read_sorted(values: Array, start: int64, stride: int64, order: Array, index: int) -> float64:
    return get_item(values, start + int32(get_item(order, index)) * stride)  # type: ignore[no-any-return]


def count_training(order: Array, positions: Array, training_count: int, index: int) -> int:
    """1 if the row at `index` of the order is a training row, otherwise 0."""
    return 1 if get_item(positions, get_item(order, index)) < training_count else 0


def count_non_missing(
    values: Array, start: int64, stride: int64, order: Array, row_count: int
) -> int:
    """The rows whose value is not missing."""
    count = row_count
    while count > 0:
        value = read_sorted(values, start, stride, order, count - 1)
        if value == value:
            break
        count -= 1
    return count


def find_training_row(
    order: Array, positions: Array, training_count: int, index: int, step: int, skip_count: int
) -> int:
    """The index of the training row after `skip_count` others, from `index` on in steps of +-1."""
    remaining = skip_count + 1 - count_training(order, positions, training_count, index)
    while remaining > 0:
        index += step
        remaining -= count_training(order, positions, training_count, index)
    return index


def count_equal_training_rows(
    values: Array,
    start: int64,
    stride: int64,
    order: Array,
    positions: Array,
    training_count: int,
    index: int,
    step: int,
    stop: int,
    value: float64,
) -> int:
    """Those in the run of `value` from `index` on, in steps of +-1 that end before `stop`."""
    count = 0
    while index != stop and read_sorted(values, start, stride, order, index) == value:
        count += count_training(order, positions, training_count, index)
        index += step
    return count

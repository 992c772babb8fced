"""Sums and sums of squares of each column within each class."""

from numpy import float64

from gpusel_kernels.intrinsics import Array, get_item, get_worker_index, set_item


def sum_class_moments(
    worker: int,
    worker_count: int,
    item_count: int,
    values: Array,
    rows: Array,
    class_bounds: Array,
    sums: Array,
    square_sums: Array,
    column_count: int,
    class_count: int,
) -> None:
    """`values` is (sets, columns, positions), and the results are (sets, columns, classes).

    `rows` lists a set's training positions by class, and `class_bounds` where each class starts.
    """
    for item in range(get_worker_index(worker), item_count, worker_count):
        index, column = item // column_count, item % column_count
        source, set_rows, bounds = values[index, column], rows[index], class_bounds[index]
        for label in range(class_count):
            total, square_sum = float64(0), float64(0)
            for member in range(get_item(bounds, label), get_item(bounds, label + 1)):
                value = float64(get_item(source, get_item(set_rows, member)))
                total += value
                square_sum += value * value
            set_item(sums[index, column], label, total)
            set_item(square_sums[index, column], label, square_sum)

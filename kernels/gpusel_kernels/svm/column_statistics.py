"""Statistics of each column that the SVM needs before its fits.

Each kernel's worker loops over one column's rows in order. Array reductions would need temporaries
as large as the values, and their rounding would depend on the padding.
"""

from numpy import float32, float64

from gpusel_kernels.intrinsics import Array, get_worker_index

OUTLIER_THRESHOLD = float32(1e3)
"""An outlier's deviation exceeds this, and this multiple of the median nonzero deviation."""


def flag_outlier_columns(
    worker: int, worker_count: int, column_count: int, table: Array, has_outlier: Array, length: int
) -> None:
    """Compares the maximum deviation with the median by counting, which needs no sort."""
    for column in range(get_worker_index(worker), column_count, worker_count):
        max_deviation, nonzero_count, large_count = float32(0), 0, 0
        for row in range(length):
            max_deviation = max(max_deviation, table[column, row], -table[column, row])
        for row in range(length):
            deviation = max(table[column, row], -table[column, row])
            if deviation > 0:
                nonzero_count += 1
            if OUTLIER_THRESHOLD * deviation >= max_deviation:
                large_count += 1
        has_outlier[column] = (
            max_deviation > OUTLIER_THRESHOLD and large_count <= nonzero_count // 2
        )


def accumulate_moments(
    worker: int,
    worker_count: int,
    item_count: int,
    table: Array,
    training_counts: Array,
    moments: Array,
    columns_per_problem: int,
    fold_count: int,
    row_count: int,
) -> None:
    """An item is one fold of one row of `table`. `training_counts` is (problems * folds, rows)."""
    for item in range(get_worker_index(worker), item_count, worker_count):
        column = item // fold_count
        fold = column // columns_per_problem * fold_count + item % fold_count
        count, total, squares = float64(0), float64(0), float64(0)
        for row in range(row_count):
            count += float64(training_counts[fold, row])
            total += float64(training_counts[fold, row]) * float64(table[column, row])
        count = max(count, float64(1))
        mean = total / count
        for row in range(row_count):
            deviation = float64(table[column, row]) - mean
            squares += float64(training_counts[fold, row]) * deviation * deviation
        moments[item, 0], moments[item, 1] = mean, squares / count

"""The tables that tell the ELM's kernel which fits each task needs."""

from dataclasses import dataclass

from gpusel_kernels.intrinsics import Array

UNIT_COUNT, CLASS_COUNT = 3, 4
"""Fields of a task, after those that it shares with the SVM's."""


@dataclass(frozen=True)
class ElmTables:
    """A batch of tasks, on the backend's device.

    Tasks with the same data, labels and splits share a *CV problem*. Each such problem orders its
    rows so that each fold's held-out rows are adjacent.

    Attributes
    ----------
    values : float64 (columns of all matrices, rows)
    weights : float64 (columns of all matrices, units)
    bias : float64 (units,)
    tasks : int32 (tasks, 5)
        Where the task's matrix starts in `values`, its rows, CV problem, hidden units and classes.
    row_order, labels : int32 (CV problems, rows)
        Where each of a CV problem's rows is in `values`, and its class.
    costs : float64 (CV problems, folds, rows)
        Each row's weight in a fold's least squares: 0 if it is not trained on.
    changed_ranges : int32 (CV problems, folds, 2)
        The range of rows outside which every cost is 1.
    test_indices : int32 (CV problems, max test positions)
        The held-out rows of all folds, end to end.
    fold_bounds : int32 (CV problems, folds + 1)
        The test position at which each fold starts.
    class_count : int
        The maximum in any task.
    shapes : tuple of (int, int)
        Each task's rows and hidden units, on the host.
    """

    values: Array
    weights: Array
    bias: Array
    tasks: Array
    row_order: Array
    labels: Array
    costs: Array
    changed_ranges: Array
    test_indices: Array
    fold_bounds: Array
    class_count: int
    shapes: tuple[tuple[int, int], ...]

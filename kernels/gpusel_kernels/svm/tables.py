"""The tables that tell a solver which two-class fits each task needs."""

from dataclasses import dataclass
from typing import NamedTuple

from gpusel_kernels.intrinsics import Array

ROW_MULTIPLE = 32
"""Tables with one entry for each row are padded with zeros to a multiple of this."""

FIRST_COLUMN, ROW_COUNT, CV_PROBLEM = range(3)
"""Fields of a task, for the SVM and for the ELM."""


class TaskShape(NamedTuple):
    """All that a task contributes to the choice of a solver and a bucket.

    `training_row_count` is the maximum in any of its fits.
    """

    row_count: int
    training_row_count: int
    column_count: int


@dataclass(frozen=True)
class SvmTables:
    """A batch of tasks, on the backend's device.

    Tasks with the same data, labels and splits share a *CV problem*. That has one fit for each pair
    of classes and fold, numbered `(cv_problem * pair_count + pair) * fold_count + fold`. A fit
    without training rows gives all its test rows a decision value of 0.

    Attributes
    ----------
    values : float32 (columns of all matrices, padded rows)
    tasks : int32 (tasks, 3)
        Where the task's matrix starts in `values`, its number of rows, and its CV problem.
    costs : float32 (fits, padded rows)
        y C for each training row, and 0 for the others.
    training_indices : int32 (fits, max training rows)
        The rows whose cost is not 0.
    training_counts : int32 (fits,)
        How many those are.
    test_indices : int32 (CV problems, max test positions)
        The held-out rows of all folds, end to end.
    fold_bounds : int32 (CV problems, folds + 1)
        The test position at which each fold starts.
    moments : float64 (CV problems, columns, folds, 2)
        Each column's mean and variance over each fold's training rows. Read only for gamma = 0.
    outlier_masks : uint64 (CV problems, words)
        The columns whose outliers need float64. It has no words if there are none.
    gamma : float or None
        None for the linear kernel, and 0 for an RBF kernel with scikit-learn's gamma="scale".
    shapes : tuple of TaskShape
        One for each CV problem.
    """

    values: Array
    tasks: Array
    costs: Array
    training_indices: Array
    training_counts: Array
    test_indices: Array
    fold_bounds: Array
    moments: Array
    outlier_masks: Array
    pair_count: int
    fold_count: int
    gamma: float | None
    shapes: tuple[TaskShape, ...]

"""The cross-validation folds of a batch of problems, as padded arrays on the host."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Self, TypeAlias

import numpy as np

from gpusel.compute.padding import stack_padded
from gpusel_kernels.intrinsics import Array

Split: TypeAlias = tuple[Array, Array]
"""Training row indices and test row indices."""


@dataclass(frozen=True, eq=False)
class FoldBatch:
    """Problems may differ in their numbers of folds and rows.

    A fold without test rows is padding: it trains on no row, and follows its problem's other folds.

    Attributes
    ----------
    training_counts : int (problems, folds, rows)
        How often a fold trains on a row.
    test_indices : int32 (problems, positions)
        The test rows of all folds, concatenated and padded with 0.
    bounds : int32 (problems, folds + 1)
        The position in `test_indices` at which each fold starts.
    original_splits : list of lists of splits, or None
        The argument of `from_splits`, since a scikit-learn estimator can depend on row order.
    """

    training_counts: Array
    test_indices: Array
    bounds: Array
    original_splits: Sequence[Sequence[Split]] | None = None

    @classmethod
    def from_splits(cls, splits_per_problem: Sequence[Sequence[Split]], row_count: int) -> Self:
        """Keeps the order of each split's rows. `row_count` is the maximum over the problems."""
        nonempty = [[split for split in splits if len(split[1])] for splits in splits_per_problem]
        training_counts, test_indices, test_sizes = [], [], []
        for splits in nonempty:
            training_counts.append(
                np.array([np.bincount(train, minlength=row_count) for train, _ in splits])
            )
            test_indices.append(np.concatenate([test for _, test in splits]))
            test_sizes.append(np.array([len(test) for _, test in splits]))
        return cls(
            stack_padded(training_counts, np.int32),
            stack_padded(test_indices, np.int32),
            _accumulate_bounds(stack_padded(test_sizes, np.int32)),
            nonempty,
        )

    @classmethod
    def from_assignments(cls, fold_indices: Array, fold_counts: Array) -> Self:
        """Test rows ascend within each fold. A fold that holds out no row is dropped.

        Parameters
        ----------
        fold_indices : int (problems, rows)
            The fold that holds each row out. -1 marks a padding row, and a value of at least the
            problem's fold count marks a row that every fold trains on.
        fold_counts : int (problems,)
        """
        is_test_row = (fold_indices >= 0) & (fold_indices < fold_counts[:, None])
        folds = np.arange(fold_counts.max())[:, None]
        test_masks = is_test_row[:, None] & (fold_indices[:, None] == folds)
        is_nonempty = test_masks.any(axis=2)
        fold_order = np.argsort(~is_nonempty, axis=1, kind="stable")
        fold_order = fold_order[:, : is_nonempty.sum(axis=1).max()]
        test_masks = test_masks[np.arange(len(test_masks))[:, None], fold_order]
        test_sizes = test_masks.sum(axis=2)
        training_masks = (fold_indices >= 0)[:, None] & ~test_masks & (test_sizes > 0)[:, :, None]

        bounds = _accumulate_bounds(test_sizes)
        position_mask = np.arange(bounds.max()) < bounds[:, -1:]
        test_indices = np.zeros(position_mask.shape, np.int32)
        test_indices[position_mask] = np.flatnonzero(test_masks) % fold_indices.shape[1]
        return cls(training_masks.view(np.int8), test_indices, bounds)

    @property
    def fold_mask(self) -> Array:
        """bool (problems, folds): False for padding."""
        return np.diff(self.bounds, axis=1) > 0

    @property
    def position_mask(self) -> Array:
        """bool (problems, positions): False for padding."""
        mask: Array = np.arange(self.test_indices.shape[1]) < self.bounds[:, -1:]
        return mask

    def compute_position_folds(self) -> Array:
        """int (problems, positions): the fold of each test position, and 0 for padding."""
        test_sizes = np.diff(self.bounds, axis=1)
        position_folds = np.zeros_like(self.test_indices)
        fold_indices = np.indices(test_sizes.shape)[1]
        position_folds[self.position_mask] = np.repeat(fold_indices.ravel(), test_sizes.ravel())
        return position_folds

    def get_splits(self, problem_index: int) -> Sequence[Split]:
        """One problem's folds, in scikit-learn's form."""
        if self.original_splits is not None:
            return self.original_splits[problem_index]
        rows = np.arange(self.training_counts.shape[2])
        ranges = pairwise(self.bounds[problem_index])
        return [
            (np.repeat(rows, counts), self.test_indices[problem_index, start:stop])
            for counts, (start, stop) in zip(
                self.training_counts[problem_index], ranges, strict=True
            )
            if start < stop
        ]


def _accumulate_bounds(test_sizes: Array) -> Array:
    bounds = np.zeros((len(test_sizes), test_sizes.shape[1] + 1), np.int32)
    bounds[:, 1:] = test_sizes.cumsum(axis=1)
    return bounds

"""Each training set's rows in class order, which screening's kernels work in."""

from typing import NamedTuple, Self

import numpy as np

from gpusel.datasets.outcomes import HIDDEN, count_labels
from gpusel_kernels.intrinsics import Array


class ClassLayout(NamedTuple):
    """int32 arrays on the host. A set numbers only the classes that it has, from 0.

    Attributes
    ----------
    labels : (sets, positions), padded with HIDDEN
    rows : (sets, positions)
        The positions, sorted by class.
    bounds : (sets, classes + 1)
        Where each class starts in `rows`.
    class_counts : (sets,)
    """

    labels: Array
    rows: Array
    bounds: Array
    class_counts: Array

    @classmethod
    def from_labels(cls, labels: Array) -> Self:
        is_present = count_labels(labels, int(labels.max()) + 1) > 0
        class_counts, is_padding = is_present.sum(axis=1), labels == HIDDEN
        labels = np.take_along_axis(is_present.cumsum(axis=1, dtype=np.int16) - 1, labels, axis=1)
        rows = np.argsort(np.where(is_padding, is_present.shape[1], labels), axis=1, kind="stable")
        labels = np.where(is_padding, HIDDEN, labels)
        bounds = np.pad(count_labels(labels, class_counts.max()).cumsum(axis=1), ((0, 0), (1, 0)))
        return cls(*(array.astype(np.int32) for array in (labels, rows, bounds, class_counts)))

"""Univariate scores for a batch of training sets. Higher is better, and a constant scores 0."""

from collections.abc import Callable
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np

from gpusel.screening.class_layout import ClassLayout
from gpusel_kernels.backends import Backend
from gpusel_kernels.intrinsics import Array
from gpusel_kernels.screening.class_moments import sum_class_moments

MIN_DEVIATION_FRACTION = 0.01
"""The floor of a class's standard deviation, as a fraction of the gene's. Without it, a gene that
is constant in one class would have an infinite IIC."""
TINY = float(np.finfo(float).tiny)


class ClassMoments(NamedTuple):
    """One array for each class, on the device: (sets, 1) or (sets, genes).

    Sums over classes are written as Python sums, whose order cannot depend on the batch.
    """

    sizes: list[Array]
    means: list[Array]
    squared_deviations: list[Array]

    def sum_between_classes(self) -> Array:
        pairs = list(zip(self.sizes, self.means, strict=True))
        mean = sum(size * class_mean for size, class_mean in pairs) / sum(self.sizes)
        total: Any = sum(
            size * (class_mean - mean) * (class_mean - mean) for size, class_mean in pairs
        )
        return total  # type: ignore[no-any-return]


def compute_class_moments(values: Array, labels: Array, backend: Backend) -> ClassMoments:
    """`values` is (sets, genes, positions), centred so that sums of squares stay accurate."""
    xp, layout = backend.xp, ClassLayout.from_labels(labels)
    (set_count, gene_count, _), class_count = values.shape, layout.bounds.shape[1] - 1
    sums, square_sums = (
        xp.empty((set_count, gene_count, class_count), np.float64) for _ in range(2)
    )
    backend.for_each(
        sum_class_moments,
        set_count * gene_count,
        *(values, backend.upload(layout.rows), backend.upload(layout.bounds), sums, square_sums),
        *(gene_count, class_count),
    )
    sizes = backend.upload(np.diff(layout.bounds).astype(float)[:, None])
    means = sums / xp.maximum(sizes, 1.0)
    squared_deviations = xp.maximum(square_sums - sums * means, 0.0)
    return ClassMoments(
        *(
            [array[:, :, label] for label in range(class_count)]
            for array in (sizes, means, squared_deviations)
        )
    )


def compute_f_statistic(moments: ClassMoments, xp: Any) -> Array:
    """The F statistic of one-way analysis of variance."""
    class_counts = sum(xp.minimum(size, 1.0) for size in moments.sizes)
    between = moments.sum_between_classes() / xp.maximum(class_counts - 1, 1.0)
    within = sum(moments.squared_deviations) / xp.maximum(sum(moments.sizes) - class_counts, 1.0)
    statistic: Array = between / xp.maximum(within, 1e-12 * between + TINY)
    return statistic


def compute_iic(moments: ClassMoments, xp: Any) -> Array:
    """The information index to classification, summed over pairs of classes j and k:

    |m_j - m_k| / (2 (s_j + s_k)) + ln((s_j^2 + s_k^2) / (2 s_j s_k)) / 2.
    """
    sizes, m, squared_deviations = moments
    variance = (moments.sum_between_classes() + sum(squared_deviations)) / sum(sizes)
    floor = xp.where(variance > 0, MIN_DEVIATION_FRACTION * xp.sqrt(variance), 1.0)
    s = [
        xp.maximum(xp.sqrt(squares / xp.maximum(size - 1, 1.0)), floor)
        for size, squares in zip(sizes, squared_deviations, strict=True)
    ]
    total: Array = xp.zeros(variance.shape, np.float64)
    for j, k in combinations(range(len(sizes)), 2):
        separation = xp.abs(m[j] - m[k]) / (2 * (s[j] + s[k]))
        total += (separation + xp.log((s[j] / s[k] + s[k] / s[j]) / 2) / 2) * (sizes[k] > 0)
    return total


FILTERS: dict[str, Callable[[ClassMoments, Any], Array]] = {
    "f-test": compute_f_statistic,
    "iic": compute_iic,
}


def score_genes(key: str, values: Array, labels: Array, backend: Backend) -> Array:
    """float64 (sets, genes) on the device, by the filter `key`."""
    return FILTERS[key](compute_class_moments(values, labels, backend), backend.xp)

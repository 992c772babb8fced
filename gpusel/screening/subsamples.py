"""Stratified subsamples: half of each class in a training set, without splitting a group."""

from typing import NamedTuple

import numpy as np

from gpusel.datasets.outcomes import HIDDEN, count_labels
from gpusel.datasets.stratification import count_rows_by_unit, renumber_groups
from gpusel.screening.class_layout import ClassLayout
from gpusel_kernels.backends import Backend
from gpusel_kernels.intrinsics import Array
from gpusel_kernels.screening.subsamples import list_members

MIN_UNIT_COUNT = 3
"""A subsample has at least this many of each class's samples or groups, or else all of them."""


class Subsamples(NamedTuple):
    """int32 arrays on the device, with one row for each subsample of each set.

    Attributes
    ----------
    members : (selections, at least the maximum member count)
        The subsample's indices into `ClassLayout.rows`, ascending.
    class_bounds : (selections, classes + 1)
        Where each class starts in `members`.
    """

    members: Array
    class_bounds: Array


class StratifiedSampler:
    """`groups` is (sets, positions), or None. A set's draws depend on that set and `seed` alone."""

    def __init__(
        self,
        layout: ClassLayout,
        groups: Array | None,
        subsample_count: int,
        seed: int,
        backend: Backend,
    ) -> None:
        labels, class_count = layout.labels, layout.bounds.shape[1] - 1
        if groups is None:
            units, strata = np.where(labels == HIDDEN, HIDDEN, np.arange(labels.shape[1])), labels
        else:
            units = renumber_groups(groups)
            strata = _stratify_groups(layout, units)
        quotas = np.maximum(MIN_UNIT_COUNT, np.rint(count_labels(strata, class_count) / 2))
        unit_counts = units.max(axis=1) + 1
        distinct_counts, table_indices = np.unique(unit_counts, return_inverse=True)
        orders = np.tile(np.arange(distinct_counts[-1]), (len(distinct_counts), subsample_count, 1))
        for table, unit_count in zip(orders, distinct_counts, strict=True):
            draws = np.random.default_rng(seed).random((subsample_count, unit_count))
            table[:, :unit_count] = draws.argsort(axis=1)
        row_units = np.take_along_axis(units, layout.rows, axis=1)
        tables = orders, orders.argsort(axis=2)
        by_set = table_indices, unit_counts, strata, quotas, row_units, layout.bounds
        self._tables = [backend.upload(array.astype(np.int32)) for array in tables]
        self._by_set = [backend.upload(array.astype(np.int32)) for array in by_set]
        self._backend, self._class_count = backend, class_count
        max_unit_size = int(count_labels(units, int(unit_counts.max())).max())
        self.max_member_count = min(labels.shape[1], int(quotas.sum(axis=1).max()) * max_unit_size)

    def draw(self, sets: slice, subsamples: slice, width: int) -> Subsamples:
        """`width`, that of `members`, must exceed `max_member_count`."""
        xp, class_count = self._backend.xp, self._class_count
        tables = [xp.ascontiguousarray(table[:, subsamples]) for table in self._tables]
        by_set, subsample_count = [array[sets] for array in self._by_set], tables[0].shape[1]
        count = len(by_set[0]) * subsample_count
        result = Subsamples(
            *(xp.empty((count, size), np.int32) for size in (width, class_count + 1))
        )
        cutoffs = xp.zeros((count, class_count), np.int32)
        self._backend.for_each(
            list_members, count, *tables, *by_set, cutoffs, *result, subsample_count, class_count
        )
        return result


def _stratify_groups(layout: ClassLayout, units: Array) -> Array:
    """(sets, groups): each group's class, or the rarest of its classes."""
    class_sizes = np.diff(layout.bounds)
    has_class = count_rows_by_unit(layout.labels, units, class_sizes.shape[1]) > 0
    rarest_classes = np.where(has_class, class_sizes[:, None], np.inf).argmin(axis=2)
    return np.where(has_class.any(axis=2), rarest_classes, HIDDEN)

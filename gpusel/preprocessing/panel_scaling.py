"""A `ScalerState` for one training set, in the form that a panel stores."""

import sys
from dataclasses import dataclass
from typing import Self

import numpy as np

from gpusel.compute.devices import get_host_backend
from gpusel.datasets.training_sets import TrainingSetBatch
from gpusel.preprocessing.scaler import Scaler, ScalerState
from gpusel_kernels.backends import Backend
from gpusel_kernels.backends.numpy import NumpyBackend
from gpusel_kernels.intrinsics import Array
from gpusel_kernels.preprocessing.scaling import CENTRE, FILL, SPREAD, STATISTIC_COUNT

MAX_UNCOMPILED_CELLS = 20_000
"""The interpreter scales this many values in about the time that Numba takes to load."""


@dataclass(frozen=True)
class PanelScaling:
    """For each gene: the value that replaces a missing one, and a map to scaled values.

    The map is `(value - centre) / spread`. If there are `knots`, the sorted training values, it is
    instead the line through their normal scores. A constant gene has a `spread` of 0.
    Methods take and return arrays of shape (genes, samples), with NaN for missing values.
    """

    fill: Array
    centre: Array
    spread: Array
    knots: Array | None

    @classmethod
    def fit_transform(cls, values: Array, scaling: str) -> tuple[Self, Array]:
        """The scaling that is fitted on `values`, and their scaled values."""
        backend, sample_count = _choose_backend(values.size), values.shape[1]
        scaler = Scaler(np.ascontiguousarray(values).T, scaling, backend)
        state = scaler.fit(_make_training_set(sample_count, sample_count), backend)
        fill, centre, spread = state.statistics[0].T[[FILL, CENTRE, SPREAD]]
        knots = np.sort(impute_missing(values, fill)) if scaling == "rank-normal" else None
        return cls(fill, centre, spread, knots), _scale_all_genes(state)[:, :sample_count]

    def transform(self, values: Array) -> Array:
        """The knots serve as training samples, and `values` as held-out ones."""
        knots = values[:, :0] if self.knots is None else self.knots
        matrix, knot_count = np.ascontiguousarray(np.hstack([knots, values])).T, knots.shape[1]
        backend = _choose_backend(matrix.size)
        statistics = np.zeros((1, len(values), STATISTIC_COUNT))
        statistics[0].T[[FILL, CENTRE, SPREAD]] = self.fill, self.centre, self.spread
        scaler = Scaler(matrix, "range" if self.knots is None else "rank-normal", backend)
        state = scaler.restore(_make_training_set(knot_count, len(matrix)), statistics, backend)
        return _scale_all_genes(state)[:, knot_count : len(matrix)]


def _scale_all_genes(state: ScalerState) -> Array:
    genes = np.arange(state.statistics.shape[1], dtype=np.int32)[None]
    values: Array = state.transform(genes, np.float64, with_held_out=True).values[0]
    return values


def impute_missing(values: Array, fill: Array) -> Array:
    """A copy of `values` (genes, samples), with each gene's `fill` in place of its NaNs."""
    return np.where(np.isnan(values), fill[:, None], values)


def _make_training_set(training_count: int, sample_count: int) -> TrainingSetBatch:
    row_masks = np.arange(sample_count)[None] < training_count
    return TrainingSetBatch(row_masks, outcomes=np.zeros(row_masks.shape))


def _choose_backend(cell_count: int) -> Backend:
    """Both run the same kernels, and round alike."""
    is_small = cell_count <= MAX_UNCOMPILED_CELLS and "numba" not in sys.modules
    return NumpyBackend() if is_small else get_host_backend()

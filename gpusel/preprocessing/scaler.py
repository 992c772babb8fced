"""Median imputation and scaling of one matrix, fitted on each of many training sets at once."""

from dataclasses import dataclass
from threading import Lock
from typing import Any, NamedTuple

import numpy as np

from gpusel.compute.progress import ProgressCallback, ignore_progress
from gpusel.datasets.training_sets import TrainingSetBatch
from gpusel_kernels.backends import Backend
from gpusel_kernels.intrinsics import Array
from gpusel_kernels.numerics.alignment import round_up
from gpusel_kernels.preprocessing import scaling as kernels
from gpusel_kernels.svm.tables import ROW_MULTIPLE

SCALINGS = {"z-score": kernels.Z_SCORE, "range": kernels.RANGE, "rank-normal": kernels.RANK_NORMAL}
BLOCK_CELLS = {False: 1 << 18, True: 1 << 23}
"""Values that array code takes at a time, by whether the backend is asynchronous."""


def list_gene_blocks(sample_count: int, gene_count: int, backend: Backend) -> list[slice]:
    step = max(1, BLOCK_CELLS[backend.is_asynchronous] // sample_count)
    return [slice(start, start + step) for start in range(0, gene_count, step)]


class ScaledValues(NamedTuple):
    """On the device.

    Attributes
    ----------
    values : (sets, genes, positions), padded with zeros to a multiple of ROW_MULTIPLE
        float32 values are centred on the training median, so that an offset costs no precision.
    offsets : float64 (sets, genes)
        The medians that were subtracted.
    """

    values: Array
    offsets: Array


@dataclass(frozen=True, eq=False)
class ScalerState:
    """`statistics` is float64 (sets, genes, STATISTIC_COUNT), on the backend's device."""

    training_sets: TrainingSetBatch
    statistics: Array
    backend: Backend
    kernel_arguments: tuple[Any, ...]
    scaling: str

    def find_varying_genes(self) -> Array:
        """bool (sets, genes), on the device."""
        is_varying: Array = self.statistics[:, :, kernels.SPREAD] > 0
        return is_varying

    def transform(self, genes: Array, dtype: type, *, with_held_out: bool) -> ScaledValues:
        """Scales `genes`, int32 (sets, slots) on the device. A gene of -1 gives zeros."""
        backend, xp, sets = self.backend, self.backend.xp, self.training_sets
        sample_count = sets.row_masks.shape[1]
        values = xp.zeros((*genes.shape, round_up(sample_count, ROW_MULTIPLE)), dtype)
        offsets = xp.zeros(genes.shape, np.float64)
        backend.for_each(
            kernels.scale_columns,
            genes.size,
            *(*self.kernel_arguments, self.statistics, genes),
            *(values, offsets, sample_count, genes.shape[1], SCALINGS[self.scaling]),
            *(dtype is np.float32, with_held_out),
        )
        return ScaledValues(values, offsets)


class Scaler:
    """Sorts each gene once, since the order within any training set follows from that.

    `matrix` is float64 (samples, genes) on the device, in C or Fortran order, with NaN for missing
    values. Threads may share one scaler.
    """

    def __init__(self, matrix: Array, scaling: str, backend: Backend) -> None:
        self._matrix, self._scaling = matrix, scaling
        sample_count, gene_count = matrix.shape
        index_type = np.uint16 if sample_count <= 2**16 else np.int32
        self._orders = backend.xp.empty((gene_count, sample_count), index_type)
        blocks = list_gene_blocks(sample_count, gene_count, backend)
        self._unsorted_blocks = {block.start: (block, Lock()) for block in blocks}

    def fit(
        self,
        training_sets: TrainingSetBatch,
        backend: Backend,
        report_progress: ProgressCallback = ignore_progress,
        gene_indices: Array | None = None,
    ) -> ScalerState:
        """Given `gene_indices` on the host, it fits only those genes."""
        self._sort_genes(backend, report_progress)
        sample_count, gene_count = self._matrix.shape
        genes = np.arange(gene_count) if gene_indices is None else gene_indices
        shape = len(training_sets), gene_count, kernels.STATISTIC_COUNT
        statistics = backend.xp.zeros(shape, np.float64)
        state = self.restore(training_sets, statistics, backend)
        backend.for_each(
            kernels.fit_columns,
            len(training_sets) * len(genes),
            *(*state.kernel_arguments, statistics, backend.upload(genes.astype(np.int32))),
            *(sample_count, len(genes), SCALINGS[self._scaling]),
        )
        return state

    def restore(
        self, training_sets: TrainingSetBatch, statistics: Array, backend: Backend
    ) -> ScalerState:
        """The state with these `statistics`, such as those of a stored panel."""
        uses_ranks = self._scaling == "rank-normal"
        if uses_ranks:
            self._sort_genes(backend, ignore_progress)
        matrix, counts, rows = self._matrix, training_sets.row_counts, training_sets.rows
        positions = np.empty_like(rows)
        np.put_along_axis(positions, rows, np.arange(len(matrix), dtype=np.int32), axis=1)
        quantiles = _compute_quantiles(counts) if uses_ranks else np.zeros((len(counts), 1))
        is_c_order = matrix.flags.c_contiguous
        strides = (matrix.shape[1], 1) if is_c_order else (1, matrix.shape[0])
        arguments = (
            *((matrix if is_c_order else matrix.T).reshape(-1), *map(np.int64, strides)),
            *(self._orders, *map(backend.upload, (rows, positions, counts, quantiles))),
        )
        return ScalerState(training_sets, statistics, backend, arguments, self._scaling)

    def _sort_genes(self, backend: Backend, report_progress: ProgressCallback) -> None:
        """Concurrent threads first sort the unlocked blocks, then wait for the locked ones."""
        xp, pending, gene_count = backend.xp, self._unsorted_blocks, len(self._orders)
        for should_wait in (False, True):
            for start, (block, lock) in pending.copy().items():
                if lock.acquire(should_wait):
                    try:
                        if start in pending:
                            values = xp.ascontiguousarray(self._matrix[:, block].T)
                            self._orders[block] = xp.argsort(values, axis=1)
                            del pending[start]
                    finally:
                        lock.release()
                    report_progress(1.0 if should_wait else start / gene_count)


def _compute_quantiles(counts: Array) -> Array:
    """For each count, the normal quantiles at (rank + 1/2) / count, for whole and half ranks."""
    from scipy.special import ndtri

    distinct, indices = np.unique(counts, return_inverse=True)
    quantiles: Array = ndtri(np.arange(1, 2 * distinct[-1] + 1) / (2 * distinct[:, None]))[indices]
    return quantiles

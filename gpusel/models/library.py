"""The base of the library engines, which fit one fold at a time with third-party libraries.

On the CPU these are scikit-learn and NumPy. On CUDA they are cuML and CuPy.
"""

from abc import abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial
from itertools import pairwise

import numpy as np

from gpusel.compute.masks import unpack_gene_indices
from gpusel.models.base import Engine, FoldPredictions
from gpusel.models.problems import list_class_pairs
from gpusel.models.row_weights import compute_fold_weights
from gpusel.models.thread_pools import get_thread_pool
from gpusel_kernels.intrinsics import Array
from gpusel_kernels.svm.cross_validation import DeferredCheck


@dataclass(frozen=True)
class Fold:
    """One fold of one problem, on the host and without padding.

    Attributes
    ----------
    values : float64 (rows, genes)
    labels, row_weights : (rows,)
        A row's weight is 0 unless the fold trains on it.
    """

    problem_index: int
    values: Array
    labels: Array
    row_weights: Array
    training_indices: Array
    test_indices: Array


@dataclass(eq=False)
class LibraryEngine(Engine):
    """Unpacks the subsets on the host, and fits the folds of each task on a thread pool."""

    predicts_labels = False

    def __post_init__(self) -> None:
        self._values = self.backend.download(self.problems.values)
        self._row_weights = compute_fold_weights(self.problems, self.model_settings)
        self._pairs = list_class_pairs(self.problems.class_count)

    @abstractmethod
    def predict_fold(self, fold: Fold, subsets: list[Array]) -> FoldPredictions:
        """Host arrays for one fold, without the task axis. A subset is an array of gene indices."""

    def predict_folds(
        self, masks: Array, evaluation_mask: Array, check: DeferredCheck | None
    ) -> FoldPredictions:
        backend, bounds = self.backend, self.problems.folds.bounds
        masks = backend.download(masks)
        evaluation_mask = backend.download(evaluation_mask) & masks.any(axis=-1)
        position_count = self.problems.folds.test_indices.shape[1]
        decisions = np.zeros((*masks.shape[:2], len(self._pairs), position_count), np.float32)
        labels = np.zeros((*masks.shape[:2], position_count), np.int8)
        for task in np.flatnonzero(evaluation_mask.any(axis=1)):
            problem_index, selected = self.problem_indices[task], evaluation_mask[task]
            subsets = [unpack_gene_indices(mask) for mask in masks[task, selected]]
            results = self._map_folds(self._list_folds(problem_index), subsets)
            for result, (start, stop) in zip(
                results, pairwise(bounds[problem_index]), strict=False
            ):
                decisions[task, selected, :, start:stop] = result.decisions
                if result.labels is not None:
                    labels[task, selected, start:stop] = result.labels
        return FoldPredictions(
            backend.upload(decisions), backend.upload(labels) if self.predicts_labels else None
        )

    def _map_folds(self, folds: list[Fold], subsets: list[Array]) -> Iterable[FoldPredictions]:
        pool = get_thread_pool(self, self.backend)
        return pool.map(partial(self.predict_fold, subsets=subsets), folds)

    def _list_folds(self, problem_index: int) -> list[Fold]:
        problems, rows = self.problems, slice(self.problems.row_counts[problem_index])
        values = self._values[problem_index, : problems.gene_counts[problem_index], rows].T
        labels = problems.labels[problem_index, rows]
        row_weights = self._row_weights[problem_index, :, rows]
        return [
            Fold(problem_index, values, labels, row_weights[fold_index], *split)
            for fold_index, split in enumerate(problems.folds.get_splits(problem_index))
        ]

"""The native ELM engine: describes the fits in the tables of the kernel."""

from dataclasses import dataclass

import numpy as np

from gpusel.datasets.folds import FoldBatch
from gpusel.models.base import Engine, FoldPredictions
from gpusel.models.elm import network
from gpusel.models.row_weights import compute_fold_weights
from gpusel_kernels.elm.cross_validation import ElmCrossValidation
from gpusel_kernels.elm.tables import ElmTables
from gpusel_kernels.intrinsics import Array
from gpusel_kernels.svm.cross_validation import DeferredCheck


@dataclass(eq=False)
class NativeElm(Engine):
    def __post_init__(self) -> None:
        self._solver = ElmCrossValidation(self.backend, self._build_tables())

    def predict_folds(
        self, masks: Array, evaluation_mask: Array, check: DeferredCheck | None
    ) -> FoldPredictions:
        outputs = self._solver.compute_outputs(masks, evaluation_mask)
        return FoldPredictions(network.compute_pair_decisions(outputs, self.backend.xp))

    def _build_tables(self) -> ElmTables:
        problems, indices, upload = self.problems, self.problem_indices, self.backend.upload
        training_row_counts = network.count_min_training_rows(problems)
        unit_counts = network.choose_unit_counts(training_row_counts, self.model_settings)[indices]
        max_unit_count, row_counts = int(unit_counts.max()), problems.row_counts[indices]
        first_columns = indices * problems.values.shape[1]
        class_counts = np.full(len(indices), problems.class_count)
        tasks = np.column_stack([first_columns, row_counts, indices, unit_counts, class_counts])

        row_order = _order_rows_by_fold(problems.folds)
        labels = np.take_along_axis(problems.labels, row_order, axis=1)
        row_ranks = np.argsort(row_order, axis=1)
        test_indices = np.take_along_axis(row_ranks, problems.folds.test_indices, axis=1)
        costs = self._compute_costs(row_order)
        row_mask = np.arange(row_order.shape[1]) < problems.row_counts[:, None, None]
        return ElmTables(
            values=problems.get_gene_table(),
            weights=self._upload_input_weights(max_unit_count),
            bias=upload(network.draw_biases(max_unit_count, self.seed)),
            tasks=upload(tasks.astype(np.int32)),
            row_order=upload(row_order.astype(np.int32)),
            labels=upload(labels.astype(np.int32)),
            costs=upload(costs),
            changed_ranges=upload(_find_true_ranges((costs != 1) & row_mask)),
            test_indices=upload(test_indices.astype(np.int32)),
            fold_bounds=upload(problems.folds.bounds),
            class_count=problems.class_count,
            shapes=tuple(zip(row_counts.tolist(), unit_counts.tolist(), strict=True)),
        )

    def _compute_costs(self, row_order: Array) -> Array:
        """float64 (problems, folds, rows): weights in `row_order`, whose maximum in a fold is 1."""
        weights = compute_fold_weights(self.problems, self.model_settings)
        weights = np.take_along_axis(weights, row_order[:, None], axis=2)
        max_weights = weights.max(axis=2, keepdims=True)
        weights /= np.where(max_weights > 0, max_weights, 1)
        return weights

    def _upload_input_weights(self, unit_count: int) -> Array:
        """Draws the weights of each distinct gene once, and gathers them on the device."""
        gene_indices, inverse = np.unique(self.problems.gene_indices.ravel(), return_inverse=True)
        weights = network.draw_input_weights(gene_indices, unit_count, self.seed)
        gathered: Array = self.backend.upload(weights)[self.backend.upload(inverse)]
        return gathered


def _order_rows_by_fold(folds: FoldBatch) -> Array:
    """int (problems, rows): test rows by their first position, then the other rows, ascending."""
    problem_count, position_count = folds.test_indices.shape
    row_count = folds.training_counts.shape[2]
    sort_keys = np.tile(position_count + np.arange(row_count), problem_count)
    problems, positions = np.nonzero(folds.position_mask)
    flat_rows = problems * row_count + folds.test_indices[problems, positions]
    np.minimum.at(sort_keys, flat_rows, positions)
    return np.argsort(sort_keys.reshape(problem_count, row_count), axis=1)


def _find_true_ranges(flags: Array) -> Array:
    """int32 (..., 2): along the last axis, the first True index and one past the last."""
    starts, stops = flags.argmax(axis=-1), flags.shape[-1] - flags[..., ::-1].argmax(axis=-1)
    return np.stack([starts, stops], axis=-1, dtype=np.int32)

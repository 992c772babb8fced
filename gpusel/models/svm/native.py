"""The native SVM engine: describes one-against-one fits in the tables of the kernels."""

from dataclasses import dataclass

import numpy as np

from gpusel.compute.masks import unpack_gene_indices
from gpusel.errors import ConvergenceError, format_count, format_names
from gpusel.models.base import Engine, FoldPredictions
from gpusel.models.problems import list_class_pairs
from gpusel.models.row_weights import compute_fold_weights
from gpusel.models.svm.gene_statistics import compute_moments, find_outlier_genes
from gpusel_kernels.intrinsics import Array
from gpusel_kernels.svm.cross_validation import CrossValidation, DeferredCheck, NotConvergedError
from gpusel_kernels.svm.tables import SvmTables, TaskShape


@dataclass(eq=False)
class NativeSvm(Engine):
    def __post_init__(self) -> None:
        costs = self._compute_signed_costs()
        # A fit whose training rows have one class is not solved. It decides 1 or -1 for that class.
        constant_decisions = np.sign(costs.max(axis=-1)) + np.sign(costs.min(axis=-1))
        costs[constant_decisions != 0] = 0
        self._constant_decisions = self._upload_constant_decisions(constant_decisions)
        self._solver = CrossValidation(self.backend, self._build_tables(costs))

    def predict_folds(
        self, masks: Array, evaluation_mask: Array, check: DeferredCheck | None
    ) -> FoldPredictions:
        try:
            decisions = self._solver.compute_decisions(masks, evaluation_mask, check)
        except NotConvergedError as error:
            genes = unpack_gene_indices(self.backend.download(masks[error.task, error.subset]))
            columns = self.problems.gene_indices[self.problem_indices[error.task], genes]
            raise self._build_convergence_error(columns) from error
        if self._constant_decisions is not None:
            decisions += self._constant_decisions
        return FoldPredictions(decisions)

    def _compute_signed_costs(self) -> Array:
        """float32 (problems, pairs, folds, padded rows): y C times the row's weight."""
        problems, labels = self.problems, self.problems.labels[:, None]
        row_costs = self.model_settings.C * compute_fold_weights(problems, self.model_settings)
        first, second = np.transpose(list_class_pairs(problems.class_count))[:, :, None]
        signs = (labels == second).astype(np.float32) - (labels == first)
        problem_count, fold_count, row_count = row_costs.shape
        shape = problem_count, len(first), fold_count, problems.values.shape[2]
        costs = np.zeros(shape, np.float32)
        np.multiply(
            signs[:, :, None], row_costs.astype(np.float32)[:, None], out=costs[..., :row_count]
        )
        return costs

    def _upload_constant_decisions(self, decisions: Array) -> Array | None:
        """Expands (problems, pairs, folds) to (tasks, 1, pairs, positions). None if all are 0."""
        if not decisions.any():
            return None
        folds = self.problems.folds
        decisions = np.take_along_axis(decisions, folds.compute_position_folds()[:, None], axis=2)
        decisions *= folds.position_mask[:, None]
        return self.backend.upload(decisions[self.problem_indices, None])

    def _build_tables(self, costs: Array) -> SvmTables:
        problems, backend, indices = self.problems, self.backend, self.problem_indices
        problem_count, pair_count, fold_count, row_count = costs.shape
        costs = costs.reshape(-1, row_count)
        training_counts = np.count_nonzero(costs, axis=1)
        training_indices = np.argsort(costs == 0, axis=1, kind="stable")[:, : training_counts.max()]
        max_training_counts = training_counts.reshape(problem_count, -1).max(axis=1)
        shapes = np.column_stack([problems.row_counts, max_training_counts, problems.gene_counts])
        first_columns = indices * problems.values.shape[1]
        tasks = np.column_stack([first_columns, problems.row_counts[indices], indices])
        outlier_masks = find_outlier_genes(problems, backend)

        gamma = self._get_gamma()
        if gamma == 0:
            moments = compute_moments(problems, backend)
        else:
            moments = backend.upload(np.zeros((problem_count, 1, 1, 2)))
        return SvmTables(
            values=problems.get_gene_table(),
            tasks=backend.upload(tasks.astype(np.int32)),
            costs=backend.upload(costs),
            training_indices=backend.upload(training_indices.astype(np.int32)),
            training_counts=backend.upload(training_counts.astype(np.int32)),
            test_indices=backend.upload(problems.folds.test_indices),
            fold_bounds=backend.upload(problems.folds.bounds),
            moments=moments,
            outlier_masks=outlier_masks,
            pair_count=pair_count,
            fold_count=fold_count,
            gamma=gamma,
            shapes=tuple(map(TaskShape._make, shapes.tolist())),
        )

    def _get_gamma(self) -> float | None:
        """As in `SvmTables`: None for the linear kernel, and 0 for "scale"."""
        if self.model_settings.kernel == "linear":
            return None
        return 0.0 if self.model_settings.gamma == "scale" else float(self.model_settings.gamma)

    def _build_convergence_error(self, columns: Array) -> ConvergenceError:
        gene_names, gene_list = self.problems.gene_names, f"columns {format_names(columns)}"
        if len(gene_names):
            gene_list = format_names(gene_names[column] for column in columns)
        parameters = "`C` or `gamma`" if self.model_settings.kernel == "rbf" else "`C`"
        return ConvergenceError(
            f"The SVM did not converge on a subset of {format_count(len(columns), 'gene')} "
            f"({gene_list}). The values span too wide a range for the settings. "
            f"Lower {parameters}, or take logarithms of unscaled values."
        )

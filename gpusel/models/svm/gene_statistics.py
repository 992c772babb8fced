"""Statistics of each gene that the native SVM needs, computed on the device."""

import numpy as np

from gpusel.compute.masks import pack_masks
from gpusel.errors import InputError, format_names
from gpusel.models.problems import ProblemBatch
from gpusel_kernels.backends import Backend
from gpusel_kernels.intrinsics import Array
from gpusel_kernels.svm.column_statistics import (
    OUTLIER_THRESHOLD,
    accumulate_moments,
    flag_outlier_columns,
)

MAX_DEVIATION = 1e12
"""From a gene's median. Squares and their sums must stay within the range of float32."""


def find_outlier_genes(problems: ProblemBatch, backend: Backend) -> Array:
    """Packed masks (problems, words) of the genes whose outliers need the float64 solver.

    There are no words if no deviation exceeds OUTLIER_THRESHOLD.
    """
    xp, table = backend.xp, problems.get_gene_table()
    # The host waits here.
    max_deviation = backend.download(xp.maximum(table.max(), -table.min()))
    if max_deviation > MAX_DEVIATION:
        raise _build_range_error(problems, backend)
    if max_deviation <= OUTLIER_THRESHOLD:
        return backend.upload(np.zeros((len(problems), 0), np.uint64))
    has_outlier = xp.empty(len(table), bool)
    backend.for_each(flag_outlier_columns, len(table), table, has_outlier, table.shape[1])
    return pack_masks(has_outlier.reshape(len(problems), -1), xp)


def _build_range_error(problems: ProblemBatch, backend: Backend) -> InputError:
    values = problems.values
    deviations = backend.download(backend.xp.maximum(values.max(axis=2), -values.min(axis=2)))
    problem, gene = np.argwhere(deviations > MAX_DEVIATION)[0].tolist()
    row = np.argmax(np.abs(backend.download(values[problem, gene])) > MAX_DEVIATION)
    column = problems.gene_indices[problem, gene]
    location = f"X[{row}, {column}]"
    if len(problems.gene_names):
        location = f"A value of {format_names([problems.gene_names[column]])}"
    return InputError(
        f"{location} differs from its gene's median by more than {MAX_DEVIATION:g}. "
        "Take logarithms or z-scores first."
    )


def compute_moments(problems: ProblemBatch, backend: Backend) -> Array:
    """float64 (problems, genes, folds, 2): the mean and variance over each fold's training rows."""
    table, training_counts = problems.get_gene_table(), problems.folds.training_counts
    problem_count, fold_count, row_count = training_counts.shape
    moments = backend.xp.empty((len(table) * fold_count, 2), np.float64)
    backend.for_each(
        accumulate_moments,
        len(moments),
        table,
        backend.upload(training_counts.reshape(-1, row_count).astype(np.int32)),
        *(moments, problems.values.shape[1], fold_count, row_count),
    )
    result: Array = moments.reshape(problem_count, -1, fold_count, 2)
    if problems.offsets is not None:
        result[..., 0] += problems.offsets[:, :, None]
    return result

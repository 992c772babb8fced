"""A batch of cross-validation problems: the data on which gene subsets are scored."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Self

import numpy as np

from gpusel.compute.padding import stack_padded
from gpusel.config.settings import ModelSettings
from gpusel.datasets.folds import FoldBatch, Split
from gpusel_kernels.backends import Backend
from gpusel_kernels.intrinsics import Array
from gpusel_kernels.numerics.alignment import round_up
from gpusel_kernels.svm.tables import ROW_MULTIPLE

GENE_BLOCK_SIZE = 1024
"""Genes that `from_host` converts at a time, which bounds its temporary arrays."""


def get_value_dtype(model_settings: ModelSettings, engine: str) -> type:
    """The dtype of `ProblemBatch.values`. float32 values are centred, and float64 ones are not."""
    return np.float32 if (engine, model_settings.kind) == ("native", "svm") else np.float64


@dataclass(frozen=True, eq=False)
class ProblemBatch:
    """Problems share their classes, and may differ in genes, rows, labels and folds.

    A problem's scores do not depend on the other problems in its batch, or on the padding.

    Attributes
    ----------
    values : (problems, genes, padded rows), C-contiguous, on the device
        Preprocessed expression values of the dtype that `get_value_dtype` returns. Rows are padded
        with zeros to a multiple of `ROW_MULTIPLE`, and padding genes are all zero. float32 values
        are centred on each gene's training median: a shift changes no SVM decision, but a large
        one would cost precision, and one outlier would move a mean far from all other rows.
    offsets : float64 (problems, genes) on the device, or None
        The medians that were subtracted.
    gene_indices : int (problems, genes)
        Each gene's column in the data set, and -1 for padding.
    gene_counts, row_counts : int (problems,)
    labels : int (problems, rows)
        Indices into `class_names`, and -1 for padding. `folds` has the same number of rows.
    folds : FoldBatch
    class_names : (classes,), sorted
    gene_names : sequence of str
        Those of the data set, for error messages. May be empty.
    """

    values: Array
    offsets: Array | None
    gene_indices: Array
    gene_counts: Array
    row_counts: Array
    labels: Array
    folds: FoldBatch
    class_names: Array
    gene_names: Sequence[str] = ()

    @classmethod
    def from_host(
        cls,
        matrices: Sequence[Array],
        labels: Sequence[Array],
        splits: Sequence[Sequence[Split]],
        class_names: Array,
        backend: Backend,
        *,
        dtype: type,
        gene_indices: Sequence[Array] | None = None,
        gene_names: Sequence[str] = (),
        training_row_counts: Sequence[int] | None = None,
    ) -> Self:
        """Copies one matrix of shape (rows, genes) for each problem to the device.

        `gene_indices` defaults to each matrix's column indices. The medians for float32 come from
        the first `training_row_counts` rows, by default from all.
        """
        row_counts, gene_counts = np.array([matrix.shape for matrix in matrices]).T
        shape = len(matrices), gene_counts.max(), round_up(row_counts.max(), ROW_MULTIPLE)
        values, offsets = np.zeros(shape, dtype), np.zeros(shape[:2])
        is_centred = dtype == np.float32
        for index, matrix in enumerate(matrices):
            if is_centred:
                row_count = training_row_counts[index] if training_row_counts else len(matrix)
                _copy_centred(matrix, row_count, values[index], offsets[index])
            else:
                values[index, : matrix.shape[1], : len(matrix)] = matrix.T
        if gene_indices is None:
            gene_indices = [np.arange(gene_count) for gene_count in gene_counts]
        return cls(
            values=backend.upload(values),
            offsets=backend.upload(offsets) if is_centred else None,
            gene_indices=stack_padded(gene_indices, np.int32, -1),
            gene_counts=gene_counts,
            row_counts=row_counts,
            labels=stack_padded(labels, np.int32, -1),
            folds=FoldBatch.from_splits(splits, row_counts.max()),
            class_names=class_names,
            gene_names=gene_names,
        )

    def __len__(self) -> int:
        return len(self.labels)

    @property
    def class_count(self) -> int:
        return len(self.class_names)

    def get_gene_table(self) -> Array:
        """A view of `values` with shape (problems * genes, padded rows)."""
        return self.values.reshape(-1, self.values.shape[2])

    def compute_test_labels(self) -> Array:
        """int (problems, positions): the label at each test position, and -1 for padding."""
        test_labels = np.take_along_axis(self.labels, self.folds.test_indices, axis=1)
        return np.where(self.folds.position_mask, test_labels, -1)


def _copy_centred(matrix: Array, training_row_count: int, values: Array, offsets: Array) -> None:
    """Writes `matrix.T` minus each gene's upper median to `values`, and the median to `offsets`."""
    row_count, gene_count = matrix.shape
    for start in range(0, gene_count, GENE_BLOCK_SIZE):
        genes = slice(start, min(start + GENE_BLOCK_SIZE, gene_count))
        block = np.ascontiguousarray(matrix[:, genes].T)
        offsets[genes] = np.sort(block[:, :training_row_count])[:, training_row_count // 2]
        with np.errstate(over="ignore"):  # the engine rejects the resulting infinity
            values[genes, :row_count] = block - offsets[genes, None]


def list_class_pairs(class_count: int) -> list[tuple[int, int]]:
    """In LIBSVM's order. A positive decision value favours the second class."""
    return list(combinations(range(class_count), 2))

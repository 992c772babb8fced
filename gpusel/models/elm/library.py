"""The ELM by NumPy's or CuPy's pseudoinverse: the library engine and the final fit."""

import numpy as np

from gpusel.config.settings import ModelSettings
from gpusel.models.base import FoldPredictions
from gpusel.models.elm import network
from gpusel.models.fitted import PairwiseClassifier
from gpusel.models.library import Fold, LibraryEngine
from gpusel.models.problems import list_class_pairs
from gpusel.models.row_weights import compute_sample_weights
from gpusel_kernels.backends import Backend
from gpusel_kernels.backends.numpy import NumpyBackend
from gpusel_kernels.intrinsics import Array
from gpusel_kernels.linalg.jacobi import RANK_CUTOFF

MAX_STACK_BYTES = 32 << 20
"""The size of the hidden layers that one call of `pinv` receives."""


class LibraryElm(LibraryEngine):
    def __post_init__(self) -> None:
        super().__post_init__()
        training_row_counts = network.count_min_training_rows(self.problems)
        self._unit_counts = network.choose_unit_counts(training_row_counts, self.model_settings)
        gene_indices = self.problems.gene_indices
        distinct_genes, inverse = np.unique(gene_indices, return_inverse=True)
        self._weight_rows = inverse.reshape(gene_indices.shape)
        self._input_weights = network.draw_input_weights(
            distinct_genes, self._unit_counts.max(), self.seed
        )

    def predict_fold(self, fold: Fold, subsets: list[Array]) -> FoldPredictions:
        backend, unit_count = self.backend, self._unit_counts[fold.problem_index]
        block_size, blocks = max(1, MAX_STACK_BYTES // (8 * len(fold.labels) * unit_count)), []
        for start in range(0, len(subsets), block_size):
            H = self._stack_hidden_layers(fold, subsets[start : start + block_size], unit_count)
            beta = _solve_output_weights(
                H, fold.labels, fold.row_weights, self.problems.class_count, backend
            )
            blocks.append(backend.download(backend.upload(H[:, fold.test_indices]) @ beta))
        outputs = np.concatenate(blocks).transpose(0, 2, 1)
        relative_outputs = (outputs[:, 1:] - outputs[:, :1]).astype(np.float32)
        return FoldPredictions(network.compute_pair_decisions(relative_outputs, np))

    def _stack_hidden_layers(self, fold: Fold, subsets: list[Array], unit_count: int) -> Array:
        W, b = self._input_weights[:, :unit_count], network.draw_biases(unit_count, self.seed)
        weight_rows = self._weight_rows[fold.problem_index]
        return np.array(
            [
                network.compute_hidden_layer(fold.values[:, genes], W[weight_rows[genes]], b)
                for genes in subsets
            ]
        )


def fit_elm(
    values: Array,
    labels: Array,
    class_names: Array,
    gene_indices: Array,
    model_settings: ModelSettings,
    seed: int,
) -> PairwiseClassifier:
    unit_count = int(network.choose_unit_counts(np.array(len(values)), model_settings))
    W = network.draw_input_weights(gene_indices, unit_count, seed)
    b = network.draw_biases(unit_count, seed)
    H = network.compute_hidden_layer(values, W, b)
    weights = compute_sample_weights(labels, class_names, model_settings)
    beta = _solve_output_weights(H, labels, weights, len(class_names), NumpyBackend()).T
    first, second = np.transpose(list_class_pairs(len(class_names)))
    return PairwiseClassifier("elm", beta[second] - beta[first], np.zeros(len(first)), W.T, b)


def _solve_output_weights(
    H: Array, labels: Array, row_weights: Array, class_count: int, backend: Backend
) -> Array:
    """beta (..., units, classes) on the device, for H (..., rows, units) on the host."""
    rows = np.flatnonzero(row_weights)
    scale = np.sqrt(row_weights[rows, None])
    inverse = backend.xp.linalg.pinv(backend.upload(scale * H[..., rows, :]), rcond=RANK_CUTOFF)
    beta: Array = inverse @ backend.upload(scale * np.eye(class_count)[labels[rows]])
    return beta

"""The ELM's random hidden layer and its decisions, which all engines share."""

from typing import Any

import numpy as np

from gpusel.config.settings import ModelSettings
from gpusel.models.problems import ProblemBatch, list_class_pairs
from gpusel_kernels.intrinsics import Array
from gpusel_kernels.numerics.rng import derive_stream_key

DEFAULT_UNIT_COUNT = 20
TIE_TOLERANCE = np.float32(1e-4)
"""Outputs closer than this are tied, as where identical samples are split between two classes."""


def choose_unit_counts(training_row_counts: Array, model_settings: ModelSettings) -> Array:
    """The default is at most half the training rows, since more units would interpolate them."""
    if model_settings.hidden:
        return np.full_like(training_row_counts, model_settings.hidden)
    unit_counts: Array = np.clip(training_row_counts // 2, 1, DEFAULT_UNIT_COUNT)
    return unit_counts


def count_min_training_rows(problems: ProblemBatch) -> Array:
    """int (problems,): the minimum over each problem's folds."""
    row_counts = problems.folds.training_counts.sum(axis=2)
    min_counts: Array = np.where(problems.folds.fold_mask, row_counts, row_counts.max()).min(axis=1)
    return min_counts


def draw_input_weights(gene_indices: Array, unit_count: int, seed: int) -> Array:
    """W (genes, units). A gene's row depends only on its column in the data set and on `seed`."""
    return _draw_uniform(gene_indices + 1, unit_count, seed)


def draw_biases(unit_count: int, seed: int) -> Array:
    """b (units,)."""
    return _draw_uniform(np.zeros(1), unit_count, seed).ravel()


def _draw_uniform(stream_indices: Array, unit_count: int, seed: int) -> Array:
    """(streams, units), from -1 to 1. A smaller `unit_count` gives a prefix of each row."""
    derive_keys: Any = derive_stream_key  # annotated for scalars, but it broadcasts
    streams = stream_indices.astype(np.uint64)[:, None]
    units = np.arange(unit_count, dtype=np.uint64)
    bits: Array = derive_keys(np.full(1, seed, np.uint64), streams, units)
    return bits.view(np.int64) * 2.0**-63


def compute_hidden_layer(X: Array, W: Array, b: Array) -> Array:
    H: Array = 1 / (1 + np.exp(np.minimum(-(X @ W + b), 200)))
    return H


def compute_pair_decisions(outputs: Array, xp: Any) -> Array:
    """Decisions (..., pairs, positions). The class with the greatest output wins all its pairs.

    `outputs` is float32 (..., classes - 1, positions): each later class's output minus the first
    class's. It may be overwritten.
    """
    class_count, decisions = outputs.shape[-2] + 1, outputs
    if class_count > 2:
        pairs = list_class_pairs(class_count)
        decisions = xp.empty((*outputs.shape[:-2], len(pairs), outputs.shape[-1]), np.float32)
        for pair_index, (first, second) in enumerate(pairs):
            first_output = outputs[..., first - 1, :] if first else np.float32(0)
            decisions[..., pair_index, :] = outputs[..., second - 1, :] - first_output
    decisions *= (decisions >= TIE_TOLERANCE) | (decisions <= -TIE_TOLERANCE)
    return decisions

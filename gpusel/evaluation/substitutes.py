"""The genes that could replace each gene of a panel, by their correlation over all samples."""

from typing import Any

import numpy as np

from gpusel.compute.progress import ProgressCallback
from gpusel.preprocessing.preprocessor import PreprocessorState
from gpusel.screening.filters import compute_class_moments

MIN_CORRELATION = 0.7
MAX_SUBSTITUTES = 3
GENE_BLOCK_SIZE = 32
"""The number of panel genes that are correlated with the matrix in one product."""


def find_substitutes(
    state: PreprocessorState, panel: list[int], report_progress: ProgressCallback
) -> list[list[list[Any]]]:
    """For each gene of the panel, [gene index, Pearson's r] for the most correlated other genes.

    `state` holds one training set, of all samples.
    """
    backend, xp, sample_count = state.backend, state.backend.xp, state.training_sets.rows.shape[1]
    values = state.transform_all(np.float32, with_held_out=True).values
    moments = compute_class_moments(values, np.zeros((1, sample_count), int), backend)
    means, norms = moments.means[0][0], xp.sqrt(moments.squared_deviations[0][0])
    inverse_norms = (norms > 0) / xp.where(norms > 0, norms, 1.0)
    matrix, panel_indices = values[0, :, :sample_count], backend.upload(np.array(panel))
    substitutes = []
    for start in range(0, len(panel), GENE_BLOCK_SIZE):
        genes = panel_indices[start : start + GENE_BLOCK_SIZE]
        unit_vectors = (matrix[genes] - means[genes][:, None]) * inverse_norms[genes][:, None]
        correlations = backend.download(unit_vectors.astype(np.float32) @ matrix.T * inverse_norms)
        correlations[:, panel] = 0
        for row in correlations:
            candidates = np.flatnonzero(np.abs(row) >= MIN_CORRELATION)
            best = candidates[np.argsort(-np.abs(row[candidates]), kind="stable")[:MAX_SUBSTITUTES]]
            substitutes.append([[int(gene), round(float(row[gene]), 3)] for gene in best])
        report_progress(len(substitutes) / len(panel))
    return substitutes

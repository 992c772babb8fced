"""Loads a benchmark's input, which may be synthetic so that it runs from a plain checkout."""

import re
from pathlib import Path

import numpy as np

import gpusel

DATA_HELP = "files, 'example', or synthetic shapes such as 500x20000"
MIN_FACTOR_COUNT = 8


def load_dataset(source: str) -> gpusel.Dataset:
    """Reads a file or "example", or generates data for the shape SAMPLESxGENES[xCLASSES][c].

    A final "c" requests sparse counts.
    """
    if not (match := re.fullmatch(r"(\d+)x(\d+)(?:x(\d+))?(c?)", source)):
        return gpusel.read_dataset(source)
    sample_count, gene_count, class_count = int(match[1]), int(match[2]), int(match[3] or 2)
    rng, row_indices = np.random.default_rng(0), np.arange(sample_count)
    y = (row_indices % 5 < 2).astype(int) if class_count == 2 else row_indices % class_count
    # A latent factor model: the genes are correlated, and each is weakly informative.
    factors = rng.normal(size=(sample_count, max(MIN_FACTOR_COUNT, class_count)))
    factors[row_indices, y - 1] += 2.5 * (y > 0)
    loadings = rng.normal(0, 0.3, (factors.shape[1], gene_count))
    X = rng.normal(size=(sample_count, gene_count))
    for row, row_factors in zip(X, factors, strict=True):  # in place, to avoid a second matrix
        row += row_factors @ loadings
    if match[4]:
        log_means = rng.normal(-2.5, 1.5, gene_count)
        for row in X:
            row[:] = rng.poisson(np.exp(0.6 * row + log_means + rng.normal(0, 0.4)))
    return gpusel.Dataset(X, y, source=f"synthetic {source}")


def load_datasets(sources: list[str]) -> dict[str, gpusel.Dataset]:
    """Keyed by file name, without the directory and the extensions."""
    return {Path(source).name.split(".")[0]: load_dataset(source) for source in sources}

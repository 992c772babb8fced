"""Times `SubsetScorer.score`, which returns only when the device has finished."""

from functools import partial

import numpy as np

import gpusel
from gpusel.benchmarking.comparison import time_call
from gpusel_kernels.intrinsics import Array

MAX_INDICES = 1 << 22


def draw_indices(subset_count: int, gene_count: int, size: int, seed: int = 0) -> Array:
    """int32 (subset_count, size): random subsets, with one gene from each of `size` strata."""
    rng = np.random.default_rng(seed)
    strata = np.arange(size, dtype=np.int32) * (gene_count // size)
    positions = strata + rng.integers(gene_count // size, size=(subset_count, size), dtype=np.int32)
    indices: Array = rng.permutation(gene_count).astype(np.int32)[positions]
    return indices


def measure_rate(
    scorer: gpusel.SubsetScorer, gene_count: int, size: int, seconds: float
) -> tuple[float, float]:
    """Evaluations per second in a call of about `seconds`, and the latency of one subset."""
    indices, subset_count = draw_indices(MAX_INDICES // 4 // size, gene_count, size), 1
    latency = elapsed = time_call(partial(scorer.score, indices[:1]))[0]
    while subset_count == 1 or (elapsed < seconds / 2 and subset_count < len(indices)):
        subset_count = min(
            len(indices),
            subset_count * int(np.clip(seconds / elapsed, 16 if subset_count == 1 else 2, 64)),
        )
        elapsed = time_call(partial(scorer.score, indices[:subset_count]))[0]
    if elapsed < 4 * seconds:  # the first call of this size also allocated its memory
        elapsed = time_call(partial(scorer.score, indices[:subset_count]))[0]
    return subset_count / elapsed, latency

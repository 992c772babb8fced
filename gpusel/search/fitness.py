"""The initial sizes and the fitness of Alba, García-Nieto, Jourdan and Talbi, CEC 2007."""

from typing import Any

import numpy as np

from gpusel.config.settings import SwarmSettings
from gpusel_kernels.intrinsics import Array
from gpusel_kernels.population.fitness import MIN_SCORE, compute_fitness


def compute_fitnesses(scores: Array | float, sizes: Array, size_weight: float, xp: Any) -> Array:
    """The paper's equation 4, for scores in [0, 1]. Lower is better."""
    clipped_scores = xp.maximum(scores, MIN_SCORE)
    fitnesses: Array = compute_fitness(clipped_scores, sizes.astype(np.float64), size_weight)
    return fitnesses


def select_best_masks(masks: Array, fitnesses: Array, search_indices: Array) -> tuple[Array, Array]:
    """Each search's mask of minimum fitness, and that fitness. `search_indices` is a column."""
    best_indices = search_indices[:, 0], fitnesses.argmin(axis=1)
    return masks[best_indices], fitnesses[best_indices]


def compute_initial_sizes(settings: SwarmSettings, gene_counts: Array) -> Array:
    """(searches, particles): 10% have N genes, 20% 2N, 30% 3N, and 40% half of the pool."""
    quantiles = (np.arange(settings.particles) + 0.5) / settings.particles
    multipliers = 1 + np.digitize(quantiles, [0.1, 0.3, 0.6])
    start_size = min(settings.start_genes, int(gene_counts.max()))
    small_sizes = np.minimum(multipliers * start_size, gene_counts[:, None])
    return np.where(multipliers <= 3, small_sizes, gene_counts[:, None] // 2)

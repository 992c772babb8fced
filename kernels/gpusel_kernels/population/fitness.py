"""The fitness of Alba, García-Nieto, Jourdan and Talbi, CEC 2007, for scalars and for arrays."""

from typing import Any

MIN_SCORE = 1e-9
"""Keeps the fitness finite."""


def compute_fitness(score: Any, size: Any, size_weight: float) -> Any:
    """Equation 4, with a score from MIN_SCORE to 1. Lower is better."""
    return (1 - size_weight) * 100 / score + size_weight * size

"""Logarithms and counts per million. A sample's result depends on that sample alone."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from gpusel.datasets.dataset import Dataset
from gpusel.errors import InputError, format_names
from gpusel_kernels.intrinsics import Array

MIN_LIBRARY_GENE_COUNT = 20
"""With fewer genes, a sample's total does not estimate its sequencing depth."""
BLOCK_CELLS = 1 << 17


@dataclass(frozen=True)
class Libraries:
    """Statistics of each sample's values over `gene_count` genes. Arrays are (samples,).

    Methods take `row_masks` (sets, samples), and decide for each set from its own samples.
    """

    gene_count: int
    sizes: Array
    minima: Array
    maxima: Array
    is_integral: Array

    @classmethod
    def measure(cls, dataset: Dataset, gene_indices: Array) -> Self:
        count = dataset.sample_count
        sizes, minima, maxima = np.zeros(count), np.full(count, np.inf), np.zeros(count)
        is_integral, step = np.ones(count, bool), max(1, BLOCK_CELLS // count)
        for start in range(0, len(gene_indices), step):
            # In one memory order, so that the rounding of the sums cannot depend on the input's.
            block = np.asfortranarray(dataset.read_gene_block(gene_indices[start : start + step]))
            block_sizes = block.sum(axis=1)
            sizes += np.nansum(block, axis=1) if np.isnan(block_sizes).any() else block_sizes
            minima = np.fmin(minima, np.fmin.reduce(block, axis=1))
            maxima = np.fmax(maxima, np.fmax.reduce(block, axis=1))
            if is_integral.any():
                is_integral &= ~(np.floor(block) < block).any(axis=1)
        return cls(len(gene_indices), sizes, minima, maxima, is_integral)

    def detect_intensities(self, row_masks: Array) -> Array:
        """Whether the values are intensities on a linear scale."""
        low, high, min_size, _ = self._find_extremes(row_masks)
        result: Array = (low >= 0) & (min_size > 0) & (high >= 1000)
        return result & (self.gene_count >= MIN_LIBRARY_GENE_COUNT)

    def detect_counts(self, row_masks: Array) -> Array:
        """Whether the values are integer counts, or estimates such as RSEM's in unequal libraries.

        The latter span more than a microarray's four orders of magnitude.
        """
        low, high, min_size, max_size = self._find_extremes(row_masks)
        is_integral = 2 * (row_masks & self.is_integral).sum(axis=1) > row_masks.sum(axis=1)
        is_estimated = (high >= np.maximum(1000, 1e4 * low)) & (max_size > 1.5 * min_size)
        result: Array = (low >= 0) & np.where(is_integral, high >= 10, is_estimated)
        return result & (self.gene_count >= MIN_LIBRARY_GENE_COUNT)

    def check_counts(self, sample_names: list[str]) -> None:
        violations = (self.minima < 0, "negative values"), (self.sizes <= 0, "no counts")
        for is_invalid, reason in violations:
            if names := [sample_names[row] for row in np.flatnonzero(is_invalid)]:
                raise InputError(
                    f"Counts per million cannot be computed, since these samples have {reason}: "
                    f"{format_names(names)}."
                )

    def _find_extremes(self, row_masks: Array) -> tuple[Array, Array, Array, Array]:
        """The minimum and maximum value, and the minimum and maximum library size."""
        return (
            np.where(row_masks, self.minima, np.inf).min(axis=1),
            np.where(row_masks, self.maxima, -np.inf).max(axis=1),
            np.where(row_masks, self.sizes, np.inf).min(axis=1),
            np.where(row_masks, self.sizes, -np.inf).max(axis=1),
        )


def transform_values(values: Array, transform: str, library_sizes: Array, xp: Any = np) -> Array:
    """`values` is (genes, samples). The logarithm is log2(1 + x), and odd for negative x."""
    if transform == "none":
        return values
    if transform == "log-cpm":
        values = values * (1e6 / xp.where(library_sizes > 0, library_sizes, 1.0))
    logarithms: Array = xp.copysign(xp.log2(1 + xp.abs(values)), values)
    return logarithms

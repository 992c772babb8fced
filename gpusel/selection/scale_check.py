"""Detects new samples that were measured on a different scale from the training samples."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from gpusel_kernels.intrinsics import Array

QUANTILE_LEVELS = np.linspace(0, 1, 21)
RANGE_MARGIN = 0.25
"""Each end of a gene's range is extended by this fraction of its distance from the median."""
MAX_OUT_OF_RANGE_FRACTION = 0.3
"""A cohort is rejected if this fraction of its values is outside the extended range."""
MEAN_QUANTILE_MARGIN = 0.05
MIN_SPREAD_RATIO, MAX_SPREAD_RATIO = 0.1, 4
MIN_SAMPLES_FOR_SPREAD = 8
MIN_GENES_FOR_SMALL_COHORT = 20
"""With this many genes, half of `MIN_SAMPLES_FOR_SPREAD` samples suffice to estimate the spread."""


@dataclass(frozen=True)
class ReferenceDistribution:
    """The distribution of some genes in the training samples. `values` are (genes, samples).

    Attributes
    ----------
    quantiles : (genes, len(QUANTILE_LEVELS))
    deviation, min_class_deviation : (genes,)
        The standard deviation over all samples, and the minimum over the classes. The second is
        the reference for a cohort of a single class.
    mean_quantile_range : (2,)
        The minimum and maximum over the samples of a sample's mean quantile level over the genes.
    sample_count : int
    """

    quantiles: Array
    deviation: Array
    min_class_deviation: Array
    mean_quantile_range: Array
    sample_count: int

    @classmethod
    def fit(cls, values: Array, y: Array) -> Self:
        class_deviations = [values[:, y == label].std(axis=1) for label in np.unique(y)]
        quantiles = np.quantile(values, QUANTILE_LEVELS, axis=1).T
        mean_quantiles = _compute_mean_quantiles(values, quantiles)
        return cls(
            quantiles=quantiles,
            deviation=values.std(axis=1),
            min_class_deviation=np.min(class_deviations, axis=0),
            mean_quantile_range=np.array([mean_quantiles.min(), mean_quantiles.max()]),
            sample_count=len(y),
        )

    @classmethod
    def from_dict(cls, entry: dict[str, Any]) -> Self:
        return cls(
            quantiles=np.array(entry["quantiles"], float),
            deviation=np.array(entry["deviation"], float),
            min_class_deviation=np.array(entry["least_deviation"], float),
            mean_quantile_range=np.array(entry["heights"], float),
            sample_count=entry["samples"],
        )

    def to_dict(self) -> dict[str, Any]:
        return {
            "quantiles": self.quantiles,
            "deviation": self.deviation,
            "least_deviation": self.min_class_deviation,
            "heights": self.mean_quantile_range,
            "samples": self.sample_count,
        }

    def find_outlier_samples(self, values: Array) -> Array:
        """A boolean mask of shape (samples,)."""
        is_out_of_range = self._find_out_of_range(values).mean(axis=0) >= 0.5
        outlier_mask: Array = is_out_of_range | (self._compute_shift_signs(values) != 0)
        return outlier_mask

    def describe_mismatch(self, values: Array) -> str | None:
        """The reason to reject these values, as a clause of an error message, or None."""
        range_mask = self._find_out_of_range(values)
        if self._is_significant(range_mask, MAX_OUT_OF_RANGE_FRACTION):
            return f"{range_mask.mean():.0%} of its values lie outside the training samples' range"
        shift_signs = self._compute_shift_signs(values)
        for sign, direction in (-1, "lower"), (1, "higher"):
            if self._is_significant(shift_mask := shift_signs == sign, 0.5):
                return (
                    f"{shift_mask.mean():.0%} of its samples have {direction} values than any "
                    "training sample"
                )
        return self._describe_spread_mismatch(values)

    def _describe_spread_mismatch(self, values: Array) -> str | None:
        is_untied = (np.diff(self.quantiles[:, 2::4]) > 0).all(axis=1)
        gene_mask = is_untied & (self.min_class_deviation > 0)
        min_sample_count = MIN_SAMPLES_FOR_SPREAD
        if gene_mask.sum() >= MIN_GENES_FOR_SMALL_COHORT:
            min_sample_count //= 2
        if values.shape[1] < min_sample_count or not gene_mask.any():
            return None
        low, high = np.quantile(values[gene_mask], [0.16, 0.84], axis=1)  # robust to one outlier
        robust_ratio = np.median((high - low) / 2 / self.deviation[gene_mask])
        class_ratio = np.median(values[gene_mask].std(axis=1) / self.min_class_deviation[gene_mask])
        if robust_ratio > MAX_SPREAD_RATIO or class_ratio < MIN_SPREAD_RATIO:
            return f"its genes vary {robust_ratio:.2g} times as much as in the training samples"
        return None

    def _find_out_of_range(self, values: Array) -> Array:
        level_indices = [0, len(QUANTILE_LEVELS) // 2, -1]
        low, median, high = self.quantiles[:, level_indices, None].transpose(1, 0, 2)
        mask: Array = (values < low - RANGE_MARGIN * (median - low)) | (
            values > high + RANGE_MARGIN * (high - median)
        )
        return mask

    def _compute_shift_signs(self, values: Array) -> Array:
        """-1 or 1 where a sample's mean quantile is below or above the training range, else 0."""
        mean_quantiles = _compute_mean_quantiles(values, self.quantiles)
        low, high = self.mean_quantile_range
        is_above = mean_quantiles > high + MEAN_QUANTILE_MARGIN
        signs: Array = is_above.astype(int) - (mean_quantiles < low - MEAN_QUANTILE_MARGIN)
        return signs

    def _is_significant(self, mask: Array, min_fraction: float) -> bool:
        """A binomial test: a new value exceeds the range of n others with probability 2/(n + 1)."""
        from scipy.special import bdtrc

        p_value = bdtrc(mask.sum() - 1, mask.size, 2 / (self.sample_count + 1))
        return bool(mask.mean() >= min_fraction and p_value < 1e-3)


def _compute_mean_quantiles(values: Array, quantiles: Array) -> Array:
    doubled_ranks = np.zeros_like(values, np.uint8)  # a tie with a quantile adds half a rank
    for quantile in quantiles.T[:, :, None]:
        doubled_ranks += values > quantile
        doubled_ranks += values >= quantile
    mean_quantiles: Array = np.mean(doubled_ranks, axis=0) / (2 * len(QUANTILE_LEVELS))
    return mean_quantiles

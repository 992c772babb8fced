"""The outcome that a panel predicts, and the operations that depend on its type."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np

from gpusel.datasets.validation import encode_classes
from gpusel_kernels.intrinsics import Array

HIDDEN = -1
"""The sentinel for the outcome of a held-out sample, and for padding."""


@dataclass(frozen=True, eq=False)
class Outcome(ABC):
    """`values` has one entry for each sample."""

    values: Array

    screening_statistic: ClassVar[str]
    """The key of the univariate filter that serves as a baseline."""
    loss_metric: ClassVar[str]
    """The key of the metric that ranks the genes within a panel."""

    @property
    @abstractmethod
    def stratum_names(self) -> Array:
        """The strata, which folds and subsamples keep in proportion."""

    @abstractmethod
    def get_strata(self, values: Array) -> Array:
        """Each value's index in `stratum_names`. HIDDEN stays HIDDEN."""

    @abstractmethod
    def predict_constant(self, values: Array) -> Array:
        """For each row of training `values`, the best prediction that uses no gene."""

    def permute(self, groups: Array | None, rng: np.random.Generator) -> Array:
        """Shuffles the values within each group that has several, and among the other groups."""
        values = self.values
        if groups is None:
            return rng.permutation(values)
        within_groups = np.empty_like(values)
        group_values = np.zeros(groups.max() + 1, values.dtype)
        order = np.lexsort((rng.random(len(values)), groups))
        within_groups[np.argsort(groups, kind="stable")] = values[order]
        group_values[groups] = values
        uniform_groups = np.setdiff1d(groups, groups[group_values[groups] != values])
        group_values[uniform_groups] = rng.permutation(group_values[uniform_groups])
        return np.where(np.isin(groups, uniform_groups), group_values[groups], within_groups)


@dataclass(frozen=True, eq=False)
class ClassOutcome(Outcome):
    """`values` holds indices into the sorted `class_names`."""

    class_names: Array

    screening_statistic = "f-test"
    loss_metric = "margin_loss"

    @classmethod
    def encode(cls, y: Any, sample_count: int) -> Self:
        class_names, labels = encode_classes(y, sample_count)
        return cls(labels.astype(np.int16), class_names)

    @property
    def stratum_names(self) -> Array:
        return self.class_names

    def get_strata(self, values: Array) -> Array:
        return values

    def predict_constant(self, values: Array) -> Array:
        majority: Array = count_labels(values, len(self.class_names)).argmax(axis=1)
        return majority


def count_labels(labels: Array, label_count: int) -> Array:
    """(rows, label_count): the count of each label in each row of `labels`, ignoring HIDDEN."""
    bins = labels + 1 + (label_count + 1) * np.arange(len(labels))[:, None]
    counts = np.bincount(bins.ravel(), minlength=len(labels) * (label_count + 1))
    return counts.reshape(len(labels), -1)[:, 1:]

"""Training sets: all samples, an outer fold's, or a permutation's."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from gpusel.datasets.outcomes import HIDDEN
from gpusel_kernels.intrinsics import Array


class TrainingSet(NamedTuple):
    """One row of a `TrainingSetBatch`, and its `number` in the study. Number 0 is all samples."""

    number: int
    row_mask: Array
    outcomes: Array

    @classmethod
    def from_all_samples(cls, outcomes: Array) -> Self:
        return cls(0, np.ones(len(outcomes), bool), outcomes)


@dataclass(frozen=True, eq=False)
class TrainingSetBatch:
    """The row masks and outcomes that are visible to selection. Arrays are on the host.

    A sample's *position* in a set counts the training samples first and then the held-out ones,
    each in the data set's order. Preprocessed matrices are in that order.

    Attributes
    ----------
    row_masks : bool (sets, samples)
    outcomes : (sets, samples)
        HIDDEN for the held-out samples.
    """

    row_masks: Array
    outcomes: Array

    @classmethod
    def stack(cls, training_sets: Sequence[TrainingSet]) -> Self:
        _, row_masks, outcomes = zip(*training_sets, strict=True)
        return cls(np.array(row_masks), np.array(outcomes))

    def __len__(self) -> int:
        return len(self.row_masks)

    @cached_property
    def row_counts(self) -> Array:
        """int32 (sets,): the number of training samples."""
        counts: Array = self.row_masks.sum(axis=1, dtype=np.int32)
        return counts

    @property
    def uses_all_samples(self) -> Array:
        """bool (sets,)."""
        result: Array = self.row_counts == self.row_masks.shape[1]
        return result

    @cached_property
    def rows(self) -> Array:
        """int32 (sets, samples): the sample at each position."""
        return np.argsort(~self.row_masks, axis=1, kind="stable").astype(np.int32)

    @cached_property
    def training_outcomes(self) -> Array:
        return self.take_training(self.outcomes)

    def take_training(self, values: Array) -> Array:
        """Per-sample `values` by position, (sets, max training samples), padded with HIDDEN."""
        rows = self.rows[:, : self.row_counts.max()]
        by_position = np.take_along_axis(np.broadcast_to(values, self.rows.shape), rows, axis=1)
        return np.where(np.arange(rows.shape[1]) < self.row_counts[:, None], by_position, HIDDEN)

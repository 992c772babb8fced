"""The outer splits, for the true outcomes and for permuted ones."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from gpusel.config.settings import StudySettings
from gpusel.datasets.outcomes import HIDDEN, Outcome
from gpusel.datasets.splits import limit_fold_counts
from gpusel.datasets.stratification import assign_folds
from gpusel.datasets.training_sets import TrainingSet
from gpusel_kernels.intrinsics import Array


class OuterSplit(NamedTuple):
    """`repeat` and `fold` count from 1, and permutation 0 has the true outcomes.

    `outcomes` includes those of the held-out samples. Only `training_set` is sent to a worker.
    """

    permutation: int
    repeat: int
    fold: int
    training_set: TrainingSet
    outcomes: Array

    @property
    def held_out_indices(self) -> Array:
        return np.flatnonzero(~self.training_set.row_mask)

    @property
    def held_out_outcomes(self) -> Array:
        outcomes: Array = self.outcomes[~self.training_set.row_mask]
        return outcomes


def draw_outer_splits(
    outcome: Outcome, groups: Array | None, study: StudySettings, seed: int, permutations: range
) -> list[OuterSplit]:
    """A permutation's splits, and their training sets' numbers, depend on no other permutation."""
    if not study.outer_folds:
        return []
    outcomes = np.tile(outcome.values, (len(permutations), 1))
    seeds = np.full(len(permutations), seed)
    for index, permutation in enumerate(permutations):
        if permutation:
            rng = np.random.default_rng([seed, permutation])
            outcomes[index], seeds[index] = outcome.permute(groups, rng), rng.integers(2**32)
    strata = outcome.get_strata(outcomes)
    all_groups = None if groups is None else np.broadcast_to(groups, strata.shape)
    fold_counts = limit_fold_counts(
        strata, all_groups, outcome.stratum_names, study.outer_folds, is_outer=True
    )
    assignments = assign_folds(strata, all_groups, fold_counts, seeds, study.outer_repeats)
    splits_per_permutation = study.outer_folds * study.outer_repeats
    return [
        split
        for permutation, values, folds in zip(permutations, outcomes, assignments, strict=True)
        for split in _list_splits(
            permutation, values, folds, 1 + permutation * splits_per_permutation
        )
    ]


def _list_splits(
    permutation: int, outcomes: Array, assignments: Array, first_number: int
) -> Iterator[OuterSplit]:
    """`assignments` is (repeats, samples). Groups of unequal sizes can leave a fold empty, or only
    one balanced partition, which must count once."""
    row_masks = assignments[:, None] != np.arange(assignments.max() + 1)[:, None]
    visible_outcomes, is_used = np.where(row_masks, outcomes, HIDDEN), ~row_masks.all(axis=2)
    distinct_repeats = {
        frozenset(map(np.ndarray.tobytes, masks[fold_mask])): index
        for index, (masks, fold_mask) in enumerate(zip(row_masks, is_used, strict=True))
    }
    number = first_number
    for repeat, index in enumerate(distinct_repeats.values(), 1):
        for fold, cell in enumerate(np.flatnonzero(is_used[index]).tolist(), 1):
            training_set = TrainingSet(
                number, row_masks[index, cell], visible_outcomes[index, cell]
            )
            yield OuterSplit(permutation, repeat, fold, training_set, outcomes)
            number += 1

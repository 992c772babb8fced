import numpy as np
import pytest
from sklearn.model_selection import RepeatedStratifiedKFold, StratifiedGroupKFold

from gpusel.compute.padding import stack_padded
from gpusel.datasets.outcomes import HIDDEN
from gpusel.datasets.stratification import assign_folds

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def make_label_sets(rng, class_count):
    """Sets of unequal sizes, of which the last lacks class 1."""
    label_sets = [
        rng.permutation(np.repeat(np.arange(class_count), rng.integers(6, 14, class_count)))
        for _ in range(12)
    ]
    return [*label_sets, label_sets[0], np.where(label_sets[0] > 0, label_sets[0] + 1, 0)]


def list_assignments(splits, row_count, fold_count):
    folds = np.empty((len(splits) // fold_count, row_count), int)
    for index, (_, held_out) in enumerate(splits):
        folds[index // fold_count, held_out] = index % fold_count
    return folds


@pytest.mark.parametrize("class_count", [2, 3, 9])
def test_folds_match_repeated_stratified_k_fold(class_count):
    rng = np.random.default_rng(class_count)
    label_sets = make_label_sets(rng, class_count)
    fold_counts, seeds = rng.integers(2, 6, 14), rng.choice([0, 2**32 - 1], 14)
    folds = assign_folds(stack_padded(label_sets, int, HIDDEN), None, fold_counts, seeds, 3)
    for y, actual, count, seed in zip(label_sets, folds, fold_counts, seeds, strict=True):
        splitter = RepeatedStratifiedKFold(n_splits=count, n_repeats=3, random_state=seed)
        expected = list_assignments(list(splitter.split(y, y)), len(y), count)
        np.testing.assert_array_equal(actual[:, : len(y)], expected)
        assert (actual[:, len(y) :] == HIDDEN).all()


@pytest.mark.parametrize("class_count", [2, 3, 9])
@pytest.mark.parametrize("has_mixed_groups", [False, True])
def test_grouped_folds_match_stratified_group_k_fold(class_count, has_mixed_groups):
    rng = np.random.default_rng(class_count)
    label_sets = make_label_sets(rng, class_count)
    group_sets = [
        rng.integers(0, 20, len(y)) * 2 if has_mixed_groups else 7 * y + rng.integers(0, 7, len(y))
        for y in label_sets
    ]
    fold_counts, seeds = rng.integers(2, 5, 14), rng.integers(0, 3, 14)
    strata, groups = (stack_padded(sets, int, HIDDEN) for sets in (label_sets, group_sets))
    folds = assign_folds(strata, groups, fold_counts, seeds, 2)
    for index, (y, count) in enumerate(zip(label_sets, fold_counts, strict=True)):
        distinct_groups, group_indices = np.unique(group_sets[index], return_inverse=True)
        legacy_rng, splits = np.random.RandomState(seeds[index]), []
        for _ in range(2):  # shuffle=True, which older releases of scikit-learn get wrong
            shuffled = np.argsort(legacy_rng.permutation(len(distinct_groups)))[group_indices]
            splits += StratifiedGroupKFold(count).split(y, y, shuffled)
        np.testing.assert_array_equal(
            folds[index, :, : len(y)], list_assignments(splits, len(y), count)
        )

import numpy as np
import pytest
from sklearn.model_selection import KFold, StratifiedKFold

from gpusel import InputError, Notice
from gpusel.datasets.splits import make_splits

CLASSES = np.array(["normal", "tumour"])
Y = np.repeat([0, 1], [12, 24])


def test_a_number_gives_scikit_learns_shuffled_stratified_folds():
    expected = StratifiedKFold(10, shuffle=True, random_state=3).split(Y, Y)
    np.testing.assert_equal(make_splits(10, CLASSES, Y, None, 3), list(expected))


def test_groups_stay_together():
    groups = np.array([f"patient {n % 12}" for n in range(36)])
    splits = make_splits(4, CLASSES, Y, groups, 0)
    assert sorted(np.concatenate([test for _, test in splits])) == list(range(36))
    assert not any(set(groups[train]) & set(groups[test]) for train, test in splits)


@pytest.mark.parametrize(
    ("groups", "fold_count", "cause"),
    [(None, 12, "12 samples"), (np.arange(36) // 4, 3, "3 groups")],
)
def test_folds_shrink_to_the_smallest_class(groups, fold_count, cause):
    with pytest.warns(Notice, match=f"'normal' has {cause}, so {fold_count} folds"):
        assert len(make_splits(20, CLASSES, Y, groups, 0)) == fold_count


@pytest.mark.parametrize(
    ("cv", "groups", "message"),
    [
        (1, None, "at least 2"),
        (5, Y, "'normal' has 1 group"),
        ([], None, "no splits"),
        ("ten", None, "cv must be"),
        (2.5, None, "cv must be"),
        ([([0, 20], [99])], None, "cv must be"),
        ([([0, 20], [])], None, "needs both"),
        ([([0, 20], [20])], None, "also holds out"),
        (KFold(3), None, "class 'tumour' alone"),
        ([([0, 20], [1, 21])], np.arange(36) // 2, "splits a group"),
    ],
)
def test_unusable_folds_are_rejected(cv, groups, message):
    with pytest.raises(InputError, match=message):
        make_splits(cv, CLASSES, Y, groups, 0)

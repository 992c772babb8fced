import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from gpusel.datasets.folds import FoldBatch


def list_splits(folds, problem_index):
    return [(list(train), list(test)) for train, test in folds.get_splits(problem_index)]


def test_assignments_give_padded_folds():
    # Three folds; an outer split with a padding row; and an empty fold before a nonempty one.
    fold_indices = np.array([[2, 0, 1, 0], [1, 0, 1, -1], [1, 5, 1, 2]])
    folds = FoldBatch.from_assignments(fold_indices, np.array([3, 1, 2]))
    assert folds.test_indices.tolist() == [[1, 3, 2, 0], [1, 0, 0, 0], [0, 2, 0, 0]]
    assert folds.bounds.tolist() == [[0, 2, 3, 4], [0, 1, 1, 1], [0, 2, 2, 2]]
    assert folds.test_indices.dtype == folds.bounds.dtype == np.int32
    assert folds.training_counts[1].tolist() == [[1, 0, 1, 0], [0] * 4, [0] * 4]
    assert folds.compute_position_folds().tolist() == [[0, 0, 1, 2], [0] * 4, [0] * 4]
    assert list_splits(folds, 2) == [([1, 3], [0, 2])]


def test_splits_keep_their_order_and_repeats():
    folds = FoldBatch.from_splits([[(np.array([3, 0, 3]), np.array([2, 1]))]], 5)
    assert folds.training_counts.tolist() == [[[1, 0, 0, 2, 0]]]
    assert folds.test_indices.tolist() == [[2, 1]]
    assert list_splits(folds, 0) == [([3, 0, 3], [2, 1])]


@given(seed=st.integers(0, 1000))
def test_assignments_equal_the_equivalent_splits(seed):
    rng = np.random.default_rng(seed)
    fold_indices, fold_counts = rng.integers(-1, 6, (4, 9)), rng.integers(1, 7, 4)
    fold_indices[:, 0] = 0
    splits = [
        [
            (np.flatnonzero((row >= 0) & (row != fold)), np.flatnonzero(row == fold))
            for fold in range(fold_count)
        ]
        for row, fold_count in zip(fold_indices, fold_counts, strict=True)
    ]
    folds = FoldBatch.from_assignments(fold_indices, fold_counts)
    expected = FoldBatch.from_splits(splits, 9)
    for name in ("training_counts", "test_indices", "bounds"):
        np.testing.assert_array_equal(getattr(folds, name), getattr(expected, name))
    assert [list_splits(folds, i) for i in range(4)] == [list_splits(expected, i) for i in range(4)]

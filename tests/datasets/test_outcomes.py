import numpy as np

from gpusel.datasets.outcomes import HIDDEN, ClassOutcome

GROUPS = np.tile(np.arange(20), 2)


def permute_labels(labels):
    return ClassOutcome.encode(labels, 40).permute(GROUPS, np.random.default_rng(0))


def test_groups_of_one_class_exchange_their_labels():
    permuted = permute_labels(GROUPS % 2)
    assert (permuted[:20] == permuted[20:]).all()
    assert permuted.sum() == 20
    assert (permuted != GROUPS % 2).any()


def test_paired_labels_are_permuted_within_each_group():
    permuted = permute_labels(np.arange(40) // 20)
    assert (permuted[:20] != permuted[20:]).all()
    assert 0 < permuted[:20].sum() < 20


def test_one_mixed_group_does_not_stop_the_others_from_exchanging_labels():
    labels = np.where(np.arange(40) == 0, 1, GROUPS % 2)
    permuted = permute_labels(labels)
    assert (permuted[:20] != permuted[20:]).tolist() == [True] + [False] * 19
    assert (permuted != labels).sum() > 8


def test_the_constant_prediction_is_the_first_majority_class_of_the_training_samples():
    outcome = ClassOutcome.encode(list("abc"), 3)
    labels = np.array([[2, 2, 0, HIDDEN, HIDDEN], [2, 1, HIDDEN, HIDDEN, HIDDEN]])
    assert outcome.predict_constant(labels).tolist() == [2, 1]

import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import RepeatedStratifiedKFold

from gpusel import InputError, SubsetScorer
from gpusel.scoring.batch_scorer import CALL_BYTES
from tests.helpers.synthetic import cross_validate_libsvm, draw_mixed_masks, make_classification

X, Y = make_classification()
MASKS = draw_mixed_masks(150, (2, 7, 90))


def test_data_frames_and_string_labels_are_accepted(device):
    names = pd.Series(np.array(["tumour", "normal"])[Y])
    scorer = SubsetScorer(pd.DataFrame(X), names, cv=3, device=device)
    expected, _ = cross_validate_libsvm(X, names.to_numpy(), MASKS, scorer.splits)
    np.testing.assert_array_equal(scorer.predict(pd.DataFrame(MASKS)), expected)


def test_device_arrays_are_accepted(device, backend):
    scorer = SubsetScorer(backend.upload(X), backend.upload(Y), cv=3, device=device)
    np.testing.assert_array_equal(scorer.score(backend.upload(MASKS)), scorer.score(MASKS))


@pytest.mark.heavy
def test_decisions_do_not_depend_on_threads_batches_or_order(device, monkeypatch):
    masks = draw_mixed_masks(150, (1, 4, 5, 13, 30, 60), 150)
    expected = SubsetScorer(X, Y, device=device, n_jobs=1).decision_function(masks)
    order = np.random.default_rng(0).permutation(len(masks))
    scorer = SubsetScorer(X, Y, device=device, n_jobs=3)
    np.testing.assert_array_equal(scorer.decision_function(masks[order]), expected[order])
    monkeypatch.setitem(CALL_BYTES, device, 200_000)
    np.testing.assert_array_equal(scorer.decision_function(masks[order]), expected[order])


def test_repeated_folds_pool_their_scores_but_cannot_predict(device):
    cv = RepeatedStratifiedKFold(n_splits=2, n_repeats=2, random_state=0)
    scorer = SubsetScorer(X, Y, cv=cv, device=device)
    repeats = scorer.splits[:2], scorer.splits[2:]
    is_correct = [cross_validate_libsvm(X, Y, MASKS, splits)[0] == Y for splits in repeats]
    np.testing.assert_allclose(scorer.score(MASKS), np.mean(is_correct, axis=(0, 2)))
    with pytest.raises(InputError, match="exactly once"):
        scorer.predict(MASKS)


def test_zero_subsets_give_empty_arrays(device):
    scorer = SubsetScorer(X, Y, device=device)
    assert scorer.score(MASKS[:0]).shape == (0,)
    assert scorer.predict(MASKS[:0]).shape == (0, 40)


def test_empty_subset_is_rejected(device):
    with pytest.raises(InputError, match=r"masks\[1\] is empty"):
        SubsetScorer(X, Y, device=device).score(MASKS * np.array([[True], [False], [True]]))


def test_scorer_copies_its_input():
    values = X.copy()
    scorer = SubsetScorer(values, Y, kernel="rbf", device="cpu", n_jobs=2)
    masks = draw_mixed_masks(150, (3,), 9000)  # enough for several batches
    expected = scorer.score(masks[:50], "auc")
    values *= 9
    np.testing.assert_array_equal(scorer.score(masks, "auc")[:50], expected)


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"X": np.where(X[2, 5] == X, np.nan, X)}, r"X\[2, 5\] is nan"),
        ({"X": np.where(X[2, 5] == X, np.inf, X)}, r"X\[2, 5\] is inf"),
        ({"X": X[0]}, "matrix of numbers"),
        ({"X": X.astype(str).astype(object) + "x"}, "matrix of numbers"),
        ({"X": np.broadcast_to(0.0, (40, 600_000))}, "exceeds the limits"),
        ({"y": Y[1:]}, "each of 40 samples"),
        ({"y": np.where(Y, np.nan, 1)}, "is missing"),
        ({"y": pd.array([None, *Y[1:].astype(str)], "string")}, "missing"),
        ({"y": Y * 0}, "At least two"),
        ({"y": np.r_[9, Y[1:]]}, "'9' has 1 sample"),
        ({"kernel": "poly"}, "`kernel` must be one of"),
        ({"C": 0}, "`C` must be"),
        ({"C": np.nan}, "`C` must be"),
        ({"gamma": -1}, "`gamma` must be"),
        ({"class_weight": {7: 1}}, "`class_weight` names '7'"),
        ({"class_weight": {0: -1}}, "`class_weight` must be"),
        ({"device": "tpu"}, "`device` must be"),
        ({"n_jobs": 0}, "jobs.* 0"),
    ],
)
def test_invalid_arguments_are_rejected(overrides, message):
    with pytest.raises(InputError, match=message):
        SubsetScorer(**{"X": X, "y": Y} | overrides)


@pytest.mark.parametrize("masks", [MASKS[0], MASKS[:, 1:], MASKS * 2.0, [[3.0, 17.0]]])
def test_invalid_masks_are_rejected(masks):
    with pytest.raises(InputError, match=r"bool array of shape \(subsets, 150\)"):
        SubsetScorer(X, Y).score(masks)


def test_unknown_metric_error_lists_the_valid_keys():
    with pytest.raises(InputError, match="balanced_accuracy"):
        SubsetScorer(X, Y).score(MASKS, "f1")


@pytest.mark.parametrize("dtype", [np.int16, np.int32, np.int64])
@pytest.mark.parametrize("classifier", ["svm", "elm"])
def test_gene_indices_and_masks_give_equal_decisions(device, backend, dtype, classifier):
    scorer = SubsetScorer(np.tanh(X), Y, cv=3, classifier=classifier, device=device)
    indices = np.array([[70, 3, 149, 64], [5, -1, 0, -1], [-1, -1, -1, 63]], dtype)
    masks = np.array([np.isin(np.arange(X.shape[1]), row) for row in indices])
    expected = scorer.decision_function(masks)
    for subsets in (indices, np.asfortranarray(indices), backend.upload(indices), indices.tolist()):
        np.testing.assert_array_equal(scorer.decision_function(subsets), expected)


@pytest.mark.parametrize(
    ("indices", "message"),
    [
        ([[1, 2], [3, 3]], r"masks\[1\] repeats a gene index"),
        ([[0, 1] * 75], r"masks\[0\] repeats .* .astype\(bool\)"),
        ([[1, 2], [4, 5], [3, 150]], r"masks\[2\] has an index outside 0 to 149"),
        ([[1, -2]], "outside 0 to 149"),
        ([[1, 2**32 + 2]], "outside 0 to 149"),
        (np.array([[1, 2**64 - 1]], np.uint64), "outside 0 to 149"),
        ([[1, 2], [-1, -1]], r"masks\[1\] is empty"),
        (np.empty((1, 0), int), r"masks\[0\] is empty"),
        ([[1.0, 2.0]], "not float64 of shape"),
        ([1, 2], r"of shape \(2,\)"),
        ([[1, 2], [3]], "pad shorter subsets with -1"),
    ],
)
def test_invalid_gene_indices_are_rejected(device, indices, message):
    with pytest.raises(InputError, match=message):
        SubsetScorer(X, Y, cv=3, device=device).score(indices)

"""Ill-conditioned inputs, on which a float32 solver could fail silently."""

from dataclasses import replace
from unittest.mock import patch

import numpy as np
import pytest
from sklearn.svm import SVC

from gpusel import ConvergenceError, InputError, SubsetScorer
from gpusel_kernels.backends import numpy as numpy_backend
from gpusel_kernels.svm import cross_validation as svm
from gpusel_kernels.svm import shrinking
from tests.helpers.synthetic import (
    assert_agrees_with_libsvm,
    cross_validate_libsvm,
    draw_mixed_masks,
    make_classification,
)


def test_non_unique_bias_is_the_midpoint_of_its_interval(device):
    X, y = make_classification((15, 15))
    scorer = SubsetScorer(X, y, C=0.001, cv=3, device=device)
    assert_agrees_with_libsvm(scorer, X, y, draw_mixed_masks(150, (3, 8, 50), 2), C=0.001)


@pytest.mark.parametrize("size", [3, 50])
def test_non_unique_bias_is_the_midpoint_with_balanced_weights(device, size):
    # Rounding puts LIBSVM's bias at an endpoint of the interval, so only its w is compared.
    X, y = make_classification((23, 13), gene_count=size)
    settings = {"C": 0.001, "class_weight": "balanced"}
    scorer = SubsetScorer(X, y, cv=3, device=device, **settings)
    values = scorer.decision_function(np.ones((1, size), bool))[0]
    for train, test in scorer.splits:
        projections = X @ SVC(kernel="linear", **settings).fit(X[train], y[train]).coef_[0]
        bias = (
            -(projections[train][y[train] == 1].max() + projections[train][y[train] == 0].min()) / 2
        )
        np.testing.assert_allclose(values[test], projections[test] + bias, atol=1e-4)


def test_unscaled_intensities_agree_with_libsvm(device):
    X, y = make_classification(signal=1.5)
    X = (X - X.mean(axis=0)) * 900
    assert_agrees_with_libsvm(
        SubsetScorer(X, y, cv=3, device=device), X, y, draw_mixed_masks(150, (12, 30, 80))
    )


@pytest.mark.parametrize("kernel", ["linear", "rbf"])
def test_decisions_are_invariant_to_a_large_offset(device, kernel):
    X, y = make_classification()
    scorer = SubsetScorer(X + 1e7, y, kernel=kernel, cv=3, device=device)
    assert_agrees_with_libsvm(scorer, X, y, draw_mixed_masks(150, (4, 80)), kernel=kernel)


@pytest.mark.parametrize("size", [4, 30, 150])
def test_extreme_outlier_agrees_with_libsvm(device, size):
    X, y = make_classification(gene_count=size)
    X[:, 0] += 2 * y
    X[np.argmax(y), 0] = 1e6  # not a support vector, so LIBSVM remains accurate
    scorer = SubsetScorer(X, y, cv=3, device=device)
    assert_agrees_with_libsvm(scorer, X, y, np.ones((1, size), bool))


def test_held_out_outlier_does_not_amplify_rounding_in_a_zero_weight(device):
    # The classes overlap so that w = 0, and each test row's decision is the majority's -1.
    values = np.linspace(-1, 1, 9)
    X, y = np.r_[values, values, values, 1e6, 0][:, None], np.r_[[0] * 18, [1] * 9, 0, 1]
    X[18:27] *= 0.9
    X[18] += 0.05
    splits = [(np.arange(27), [27, 28]), ([27, 28], np.arange(27))]
    scorer = SubsetScorer(X, y, cv=splits, device=device)
    np.testing.assert_allclose(scorer.decision_function([[True]])[0, 27:], -1, atol=0.02)


@pytest.mark.parametrize("size", [2, 60])
def test_tie_predicts_the_second_class(device, size):
    rng = np.random.default_rng(0)
    order = rng.permutation(24)  # each sample has a duplicate in the other class, so w = 0
    X = np.tile(rng.poisson(0.3, (12, size)) * rng.random(size), (2, 1))[order]
    y, folds = np.repeat(["a", "b"], 12)[order], np.tile(np.arange(12) % 3, 2)[order]
    splits = [(folds != fold, folds == fold) for fold in range(3)]
    scorer, masks = SubsetScorer(X, y, cv=splits, device=device), np.ones((1, size), bool)
    assert not scorer.decision_function(masks).any()
    assert set(scorer.predict(masks)[0]) == {"b"}


@pytest.mark.parametrize("scale", [1e-2, 1e-4, 1e-6])
@pytest.mark.parametrize("size", [3, 60])
def test_small_values_are_not_treated_as_ties(device, scale, size):
    X, y = make_classification((15, 15), gene_count=size)
    scorer, masks = SubsetScorer(X * scale, y, cv=3, device=device), np.ones((1, size), bool)
    np.testing.assert_array_equal(
        scorer.predict(masks), cross_validate_libsvm(X * scale, y, masks, scorer.splits)[0]
    )


@pytest.mark.heavy
def test_raw_counts_converge_with_slightly_more_genes_than_training_rows(device):
    rng = np.random.default_rng(0)
    X = rng.negative_binomial(2, 2 / (2 + np.exp(rng.normal(4, 2.5, 2000))), (100, 2000))
    scores = SubsetScorer(X, np.arange(100) % 2, device=device).score(
        draw_mixed_masks(2000, (95,), 6)
    )
    assert np.abs(scores - 0.5).max() < 0.25


def test_constant_genes_predict_the_majority(device):
    scorer = SubsetScorer(np.full((30, 50), 7.0), np.arange(30) % 3 == 0, cv=2, device=device)
    assert not scorer.predict(draw_mixed_masks(50, (1, 50))).any()


def test_decisions_do_not_depend_on_ill_conditioned_subsets_in_the_batch(device):
    X, y = make_classification(gene_count=20)
    X[:, 10:] *= 3e4
    scorer, masks = SubsetScorer(X, y, cv=3, device=device), np.eye(20, dtype=bool)[[0, 10, 1, 11]]
    masks[:, 5] = True
    batched_decisions = scorer.decision_function(masks)
    for mask, values in zip(masks, batched_decisions, strict=True):
        np.testing.assert_array_equal(scorer.decision_function(mask[None])[0], values)


@pytest.mark.parametrize(("size", "retry_index"), [(4, 1), (100, 1), (60, 2), (100, 2)])
def test_failed_fit_is_retried(device, size, retry_index, monkeypatch):
    failing_attempt = replace(svm.ATTEMPTS[0], gap=-1, steps_per_row=0)
    monkeypatch.setattr(svm, "ATTEMPTS", (failing_attempt, svm.ATTEMPTS[retry_index]))
    X, y = make_classification()
    assert_agrees_with_libsvm(
        SubsetScorer(X, y, cv=2, device=device), X, y, draw_mixed_masks(150, (size,))
    )


@pytest.mark.parametrize("size", [4, 100])
def test_fit_that_fails_every_attempt_raises(device, size, monkeypatch):
    overrides = {"gap": -1, "steps_per_row": 0, "steps_per_square": 0}
    monkeypatch.setattr(
        svm, "ATTEMPTS", [replace(attempt, **overrides) for attempt in svm.ATTEMPTS]
    )
    with pytest.raises(ConvergenceError, match=f"subset of {size} genes"):
        SubsetScorer(*make_classification(), cv=2, device=device).score(
            draw_mixed_masks(150, (size,))
        )


def make_barely_separable():
    X, y = make_classification((80, 70), gene_count=52, signal=0.1)
    splits = [(np.arange(140), np.arange(140, 150)), (np.arange(140, 150), np.arange(140))]
    return X, y, np.ones((1, 52), bool), splits


@pytest.mark.parametrize("attempt_index", [0, 1])
def test_shrinking_preserves_the_solution(device, attempt_index, monkeypatch):
    monkeypatch.setattr(svm, "ATTEMPTS", [svm.ATTEMPTS[attempt_index]])
    X, y, masks, splits = make_barely_separable()
    assert_agrees_with_libsvm(SubsetScorer(X, y, cv=splits, device=device), X, y, masks)


def test_barely_separable_problem_triggers_shrinking(monkeypatch):
    monkeypatch.setenv("GPUSEL_NO_JIT", "1")
    X, y, masks, splits = make_barely_separable()
    monkeypatch.setattr(numpy_backend, "_bind_kernel", numpy_backend._bind_kernel.__wrapped__)
    with patch.object(shrinking, "compute_pitch", wraps=shrinking.compute_pitch) as compute_pitch:
        SubsetScorer(X, y, cv=splits[:1], device="cpu").score(masks)
    assert 10 < min(call.args[0] for call in compute_pitch.call_args_list) < 70


@pytest.mark.heavy
def test_inaccurate_gram_matrix_raises(device):
    X, y = make_classification()
    X[:, 0] *= 1e9
    with pytest.raises(ConvergenceError, match="too wide a range"):
        SubsetScorer(X, y, cv=2, device=device).score(np.ones((1, 150), bool))


def test_values_too_large_for_float32_are_rejected():
    X, y = make_classification()
    X[3, 9] = 1e20
    with pytest.raises(InputError, match=r"X\[3, 9\]"):
        SubsetScorer(X, y)

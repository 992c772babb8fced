from itertools import combinations

import numpy as np
import pytest
from sklearn import metrics

from gpusel import SubsetScorer
from gpusel.models.fitted import vote_labels
from gpusel.scoring.metrics import METRICS, OutOfFold, TrueLabels
from tests.helpers.synthetic import draw_mixed_masks, make_classification


def average_over_pairs(metric, y, values):
    """`values` has scikit-learn's sign convention."""
    values = values[:, None] if values.ndim == 1 else -values
    results = []
    for pair, (first, second) in enumerate(combinations(np.unique(y), 2)):
        rows = np.isin(y, (first, second))
        results.append(metric(y[rows] == second, values[rows, pair]))
    return np.mean(results)


def compute_logistic_loss(is_positive, values):
    return (
        np.logaddexp(0, -values[is_positive]).mean() + np.logaddexp(0, values[~is_positive]).mean()
    ) / 2


@pytest.mark.parametrize("class_sizes", [(22, 11), (13, 9, 7)])
def test_metrics_match_scikit_learn(device, class_sizes):
    X, y = make_classification(class_sizes, signal=0.4)
    scorer, masks = SubsetScorer(X, y, cv=3, device=device), draw_mixed_masks(150, (1, 3, 9))
    labels, values = scorer.predict(masks), scorer.decision_function(masks)
    expected = {
        "accuracy": [metrics.accuracy_score(y, row) for row in labels],
        "balanced_accuracy": [metrics.balanced_accuracy_score(y, row) for row in labels],
        "mcc": [metrics.matthews_corrcoef(y, row) for row in labels],
        "auc": [average_over_pairs(metrics.roc_auc_score, y, row) for row in values],
        "margin_loss": [average_over_pairs(compute_logistic_loss, y, row) for row in values],
    }
    for name, scores in expected.items():
        np.testing.assert_allclose(scorer.score(masks, name), scores, atol=1e-6, err_msg=name)


def test_registry_keys_and_directions():
    assert {key: metric.is_loss for key, metric in METRICS.items()} == {
        "accuracy": False,
        "balanced_accuracy": False,
        "mcc": False,
        "auc": False,
        "margin_loss": True,
    }


def build_out_of_fold(backend, decisions, true_labels):
    values = backend.upload(np.array([[[decisions]]], np.float32))
    return OutOfFold(
        values, TrueLabels.upload(np.array([true_labels], np.int8), 2, backend), backend
    )


def test_auc_counts_ties_as_a_half_and_ignores_padding(backend):
    out_of_fold = build_out_of_fold(backend, [-2, -0.0, 0.0, 1, -1, 9], [0, 0, 1, 1, 1, -1])
    assert backend.download(METRICS["auc"].compute(out_of_fold)).item() == 4.5 / 6


def test_mcc_of_one_predicted_class_is_zero(backend):
    assert (
        backend.download(
            METRICS["mcc"].compute(build_out_of_fold(backend, [1, 1, 1], [0, 1, 1]))
        ).item()
        == 0
    )


@pytest.mark.parametrize("class_count", [2, 3, 5])
def test_kernel_vote_matches_the_numpy_vote(backend, class_count):
    pair_count = class_count * (class_count - 1) // 2
    decisions = np.random.default_rng(0).integers(-1, 2, (pair_count, 70)).astype(np.float32)
    true_labels = TrueLabels.upload(np.zeros((1, 70), np.int8), class_count, backend)
    labels = OutOfFold(backend.upload(decisions[None, None]), true_labels, backend).compute_labels()
    expected = vote_labels(decisions, class_count)
    assert len(set(expected)) == class_count
    np.testing.assert_array_equal(backend.download(labels)[0, 0], expected)

import numpy as np
import pytest
from scipy import stats

from gpusel.evaluation import statistics
from gpusel.evaluation.stability import (
    compute_gene_frequencies,
    compute_stability,
)


def build_confusion_matrices(correct_counts, class_sizes=(10, 10)):
    return np.array([[[a, class_sizes[0] - a], [class_sizes[1] - b, b]] for a, b in correct_counts])


def test_interval_uses_nadeau_and_bengio_variance():
    correct_counts = np.random.default_rng(0).integers(4, 11, (20, 2))
    scores = correct_counts.mean(axis=1) / 10
    half_width = stats.t.ppf(0.975, 19) * np.sqrt((1 / 20 + 1 / 4) * scores.var(ddof=1))
    actual = statistics.compute_balanced_accuracy_interval(
        build_confusion_matrices(correct_counts), 5, np.array([50, 50])
    )
    assert actual == pytest.approx([scores.mean() - half_width, scores.mean() + half_width])


def test_interval_is_wilson_interval_at_full_accuracy():
    wilson = stats.binomtest(100, 100).proportion_ci(method="wilson")
    actual = statistics.compute_balanced_accuracy_interval(
        build_confusion_matrices([(10, 10)] * 20), 5, np.array([50, 50])
    )
    assert actual == pytest.approx([wilson.low, 1])


def test_majority_classifier_scores_chance_in_a_split_without_the_minority_class():
    confusions = np.array([[[10, 0], [0, 0]], [[10, 0], [4, 0]]])
    assert statistics.compute_split_scores(confusions).tolist() == [0.5, 0.5]


@pytest.mark.parametrize("success_count", [0, 7, 14])
def test_binomial_interval_matches_scipy_exact_interval(success_count):
    exact = stats.binomtest(success_count, 14).proportion_ci()
    assert statistics.compute_binomial_interval(success_count, 14) == pytest.approx(list(exact))


def test_p_value_counts_ties_and_the_observed_labels():
    assert statistics.compute_p_value(0.8, [0.5, 0.8, 0.9, 0.6]) == 3 / 5


def test_gene_frequencies_are_in_descending_order():
    frequencies = compute_gene_frequencies(["ba", "a"])
    assert list(frequencies.items()) == [("a", 1), ("b", 0.5)]


def test_stability_matches_a_worked_example():
    assert compute_stability(["ab", "ac", "ab"], 5) == pytest.approx(4 / 9)
    assert compute_stability(["ab", "ab"], 2) == 1

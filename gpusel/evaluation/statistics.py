"""Metrics and 95% confidence intervals of predictions on held-out samples."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import special

from gpusel.scoring import metrics
from gpusel_kernels.backends.numpy import NumpyBackend
from gpusel_kernels.intrinsics import Array

NORMAL_QUANTILE = 1.959964
"""At 0.975, rounded to 6 decimals. Stored intervals depend on that rounding."""


def compute_confusion_matrix(
    true_labels: Array, predicted_labels: Array, class_count: int
) -> Array:
    """Counts of shape (true class, predicted class)."""
    cell_indices = true_labels.astype(int) * class_count + predicted_labels
    return np.bincount(cell_indices, minlength=class_count**2).reshape(class_count, class_count)


def compute_balanced_accuracy(confusion: Array) -> float:
    """The mean recall of the classes that occur in one confusion matrix."""
    class_sizes = confusion.sum(axis=1)
    return float(np.mean(confusion.diagonal()[class_sizes > 0] / class_sizes[class_sizes > 0]))


def compute_auc(true_labels: Array, decisions: Array, class_count: int) -> float | None:
    """`decisions` is (class pairs, samples). Returns None if only one class occurs."""
    if len(np.unique(true_labels)) < 2:
        return None
    backend = NumpyBackend()
    uploaded_labels = metrics.TrueLabels.upload(true_labels[None], class_count, backend)
    out_of_fold = metrics.OutOfFold(
        decisions.astype(np.float32)[None, None], uploaded_labels, backend
    )
    return float(metrics.compute_auc(out_of_fold)[0, 0])


def summarize_confusion_matrix(confusion: Array, class_names: Sequence[str]) -> dict[str, Any]:
    """The keys that `estimate` and `test` share in `result.json`."""
    class_sizes = confusion.sum(axis=1)
    return {
        "balanced_accuracy": compute_balanced_accuracy(confusion),
        "accuracy": float(confusion.trace() / confusion.sum()),
        "recall": {
            name: float(confusion[label, label] / class_sizes[label])
            for label, name in enumerate(class_names)
            if class_sizes[label]
        },
        "confusion": confusion.tolist(),
    }


def compute_split_scores(confusions: Array) -> Array:
    """Each split's balanced accuracy, from confusion matrices (splits, classes, classes).

    A class is weighted by its size in the split, so that a split with few or none of its samples
    is not an outlier. The mean of the scores is then exactly the pooled balanced accuracy.
    """
    correct_counts, class_sizes = confusions.diagonal(axis1=1, axis2=2), confusions.sum(axis=2)
    recall = correct_counts.sum(axis=0) / class_sizes.sum(axis=0)
    residuals = (correct_counts - recall * class_sizes) / class_sizes.mean(axis=0)
    scores: Array = (recall + residuals).mean(axis=1)
    return scores


def compute_balanced_accuracy_interval(
    confusions: Array, fold_count: int, independent_counts: Array
) -> list[float]:
    """A t interval with Nadeau and Bengio's corrected variance, (1/J + n_test/n_train) s^2.

    That variance is 0 when the splits agree, as they do at 100%, so Wilson's binomial interval is
    used where it is wider. `independent_counts` is each class's number of samples, or of groups.
    """
    scores = compute_split_scores(confusions)
    mean, variance = scores.mean(), (1 / len(scores) + 1 / (fold_count - 1)) * scores.var(ddof=1)
    half_width = special.stdtrit(len(scores) - 1, 0.975) * np.sqrt(variance)
    # z^2 / n, where the effective sample size n is fractional, which scipy.stats does not accept.
    weight = NORMAL_QUANTILE**2 * (1 / independent_counts).sum() / len(independent_counts) ** 2
    wilson_half_width = np.sqrt(weight * max(0, mean * (1 - mean)) + weight**2 / 4) / (1 + weight)
    if wilson_half_width > half_width:
        mean, half_width = (mean + weight / 2) / (1 + weight), wilson_half_width
    bounds = mean - half_width, mean + half_width
    return [float(np.clip(round(bound, 12), 0, 1)) for bound in bounds]


def compute_binomial_interval(success_count: int, trial_count: int) -> list[float]:
    """The exact Clopper-Pearson interval, whose bounds are quantiles of beta distributions."""
    failure_count = trial_count - success_count
    low = special.betaincinv(success_count, failure_count + 1, 0.025) if success_count else 0
    high = special.betaincinv(success_count + 1, failure_count, 0.975) if failure_count else 1
    return [float(low), float(high)]


def compute_p_value(observed_score: float, permutation_scores: Sequence[float]) -> float:
    """The observed labels count as one permutation, and ties count as at least as extreme."""
    extreme_count = sum(score >= observed_score - 1e-12 for score in permutation_scores)
    return (extreme_count + 1) / (len(permutation_scores) + 1)

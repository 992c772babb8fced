"""Labels and metrics from out-of-fold decision values, pooled over the folds.

Sums over samples are integer sums, so a score is bit-identical whatever the padding.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, Self

import numpy as np

from gpusel.errors import InputError, format_names
from gpusel.models.problems import ProblemBatch, list_class_pairs
from gpusel_kernels import metrics as kernel
from gpusel_kernels.backends import Backend
from gpusel_kernels.intrinsics import Array


@dataclass(frozen=True)
class TrueLabels:
    """On the device: int8 `labels` (tasks, test positions), with -1 for padding, and int32
    `class_sizes` (tasks, classes)."""

    labels: Array
    class_sizes: Array

    @classmethod
    def upload(cls, labels: Array, class_count: int, backend: Backend) -> Self:
        class_sizes = (labels[:, None] == np.arange(class_count)[:, None]).sum(
            axis=-1, dtype=np.int32
        )
        return cls(backend.upload(labels), backend.upload(class_sizes))

    @classmethod
    def from_problems(
        cls, problems: ProblemBatch, problem_indices: Array, backend: Backend
    ) -> Self:
        labels = problems.compute_test_labels().astype(np.int8)[problem_indices]
        return cls.upload(labels, problems.class_count, backend)


@dataclass(frozen=True)
class OutOfFold:
    """Arrays on one device.

    Attributes
    ----------
    decisions : float32 (tasks, subsets, pairs, test positions)
    predicted_labels : int8 (tasks, subsets, test positions) or None
        From a classifier that does not decide by a vote of pairs.
    """

    decisions: Array
    true_labels: TrueLabels
    backend: Backend
    predicted_labels: Array | None = None

    def compute_labels(self) -> Array:
        """int8 (tasks, subsets, test positions)."""
        return self._run_kernel(kernel.NO_METRIC)[0]

    def compute_score(self, metric_code: int) -> Array:
        """float64 (tasks, subsets), for a metric code of `gpusel_kernels.metrics`."""
        return self._run_kernel(metric_code)[1]

    def _run_kernel(self, metric_code: int) -> tuple[Array, Array]:
        xp = self.backend.xp
        labels = self.predicted_labels
        class_sizes = self.true_labels.class_sizes
        task_count, subsets_per_task, pair_count, position_count = self.decisions.shape
        subset_count = task_count * subsets_per_task
        if labels is None:
            labels = xp.empty((task_count, subsets_per_task, position_count), np.int8)
        scores = xp.empty(subset_count, np.float64)
        self.backend.for_each(
            kernel.score_decisions,
            subset_count,
            *(
                self.decisions.reshape(subset_count, pair_count, position_count),
                self.true_labels.labels,
                class_sizes,
            ),
            labels.reshape(subset_count, position_count),
            xp.empty((subset_count, 2, position_count if pair_count > 1 else 1), np.int8),
            *(scores, subsets_per_task, class_sizes.shape[1], position_count, metric_code),
            self.predicted_labels is not None,
            cooperative=True,
        )
        return labels, scores.reshape(task_count, subsets_per_task)


def compute_auc(out_of_fold: OutOfFold) -> Array:
    """The area under the ROC curve. For several classes, its mean over pairs (Hand and Till).

    It needs a sort and no labels, so it is array code and not part of the kernel.
    """
    xp, true_labels = out_of_fold.backend.xp, out_of_fold.true_labels
    labels, class_sizes = true_labels.labels[:, None], true_labels.class_sizes.astype(np.int64)
    area_sum: Any = 0.0
    pair_count: Any = 0
    for pair, (first, second) in enumerate(list_class_pairs(class_sizes.shape[1])):
        decisions = out_of_fold.decisions[:, :, pair] + np.float32(0)  # -0 + 0 is +0
        bits = decisions.view(np.int32).astype(np.int64)
        keys = 4 * xp.where(bits < 0, bits ^ 0x7FFFFFFF, bits)  # ordered as the floats are
        concordant_count: Any = 0
        # The low bits tag the class. The two passes break ties oppositely, so a tie counts 1/2.
        for negative_tag, positive_tag in ((1, 2), (2, 1)):
            tagged = keys + negative_tag * (labels == first) + positive_tag * (labels == second)
            tags = xp.sort(tagged, axis=-1) & 3
            negatives_below = (tags == negative_tag).cumsum(axis=-1)
            concordant_count += (negatives_below * (tags == positive_tag)).sum(axis=-1)
        comparison_count = 2 * class_sizes[:, first, None] * class_sizes[:, second, None]
        area_sum = area_sum + concordant_count / xp.maximum(comparison_count, 1)
        pair_count = pair_count + (comparison_count > 0).astype(np.int64)
    result: Array = area_sum / xp.maximum(pair_count, 1)
    return result


@dataclass(frozen=True)
class Metric:
    """A function of out-of-fold predictions.

    Attributes
    ----------
    key : str
        Its name in the `metric` option and in stored results.
    compute : callable
        Returns float64 (tasks, subsets), on the device.
    is_loss : bool
        Whether lower values are better.
    """

    key: str
    compute: Callable[[OutOfFold], Array]
    is_loss: bool = False


def _bind_kernel_metric(metric_code: int) -> Callable[[OutOfFold], Array]:
    return partial(OutOfFold.compute_score, metric_code=metric_code)


METRICS: dict[str, Metric] = {
    metric.key: metric
    for metric in (
        Metric("accuracy", _bind_kernel_metric(kernel.ACCURACY)),
        Metric("balanced_accuracy", _bind_kernel_metric(kernel.BALANCED_ACCURACY)),
        Metric("mcc", _bind_kernel_metric(kernel.MCC)),
        Metric("auc", compute_auc),
        Metric("margin_loss", _bind_kernel_metric(kernel.MARGIN_LOSS), is_loss=True),
    )
}


def get_metric(key: str) -> Metric:
    if key not in METRICS:
        raise InputError(f"`metric` must be one of {format_names(METRICS)}, not {key!r}.")
    return METRICS[key]

"""Scores gene subsets on a batch of problems in one call, with any model and engine."""

from typing import Any

import numpy as np

from gpusel.config.settings import ModelSettings
from gpusel.models.problems import ProblemBatch, get_value_dtype
from gpusel.models.registry import MODELS
from gpusel.scoring.metrics import METRICS, OutOfFold, TrueLabels, get_metric
from gpusel_kernels.backends import Backend
from gpusel_kernels.intrinsics import Array
from gpusel_kernels.svm.cross_validation import DeferredCheck

CALL_BYTES = {"cpu": 8 << 20, "cuda": 1 << 30}
"""A call reaches full throughput with subsets that use about this much memory."""


class BatchScorer:
    """Cross-validates subsets for several tasks. A score does not depend on the other tasks.

    In the methods, `masks` is uint64 (tasks, subsets, words) on the device, packed over the genes
    of each task's problem. Subsets outside the bool `evaluation_mask` (tasks, subsets) are not
    fitted, and their results are undefined.

    Parameters
    ----------
    problem_indices : int (tasks,), optional
        The problem of each task, so that several searches can share one. By default, each problem
        is one task.

    Attributes
    ----------
    backend : Backend
    bytes_per_subset : int
        The estimated memory to score one subset for every task.
    """

    def __init__(
        self,
        problems: ProblemBatch,
        model_settings: ModelSettings,
        backend: Backend,
        *,
        engine: str,
        seed: int,
        problem_indices: Array | None = None,
    ) -> None:
        if problems.values.dtype != (dtype := np.dtype(get_value_dtype(model_settings, engine))):
            raise TypeError(f"problems.values must be {dtype}, not {problems.values.dtype}.")
        if problem_indices is None:
            problem_indices = np.arange(len(problems))
        problem_indices = np.asarray(problem_indices, np.int64)
        engine_class = MODELS[model_settings.kind].engines[engine]
        self.backend = backend
        self._engine = engine_class(problems, problem_indices, model_settings, backend, seed)
        self._true_labels = TrueLabels.from_problems(problems, problem_indices, backend)
        position_counts = problems.folds.bounds[:, -1].astype(np.int64)
        byte_counts = estimate_bytes_per_subset(
            position_counts, problems.class_count, problems.gene_counts
        )
        self.bytes_per_subset = int(byte_counts[problem_indices].sum())

    def predict_out_of_fold(
        self, masks: Array, evaluation_mask: Array | None = None, check: DeferredCheck | None = None
    ) -> OutOfFold:
        xp = self.backend.xp
        if evaluation_mask is None:
            evaluation_mask = xp.ones(masks.shape[:2], bool)
        predictions = self._engine.predict_folds(
            xp.ascontiguousarray(masks), evaluation_mask, check
        )
        return OutOfFold(predictions.decisions, self._true_labels, self.backend, predictions.labels)

    def score(
        self,
        masks: Array,
        evaluation_mask: Array | None = None,
        metric: str = "accuracy",
        check: DeferredCheck | None = None,
    ) -> Array:
        """Returns float64 (tasks, subsets), on the device."""
        return get_metric(metric).compute(self.predict_out_of_fold(masks, evaluation_mask, check))

    def compute_all_metrics(self, masks: Array) -> dict[str, Array]:
        """For `masks` (tasks, words), returns each metric's scores (tasks,) on the host."""
        out_of_fold = self.predict_out_of_fold(masks[:, None])
        scores = tuple(metric.compute(out_of_fold)[:, 0] for metric in METRICS.values())
        return dict(zip(METRICS, self.backend.download(self.backend.xp.stack(scores)), strict=True))


def estimate_bytes_per_subset(row_count: Any, class_count: int, gene_count: Any) -> Any:
    """The memory for one subset's predictions, mask and queue entries, for integers or arrays."""
    pair_count = class_count * (class_count - 1) // 2
    return row_count * (6 * pair_count + 40) + gene_count + 1024

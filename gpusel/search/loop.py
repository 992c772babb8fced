"""The ask/tell loop. A batch of searches advances in lockstep, with one scorer call per step."""

import math
from typing import Any

import numpy as np

from gpusel.compute.progress import ProgressCallback
from gpusel.config.settings import Settings
from gpusel.scoring.batch_scorer import CALL_BYTES, BatchScorer
from gpusel.search import ALGORITHMS
from gpusel.search.base import Details, SearchAlgorithm, SearchResult, SearchSpace
from gpusel.search.decoding import decode_masks
from gpusel_kernels.backends import Backend
from gpusel_kernels.intrinsics import Array
from gpusel_kernels.numerics.alignment import divide_up
from gpusel_kernels.svm.cross_validation import DeferredCheck

MAX_LIBRARY_SUBSETS_PER_STEP = 64
"""The library engine scores this many subsets in about a second."""
MAX_HISTORY_LENGTH = 100
MAX_STEPS_PER_WAIT = 100
MAX_CPU_SECONDS_PER_WAIT = 100
"""The host enqueues at most this much work, in one core's time, before it waits for a GPU. That
keeps the reported progress accurate, and bounds the latency of an interrupt."""


def run_searches(
    scorer: BatchScorer,
    space: SearchSpace,
    gene_indices: Array,
    settings: Settings,
    cpu_seconds: float,
    report_progress: ProgressCallback,
) -> list[SearchResult]:
    """Runs a batch of searches. A result depends neither on the batch nor on the thread count.

    Parameters
    ----------
    scorer
        Has one cross-validation problem for each search of `space`.
    gene_indices : int (searches, max genes)
        Each pool gene's column in the data set.
    cpu_seconds
        The estimated one-core time of the whole batch.
    """
    backend, algorithm_type = scorer.backend, ALGORITHMS[settings.search.method]
    subsets_per_step = _count_subsets_per_step(scorer, settings.compute.engine)

    def run_attempt(check: DeferredCheck | None) -> list[SearchResult] | None:
        """Returns None if `check` fails."""
        algorithm = algorithm_type(space, settings, backend, subsets_per_step)
        trace = _Trace(algorithm, backend, is_traced=bool(space.is_traced.any()))
        steps_per_wait = _count_steps_per_wait(algorithm.step_count, cpu_seconds)
        for step in range(algorithm.step_count):
            masks, evaluation_mask = algorithm.ask()
            algorithm.tell(scorer.score(masks, evaluation_mask, settings.search.metric, check))
            trace.record_step(step, evaluation_mask)
            report_progress((step + 1) / algorithm.step_count)
            if (step + 1) % steps_per_wait == 0 or step + 1 == algorithm.step_count:
                if check and check.has_failed():
                    return None
                trace.download_pending()
        return _collect_results(algorithm, trace, scorer, space, gene_indices)

    # In the rare case that a fit needs the solver's last attempt, the searches restart.
    check = DeferredCheck(backend, int(space.min_sizes.min()), int(space.max_sizes.max()))
    results = run_attempt(check) or run_attempt(None)
    assert results is not None
    return results


class _Trace:
    """Each search's evaluation count, and its best fitness by generation.

    A step only stores references to device arrays, which `download_pending` reduces together.
    """

    def __init__(self, algorithm: SearchAlgorithm, backend: Backend, *, is_traced: bool) -> None:
        self._algorithm, self._backend = algorithm, backend
        self._traced_steps = range(0)
        if is_traced and algorithm.generation_count:
            self._traced_steps = range(
                algorithm.step_count - algorithm.generation_count,
                algorithm.step_count,
                divide_up(algorithm.generation_count, MAX_HISTORY_LENGTH),
            )
        self.evaluation_counts: Any = 0
        self._best_fitnesses: list[Array] = []
        self._pending_masks: list[Array] = []
        self._pending_fitnesses: list[Array] = []

    def record_step(self, step: int, evaluation_mask: Array) -> None:
        self._pending_masks.append(evaluation_mask)
        if step in self._traced_steps:
            self._pending_fitnesses.append(self._algorithm.get_best_fitnesses())

    def download_pending(self) -> None:
        """The host waits for the device here."""
        xp, download = self._backend.xp, self._backend.download
        masks = xp.concatenate(tuple(self._pending_masks), axis=1)
        self.evaluation_counts += download(masks.sum(axis=1))
        if self._pending_fitnesses:
            fitnesses = xp.stack(tuple(self._pending_fitnesses))
            self._best_fitnesses.append(download(fitnesses.min(axis=-1)))
        self._pending_masks, self._pending_fitnesses = [], []

    def get_histories(self, search_indices: Array) -> dict[int, list[list[float]]]:
        if not self._best_fitnesses:
            return {}
        generations = [step - self._traced_steps.start + 1 for step in self._traced_steps]
        fitnesses = np.concatenate(self._best_fitnesses)[:, search_indices].T.tolist()
        return {
            index: [list(point) for point in zip(generations, row, strict=True)]
            for index, row in zip(search_indices.tolist(), fitnesses, strict=True)
        }


def _collect_results(
    algorithm: SearchAlgorithm,
    trace: _Trace,
    scorer: BatchScorer,
    space: SearchSpace,
    gene_indices: Array,
) -> list[SearchResult]:
    download = scorer.backend.download
    masks, fitnesses = algorithm.get_best()
    scores = {key: values.tolist() for key, values in scorer.compute_all_metrics(masks).items()}
    genes = decode_masks(download(masks), np.arange(space.search_count), gene_indices)
    evaluation_counts = trace.evaluation_counts.tolist()
    histories = trace.get_histories(np.flatnonzero(space.is_traced))
    details = _compute_details(algorithm, np.flatnonzero(space.is_detailed), gene_indices)
    return [
        SearchResult(
            genes=genes[index],
            search_scores={key: values[index] for key, values in scores.items()},
            fitness=fitness,
            subsets_scored=evaluation_counts[index],
            details=details.get(index, {}),
            history=histories.get(index, []),
        )
        for index, fitness in enumerate(download(fitnesses).tolist())
    ]


def _compute_details(
    algorithm: SearchAlgorithm, search_indices: Array, gene_indices: Array
) -> dict[int, Details]:
    if not len(search_indices):
        return {}
    details = algorithm.compute_details(search_indices, gene_indices)
    return dict(zip(search_indices.tolist(), details, strict=True))


def _count_subsets_per_step(scorer: BatchScorer, engine: str) -> int:
    available_bytes = CALL_BYTES["cuda" if scorer.backend.is_asynchronous else "cpu"]
    count = max(1, available_bytes // scorer.bytes_per_subset)
    return min(count, MAX_LIBRARY_SUBSETS_PER_STEP) if engine == "library" else count


def _count_steps_per_wait(step_count: int, cpu_seconds: float) -> int:
    wait_count = max(1, cpu_seconds / MAX_CPU_SECONDS_PER_WAIT)
    return min(MAX_STEPS_PER_WAIT, math.ceil(step_count / wait_count))

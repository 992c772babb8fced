"""Times `SubsetScorer.score` against LIBSVM, on the same subsets and folds."""

import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import TypeVar

import numpy as np
from threadpoolctl import threadpool_limits

from gpusel.benchmarking.peers import SVM_PEERS
from gpusel.config.settings import ComputeSettings, Settings
from gpusel.datasets.dataset import Dataset
from gpusel.datasets.folds import Split
from gpusel.scoring.subset_scorer import SubsetScorer
from gpusel.selection.input_checks import check_genes
from gpusel.selection.panel_scoring import preprocess_and_split
from gpusel.selection.selection_data import SelectionData
from gpusel_kernels.intrinsics import Array

T = TypeVar("T")
MAX_MASK_BYTES = 256 << 20
ROUND_COUNT = 3
CALIBRATION_SUBSET_COUNT = 16


@dataclass(frozen=True)
class BenchmarkProblem:
    """Preprocessed values `X` (samples, genes), class indices `y`, and folds, on the host."""

    X: Array
    y: Array
    splits: Sequence[Split]
    gene_names: Sequence[str] = ()

    @property
    def gene_count(self) -> int:
        return int(self.X.shape[1])


@dataclass(frozen=True)
class Timing:
    """Seconds for one cross-validation of a subset. The peer uses one thread."""

    subset_size: int
    seconds: float
    peer_name: str
    peer_seconds: float
    label_agreement: float

    @property
    def speedup(self) -> float:
        return self.peer_seconds / self.seconds


def time_call(function: Callable[[], T]) -> tuple[float, T]:
    """Returns the elapsed seconds and the function's result."""
    start_time = time.perf_counter()
    result = function()
    return time.perf_counter() - start_time, result


def draw_random_masks(subset_count: int, gene_count: int, size: int, seed: int = 0) -> Array:
    masks, rng = np.zeros((subset_count, gene_count), bool), np.random.default_rng(seed)
    for mask in masks:
        mask[rng.choice(gene_count, size, replace=False)] = True
    return masks


def build_benchmark_problem(data: Dataset, classifier: str = "svm") -> BenchmarkProblem:
    """All samples and non-constant genes, with the scaling and folds of the papers."""
    settings = Settings.from_options(method="gpso", classifier=classifier)
    selection_data = SelectionData(data, settings.panel, settings.preprocessing)
    gene_indices = check_genes(selection_data, selection_data.candidate_indices, np.empty(0, int))
    X, splits = preprocess_and_split(selection_data, gene_indices, settings)
    labels = selection_data.outcome.values.astype(int)
    names = selection_data.get_gene_names(gene_indices)
    return BenchmarkProblem(np.ascontiguousarray(X), labels, splits, names)


def list_default_sizes(gene_count: int) -> list[int]:
    return sorted({min(size, gene_count) for size in (4, 12, 30, max(1, gene_count // 2))})


def compare_with_peer(
    problem: BenchmarkProblem, sizes: Sequence[int], compute: ComputeSettings, seconds: float
) -> Iterator[Timing]:
    """Runs each side for about `seconds` at each size, and reports the median over the rounds."""
    comparison = _Comparison(problem, compute)
    for size in sizes:
        yield comparison.measure_size(size, seconds / ROUND_COUNT)


class _Comparison:
    def __init__(self, problem: BenchmarkProblem, compute: ComputeSettings) -> None:
        self._problem = problem
        self._scorer = SubsetScorer(
            problem.X, problem.y, cv=problem.splits, device=compute.device, n_jobs=compute.jobs
        )
        self._peer_name = "gram_libsvm" if len(self._scorer.classes) == 2 else "scikit_learn"

    def measure_size(self, size: int, round_seconds: float) -> Timing:
        subset_count, peer_subset_count = self._choose_subset_counts(size, round_seconds)
        timings, agreements = [], []
        for seed in range(1, ROUND_COUNT + 1):
            masks = draw_random_masks(subset_count, self._problem.gene_count, size, seed)
            seconds, peer_masks = self._time_scorer(masks), masks[:peer_subset_count]
            peer_seconds, peer_labels = self._time_peer(peer_masks)
            timings.append((seconds, peer_seconds))
            agreements.append(np.mean(self._scorer.predict(peer_masks) == peer_labels))
        seconds, peer_seconds = np.median(timings, axis=0).tolist()
        return Timing(size, seconds, self._peer_name, peer_seconds, float(np.mean(agreements)))

    def _choose_subset_counts(self, size: int, seconds: float) -> tuple[int, int]:
        """How many subsets the scorer and the peer evaluate in about `seconds`."""
        gene_count = self._problem.gene_count
        masks = draw_random_masks(CALIBRATION_SUBSET_COUNT, gene_count, size)
        self._time_scorer(masks[:1])  # compiles the kernels
        masks = masks[: max(1, int(seconds / self._time_scorer(masks[:1])))]
        max_count = max(CALIBRATION_SUBSET_COUNT, MAX_MASK_BYTES // gene_count)
        subset_count = int(np.clip(seconds / self._time_scorer(masks), 1, max_count))
        return subset_count, int(np.clip(seconds / self._time_peer(masks[:1])[0], 1, subset_count))

    def _time_scorer(self, masks: Array) -> float:
        """Returns the seconds per subset."""
        return time_call(lambda: self._scorer.score(masks))[0] / len(masks)

    def _time_peer(self, masks: Array) -> tuple[float, list[Array]]:
        """Returns the seconds per subset, and each subset's out-of-fold labels."""
        problem, predict = self._problem, SVM_PEERS[self._peer_name]
        subsets = [np.flatnonzero(mask) for mask in masks]
        with threadpool_limits(1):
            seconds, labels = time_call(
                lambda: [predict(problem.X, problem.y, genes, problem.splits) for genes in subsets]
            )
        return seconds / len(masks), labels

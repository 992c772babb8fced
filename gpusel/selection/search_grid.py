"""The searches that the settings specify for any training set, and the choice of their best."""

from collections import Counter
from collections.abc import Iterable, Sequence, Sized
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from typing import Generic, Protocol, TypeVar

import numpy as np

from gpusel.config.settings import Settings
from gpusel.errors import InputError, emit_notice
from gpusel.search import ALGORITHMS
from gpusel.search.base import SearchResult, SearchShape, SearchSpace
from gpusel_kernels.intrinsics import Array

MAX_SEARCH_COUNT = 1_000_000
TRACED_RUN_COUNT = 10
"""The number of runs on all samples that keep their `history`."""


class ScoredPanel(Protocol):
    @property
    def fitness(self) -> float: ...

    @property
    def genes(self) -> Sized: ...


RunT = TypeVar("RunT", bound=ScoredPanel)


@dataclass(frozen=True)
class Variant(Generic[RunT]):
    """The runs at one panel size and one theta. Either is None if the settings do not fix it."""

    n_genes: int | None
    theta: float | None
    runs: list[RunT]


def select_best_result(results: Iterable[RunT]) -> RunT:
    """The result of minimum fitness. Ties go to the smallest panel, then to the first."""
    return min(results, key=lambda result: (result.fitness, len(result.genes)))


def select_best_per_run(variants: Sequence[Variant[RunT]]) -> list[RunT]:
    """Each run's best result over all sizes and thetas."""
    results_by_run = zip(*(variant.runs for variant in variants), strict=True)
    return [select_best_result(results) for results in results_by_run]


def report_unreached_thetas(variants: Sequence[Variant[SearchResult]]) -> None:
    """`variants` are those on all samples, which have `details`."""
    thetas = [
        variant.theta
        for variant in variants
        if variant.theta and any(run.details["theta"] < variant.theta for run in variant.runs)
    ]
    if thetas:
        emit_notice(
            f"In some runs no subset reached theta = {min(thetas):g}, so the best were kept."
        )


def derive_run_keys(seed: int, run_count: int) -> Array:
    """uint64 (runs,). A run's key does not depend on `run_count`."""
    sequences = np.random.SeedSequence(seed).spawn(run_count)
    return np.concatenate([sequence.generate_state(1, np.uint64) for sequence in sequences])


class SearchGrid:
    """One training set's searches, ordered by panel size, theta, run and part.

    Parameters
    ----------
    gene_count
        The number of candidate genes, before preprocessing drops any.

    Attributes
    ----------
    min_sizes, max_sizes, thetas, runs, part_indices, part_counts : (searches,)
        As in `SearchSpace`, with `runs` as each search's run index. The sizes may exceed the gene
        count of a training set.
    exact_sizes : tuple of int
        The panel sizes that the settings require, if any.
    """

    def __init__(self, settings: Settings, gene_count: int) -> None:
        self._settings, self._algorithm = settings, ALGORITHMS[settings.search.method]
        panel, algorithm = settings.panel, self._algorithm
        self.exact_sizes = (panel.n_genes,) if panel.n_genes else panel.sizes
        gene_count, forced_count = min(gene_count, panel.pool or gene_count), len(panel.include)
        thetas: Sequence[float | None] = algorithm.list_thetas(settings) or [None]
        self._points = list(product(self._list_size_limits(gene_count), thetas))
        self._run_count = 1 if algorithm.is_deterministic else settings.search.runs
        part_counts = [
            algorithm.count_parts(gene_count - forced_count, max_size - forced_count)
            for (_, max_size), _ in self._points
        ]
        self.search_count = sum(part_counts) * self._run_count
        if self.search_count > MAX_SEARCH_COUNT:
            raise InputError(
                f"`runs` x `sizes` x `theta` gives {self.search_count:,} searches, which exceeds "
                f"the limit of {MAX_SEARCH_COUNT:,}."
            )

        lengths = np.array(part_counts) * self._run_count
        point_indices = np.arange(len(lengths)).repeat(lengths)
        offsets = np.arange(self.search_count) - (lengths.cumsum() - lengths)[point_indices]
        # A size beyond int64 exceeds every gene count, and is rejected by the caller.
        size_limits = [[min(size, 2**62) for size in limits] for limits, _ in self._points]
        self.min_sizes, self.max_sizes = np.array(size_limits)[point_indices].T
        self.thetas = np.array([theta for _, theta in self._points], float)[point_indices]
        self.part_counts = np.array(part_counts)[point_indices]
        self.runs, self.part_indices = np.divmod(offsets, self.part_counts)

    @cached_property
    def keys(self) -> Array:
        """uint64 (searches,). The searches of one run share a key."""
        keys: Array = derive_run_keys(self._settings.validation.seed, self._run_count)[self.runs]
        return keys

    def count_shapes(
        self, gene_count: int, sample_count: int, class_count: int, fold_count: int
    ) -> Counter[SearchShape]:
        """The number of searches of each shape on one training set, largest panels first.

        Raises `InputError` if the algorithm rejects a shape. With that order, the advice in the
        message holds for all the panel sizes.
        """
        sizes = np.minimum((self.min_sizes, self.max_sizes), gene_count)
        rows = np.column_stack((*sizes, self.part_indices, self.part_counts))[self.runs == 0]
        shapes: Counter[SearchShape] = Counter()
        for min_size, max_size, part_index, part_count in rows[::-1].tolist():
            shape = SearchShape(
                gene_count=gene_count,
                forced_count=len(self._settings.panel.include),
                min_size=min_size,
                max_size=max_size,
                part_index=part_index,
                part_count=part_count,
                sample_count=sample_count,
                class_count=class_count,
                fold_count=fold_count,
            )
            self._algorithm.check_shape(shape, self._settings)
            shapes[shape] += self._run_count
        return shapes

    def build_space(
        self,
        search_indices: Array,
        *,
        gene_counts: Array,
        forced_masks: Array,
        sample_counts: Array,
        votes: Array | None,
        uses_all_samples: Array,
    ) -> SearchSpace:
        """A batch whose row i is search `search_indices[i]` of this grid.

        Row i of each other argument describes that search's training set.
        """
        return SearchSpace(
            gene_counts=gene_counts,
            forced_masks=forced_masks,
            min_sizes=np.minimum(self.min_sizes[search_indices], gene_counts),
            max_sizes=np.minimum(self.max_sizes[search_indices], gene_counts),
            keys=self.keys[search_indices],
            sample_counts=sample_counts,
            thetas=self.thetas[search_indices],
            votes=votes,
            part_indices=self.part_indices[search_indices],
            part_counts=self.part_counts[search_indices],
            is_traced=uses_all_samples & (self.runs[search_indices] < TRACED_RUN_COUNT),
            is_detailed=uses_all_samples,
        )

    def group_results(self, results: Sequence[SearchResult]) -> list[Variant[SearchResult]]:
        """Merges the parts of each run and groups the runs. `results` has one for each search."""
        runs = [
            self._algorithm.merge_parts(results[start:stop], self._settings)
            for start, stop in self._part_ranges
        ]
        has_fixed_size, count = self.exact_sizes or self._algorithm.has_fixed_size, self._run_count
        return [
            Variant(size if has_fixed_size else None, theta, runs[i * count : (i + 1) * count])
            for i, ((_, size), theta) in enumerate(self._points)
        ]

    @cached_property
    def _part_ranges(self) -> list[tuple[int, int]]:
        """The start and stop of the search indices of each run of each variant."""
        starts = np.flatnonzero(self.part_indices == 0)
        return list(zip(starts.tolist(), (starts + self.part_counts[starts]).tolist(), strict=True))

    def _list_size_limits(self, gene_count: int) -> list[tuple[int, int]]:
        """The (min_size, max_size) pairs to search, ascending."""
        panel, algorithm = self._settings.panel, self._algorithm
        if self.exact_sizes:
            return [(size, size) for size in self.exact_sizes]
        size_limit = panel.max_genes or algorithm.default_size
        min_size = max(1, len(panel.include))
        max_size = max(min_size, min(size_limit or gene_count, gene_count))
        if not algorithm.has_fixed_size:
            return [(min_size, max_size)]
        if not size_limit:
            raise InputError(
                f"The {self._settings.search.method} search needs a panel size. Pass `n_genes` or "
                "`max_genes`."
            )
        first_size = min_size if panel.max_genes else max_size
        return [(size, size) for size in range(first_size, max_size + 1)]

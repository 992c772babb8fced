"""The stages of selection. Each takes a batch of training sets, and runs on the batch's device."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from typing import Protocol, TypeVar

import numpy as np

from gpusel.compute.devices import Device
from gpusel.compute.progress import ProgressCallback, scale_progress
from gpusel.config.settings import Settings
from gpusel.datasets.folds import FoldBatch
from gpusel.datasets.splits import draw_inner_folds
from gpusel.datasets.training_sets import TrainingSet, TrainingSetBatch
from gpusel.errors import InputError, suppress_notices
from gpusel.models.problems import ProblemBatch, get_value_dtype
from gpusel.preprocessing.preprocessor import PreprocessorState
from gpusel.preprocessing.scaler import ScaledValues
from gpusel.scoring.batch_scorer import BatchScorer
from gpusel.screening.gene_screening import ScreenedGenes, screen_genes
from gpusel.search.base import SearchResult
from gpusel.search.loop import run_searches
from gpusel.selection.plan import SelectionPlan
from gpusel.selection.search_grid import SearchGrid
from gpusel.selection.selection_data import SelectionData
from gpusel_kernels.backends import Backend
from gpusel_kernels.intrinsics import Array

FIT_FRACTION = 0.05
"""The fraction of a batch's progress that is attributed to fitting its preprocessing."""


class HasTrainingSet(Protocol):
    @property
    def training_set(self) -> TrainingSet: ...


TaskT = TypeVar("TaskT", bound=HasTrainingSet)
ResultT = TypeVar("ResultT")


class SelectionPipeline:
    """The state shared by a study's tasks. The constructor checks the data and emits notices."""

    def __init__(self, data: SelectionData, settings: Settings) -> None:
        self.data, self.settings = data, settings
        self.grid = SearchGrid(settings, len(data.candidate_indices))
        self.plan = SelectionPlan.estimate(data, self.grid, settings)
        self.value_dtype = get_value_dtype(settings.model, settings.compute.engine)

    def map_preprocessed(
        self,
        function: Callable[[PreprocessorState, list[TaskT], ProgressCallback], list[ResultT]],
        tasks: Sequence[TaskT],
        device: Device,
        report_progress: ProgressCallback,
        get_partition: Callable[[TaskT], Hashable] = lambda _: None,
        screened_indices: Array | None = None,
    ) -> list[ResultT]:
        """Calls `function` on each group of tasks that agree on their transform and partition.

        Its state holds the group's distinct training sets, in the order of their first tasks. It is
        fitted on all genes, or on `screened_indices` if the tasks need no others.
        """
        preprocessor, backend = self.data.preprocessor, device.get_backend(device.threads)
        training_sets = {task.training_set.number: task.training_set for task in tasks}
        transforms = preprocessor.choose_transforms(
            TrainingSetBatch.stack([*training_sets.values()])
        )
        transform_by_number = dict(zip(training_sets, transforms.tolist(), strict=True))
        groups = defaultdict(list)
        for index, task in enumerate(tasks):
            groups[transform_by_number[task.training_set.number], get_partition(task)].append(index)
        results: dict[int, ResultT] = {}
        for indices in groups.values():
            members, start = [tasks[index] for index in indices], len(results) / len(tasks)
            report = scale_progress(report_progress, start, start + len(indices) / len(tasks))
            numbers = dict.fromkeys(task.training_set.number for task in members)
            batch = TrainingSetBatch.stack([training_sets[number] for number in numbers])
            report_fit = scale_progress(report, 0, FIT_FRACTION)
            state = preprocessor.fit(batch, backend, report_fit, screened_indices)
            group_results = function(state, members, scale_progress(report, FIT_FRACTION, 1))
            results.update(zip(indices, group_results, strict=True))
            del state  # frees its full matrix before the next group makes one
        return [results[index] for index in range(len(tasks))]

    def screen(
        self, state: PreprocessorState, report_progress: ProgressCallback, *, with_held_out: bool
    ) -> ScreenedGenes:
        """`with_held_out` also scales held-out samples, so that evaluation reuses the matrix."""
        if not self.plan.has_screening:
            return ScreenedGenes.from_usable_genes(state.genes, state.backend)
        return screen_genes(
            state.transform_all(np.float32, with_held_out=with_held_out).values,
            state.genes,
            self.data.forced_indices,
            *self.data.get_strata(state.training_sets),
            self.settings.panel,
            self.plan.voting,
            state.backend,
            report_progress,
        )

    def search(
        self,
        state: PreprocessorState,
        screened: ScreenedGenes,
        set_indices: Array,
        search_indices: Array,
        report_progress: ProgressCallback,
    ) -> list[SearchResult]:
        """Runs each search of the grid in `search_indices` on its set in `set_indices`."""
        problems = self.build_inner_problems(state, screened.gene_indices)
        gene_indices = screened.gene_indices[set_indices]
        space = self.grid.build_space(
            search_indices,
            gene_counts=problems.gene_counts[set_indices],
            forced_masks=np.isin(gene_indices, self.data.forced_indices),
            sample_counts=problems.row_counts[set_indices],
            votes=None if screened.votes is None else screened.votes[set_indices],
            uses_all_samples=state.training_sets.uses_all_samples[set_indices],
        )
        scorer = self.build_scorer(problems, state.backend, set_indices)
        cpu_seconds = self.plan.search_seconds * len(set_indices) / self.grid.search_count
        return run_searches(
            scorer, space, gene_indices, self.settings, cpu_seconds, report_progress
        )

    def build_inner_problems(self, state: PreprocessorState, gene_indices: Array) -> ProblemBatch:
        """Cross-validation within each training set, on `gene_indices` (sets, slots)."""
        training_sets, names = state.training_sets, self.data.outcome.stratum_names
        try:
            with suppress_notices():
                strata, groups = self.data.get_strata(training_sets)
                folds = draw_inner_folds(strata, groups, names, self.settings.validation)
        except InputError as error:  # the plan has checked the folds of all samples
            raise InputError(
                f"The training samples of an outer fold cannot be used: {error} Or raise "
                "`outer_folds`, or pass `outer_folds=0` to search without a held-out estimate."
            ) from error
        scaled = state.transform(gene_indices, self.value_dtype, with_held_out=False)
        labels = training_sets.training_outcomes
        return self.build_problems(scaled, gene_indices, labels, FoldBatch.from_assignments(*folds))

    def build_problems(
        self, scaled: ScaledValues, gene_indices: Array, labels: Array, folds: FoldBatch
    ) -> ProblemBatch:
        return ProblemBatch(
            values=scaled.values,
            offsets=scaled.offsets,
            gene_indices=gene_indices,
            gene_counts=(gene_indices >= 0).sum(axis=1),
            row_counts=(labels >= 0).sum(axis=1),
            labels=labels,
            folds=folds,
            class_names=self.data.outcome.class_names,
            gene_names=self.data.dataset.genes,
        )

    def build_scorer(
        self, problems: ProblemBatch, backend: Backend, problem_indices: Array | None = None
    ) -> BatchScorer:
        engine, seed = self.settings.compute.engine, self.settings.validation.seed
        model = self.settings.model
        return BatchScorer(
            problems, model, backend, engine=engine, seed=seed, problem_indices=problem_indices
        )

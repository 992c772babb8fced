"""Selects the panels of several training sets, with a separate task for each search.

Screening runs first and passes its genes to the searches, so that they can be distributed over
workers without repeating it.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np

from gpusel.compute.devices import Device
from gpusel.compute.progress import ProgressCallback, scale_progress
from gpusel.datasets.training_sets import TrainingSet
from gpusel.execution.checkpoint import TaskKey
from gpusel.execution.stages import StageRunner
from gpusel.preprocessing.preprocessor import PreprocessorState
from gpusel.screening.gene_screening import ScreenedGenes
from gpusel.search.base import SearchResult
from gpusel.selection.pipeline import SelectionPipeline
from gpusel.selection.search_grid import SearchGrid, select_best_per_run, select_best_result


@dataclass(frozen=True)
class Selection:
    """One training set's result for each search of the grid.

    `pool` lists the [gene index, score] pairs that the univariate filter kept, best first.
    """

    results: list[SearchResult]
    pool: list[list[Any]] | None = None

    def choose_panels(self, grid: SearchGrid) -> list[list[int]]:
        """The best panel, followed by the best of each variant."""
        if len(self.results) == 1:
            return [self.results[0].genes] * 2
        variants = grid.group_results(self.results)
        candidates = select_best_per_run(variants), *(variant.runs for variant in variants)
        return [select_best_result(results).genes for results in candidates]

    def to_record(self) -> dict[str, Any]:
        return {"results": [result.to_record() for result in self.results], "pool": self.pool}

    @classmethod
    def from_record(cls, record: dict[str, Any]) -> Self:
        return cls([SearchResult.from_record(item) for item in record["results"]], record["pool"])


class SelectionTask(NamedTuple):
    """`screened` is the record of the screening stage, if that has run."""

    key: TaskKey
    training_set: TrainingSet
    screened: dict[str, Any] | None = None


def select_panels(
    pipeline: SelectionPipeline,
    training_sets: Sequence[TrainingSet],
    runner: StageRunner,
    report_progress: ProgressCallback,
) -> list[Selection]:
    plan, search_count = pipeline.plan, pipeline.grid.search_count
    screened: list[Any] = [None] * len(training_sets)
    boundary = plan.screening_fraction * plan.has_screening
    if plan.has_screening:
        tasks = [SelectionTask(TaskKey("screen", s.number, 0), s) for s in training_sets]
        report = scale_progress(report_progress, 0, boundary)
        screened = runner.run(run_screening_tasks, tasks, plan.estimate_screening_memory(), report)
    tasks = [
        SelectionTask(TaskKey("search", training_set.number, index), training_set, genes)
        for training_set, genes in zip(training_sets, screened, strict=True)
        for index in range(search_count)
    ]
    memory = plan.estimate_search_memory(search_count)
    report = scale_progress(report_progress, boundary, 1)
    results = list(
        map(SearchResult.from_record, runner.run(run_search_tasks, tasks, memory, report))
    )
    return [
        Selection(
            results[index * search_count : (index + 1) * search_count], genes and genes["pool"]
        )
        for index, genes in enumerate(screened)
    ]


def select_in_batch(
    pipeline: SelectionPipeline,
    state: PreprocessorState,
    report_progress: ProgressCallback,
    *,
    with_held_out: bool,
) -> list[Selection]:
    """What `select_panels` returns, from within one task that holds the preprocessed sets."""
    search_count, boundary = pipeline.grid.search_count, pipeline.plan.screening_fraction
    report = scale_progress(report_progress, 0, boundary)
    screened = pipeline.screen(state, report, with_held_out=with_held_out)
    indices = np.divmod(np.arange(len(state.training_sets) * search_count), search_count)
    results = pipeline.search(
        state, screened, *indices, scale_progress(report_progress, boundary, 1)
    )
    return [
        Selection(
            results[index * search_count : (index + 1) * search_count],
            screened.list_pool(index) if uses_all_samples else None,
        )
        for index, uses_all_samples in enumerate(state.training_sets.uses_all_samples.tolist())
    ]


def run_screening_tasks(
    pipeline: SelectionPipeline,
    tasks: list[SelectionTask],
    device: Device,
    report_progress: ProgressCallback,
) -> list[dict[str, Any]]:
    def screen_group(
        state: PreprocessorState, members: list[SelectionTask], report: ProgressCallback
    ) -> list[dict[str, Any]]:
        screened = pipeline.screen(state, report, with_held_out=False)
        return [
            screened.to_record(index, with_pool=task.training_set.number == 0)
            for index, task in enumerate(members)
        ]

    return pipeline.map_preprocessed(screen_group, tasks, device, report_progress)


def run_search_tasks(
    pipeline: SelectionPipeline,
    tasks: list[SelectionTask],
    device: Device,
    report_progress: ProgressCallback,
) -> list[dict[str, Any]]:
    def search_group(
        state: PreprocessorState, members: list[SelectionTask], report: ProgressCallback
    ) -> list[dict[str, Any]]:
        if records := {task.key.training_set: task.screened for task in members if task.screened}:
            screened = ScreenedGenes.from_records(list(records.values()))
        else:
            screened = pipeline.screen(state, report, with_held_out=False)
        numbers, search_indices = np.array([task.key[1:] for task in members]).T
        set_indices = np.unique(numbers, return_inverse=True)[1]
        results = pipeline.search(state, screened, set_indices, search_indices, report)
        return [result.to_record() for result in results]

    gene_lists = {task.key.training_set: task.screened["genes"] for task in tasks if task.screened}
    genes = np.unique(np.concatenate([*gene_lists.values()])) if gene_lists else None
    return pipeline.map_preprocessed(
        search_group, tasks, device, report_progress, screened_indices=genes
    )

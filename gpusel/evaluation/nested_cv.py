"""Runs selection on all samples, in each outer split and in each permutation, and evaluates it.

By default one task does both for a training set, which is then preprocessed once. A set with many
long searches is selected by `select_panels` first, and its task only evaluates the panels.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np

from gpusel.compute.devices import Device
from gpusel.compute.progress import ProgressCallback, scale_progress
from gpusel.datasets.training_sets import TrainingSet
from gpusel.errors import suppress_notices
from gpusel.evaluation.fold_evaluation import (
    FoldPredictions,
    compare_with_baselines,
    predict_held_out,
)
from gpusel.evaluation.resampling import OuterSplit, draw_outer_splits
from gpusel.evaluation.statistics import compute_balanced_accuracy, compute_confusion_matrix
from gpusel.evaluation.substitutes import find_substitutes
from gpusel.execution.checkpoint import TaskKey
from gpusel.execution.memory import MemoryEstimate
from gpusel.execution.stages import StageRunner
from gpusel.preprocessing.preprocessor import PreprocessorState
from gpusel.selection.pipeline import SelectionPipeline
from gpusel.selection.plan import build_estimate
from gpusel.selection.select_panels import Selection, select_in_batch, select_panels

MAX_TASK_SEARCH_SECONDS = 0.5
"""A training set whose several searches take one core longer than this has a task for each."""
MAX_ROUND_SEARCHES = 20_000
MAX_ROUND_CELLS = 20_000_000
"""The limits on a round's searches and on its sets x samples, for any number of permutations."""
SELECTION_FRACTION = 0.8
"""The fraction of a training set's progress that is attributed to selection."""


class Role(Enum):
    """The purpose of a training set, which determines how its panel is evaluated."""

    FINAL = auto()
    OUTER = auto()
    PERMUTED = auto()


class EvaluationTask(NamedTuple):
    """`panels` are those of `Selection.choose_panels`, or None if the task must select them."""

    key: TaskKey
    training_set: TrainingSet
    role: Role
    panels: list[list[int]] | None


@dataclass(frozen=True)
class NestedResults:
    """The selection on all samples, and the results of each outer split and permutation."""

    selection: Selection
    substitutes: list[list[list[Any]]]
    fold_predictions: list[FoldPredictions]
    permutation_scores: list[float]


def draw_splits(pipeline: SelectionPipeline, permutations: range) -> list[OuterSplit]:
    data, settings = pipeline.data, pipeline.settings
    seed = settings.validation.seed
    return draw_outer_splits(data.outcome, data.groups, settings.study, seed, permutations)


def run_nested_cv(
    pipeline: SelectionPipeline,
    splits: Sequence[OuterSplit],
    runner: StageRunner,
    report_progress: ProgressCallback,
) -> NestedResults:
    """`splits` are those of the true outcomes. They get separate batches: baselines are slow."""
    study = pipeline.settings.study
    boundary = (1 + study.outer_folds * study.outer_repeats) / study.training_set_count
    training_sets = [pipeline.data.all_samples, *(split.training_set for split in splits)]
    report = scale_progress(report_progress, 0, boundary)
    final, *fold_predictions = _run_rounds(pipeline, training_sets, Role.OUTER, runner, report)
    report = scale_progress(report_progress, boundary, 1)
    scores = list(_score_permutations(pipeline, runner, report))
    report_progress(1.0)
    selection = Selection.from_record(final["selection"])
    return NestedResults(selection, final["substitutes"], fold_predictions, scores)


def _score_permutations(
    pipeline: SelectionPipeline, runner: StageRunner, report_progress: ProgressCallback
) -> Iterator[float]:
    study, class_count = pipeline.settings.study, len(pipeline.data.outcome.class_names)
    step = max(1, _get_round_size(pipeline) // max(1, study.outer_folds * study.outer_repeats))
    for start in range(0, study.permutations, step):
        stop = min(start + step, study.permutations)
        with suppress_notices():
            splits = draw_splits(pipeline, range(start + 1, stop + 1))
        report = scale_progress(
            report_progress, start / study.permutations, stop / study.permutations
        )
        training_sets = [split.training_set for split in splits]
        labels = _run_rounds(pipeline, training_sets, Role.PERMUTED, runner, report)
        for _, pairs in groupby(zip(splits, labels, strict=True), lambda pair: pair[0].permutation):
            members, predicted = zip(*pairs, strict=True)
            true_labels = np.concatenate([split.held_out_outcomes for split in members])
            confusion = compute_confusion_matrix(
                true_labels, np.concatenate(predicted), class_count
            )
            yield compute_balanced_accuracy(confusion)


def _get_round_size(pipeline: SelectionPipeline) -> int:
    by_searches = MAX_ROUND_SEARCHES // pipeline.grid.search_count
    return max(1, min(by_searches, MAX_ROUND_CELLS // pipeline.data.dataset.sample_count))


def _run_rounds(
    pipeline: SelectionPipeline,
    training_sets: Sequence[TrainingSet],
    role: Role,
    runner: StageRunner,
    report_progress: ProgressCallback,
) -> list[Any]:
    """Each set's record. Training set 0 is Role.FINAL, and the others have `role`."""
    records, size, total = [], _get_round_size(pipeline), len(training_sets)
    for start in range(0, total, size):
        report = scale_progress(report_progress, start / total, min(start + size, total) / total)
        records += _run_round(pipeline, training_sets[start : start + size], role, runner, report)
    return records


def _run_round(
    pipeline: SelectionPipeline,
    training_sets: Sequence[TrainingSet],
    role: Role,
    runner: StageRunner,
    report_progress: ProgressCallback,
) -> list[Any]:
    grid, selections = pipeline.grid, None
    panels: Sequence[list[list[int]] | None] = [None] * len(training_sets)
    if grid.search_count > 1 and pipeline.plan.search_seconds > MAX_TASK_SEARCH_SECONDS:
        report = scale_progress(report_progress, 0, SELECTION_FRACTION)
        selections = select_panels(pipeline, training_sets, runner, report)
        panels = [selection.choose_panels(grid) for selection in selections]
        report_progress = scale_progress(report_progress, SELECTION_FRACTION, 1)
    tasks = [
        EvaluationTask(TaskKey("evaluate", s.number, 0), s, role if s.number else Role.FINAL, genes)
        for s, genes in zip(training_sets, panels, strict=True)
    ]
    memory = _estimate_memory(pipeline, role, has_selection=selections is None)
    records = runner.run(run_evaluation_tasks, tasks, memory, report_progress)
    if selections and tasks[0].role is Role.FINAL:
        records[0] = records[0] | {"selection": selections[0].to_record()}
    return records


def _estimate_memory(
    pipeline: SelectionPipeline, role: Role, *, has_selection: bool
) -> MemoryEstimate:
    plan, has_baselines = pipeline.plan, role is Role.OUTER
    task_bytes = plan.state_bytes + plan.search_matrix_bytes
    task_bytes += plan.search_bytes * (pipeline.grid.search_count if has_selection else 1)
    if has_baselines or (has_selection and plan.has_screening):
        task_bytes += plan.full_matrix_bytes
    gram_bytes = 4 * pipeline.data.dataset.sample_count**2 * has_baselines
    worker_bytes = max(gram_bytes, plan.voting_bytes * has_selection)
    return build_estimate(task_bytes, worker_bytes, plan.cpu_seconds)


def run_evaluation_tasks(
    pipeline: SelectionPipeline,
    tasks: list[EvaluationTask],
    device: Device,
    report_progress: ProgressCallback,
) -> list[Any]:
    def evaluate_group(
        state: PreprocessorState, members: list[EvaluationTask], report: ProgressCallback
    ) -> list[Any]:
        role, selections = members[0].role, None
        panel_lists = [task.panels for task in members if task.panels]
        if not panel_lists:
            selections = select_in_batch(
                pipeline,
                state,
                scale_progress(report, 0, SELECTION_FRACTION),
                with_held_out=role is not Role.PERMUTED,
            )
            panel_lists = [selection.choose_panels(pipeline.grid) for selection in selections]
            report = scale_progress(report, SELECTION_FRACTION, 1)
        if role is Role.PERMUTED:
            return predict_held_out(pipeline, state, [panels[0] for panels in panel_lists])
        if role is Role.OUTER:
            return compare_with_baselines(pipeline, state, panel_lists, report)
        substitutes = find_substitutes(state, panel_lists[0][0], report)
        return [{"substitutes": substitutes, "selection": selections and selections[0].to_record()}]

    return pipeline.map_preprocessed(
        evaluate_group, tasks, device, report_progress, lambda t: t.role
    )

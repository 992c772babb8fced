"""Runs a study: checks the data, chooses the executor, runs the stages and builds the result."""

import time
from collections.abc import Callable
from dataclasses import replace
from typing import Any, TypeAlias

from gpusel.config.settings import Settings
from gpusel.errors import emit_notice
from gpusel.evaluation.nested_cv import draw_splits, run_nested_cv
from gpusel.execution.checkpoint import Checkpoint
from gpusel.execution.factory import create_executor
from gpusel.execution.stages import StageRunner
from gpusel.results.builder import build_result
from gpusel.results.result import MIN_PERMUTATIONS, Result
from gpusel.results.versions import get_versions
from gpusel.search.cost import estimate_study_seconds
from gpusel.selection.pipeline import SelectionPipeline
from gpusel.selection.selection_data import SelectionData

StudyProgress: TypeAlias = Callable[[int, int], None]
"""Called with the completed and the total work, in subsets. A training set's subsets are counted
gradually over all its stages, from preprocessing to evaluation."""


def run_study(
    data: SelectionData,
    settings: Settings,
    scheduler: Any,
    checkpoint: Checkpoint | None,
    progress: StudyProgress | None,
) -> Result:
    """`scheduler` is a Dask scheduler's address or client, or None to work in this process."""
    start_time, study = time.perf_counter(), settings.study
    settings.report_unused_settings()
    if 0 < study.permutations < MIN_PERMUTATIONS:
        emit_notice(
            f"With `permutations` below {MIN_PERMUTATIONS}, p cannot reach 0.05, so the "
            "confidence interval determines the verdict."
        )
    pipeline = SelectionPipeline(data, settings)
    splits = draw_splits(pipeline, range(1))
    total = pipeline.plan.proposal_count * study.training_set_count
    completed = 0

    def report_progress(fraction: float) -> None:
        nonlocal completed
        completed = max(completed, round(fraction * total))  # a batch may be retried in halves
        if progress:
            progress(completed, total)

    cpu_seconds = estimate_study_seconds(pipeline.plan.cpu_seconds, study)
    with create_executor(
        pipeline,
        settings.compute,
        settings.model,
        cpu_seconds,
        gpu_bytes=pipeline.plan.min_device_bytes,
        scheduler=scheduler,
        checkpoint=checkpoint,
    ) as executor:
        nested = run_nested_cv(pipeline, splits, StageRunner(executor, checkpoint), report_progress)
    versions = get_versions(cuda=not scheduler and executor.device.name == "cuda")
    result = build_result(pipeline, splits, nested, executor.device, versions)
    return replace(result, timings={"seconds": time.perf_counter() - start_time})

"""Every stage reports progress, through the callback that also cancels it."""

import traceback
from concurrent.futures import CancelledError
from threading import Event

import pytest

import gpusel
from gpusel.evaluation import nested_cv
from gpusel.execution import executors
from tests.helpers.studies import SHORT_SEARCH
from tests.helpers.synthetic import make_classification

STAGE_FUNCTIONS = [
    "_sort_genes",
    "count_votes",
    "run_searches",
    "order_panel_genes",
    "compare_with_baselines",
    "find_substitutes",
]


@pytest.mark.parametrize("max_task_seconds", [0, 1e9])
def test_progress_rises_to_its_total(monkeypatch, max_task_seconds):
    monkeypatch.setattr(nested_cv, "MAX_TASK_SEARCH_SECONDS", max_task_seconds)
    calls, options = [], SHORT_SEARCH | {"runs": 2, "permutations": 19, "jobs": 2}
    gpusel.run(*make_classification(), progress=lambda *counts: calls.append(counts), **options)
    total = 6 * 3 * 2 * (1 + 5 * 20)
    assert calls == sorted(calls)
    assert calls[-1] == (total, total)
    assert len(set(calls)) > 4


@pytest.mark.parametrize("function_name", STAGE_FUNCTIONS)
def test_an_interrupt_cancels_the_running_stage(monkeypatch, function_name):
    """The batch pauses in the stage until the caller has been interrupted, and must then stop."""
    is_in_stage, is_interrupted, has_ended, errors = Event(), Event(), Event(), []
    run_batch, fractions = executors.run_timed_batch, []

    def run_pausing_batch(function, shared, tasks, device, report_progress):
        def pause_in_stage(fraction):
            fractions.append(fraction)
            if any(frame.name == function_name for frame in traceback.extract_stack()):
                is_in_stage.set()
                is_interrupted.wait(60)
            report_progress(fraction)

        try:
            return run_batch(function, shared, tasks, device, pause_in_stage)
        except BaseException as error:
            errors.append(error)
            has_ended.set()
            raise

    def interrupt_in_stage(completed, total):
        if is_in_stage.is_set():
            assert completed < total
            raise KeyboardInterrupt

    monkeypatch.setattr(executors, "run_timed_batch", run_pausing_batch)
    with pytest.raises(KeyboardInterrupt):
        gpusel.run(*make_classification(), jobs=1, progress=interrupt_in_stage, **SHORT_SEARCH)
    is_interrupted.set()
    assert has_ended.wait(60)
    assert isinstance(errors[0], CancelledError)
    assert function_name in [frame.name for frame in traceback.extract_tb(errors[0].__traceback__)]
    assert all(0 <= fraction <= 1 + 1e-9 for fraction in fractions)

"""A small study that tests interrupt, resume and run on clusters."""

from functools import cache

import pytest

import gpusel
from gpusel.execution import memory
from gpusel.execution.checkpoint import Checkpoint
from tests.helpers.synthetic import make_classification

DATASET = gpusel.Dataset(*make_classification(signal=0.2))
STUDY_OPTIONS = {
    "resamples": 10,
    "generations": 4,
    "outer_folds": 2,
    "outer_repeats": 1,
    "permutations": 19,
    "device": "cpu",
}


def run_study(**options):
    return gpusel.run(DATASET, **STUDY_OPTIONS | options)


def interrupt_study(**options):
    """Raises KeyboardInterrupt once the checkpoint has a few tasks, and returns their number."""
    save, task_counts = Checkpoint.save, []

    def save_and_interrupt(checkpoint, records):
        save(checkpoint, records)
        task_counts.append(checkpoint.count_tasks())
        if task_counts[-1] >= 2:
            raise KeyboardInterrupt

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Checkpoint, "save", save_and_interrupt)
        patch.setitem(memory.MAX_BATCH_SIZE, "cuda", 4)  # so that the first batch is not the last
        with pytest.raises(KeyboardInterrupt):
            run_study(**options)
    return task_counts[-1]


def resume_study(**options):
    with pytest.warns(gpusel.Notice, match="Resuming from"):
        return run_study(**options)


def get_reproducible_fields(document):
    """The fields of result.json that must not depend on the executor or on interruptions."""
    names = "genes", "estimate", "p_value", "permutation_scores", "runs", "notices"
    return {name: document[name] for name in names}


@cache
def get_expected_fields():
    return get_reproducible_fields(run_study().to_dict())


def assert_matches_uninterrupted_study(result):
    assert get_reproducible_fields(result.to_dict()) == get_expected_fields()

"""The launches, host waits and uploads of a batch of searches, counted on the fake of CuPy."""

from dataclasses import replace

import numpy as np
import pytest

import gpusel
from gpusel.compute.devices import Device
from gpusel.compute.masks import pack_masks
from gpusel.config.settings import Settings
from gpusel.scoring.batch_scorer import CALL_BYTES
from gpusel.search import ALGORITHMS
from gpusel.search.loop import MAX_CPU_SECONDS_PER_WAIT, run_searches
from gpusel_kernels.svm import cross_validation
from tests.helpers.search import create_scorer, list_gene_indices, make_space, repeat_space
from tests.helpers.synthetic import make_classification

GPSO_OPTIONS = {"method": "gpso", "particles": 10, "generations": 5, "folds": 2}


def run_counted_searches(X, y, size_limits=(), search_count=2, cpu_seconds=0, **options):
    """The results, and the cumulative (launches, waits, uploads) after each step and at the end."""
    from tests.fakes import arrays

    settings = Settings.from_options(**GPSO_OPTIONS | options)
    space = repeat_space(make_space(X.shape[1], *size_limits), search_count)
    scorer = create_scorer(X, y, settings, Device("cuda", "").get_backend(), search_count)
    counts = []

    def record_counts(_=None):
        counts.append([len(arrays.launches), len(arrays.transfers), len(arrays.uploads)])

    record_counts()
    gene_indices = list_gene_indices(space)
    results = run_searches(scorer, space, gene_indices, settings, cpu_seconds, record_counts)
    record_counts()
    return results, np.subtract(counts[1:], counts[0])


def count_step_costs(*arguments, **options):
    """The launches, the waits and the uploads in each of the last four steps."""
    _, counts = run_counted_searches(*arguments, **options)
    return np.diff(counts[:-1], axis=0)[-4:].T


@pytest.mark.parametrize(
    ("class_sizes", "options"),
    [
        ((24, 16), {}),
        ((14, 13, 13), {"metric": "balanced_accuracy"}),
        ((24, 16), {"kernel": "rbf"}),
        ((24, 16), {"classifier": "elm"}),
    ],
)
def test_gpso_generation_has_under_15_launches_and_no_wait(emulated_gpu, class_sizes, options):
    launches, waits, uploads = count_step_costs(*make_classification(class_sizes), **options)
    assert 4 < launches.min() <= launches.max() < 15
    assert not waits.any()
    assert not uploads.any()


def test_size_limits_skip_launches_of_unused_buckets(emulated_gpu):
    launches, _, _ = count_step_costs(*make_classification(), size_limits=(1, 4))
    assert launches.tolist() == [6] * 4  # two attempts of two launches, the metric and the swarm


@pytest.mark.parametrize("method", ALGORITHMS)
@pytest.mark.parametrize("classifier", ["svm", "elm"])
def test_steps_transfer_no_data(emulated_gpu, monkeypatch, method, classifier):
    monkeypatch.setitem(CALL_BYTES, "cuda", 20_000)
    options = {"method": method, "classifier": classifier, "subsets": 12}
    _, waits, uploads = count_step_costs(*make_classification(gene_count=12), (2, 2), **options)
    assert not waits.any()
    assert not uploads.any()


@pytest.mark.parametrize("method", ALGORITHMS)
def test_total_costs_are_independent_of_search_count(emulated_gpu, method):
    X, y = make_classification(gene_count=4)
    options = {
        "method": method,
        "classifier": "svm",
        "particles": 2,
        "generations": 1,
        "subsets": 4,
    }
    _, expected = run_counted_searches(X, y, (2, 2), search_count=2, **options)
    _, actual = run_counted_searches(X, y, (2, 2), search_count=5, **options)
    np.testing.assert_array_equal(actual[-1], expected[-1])


def test_host_waits_after_each_expensive_generation(emulated_gpu):
    cpu_seconds = GPSO_OPTIONS["generations"] * MAX_CPU_SECONDS_PER_WAIT
    _, waits, _ = count_step_costs(*make_classification(), (1, 4), cpu_seconds=cpu_seconds)
    assert waits.all()


def test_gram_matrices_are_built_in_chunks_when_memory_is_low(emulated_gpu, monkeypatch):
    from gpusel_kernels.backends import cuda

    expected, _ = run_counted_searches(*make_classification())
    monkeypatch.setattr(cuda, "MEMORY_FRACTION", 70_000 / cuda.get_free_memory())
    actual, counts = run_counted_searches(*make_classification())
    assert np.diff(counts[:, 1]).all()  # every step waits, to size its chunks
    assert actual == expected


@pytest.mark.parametrize("failed_attempt_count", [1, 2])
def test_search_recovers_from_failed_attempts(device, monkeypatch, failed_attempt_count):
    def compute_runs(attempts):
        monkeypatch.setattr(cross_validation, "ATTEMPTS", attempts)
        options = GPSO_OPTIONS | {"particles": 4, "generations": 2, "max_genes": 3}
        X, y = make_classification(gene_count=8)
        return gpusel.run(X, y, outer_folds=0, device=device, **options).runs

    later_attempts = cross_validation.ATTEMPTS[failed_attempt_count:]
    failing_attempts = [replace(attempt, gap=-1) for attempt in cross_validation.ATTEMPTS]
    expected = compute_runs(later_attempts)
    assert compute_runs((*failing_attempts[:failed_attempt_count], *later_attempts)) == expected
    with pytest.raises(gpusel.ConvergenceError):
        compute_runs(failing_attempts)


@pytest.mark.parametrize(("size", "has_failed"), [(1, True), (2, False), (3, False), (9, True)])
def test_size_outside_deferred_range_fails_check(emulated_gpu, size, has_failed):
    backend = Device("cuda", "").get_backend()
    scorer = create_scorer(*make_classification(), Settings(), backend)
    check = cross_validation.DeferredCheck(backend, min_size=2, max_size=3)
    scorer.score(backend.upload(pack_masks(np.arange(150)[None] < size)[None]), check=check)
    assert check.has_failed() == has_failed


def test_fake_rejects_implicit_transfers(emulated_gpu):
    array = Device("cuda", "").get_backend().upload(np.ones(3))
    for operation in (np.asarray, list, lambda a: np.ones(3) * a, lambda a: a + np.ones(3)):
        with pytest.raises(TypeError):
            operation(array)


def test_fake_counts_operations_but_not_views(emulated_gpu):
    from tests.fakes import arrays

    backend = Device("cuda", "").get_backend()
    array, initial_count = backend.upload(np.ones(4)), len(arrays.launches)
    backend.xp.ascontiguousarray(array.reshape(2, 2)[1:])
    backend.xp.ascontiguousarray((array + 1)[::2]).astype(np.int32).sum()
    assert arrays.launches[initial_count:] == ["add", "ascontiguousarray", "astype", "sum"]

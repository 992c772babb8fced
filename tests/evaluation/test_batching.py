"""A study's result does not depend on its batches, and its overhead depends on nothing else."""

import tracemalloc
from collections import Counter

import numpy as np
import pytest

import gpusel
from gpusel import Dataset
from gpusel.evaluation import nested_cv
from gpusel.execution import memory
from gpusel.preprocessing.preprocessor import Preprocessor
from gpusel.preprocessing.scaler import ScalerState
from tests.helpers.studies import SHORT_SEARCH, TOP_THREE_GENES
from tests.helpers.synthetic import make_classification, make_counts

pytestmark = pytest.mark.filterwarnings("ignore::gpusel.Notice")
TINY_STUDY = SHORT_SEARCH | {"outer_folds": 2, "folds": 2, "n_genes": 2, "resamples": 4}


def make_dataset(kind):
    X, y = make_classification((12, 10), gene_count=24, signal=0.4)
    if kind == "grouped counts":
        X = make_counts(np.where(y, 3, 1), y, 2, gene_count=24).astype(float)
        X[::5, 4:8] = np.nan
        return Dataset(X, y, np.arange(22) % 15)
    return Dataset(X, y)


def summarize_study(dataset, **options):
    result = gpusel.run(dataset, **options)
    return result.estimate, result.permutation_scores, result.runs, result.pool, result.substitutes


@pytest.mark.parametrize(("kind", "options"), [("plain", {}), ("grouped counts", {"pool": 12})])
def test_devices_agree_with_the_compiled_cpu_code(device, monkeypatch, kind, options):
    dataset, options = make_dataset(kind), TINY_STUDY | options | {"permutations": 1}
    actual = gpusel.run(dataset, device=device, **options)
    monkeypatch.setenv("GPUSEL_NO_JIT", "0")
    expected = gpusel.run(dataset, device="cpu", jobs=3, **options)
    assert "vector lanes" in expected.device["description"]
    assert actual.device != expected.device
    for key in "confusion", "baselines", "by_size", "gene_frequency":
        assert actual.estimate[key] == expected.estimate[key]
    assert (actual.genes, actual.panel.details) == (expected.genes, expected.panel.details)
    assert actual.permutation_scores == expected.permutation_scores
    assert actual.pool == (expected.pool and pytest.approx(expected.pool))


@pytest.mark.parametrize("kind", ["plain", "grouped counts"])
@pytest.mark.parametrize(
    "options", [{}, {"sizes": "2-3", "pool": 12}, {"method": "gpso", "runs": 2, "kernel": "rbf"}]
)
def test_threads_batches_and_task_sizes_change_no_result(monkeypatch, kind, options):
    dataset, options = make_dataset(kind), SHORT_SEARCH | options | {"permutations": 3}
    expected = summarize_study(dataset, jobs=1, **options)
    assert len(set(expected[1])) > 1
    monkeypatch.setattr(nested_cv, "MAX_TASK_SEARCH_SECONDS", 0)
    assert summarize_study(dataset, jobs=2, **options) == expected
    monkeypatch.setattr(nested_cv, "MAX_ROUND_SEARCHES", 1)
    assert summarize_study(dataset, jobs=3, **options) == expected


def test_each_training_set_is_preprocessed_once(monkeypatch):
    fit_counts, full_transform_counts = Counter(), Counter()
    fit, transform = Preprocessor.fit, ScalerState.transform

    def record_fit(self, training_sets, *arguments):
        fit_counts.update(map(np.ndarray.tobytes, training_sets.outcomes))
        return fit(self, training_sets, *arguments)

    def record_transform(self, genes, *arguments, **options):
        if genes.shape[1] == 150:
            full_transform_counts.update(map(np.ndarray.tobytes, self.training_sets.outcomes))
        return transform(self, genes, *arguments, **options)

    monkeypatch.setattr(Preprocessor, "fit", record_fit)
    monkeypatch.setattr(ScalerState, "transform", record_transform)
    gpusel.run(*make_classification(gene_count=150), permutations=2, jobs=1)
    assert list(fit_counts.values()) == [1] * 61
    assert full_transform_counts == fit_counts


def count_device_operations(dataset, **options):
    """The matrix uploads of a study, and its launches, host waits and uploads of any array."""
    from tests.fakes import arrays

    logs = arrays.launches, arrays.transfers, arrays.uploads
    for log in logs:
        log.clear()
    gpusel.run(dataset, device="cuda", **TINY_STUDY | options)
    return arrays.uploads.count(dataset.X.nbytes), np.array([len(log) for log in logs])


def test_device_operations_grow_with_batches_and_not_with_training_sets(emulated_gpu, monkeypatch):
    dataset = Dataset(*make_classification((12, 12), gene_count=23))
    matrix_upload_count, counts = count_device_operations(dataset, permutations=1)
    assert matrix_upload_count == 1
    larger_study = {"permutations": 3, "outer_repeats": 2}
    matrix_upload_count, larger_counts = count_device_operations(dataset, **larger_study)
    assert (matrix_upload_count, larger_counts.tolist()) == (1, counts.tolist())
    monkeypatch.setitem(memory.MAX_BATCH_SIZE, "cuda", 3)
    matrix_upload_count, batched_counts = count_device_operations(dataset, permutations=3)
    assert matrix_upload_count == 1
    assert (batched_counts > counts).all()


def test_memory_does_not_grow_with_permutations(monkeypatch):
    def measure_peak_bytes(permutation_count):
        options = TOP_THREE_GENES | {
            "permutations": permutation_count,
            "outer_repeats": 1,
            "jobs": 1,
        }
        tracemalloc.start()
        gpusel.run(*make_classification(gene_count=500), **options)
        peak_bytes = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return peak_bytes

    monkeypatch.setitem(memory.MAX_BATCH_SIZE, "cpu", 5)
    monkeypatch.setattr(nested_cv, "MAX_ROUND_SEARCHES", 20)
    measure_peak_bytes(1)
    assert measure_peak_bytes(40) < 1.2 * measure_peak_bytes(4)

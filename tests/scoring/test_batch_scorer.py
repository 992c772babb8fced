from dataclasses import replace

import numpy as np
import pytest
from sklearn.naive_bayes import GaussianNB

from gpusel import InputError
from gpusel.compute.devices import Device, get_cpu_device
from gpusel.compute.masks import pack_masks
from gpusel.compute.padding import stack_padded
from gpusel.config.settings import ModelSettings
from gpusel.datasets.folds import FoldBatch
from gpusel.scoring.batch_scorer import BatchScorer, estimate_bytes_per_subset
from gpusel.scoring.metrics import METRICS
from tests.helpers.problems import LINEAR_SVM, build_batch, build_scorer, make_problem
from tests.helpers.synthetic import cross_validate_libsvm, draw_mixed_masks, make_classification

NATIVE_MODELS = {
    "balanced": ModelSettings(class_weight="balanced"),
    "rbf": ModelSettings(kernel="rbf"),
    "elm": ModelSettings(classifier="elm", hidden=5),
}


def make_ragged_problems():
    """They differ in rows, genes, labels, folds and scale. Only the second has all three classes,
    and the last has outliers."""
    X, y = make_classification((30, 22, 18), gene_count=140)
    with_outliers = X[20:45, :50].copy()
    with_outliers[3] = 1e4
    return [
        make_problem(X[:31, 5:80], np.minimum(y[:31], 1), 3),
        make_problem(X * 0.3 + 5, y, 2),
        make_problem(np.tanh(X[29:, 70:]), np.arange(41) % 2, 4),
        make_problem(with_outliers, np.minimum(y[20:45], 1), 2),
    ]


def upload_masks(masks_per_task, backend):
    return backend.upload(stack_padded(list(map(pack_masks, masks_per_task)), np.uint64))


def assert_batched_scores_are_bit_identical(problems, backend, *model):
    gene_counts = [problem.X.shape[1] for problem in problems]
    masks = [draw_mixed_masks(gene_count, (3, 9, 40, gene_count)) for gene_count in gene_counts]
    class_count = 1 + max(problem.y.max() for problem in problems)
    scorer = build_scorer(problems, backend, *model)
    batched = scorer.predict_out_of_fold(upload_masks(masks, backend))
    scores = {key: backend.download(metric.compute(batched)) for key, metric in METRICS.items()}
    for index, problem in enumerate(problems):
        scorer = build_scorer([problem], backend, *model, class_count=class_count)
        single = scorer.predict_out_of_fold(upload_masks([masks[index]], backend))
        np.testing.assert_array_equal(
            backend.download(batched.decisions)[index, ..., : len(problem.y)],
            backend.download(single.decisions)[0],
        )
        for key, metric in METRICS.items():
            expected = backend.download(metric.compute(single))[0]
            np.testing.assert_array_equal(scores[key][index], expected)


@pytest.mark.parametrize("model", NATIVE_MODELS)
def test_native_scores_do_not_depend_on_the_batch(backend, model):
    assert_batched_scores_are_bit_identical(make_ragged_problems(), backend, NATIVE_MODELS[model])


@pytest.mark.parametrize(
    ("classifier", "engine"),
    [("elm", "native"), ("elm", "library"), ("svm", "library"), (GaussianNB(), "library")],
)
def test_scores_with_default_settings_do_not_depend_on_the_batch(classifier, engine):
    backend, model_settings = get_cpu_device().get_backend(2), ModelSettings(classifier=classifier)
    assert_batched_scores_are_bit_identical(
        make_ragged_problems()[:3], backend, model_settings, engine
    )


def test_scores_do_not_depend_on_the_team_sizes_of_other_problems():
    X, y = make_classification((200, 200), gene_count=45)
    problems = [make_problem(X[:row_count], y[:row_count], 4) for row_count in (400, 40, 200)]
    backend = get_cpu_device().get_backend(2)
    assert {backend.get_primal_team(len(p.splits[0][0])) for p in problems} == {2, 4, 8}
    assert_batched_scores_are_bit_identical(problems, backend)


def test_each_task_is_scored_on_its_problem(backend):
    problems, problem_indices = make_ragged_problems()[:3], np.array([2, 0, 2, 1])
    tasks = [problems[index] for index in problem_indices]
    masks = [draw_mixed_masks(task.X.shape[1], (5 + i, 60)) for i, task in enumerate(tasks)]
    scorer = build_scorer(problems, backend, problem_indices=problem_indices)
    scores = backend.download(scorer.score(upload_masks(masks, backend)))
    for task, task_masks, task_scores in zip(tasks, masks, scores, strict=True):
        labels, _ = cross_validate_libsvm(task.X, task.y, task_masks, task.splits)
        np.testing.assert_allclose(task_scores, (labels == task.y).mean(axis=1))
    assert scorer.bytes_per_subset == sum(
        estimate_bytes_per_subset(len(task.y), 3, task.X.shape[1]) for task in tasks
    )


@pytest.mark.parametrize(
    ("classifier", "engine"), [("elm", "native"), ("elm", "library"), (GaussianNB(), "library")]
)
def test_problem_indices_equal_repeated_problems(classifier, engine):
    backend, problem_indices = get_cpu_device().get_backend(), np.array([2, 0, 2, 1])
    problems, model = make_ragged_problems(), (ModelSettings(classifier=classifier), engine)
    masks = pack_masks(draw_mixed_masks(70, (3, 4, 5, 6)))
    shared = build_scorer(problems, backend, *model, problem_indices=problem_indices)
    repeated = build_scorer([problems[index] for index in problem_indices], backend, *model)
    scores = shared.compute_all_metrics(masks)
    assert list(scores) == list(METRICS)
    for key in METRICS:
        np.testing.assert_array_equal(scores[key], repeated.score(masks[:, None], metric=key)[:, 0])


def test_subsets_outside_the_evaluation_mask_are_not_fitted(backend):
    scorer = build_scorer(make_ragged_problems()[1:2], backend)
    masks = upload_masks([draw_mixed_masks(140, (3, 4, 60, 61))], backend)
    evaluation_mask = np.array([[True, False, False, True]])
    masked = scorer.predict_out_of_fold(masks, backend.upload(evaluation_mask))
    expected = backend.download(scorer.predict_out_of_fold(masks).decisions)
    np.testing.assert_array_equal(
        backend.download(masked.decisions), expected * evaluation_mask[:, :, None, None]
    )


@pytest.mark.parametrize("model", NATIVE_MODELS)
def test_fold_assignments_score_as_the_equivalent_splits(model):
    backend, problems = get_cpu_device().get_backend(), make_ragged_problems()
    fold_indices = np.full((len(problems), 70), -1)
    for assignments, problem in zip(fold_indices, problems, strict=True):
        for fold_index, (_, test_indices) in enumerate(problem.splits):
            assignments[test_indices] = 2 * fold_index  # the odd folds are empty
    batch = build_batch(problems, backend, NATIVE_MODELS[model])
    assigned = replace(batch, folds=FoldBatch.from_assignments(fold_indices, np.full(4, 8)))
    masks = pack_masks(draw_mixed_masks(50, (3, 4, 5, 6)))
    scorers = [
        BatchScorer(problem_batch, NATIVE_MODELS[model], backend, engine="native", seed=0)
        for problem_batch in (batch, assigned)
    ]
    np.testing.assert_equal(*(scorer.compute_all_metrics(masks) for scorer in scorers))


@pytest.mark.parametrize("model", NATIVE_MODELS)
def test_construction_cost_does_not_grow_with_the_problem_count(emulated_gpu, model):
    from tests.fakes import arrays

    def count_device_operations(repeat_count):
        backend, model_settings = Device("cuda", "").get_backend(), NATIVE_MODELS[model]
        batch = build_batch(make_ragged_problems() * repeat_count, backend, model_settings)
        logs = arrays.launches, arrays.uploads, arrays.transfers
        starts = [len(log) for log in logs]
        BatchScorer(batch, model_settings, backend, engine="native", seed=0)
        assert max(arrays.uploads[starts[1] :]) < batch.values.nbytes
        assert sum(arrays.transfers[starts[2] :]) <= 4
        return [len(log) - start for log, start in zip(logs, starts, strict=True)]

    assert count_device_operations(20) == count_device_operations(1)


def test_range_error_names_the_gene_of_the_data_set(backend):
    problems = make_ragged_problems()[1:3]
    problems[1].X[7, 2] = -1e300
    batch = build_batch(
        problems,
        backend,
        gene_indices=[np.arange(140), 10 + np.arange(70)],
        gene_names=[f"G{index}" for index in range(140)],
    )
    with pytest.raises(InputError, match="A value of 'G12' differs"):
        BatchScorer(batch, LINEAR_SVM, backend, engine="native", seed=0)


def test_values_of_the_wrong_dtype_are_rejected():
    backend = get_cpu_device().get_backend()
    batch = build_batch(make_ragged_problems(), backend)
    with pytest.raises(TypeError, match="must be float64, not float32"):
        BatchScorer(batch, NATIVE_MODELS["elm"], backend, engine="native", seed=0)

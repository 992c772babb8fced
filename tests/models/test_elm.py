import numpy as np
import pytest
from sklearn.model_selection import LeaveOneOut, RepeatedStratifiedKFold, ShuffleSplit

import gpusel
from gpusel import Dataset, Notice, SubsetScorer
from gpusel.benchmarking.comparison import build_benchmark_problem, draw_random_masks
from gpusel.models.elm.network import draw_biases, draw_input_weights
from tests.helpers.synthetic import draw_mixed_masks, make_classification


def make_range_scaled(class_sizes=(24, 16), gene_count=60):
    X, y = make_classification(class_sizes, gene_count)
    return X / np.abs(X).max(axis=0), y


def get_test_indices(scorer):
    return np.concatenate([test for _, test in scorer.splits])


def compute_pinv_outputs(X, y, masks, splits, unit_count, weights=None):
    """The ELM by its definition: outputs of shape (subsets, test positions, classes)."""
    W = draw_input_weights(np.arange(X.shape[1]), unit_count, 0)
    b = draw_biases(unit_count, 0)
    T = np.eye(y.max() + 1)[y]
    row_scales = np.sqrt(np.ones(len(y)) if weights is None else weights)[:, None]
    H = np.array([1 / (1 + np.exp(-(X[:, mask] @ W[mask] + b))) for mask in masks])
    folds = [
        H[:, test]
        @ np.linalg.pinv((row_scales * H)[:, train], rcond=1e-12)
        @ (row_scales * T)[train]
        for train, test in splits
    ]
    return np.concatenate(folds, axis=1)


def measure_pinv_agreement(X, y, masks, unit_count, **options):
    scorer = SubsetScorer(X, y, classifier="elm", **options)
    rows = get_test_indices(scorer)
    expected = compute_pinv_outputs(X, y, masks, scorer.splits, unit_count).argmax(axis=-1)
    return np.mean(scorer.predict(masks)[:, rows] == expected)


@pytest.mark.parametrize("class_sizes", [(14, 11), (9, 8, 7)])
def test_outputs_match_the_pseudoinverse(device, class_sizes):
    X, y = make_range_scaled(class_sizes, 70)
    masks = draw_mixed_masks(70, (1, 2, 5, 70))
    scorer = SubsetScorer(X, y, classifier="elm", hidden=6, cv=3, device=device)
    outputs = compute_pinv_outputs(X, y, masks, scorer.splits, 6)
    actual = scorer.decision_function(masks)[:, get_test_indices(scorer)]
    if len(class_sizes) == 2:
        expected = outputs[..., 1] - outputs[..., 0]
    else:
        expected = outputs[..., [0, 0, 1]] - outputs[..., [1, 2, 2]]
    np.testing.assert_allclose(actual, expected, rtol=1e-4, atol=1e-5)


def test_rank_deficient_hidden_layer_gives_the_minimum_norm_solution(device):
    X, y = make_range_scaled((6, 6), 8)
    X[:, 0] = np.arange(12) % 5 / 4  # five distinct rows, so H has rank 5 at most
    masks = np.array([np.arange(8) == 0, np.arange(8) > 2])
    scorer = SubsetScorer(X, y, classifier="elm", hidden=9, cv=2, device=device)
    outputs = compute_pinv_outputs(X, y, masks, scorer.splits, 9)
    actual = scorer.decision_function(masks)[:, get_test_indices(scorer)]
    np.testing.assert_allclose(actual, outputs[..., 1] - outputs[..., 0], rtol=1e-4, atol=1e-5)


@pytest.mark.heavy
@pytest.mark.parametrize("size", [1, 2, 3, 7, 20, 50])
@pytest.mark.parametrize("class_sizes", [(40, 22), (30, 25, 18, 11), (300, 200)])
def test_labels_agree_with_pinv(device, class_sizes, size):
    X, y = make_range_scaled(class_sizes, 300)
    masks = draw_random_masks(8000 // len(y), 300, size)
    assert measure_pinv_agreement(X, y, masks, 20, cv=5, device=device) >= (
        0.99 if size == 1 else 0.999
    )


@pytest.mark.parametrize("name", ["colon", "srbct"])
@pytest.mark.parametrize("size", [1, 2, 3, 7, 50])
def test_labels_agree_with_pinv_on_the_papers_data(paper_data, name, size):
    problem = build_benchmark_problem(gpusel.read_dataset(paper_data / f"{name}.csv.xz"), "elm")
    masks = draw_random_masks(200, problem.gene_count, size)
    assert measure_pinv_agreement(problem.X, problem.y, masks, 20, cv=5) >= (
        0.99 if size == 1 else 0.999
    )


@pytest.mark.parametrize(
    "cv",
    [
        LeaveOneOut(),
        RepeatedStratifiedKFold(n_splits=3, n_repeats=2, random_state=0),
        ShuffleSplit(3, train_size=20, test_size=8, random_state=0),
        [(np.r_[0:25, 0:9], np.r_[30:40])],
    ],
)
def test_arbitrary_splits_match_pinv(cv):
    X, y = make_range_scaled()
    masks = draw_mixed_masks(60, (1, 3, 9), 9)
    scorer = SubsetScorer(X, y, classifier="elm", hidden=8, cv=cv)
    true_labels = y[get_test_indices(scorer)]
    labels = compute_pinv_outputs(X, y, masks, scorer.splits, 8).argmax(axis=-1)
    np.testing.assert_allclose(scorer.score(masks), (labels == true_labels).mean(axis=1))


@pytest.mark.parametrize("engine", ["native", "library"])
def test_class_weights_scale_the_squared_errors(engine):
    X, y = make_range_scaled()
    options = {"classifier": "elm", "hidden": 8, "cv": 4, "engine": engine, "device": "cpu"}
    masks = draw_mixed_masks(60, (1, 4), 5)
    scorer = SubsetScorer(X, y, class_weight={1: 5}, **options)
    outputs = compute_pinv_outputs(X, y, masks, scorer.splits, 8, np.where(y == 1, 5, 1))
    actual = scorer.decision_function(masks)[:, get_test_indices(scorer)]
    np.testing.assert_allclose(actual, outputs[..., 1] - outputs[..., 0], rtol=1e-3, atol=1e-4)


def test_engines_break_ties_between_identical_rows_equally():
    rng, y = np.random.default_rng(0), np.arange(60) % 2
    X = np.where(rng.random((60, 60)) < 0.15, rng.random((60, 60)), -1)
    native, library = (
        SubsetScorer(X, y, classifier="elm", cv=5, engine=engine, device="cpu").predict(
            draw_mixed_masks(60, (2, 3, 5), 60)
        )
        for engine in ("native", "library")
    )
    assert np.mean(native == library) >= 0.999


def test_default_unit_count_is_at_most_half_the_training_rows():
    X, y = make_range_scaled((10, 10))
    assert measure_pinv_agreement(X, y, draw_mixed_masks(60, (3, 9), 20), 8, cv=5) == 1


def test_score_does_not_depend_on_the_pool_or_other_subsets():
    X, y = make_range_scaled()
    masks = draw_mixed_masks(60, (1, 2, 3, 5, 9, 60), 3)
    scorer = SubsetScorer(X, y, classifier="elm")
    single_decisions = [scorer.decision_function(mask[None])[0] for mask in masks]
    np.testing.assert_array_equal(scorer.decision_function(masks), single_decisions)
    result = gpusel.run(
        Dataset(X, y), classifier="elm", pool=10, n_genes=3, outer_folds=0, generations=2
    )
    assert (
        gpusel.score_panel(Dataset(X, y), result.genes, classifier="elm")
        == result.panel.search_scores
    )
    reseeded_scorer = SubsetScorer(X, y, classifier="elm", cv=scorer.splits, random_state=1)
    assert (reseeded_scorer.decision_function(masks[-1:]) != single_decisions[-1]).all()


def test_weights_are_uniform_from_minus_one_to_one():
    weights = draw_input_weights(np.arange(2000), 20, seed=3)
    np.testing.assert_allclose(np.quantile(weights, [0, 0.25, 0.5, 1]), [-1, -0.5, 0, 1], atol=0.02)
    assert len(np.unique(weights)) == weights.size


def test_unscaled_values_give_a_notice_and_finite_outputs():
    X, y = make_classification()
    with pytest.warns(Notice, match="saturate"):
        scorer = SubsetScorer(X * 1e6, y, classifier="elm")
    assert np.isfinite(scorer.decision_function(draw_mixed_masks(150, (1, 5), 8))).all()

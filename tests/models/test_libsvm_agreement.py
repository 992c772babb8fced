import numpy as np
import pytest
from sklearn.model_selection import LeaveOneGroupOut, cross_val_predict
from sklearn.svm import SVC

from gpusel import SubsetScorer
from tests.helpers.synthetic import assert_agrees_with_libsvm, draw_mixed_masks, make_classification


def test_decisions_match_a_worked_example(device):
    # Training on -1 and 3 puts the boundary at 1, with w = 1/2.
    X, y = np.array([[-1.0], [3], [0], [5]]), np.array([0, 1, 0, 1])
    scorer = SubsetScorer(X, y, cv=[([0, 1], [2, 3]), ([2, 3], [0, 1])], device=device)
    values = scorer.decision_function(np.ones((1, 1), bool))
    np.testing.assert_allclose(values, [[-1.4, 0.2, -0.5, 2]], atol=1e-4)


@pytest.mark.parametrize("kernel", ["linear", "rbf"])
@pytest.mark.parametrize("class_sizes", [(22, 13), (12, 10, 8, 7)])
def test_mixed_subset_sizes_agree_with_libsvm(device, kernel, class_sizes):
    X, y = make_classification(class_sizes)
    scorer = SubsetScorer(X, y, kernel=kernel, cv=3, device=device)
    assert_agrees_with_libsvm(
        scorer, X, y, draw_mixed_masks(150, (150, 1, 5, 70, 3, 12, 20)), kernel=kernel
    )


@pytest.mark.heavy
@pytest.mark.parametrize("kernel", ["linear", "rbf"])
@pytest.mark.parametrize("C", [0.01, 1, 100])
@pytest.mark.parametrize("class_sizes", [(30, 30), (41, 20), (10, 10, 10, 10), (19, 14, 11, 10)])
def test_parameter_grid_agrees_with_libsvm(device, kernel, C, class_sizes):
    X, y = make_classification(class_sizes, gene_count=3000)
    # At a high C, LIBSVM can take minutes on small subsets with a weak signal.
    subset_sizes = (
        (8, 12, 30, 45, 300, 3000) if C > 1 and kernel == "linear" else (1, 4, 30, 45, 3000)
    )
    scorer = SubsetScorer(X, y, kernel=kernel, C=C, device=device)
    assert_agrees_with_libsvm(
        scorer, X, y, draw_mixed_masks(3000, subset_sizes, 2), kernel=kernel, C=C
    )


@pytest.mark.heavy
@pytest.mark.parametrize(("sample_count", "subset_sizes"), [(250, (4, 30, 90)), (1100, (4, 200))])
def test_large_sample_counts_agree_with_libsvm(device, sample_count, subset_sizes):
    X, y = make_classification((sample_count // 2, sample_count // 2), gene_count=200, signal=0.4)
    scorer = SubsetScorer(X, y, cv=3, device=device)
    assert_agrees_with_libsvm(scorer, X, y, draw_mixed_masks(200, subset_sizes))


@pytest.mark.parametrize(
    "settings",
    [
        {"class_weight": "balanced"},
        {"class_weight": {0: 0.3, 2: 4}, "C": 0.2},
        {"kernel": "rbf", "gamma": 0.02, "class_weight": {1: 3}},
    ],
)
def test_class_weights_and_gamma_agree_with_libsvm(device, settings):
    X, y = make_classification((20, 11, 7))
    scorer = SubsetScorer(X, y, cv=3, device=device, **settings)
    assert_agrees_with_libsvm(scorer, X, y, draw_mixed_masks(150, (6, 60)), **settings)


def test_gamma_scale_includes_the_variance_between_genes(device):
    X, y = make_classification()
    X = X * np.linspace(0.5, 2, 150) + np.linspace(0, 6, 150)
    scorer = SubsetScorer(X, y, kernel="rbf", cv=3, device=device)
    assert_agrees_with_libsvm(scorer, X, y, draw_mixed_masks(150, (2, 40)), kernel="rbf")


@pytest.mark.parametrize("kernel", ["linear", "rbf"])
def test_repeated_training_rows_agree_with_libsvm(device, kernel):
    X, y = make_classification()
    first, second = np.arange(20), np.arange(20, 40)
    splits = [(np.r_[first, first[:9]], second), (np.r_[second, second, second[:3]], first)]
    scorer = SubsetScorer(X, y, kernel=kernel, C=0.1, cv=splits, device=device)
    assert_agrees_with_libsvm(scorer, X, y, draw_mixed_masks(150, (3, 50)), kernel=kernel, C=0.1)


def test_class_absent_from_the_training_rows_is_not_predicted(device):
    X, y = make_classification((12, 12, 4))
    groups, masks = np.where(y == 2, 0, np.arange(28) % 3), draw_mixed_masks(150, (4, 100))
    scorer = SubsetScorer(X, y, cv=LeaveOneGroupOut(), groups=groups, device=device)
    svc = SVC(kernel="linear")
    expected = [cross_val_predict(svc, X[:, mask], y, cv=scorer.splits) for mask in masks]
    np.testing.assert_array_equal(scorer.predict(masks), expected)

import numpy as np
import pytest
from sklearn.feature_selection import f_classif

from gpusel.screening.filters import FILTERS, score_genes
from tests.helpers.synthetic import make_classification
from tests.helpers.training_sets import upload_matrices


def compute_scores(key, problems, backend):
    values, labels = upload_matrices(*zip(*problems, strict=True), backend)
    return backend.download(score_genes(key, values, labels, backend))


def test_iic_matches_the_worked_example(backend):
    X, y = np.array([[1.0], [2], [3], [4], [6], [8]]), np.repeat([0, 1], 3)
    assert compute_scores("iic", [(X, y)], backend) == pytest.approx(0.7782384423, abs=1e-10)


def test_iic_sums_over_pairs_of_classes(backend):
    X, y = make_classification((9, 8, 7), gene_count=5)
    pairs = [(X[y != label], y[y != label]) for label in range(3)]
    total, *by_pair = compute_scores("iic", [(X, y), *pairs], backend)
    np.testing.assert_allclose(total, sum(by_pair))


def test_f_statistics_match_scikit_learn_for_unequal_sets(backend):
    problems = [
        make_classification(sizes, gene_count=20) for sizes in ((9, 8, 7), (5, 0, 30), (4, 4))
    ]
    expected = [f_classif(X, y)[0] for X, y in problems]
    np.testing.assert_allclose(compute_scores("f-test", problems, backend), expected, rtol=1e-4)


@pytest.mark.parametrize("key", FILTERS)
def test_a_constant_scores_0_and_a_perfect_gene_is_finite_and_best(key, backend):
    y = np.arange(10) % 2
    X = np.column_stack([np.zeros(10), y, y * np.arange(10)])
    (scores,) = compute_scores(key, [(X, y)], backend)
    assert 0 == scores[0] < scores[2] < scores[1] < np.inf

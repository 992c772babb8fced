import numpy as np
import pytest

from gpusel.compute.masks import unpack_gene_indices
from gpusel.models.svm.gene_statistics import compute_moments, find_outlier_genes
from tests.helpers.problems import Problem, build_batch, make_problem
from tests.helpers.synthetic import make_classification


def test_outliers_are_relative_to_the_median_nonzero_deviation(backend):
    X, y = make_classification(gene_count=6)
    X[:, 1] *= 5e3  # large, but so are its other deviations
    X[0, 2] = -1e5
    X[:, 3] *= 1e-6
    X[0, 3] = 900  # relatively large, but under the absolute threshold
    X[:, 4] = np.r_[4e3, 5e3, 6e3, [0] * 37]
    X[:, 5] = np.r_[1, 2, 6e3, [0] * 37]
    problems = [make_problem(X[:, :2], y, 2), make_problem(X, y, 2)]
    masks = backend.download(find_outlier_genes(build_batch(problems, backend), backend))
    assert [unpack_gene_indices(mask).tolist() for mask in masks] == [[], [2, 5]]


def test_scaled_values_need_no_outlier_mask(backend):
    batch = build_batch([make_problem(*make_classification(), 2)], backend)
    assert find_outlier_genes(batch, backend).shape == (1, 0)


def test_moments_are_those_of_the_uncentred_training_rows(backend):
    X, y = make_classification(gene_count=5)
    problems = [
        make_problem(X + 1e6, y, 3),
        Problem(X[:9, :2], y[:9], [(np.array([0, 1, 1, 5]), np.array([2, 3]))]),
    ]
    moments = backend.download(compute_moments(build_batch(problems, backend), backend))
    for problem_moments, problem in zip(moments, problems, strict=True):
        for fold_index, (training_indices, _) in enumerate(problem.splits):
            values = problem.X[training_indices]
            means, variances = problem_moments[: values.shape[1], fold_index].T
            assert means == pytest.approx(values.mean(axis=0), abs=1e-6)
            assert variances == pytest.approx(values.var(axis=0), rel=1e-6)

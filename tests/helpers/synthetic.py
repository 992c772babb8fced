"""Synthetic data, and scikit-learn as the oracle."""

import numpy as np
from sklearn.svm import SVC

from gpusel.benchmarking.comparison import draw_random_masks

TIE_TOLERANCE = 1e-3


def make_classification(class_sizes=(24, 16), gene_count=150, seed=0, signal=0.6):
    """Shuffled classes of the given sizes, with a weak signal in every gene."""
    rng = np.random.default_rng(seed)
    y = rng.permutation(np.repeat(np.arange(len(class_sizes)), class_sizes))
    return rng.normal(size=(len(y), gene_count)) + signal * rng.normal(
        size=(len(class_sizes), gene_count)
    )[y], y


def make_planted_pair(sample_count=40, gene_count=60, seed=0):
    """Noise, except for genes 7 and 41, whose sum separates the classes much better than either."""
    rng = np.random.default_rng(seed)
    y, X = np.arange(sample_count) % 2, rng.normal(size=(sample_count, gene_count))
    X[:, 41] = 3 * y - X[:, 7] + 0.1 * rng.normal(size=sample_count)
    X[:, [7, 41]] += np.outer(y, [1.5, -1.5])
    return X, y


def draw_mixed_masks(gene_count, sizes, count_per_size=1):
    return np.concatenate(
        [draw_random_masks(count_per_size, gene_count, size, seed=size) for size in sizes]
    )


def cross_validate_libsvm(X, y, masks, splits, **settings):
    """Returns out-of-fold labels and decision values."""
    svc = SVC(**{"kernel": "linear", **settings}, tol=1e-6, decision_function_shape="ovo")
    order, labels, values = np.argsort(np.concatenate([test for _, test in splits])), [], []
    for mask in masks:
        folds = []
        for train, test in splits:
            svc.fit(X[train][:, mask], y[train])
            folds.append((svc.predict(X[test][:, mask]), svc.decision_function(X[test][:, mask])))
        labels.append(np.concatenate([fold[0] for fold in folds])[order])
        values.append(np.concatenate([fold[1] for fold in folds])[order])
    return np.array(labels), np.array(values)


def assert_agrees_with_libsvm(scorer, X, y, masks, **settings):
    labels, values = cross_validate_libsvm(X, y, masks, scorer.splits, **settings)
    is_decisive = (np.abs(values) >= TIE_TOLERANCE).reshape(*labels.shape, -1).all(axis=-1)
    assert is_decisive.mean() > 0.3
    assert np.mean(scorer.predict(masks)[is_decisive] == labels[is_decisive]) >= 0.999
    errors = np.abs(scorer.decision_function(masks) - values) / (1 + np.abs(values))
    assert np.quantile(errors, 0.95) < 0.01
    assert errors.max() < 0.2


def make_suppressor_pair(seed, sample_count=120, noise_gene_count=2000):
    """Column 1 is uninformative alone, but cancels the noise in column 0."""
    rng = np.random.default_rng(seed)
    y, z = np.arange(sample_count) % 2, rng.normal(size=sample_count)
    X = rng.normal(size=(sample_count, noise_gene_count + 2))
    X[:, 0], X[:, 1] = y + z + 0.3 * X[:, 0], z + 0.3 * X[:, 1]
    return X, y


def make_counts(library_scales, y, fold_change=1.0, gene_count=2000, seed=0):
    """RNA-seq counts, with a wide range of means. Only the first three genes differ by class."""
    rng = np.random.default_rng(seed)
    means = np.exp(rng.normal(2, 2.5, gene_count))
    means[:3] = 200
    rates = rng.gamma(10, 0.1, (len(y), gene_count)) * means
    rates[:, :3] *= fold_change ** y[:, None]
    return rng.poisson(rates * library_scales[:, None])

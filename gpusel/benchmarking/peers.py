"""The baselines that speed ratios refer to. Each returns out-of-fold labels."""

from collections.abc import Sequence

import numpy as np
from sklearn.model_selection import cross_val_predict
from sklearn.svm import SVC, _libsvm

from gpusel.datasets.folds import Split
from gpusel_kernels.intrinsics import Array


def predict_with_scikit_learn(X: Array, y: Array, subset: Array, splits: Sequence[Split]) -> Array:
    """What Python's wrapper selectors do for each subset, with a linear SVM."""
    predicted_labels: Array = cross_val_predict(SVC(kernel="linear"), X[:, subset], y, cv=splits)
    return predicted_labels


def predict_with_gram_libsvm(X: Array, y: Array, subset: Array, splits: Sequence[Split]) -> Array:
    """The fastest known use of existing libraries: one Gram matrix, and direct LIBSVM calls.

    `y` contains 0 and 1.
    """
    _libsvm.set_verbosity_wrap(0)
    values = X[:, subset]
    gram = values @ values.T
    predicted_labels = np.empty(len(y), int)
    for train, test in splits:
        block = np.ascontiguousarray(gram[np.ix_(train, train)])
        model = _libsvm.fit(block, y[train].astype(float), kernel="precomputed", C=1.0)
        support, _, _, weights, bias, *_ = model
        predicted_labels[test] = gram[np.ix_(test, train[support])] @ weights[0] + bias[0] <= 0
    return predicted_labels


def predict_with_pinv_elm(X: Array, y: Array, subsets: Array, splits: Sequence[Split]) -> Array:
    """An ELM of 20 units on equally sized subsets, by NumPy's stacked pseudoinverse."""
    rng = np.random.default_rng(0)
    weights, bias = rng.uniform(-1, 1, (subsets.shape[1], 20)), rng.uniform(-1, 1, 20)
    H = 1 / (1 + np.exp(-(X[:, subsets].transpose(1, 0, 2) @ weights + bias)))
    targets = np.eye(y.max() + 1)[y]
    predicted_labels = np.empty((len(subsets), len(y)), int)
    for train, test in splits:
        beta = np.linalg.pinv(H[:, train]) @ targets[train]
        predicted_labels[:, test] = (H[:, test] @ beta).argmax(axis=-1)
    return predicted_labels


SVM_PEERS = {"gram_libsvm": predict_with_gram_libsvm, "scikit_learn": predict_with_scikit_learn}
"""By the name that `gpusel bench` prints."""

"""Standard gene selectors. Each takes genes sorted by descending F statistic, and a panel size."""

from collections.abc import Callable

import numpy as np
from sklearn.feature_selection import RFE, f_classif
from sklearn.linear_model import LogisticRegression
from sklearn.svm import SVC

from gpusel_kernels.intrinsics import Array


def compute_f_statistics(X: Array, y: Array) -> Array:
    """A constant gene gets 0."""
    statistics: Array = np.nan_to_num(f_classif(X, y)[0])
    return statistics


def select_by_f_test(X: Array, y: Array, size: int) -> Array:
    return np.arange(size)


def select_by_mrmr(X: Array, y: Array, size: int) -> Array:
    """Maximises F divided by the mean absolute correlation with the selected genes."""
    relevance, redundancy, selected_genes = compute_f_statistics(X, y), np.zeros(X.shape[1]), [0]
    X = (X - X.mean(axis=0)) / (X.std(axis=0) + 1e-12)
    while len(selected_genes) < size:
        redundancy += np.abs(X.T @ X[:, selected_genes[-1]]) / len(X)
        scores = relevance / (redundancy / len(selected_genes) + 1e-3)
        scores[selected_genes] = -1
        selected_genes.append(int(scores.argmax()))
    return np.array(selected_genes)


def select_by_svm_rfe(X: Array, y: Array, size: int) -> Array:
    """Eliminates 20% of the genes in each step."""
    genes = np.arange(X.shape[1])
    while len(genes) > size:
        next_count = max(size, int(0.8 * len(genes)))
        rfe = RFE(SVC(kernel="linear"), n_features_to_select=next_count, step=len(genes))
        genes = genes[rfe.fit(X[:, genes], y).support_]
    return genes


def select_by_lasso(X: Array, y: Array, size: int) -> Array:
    """The largest coefficients at the strongest penalty that leaves `size` of them nonzero."""
    classes = np.unique(y)
    targets = [y == label for label in classes[int(len(classes) == 2) :]]
    for C in np.geomspace(0.02, 5, 25):
        model = LogisticRegression(
            l1_ratio=1, solver="liblinear", C=C, class_weight="balanced", random_state=0
        )
        weights = np.sum([np.abs(model.fit(X, target).coef_[0]) for target in targets], axis=0)
        if np.count_nonzero(weights) >= size:
            break
    return np.argsort(-weights, kind="stable")[:size]


SELECTORS: dict[str, Callable[[Array, Array, int], Array]] = {
    "F-test": select_by_f_test,
    "mRMR": select_by_mrmr,
    "SVM-RFE": select_by_svm_rfe,
    "Lasso": select_by_lasso,
}

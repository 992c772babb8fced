"""The SVM by scikit-learn or cuML: the library engine and the final fit."""

from typing import Any

import numpy as np

from gpusel.compute.devices import import_cuml_svc
from gpusel.config.settings import ModelSettings
from gpusel.models.base import FoldPredictions
from gpusel.models.fitted import PairwiseClassifier
from gpusel.models.library import Fold, LibraryEngine
from gpusel.models.problems import list_class_pairs
from gpusel.models.row_weights import compute_sample_weights
from gpusel_kernels.intrinsics import Array

TOLERANCE = 1e-4
CACHE_MIB = 200
"""scikit-learn's default. cuML's default is five times as large, for each thread."""


class LibrarySvm(LibraryEngine):
    """Fits each class pair separately, since cuML's multiclass SVC gives no pairwise decisions."""

    def predict_fold(self, fold: Fold, subsets: list[Array]) -> FoldPredictions:
        decisions = np.zeros((len(subsets), len(self._pairs), len(fold.test_indices)))
        for pair_index, pair in enumerate(self._pairs):
            rows = np.flatnonzero((fold.row_weights > 0) & np.isin(fold.labels, pair))
            signs = np.where(fold.labels[rows] == pair[1], 1, -1)
            if abs(signs.sum()) == len(rows):  # the training rows lack a class
                decisions[:, pair_index] = np.sign(signs.sum())
            else:
                decisions[:, pair_index] = self._predict_pair(fold, subsets, rows, signs)
        return FoldPredictions(decisions)

    def _predict_pair(
        self, fold: Fold, subsets: list[Array], rows: Array, signs: Array
    ) -> list[Array]:
        backend, weights, results = self.backend, fold.row_weights[rows], []
        y, sample_weight = backend.upload((signs > 0).astype(np.int32)), backend.upload(weights)
        for genes in subsets:
            X = fold.values[:, genes]
            svc = create_svc(
                self.model_settings, X[fold.training_indices], cuda=backend.xp is not np
            )
            X = X - np.median(X, axis=0)  # LIBSVM's float32 cache loses precision at large offsets
            svc.fit(backend.upload(X[rows]), y, sample_weight=sample_weight)
            decisions = backend.download(svc.decision_function(backend.upload(X))).ravel()
            if self.model_settings.class_weight:
                decisions += compute_bias_shift(decisions[rows], signs, weights)
            results.append(decisions[fold.test_indices])
        return results


def fit_svm(
    values: Array,
    labels: Array,
    class_names: Array,
    gene_indices: Array,
    model_settings: ModelSettings,
    seed: int,
) -> PairwiseClassifier:
    weights = compute_sample_weights(labels, class_names, model_settings)
    svc, pairs = create_svc(model_settings, values, cuda=False), list_class_pairs(len(class_names))
    dual_coefficients, bias = np.zeros((len(pairs), len(values))), np.zeros(len(pairs))
    for pair_index, pair in enumerate(pairs):
        rows = np.flatnonzero(np.isin(labels, pair))
        signs = np.where(labels[rows] == pair[1], 1, -1)
        svc.fit(values[rows], signs, sample_weight=weights[rows])
        dual_coefficients[pair_index, rows[svc.support_]] = svc.dual_coef_[0]
        bias_shift = compute_bias_shift(svc.decision_function(values[rows]), signs, weights[rows])
        bias[pair_index] = svc.intercept_[0] + bias_shift
    if model_settings.kernel == "linear":
        return PairwiseClassifier("linear", dual_coefficients @ values, bias)
    is_support = dual_coefficients.any(axis=0)
    return PairwiseClassifier(
        "rbf", dual_coefficients[:, is_support], bias, values[is_support], gamma=svc.gamma
    )


def create_svc(model_settings: ModelSettings, training_values: Array, *, cuda: bool) -> Any:
    """`training_values` has the rows of all classes, since LIBSVM's pairs share one gamma."""
    gamma = model_settings.gamma
    if gamma == "scale":
        gamma = 1 / float(training_values.shape[1] * training_values.var() or 1)
    parameters = {
        "C": model_settings.C,
        "kernel": model_settings.kernel,
        "gamma": gamma,
        "tol": TOLERANCE,
        "cache_size": CACHE_MIB,
    }
    if cuda:
        return import_cuml_svc()(**parameters, output_type="cupy")
    from sklearn.svm import SVC

    return SVC(**parameters, random_state=0)


def compute_bias_shift(decisions: Array, signs: Array, weights: Array) -> float:
    """If an interval of biases is optimal, the shift to its midpoint, and otherwise 0.

    LIBSVM aims for the midpoint, but rounding in class weights makes it return an endpoint.
    """
    order = np.argsort(signs - decisions)
    breakpoints = (signs - decisions)[order]
    slopes = weights[order].cumsum() / weights[signs > 0].sum() - 1
    flat_segments = np.flatnonzero(np.abs(slopes[:-1]) < 1e-9)
    if len(flat_segments) == 0:
        return 0.0
    return float(breakpoints[flat_segments[0]] + breakpoints[flat_segments[0] + 1]) / 2

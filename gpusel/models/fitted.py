"""Fitted classifiers. Predicting with a stored one needs NumPy only."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from gpusel.errors import InputError
from gpusel.models.elm.network import compute_hidden_layer
from gpusel.models.global_rng import isolate_global_generators
from gpusel.models.problems import list_class_pairs
from gpusel_kernels.intrinsics import Array
from gpusel_kernels.numerics.elementary import HUGE


@dataclass(frozen=True)
class PairwiseClassifier:
    """Each class pair's decision is `weights @ features + bias`, positive for its second class.

    The features are the genes for "linear", exp(-gamma |x - v|^2) for each row v of `basis` for
    "rbf", and sigmoid(basis @ x + offsets) for "elm".
    """

    kind: Literal["linear", "rbf", "elm"]
    weights: Array
    bias: Array
    basis: Array | None = None
    offsets: Array | None = None
    gamma: float | None = None

    def classify_samples(self, X: Array, class_names: Array) -> tuple[Array, Array]:
        """Returns decisions (pairs, samples), and labels (samples,) that index `class_names`."""
        decisions = self.weights @ self._compute_features(X).T + self.bias[:, None]
        return decisions, vote_labels(decisions, len(class_names))

    def _compute_features(self, X: Array) -> Array:
        if self.basis is not None and self.offsets is not None:
            return compute_hidden_layer(X, self.basis.T, self.offsets)
        if self.basis is not None and self.gamma is not None:
            squared_norms = (X * X).sum(axis=1)[:, None] + (self.basis * self.basis).sum(axis=1)
            squared_distances = np.maximum(squared_norms - 2 * X @ self.basis.T, 0)
            return np.asarray(np.exp(-self.gamma * squared_distances))
        return X


@dataclass(frozen=True)
class FittedEstimator:
    """A user's scikit-learn classifier, which cannot be stored as JSON."""

    estimator: Any
    seed: int

    def classify_samples(self, X: Array, class_names: Array) -> tuple[Array, Array]:
        """Returns decisions (pairs, samples), and labels (samples,) that index `class_names`."""
        estimator = self.estimator
        with isolate_global_generators(estimator, self.seed):
            predicted_names = estimator.predict(X)
            if not np.isin(predicted_names, class_names).all():
                raise InputError(
                    f"{estimator!r} is not a classifier: it predicts values that are not labels."
                )
            class_outputs = self._compute_class_outputs(X, predicted_names)
        outputs = np.full((len(class_names), len(X)), -HUGE)
        outputs[np.searchsorted(class_names, estimator.classes_)] = class_outputs.T
        first, second = np.transpose(list_class_pairs(len(class_names)))
        return outputs[second] - outputs[first], np.searchsorted(class_names, predicted_names)

    def _compute_class_outputs(self, X: Array, predicted_names: Array) -> Array:
        """(samples, classes in the training rows). A greater output favours its class."""
        estimator, class_names = self.estimator, self.estimator.classes_
        is_ovo = getattr(estimator, "decision_function_shape", None) == "ovo"
        if hasattr(estimator, "decision_function") and not (is_ovo and len(class_names) > 2):
            outputs = np.asarray(estimator.decision_function(X))
            return np.stack([0 * outputs, outputs], axis=1) if outputs.ndim == 1 else outputs
        if hasattr(estimator, "predict_proba"):
            return np.asarray(estimator.predict_proba(X))
        return np.asarray(predicted_names[:, None] == class_names, float)


def vote_labels(decisions: Array, class_count: int) -> Array:
    """The vote of `gpusel_kernels.metrics`, in NumPy, so that `predict` compiles nothing."""
    votes = np.zeros((class_count, decisions.shape[1]), np.int8)
    for is_second, (first, second) in zip(
        decisions >= 0, list_class_pairs(class_count), strict=True
    ):
        votes[first] += ~is_second
        votes[second] += is_second
    labels: Array = votes.argmax(axis=0)
    return labels

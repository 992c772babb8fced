"""The weight of each training row in a fit."""

import numpy as np

from gpusel.config.settings import ModelSettings
from gpusel.errors import InputError, format_names
from gpusel.models.problems import ProblemBatch
from gpusel_kernels.intrinsics import Array


def compute_fold_weights(problems: ProblemBatch, model_settings: ModelSettings) -> Array:
    """float64 (problems, folds, rows): the class weight times the row's training count."""
    return _compute_weights(
        problems.folds.training_counts, problems.labels, problems.class_names, model_settings
    )


def compute_sample_weights(
    labels: Array, class_names: Array, model_settings: ModelSettings
) -> Array:
    """float64 (samples,), for one fit on all samples."""
    training_counts = np.ones((1, 1, len(labels)), int)
    return _compute_weights(training_counts, labels[None], class_names, model_settings).ravel()


def _compute_weights(
    training_counts: Array, labels: Array, class_names: Array, model_settings: ModelSettings
) -> Array:
    weights, class_weight = training_counts.astype(np.float64), model_settings.class_weight
    if isinstance(class_weight, dict):
        names = class_names.tolist()
        if unknown_names := [name for name in class_weight if name not in names]:
            raise InputError(
                f"`class_weight` names {format_names(unknown_names)}, but the classes are "
                f"{format_names(names)}."
            )
        weights *= np.array([class_weight.get(name, 1.0) for name in names])[labels][:, None]
    elif class_weight == "balanced":
        # Sums of integers are exact, so this product does not depend on the batch's shape.
        class_sizes = weights @ (labels[:, :, None] == np.arange(len(class_names)))
        class_counts = np.count_nonzero(class_sizes, axis=2, keepdims=True)
        row_counts = class_sizes.sum(axis=2, keepdims=True)
        class_weights = row_counts / np.maximum(class_counts * class_sizes, 1)
        weights *= np.take_along_axis(class_weights, labels[:, None], axis=2)
    return weights

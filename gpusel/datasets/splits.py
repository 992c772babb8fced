"""Cross-validation splits: stratified, with each group's samples kept together."""

from numbers import Integral
from typing import Any

import numpy as np

from gpusel.compute.arrays import copy_to_host
from gpusel.config.settings import CrossValidationSettings
from gpusel.datasets.folds import Split
from gpusel.datasets.outcomes import count_labels
from gpusel.datasets.stratification import assign_folds, count_units
from gpusel.datasets.validation import encode_column
from gpusel.errors import InputError, emit_notice, format_count, format_names
from gpusel_kernels.intrinsics import Array


def make_splits(cv: Any, class_names: Array, labels: Array, groups: Any, seed: int) -> list[Split]:
    """`cv` is a number of folds, a scikit-learn splitter or a list of splits."""
    sample_count = len(labels)
    group_indices = None if groups is None else encode_column(groups, sample_count, "groups")[1]
    if isinstance(cv, Integral):
        batch_groups = None if group_indices is None else group_indices[None]
        settings = CrossValidationSettings(folds=int(cv), seed=seed)
        (folds,), (fold_count,) = draw_inner_folds(
            labels[None], batch_groups, class_names, settings
        )
        return [
            (np.flatnonzero(folds != fold), np.flatnonzero(folds == fold))
            for fold in range(fold_count)
        ]
    try:
        if hasattr(cv, "split"):
            host_groups = None if groups is None else copy_to_host(groups)
            cv = cv.split(np.zeros((sample_count, 1)), class_names[labels], host_groups)
        splits = [
            (_convert_rows(training, sample_count), _convert_rows(held_out, sample_count))
            for training, held_out in cv
        ]
    except (TypeError, ValueError, IndexError) as error:
        raise InputError(
            f"cv must be a number, a splitter or a list of (training, held-out) rows: {error}"
        ) from error
    _check_splits(splits, class_names, labels, group_indices)
    return splits


def draw_inner_folds(
    strata: Array, groups: Array | None, stratum_names: Array, settings: CrossValidationSettings
) -> tuple[Array, Array]:
    """The folds that score a subset, for `strata` and `groups` (sets, rows) padded with HIDDEN.

    Returns the fold that holds each row out, and each set's number of folds, none of them empty.
    """
    fold_counts = limit_fold_counts(strata, groups, stratum_names, settings.folds)
    folds = assign_folds(strata, groups, fold_counts, np.full(len(strata), settings.seed))[:, 0]
    if groups is None:
        return folds, fold_counts
    is_used = count_labels(folds, int(fold_counts.max())) > 0
    renumbered = np.take_along_axis(is_used.cumsum(axis=1) - 1, folds, axis=1)
    folds, fold_counts = np.where(folds < 0, folds, renumbered), is_used.sum(axis=1)
    totals = count_labels(strata, len(stratum_names))
    for fold in range(fold_counts.max()):
        held_out_counts = count_labels(np.where(folds == fold, strata, -1), len(stratum_names))
        is_trained = totals > held_out_counts
        if (has_single_class := is_trained.sum(axis=1) < 2).any():
            raise _make_single_class_error(
                fold + 1, stratum_names[is_trained[has_single_class.argmax()]]
            )
    return folds, fold_counts


def limit_fold_counts(
    strata: Array, groups: Array | None, names: Array, fold_count: int, *, is_outer: bool = False
) -> Array:
    """(sets,): `fold_count`, or fewer if a stratum has fewer samples or groups than that.

    With `is_outer`, each training set must be large enough for inner folds.
    """
    unit_counts = count_units(strata, groups, len(names))
    unit_counts = np.where(unit_counts > 0, unit_counts, np.iinfo(int).max)
    fold_counts: Array = np.minimum(unit_counts.min(axis=1), fold_count)
    index, stratum = np.unravel_index(unit_counts.argmin(), unit_counts.shape)
    size, min_fold_count = int(unit_counts[index, stratum]), int(fold_counts[index])
    unit_name = "sample" if groups is None else "group"
    cause = f"Class {format_names([names[stratum]])} has {format_count(size, unit_name)}"
    if is_outer and size - -(-size // min_fold_count) < 2:
        raise InputError(
            f"{cause}, too few for {fold_count} outer folds that each train on 2. Omit the class "
            "by naming it in `missing`, merge it with another, or pass `outer_folds=0` to search "
            "without a held-out estimate."
        )
    if size < 2:
        raise InputError(
            f"{cause}, and cross-validation needs 2. Remove it or merge it with another."
        )
    if size < fold_count:
        emit_notice(
            f"{cause}, so {size} {'outer ' * is_outer}folds are used instead of {fold_count}."
        )
    return fold_counts


def _convert_rows(index: Any, sample_count: int) -> Array:
    rows = np.arange(sample_count)[copy_to_host(index)] if len(index) else np.empty(0, int)
    if rows.ndim != 1:
        raise ValueError("rows must be a flat list")
    return rows


def _make_single_class_error(fold_number: int, class_names: Array) -> InputError:
    return InputError(
        f"Fold {fold_number} would train on class {format_names(class_names)} alone. "
        "Use other folds."
    )


def _check_splits(
    splits: list[Split], class_names: Array, labels: Array, groups: Array | None
) -> None:
    if not splits:
        raise InputError("cv gave no splits.")
    for number, (training, held_out) in enumerate(splits, 1):
        if len(held_out) == 0 or len(training) == 0:
            raise InputError(f"Fold {number} needs both training and held-out samples.")
        if (labels[training] == labels[training[0]]).all():
            raise _make_single_class_error(number, class_names[labels[training[:1]]])
        if np.isin(held_out, training).any():
            raise InputError(f"Fold {number} trains on samples that it also holds out.")
        if groups is not None and np.isin(groups[held_out], groups[training]).any():
            raise InputError(
                f"Fold {number} splits a group between training and held-out samples. "
                "Pass `cv` as a number, or use a splitter that respects groups."
            )

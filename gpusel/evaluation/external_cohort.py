"""Applies a fitted panel to samples outside the training data, and scores its predictions."""

from os import PathLike
from typing import Any

import numpy as np

from gpusel.datasets.dataset import Dataset
from gpusel.errors import InputError, format_names
from gpusel.evaluation import statistics
from gpusel.readers import read_dataset
from gpusel.selection.predictor import Predictions, Predictor
from gpusel_kernels.intrinsics import Array

MIN_GENES_TO_IDENTIFY_SAMPLE = 20
"""With fewer genes, two samples may be equal by chance, so their names must match too."""


def classify_with_saved_panel(
    run_directory: str | PathLike[str],
    data: Any,
    *,
    rescale: bool,
    check_scale: bool,
    **read_options: Any,
) -> Predictions:
    """If `data` is a path, it is read with `read_options`, and unlabelled samples are kept."""
    predictor = Predictor.load(run_directory)
    if isinstance(data, str | PathLike):
        data = read_dataset(data, keep_unlabelled=True, known_genes=predictor.genes, **read_options)
    return predictor.classify(data, rescale=rescale, check_scale=check_scale)


def encode_true_labels(cohort: Dataset, classes: Array) -> Array:
    """Each sample's index into `classes`. Labels are compared as case-insensitive text."""
    cohort_name = _get_cohort_name(cohort)
    if cohort.y is None:
        raise InputError(f"{cohort_name} has no labels to test against.")
    class_names = [str(name) for name in classes]
    index_by_name = {_normalize_label(name): index for index, name in enumerate(class_names)}
    index_by_name |= {name: index for index, name in enumerate(class_names)}  # exact matches win
    labels = [str(label) for label in cohort.y]
    keys = [label if label in index_by_name else _normalize_label(label) for label in labels]
    if unknown_labels := {
        label for label, key in zip(labels, keys, strict=True) if key not in index_by_name
    }:
        raise InputError(
            f"{cohort_name} has the labels {format_names(sorted(unknown_labels))}, but the "
            f"classes are {format_names(class_names)}."
        )
    return np.array([index_by_name[key] for key in keys])


def score_predictions(predictions: Predictions) -> dict[str, Any]:
    """The metrics of `test` in `result.json`, against the labels of the predicted cohort."""
    true_labels = encode_true_labels(predictions.dataset, predictions.classes)
    class_names = [str(name) for name in predictions.classes]
    class_count = len(class_names)
    confusion = statistics.compute_confusion_matrix(true_labels, predictions.labels, class_count)
    recall_intervals = {
        name: statistics.compute_binomial_interval(confusion[label, label], confusion[label].sum())
        for label, name in enumerate(class_names)
        if confusion[label].any()
    }
    scores = {
        "samples": len(true_labels),
        **statistics.summarize_confusion_matrix(confusion, class_names),
        "recall_intervals": recall_intervals,
        "auc": statistics.compute_auc(true_labels, predictions.decisions, class_count),
    }
    if len(recall_intervals) < class_count:  # a mean over only some classes would be misleading
        scores["balanced_accuracy"] = None
    return scores


def check_disjoint(cohort: Dataset, training_data: Dataset) -> None:
    """Rejects a test cohort that has samples or groups in common with the training data."""
    cohort_name = _get_cohort_name(cohort)
    if not (common_genes := sorted(set(cohort.genes) & set(training_data.genes))):
        raise InputError(
            f"{cohort_name} has none of the training data's genes, which are named like "
            f"{format_names(training_data.genes[:3])}."
        )
    training_hashes = set(_hash_samples(training_data, common_genes))
    if duplicates := [
        name
        for name, digest in zip(cohort.samples, _hash_samples(cohort, common_genes), strict=True)
        if digest in training_hashes
    ]:
        raise InputError(
            f"{cohort_name} contains samples of the training data: {format_names(duplicates)}. "
            "Remove them."
        )
    if common_groups := sorted(_get_group_names(cohort) & _get_group_names(training_data)):
        raise InputError(
            f"{cohort_name} shares groups with the training data: {format_names(common_groups)}. "
            "Remove those patients, or rename them if they are different patients."
        )


def _get_cohort_name(cohort: Dataset) -> str:
    return cohort.source or "The test cohort"


def _get_group_names(dataset: Dataset) -> set[str]:
    return set() if dataset.groups is None else set(map(str, dataset.groups))


def _normalize_label(label: str) -> str:
    return label.casefold().removesuffix(".0")


def _hash_samples(dataset: Dataset, genes: list[str]) -> list[int]:
    columns = dataset.get_gene_indices(genes)
    include_names = len(genes) < MIN_GENES_TO_IDENTIFY_SAMPLE
    return [
        hash((name if include_names else "", row[columns].tobytes()))
        for name, row in zip(dataset.samples, dataset.X, strict=True)
    ]

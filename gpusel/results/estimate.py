"""Aggregates the outer splits into the `estimate` of `result.json`."""

from collections.abc import Iterable, Sequence
from statistics import fmean
from typing import Any

import numpy as np

from gpusel.datasets.stratification import count_units
from gpusel.evaluation import statistics
from gpusel.evaluation.fold_evaluation import FoldPredictions
from gpusel.evaluation.resampling import OuterSplit
from gpusel.evaluation.stability import compute_gene_frequencies, compute_stability
from gpusel.selection.selection_data import SelectionData


def summarize_outer_splits(
    data: SelectionData, splits: Sequence[OuterSplit], predictions: Sequence[FoldPredictions]
) -> dict[str, Any]:
    class_names = [str(name) for name in data.outcome.class_names]
    class_count, fold_count = len(class_names), max(split.fold for split in splits)
    unit_counts = count_units(*data.get_strata(data.stack_all_samples()), class_count)[0]
    true_labels = [split.held_out_outcomes for split in splits]

    def summarize_labels(labels_by_split: Iterable[list[int]]) -> dict[str, Any]:
        confusions = np.array(
            [
                statistics.compute_confusion_matrix(expected, np.array(predicted), class_count)
                for expected, predicted in zip(true_labels, labels_by_split, strict=True)
            ]
        )
        interval = statistics.compute_balanced_accuracy_interval(
            confusions, fold_count, unit_counts
        )
        summary = statistics.summarize_confusion_matrix(confusions.sum(axis=0), class_names)
        return summary | {"interval": interval}

    def summarize_alternative(labels_by_split: Iterable[list[int]]) -> dict[str, Any]:
        summary = summarize_labels(labels_by_split)
        return {key: summary[key] for key in ("balanced_accuracy", "interval", "accuracy")}

    aucs = [
        statistics.compute_auc(labels, np.array(fold["decisions"]), class_count)
        for labels, fold in zip(true_labels, predictions, strict=True)
    ]
    defined_aucs = [auc for auc in aucs if auc is not None]
    panels = [data.get_gene_names(fold["genes"]) for fold in predictions]
    curves = [fold["by_size"] for fold in predictions]
    return summarize_labels(fold["labels"] for fold in predictions) | {
        "auc": fmean(defined_aucs) if defined_aucs else None,
        "chance": 1 / class_count,
        "folds": fold_count,
        "repeats": max(split.repeat for split in splits),
        "baselines": {
            key: summarize_alternative(fold["baselines"][key] for fold in predictions)
            for key in ("majority", "f_test", "all_genes")
        },
        # A split whose panel is smaller than a size counts with its whole panel.
        "by_size": [
            {"genes": size} | summarize_alternative(curve[:size][-1] for curve in curves)
            for size in range(1, max(map(len, curves)) + 1)
        ],
        "by_variant": [
            summarize_alternative(labels)
            for labels in zip(*(fold["by_variant"] for fold in predictions), strict=True)
        ],
        "stability": compute_stability(panels, len(data.candidate_indices)),
        "gene_frequency": compute_gene_frequencies(panels),
        "splits": [
            {
                "repeat": split.repeat,
                "fold": split.fold,
                "genes": genes,
                "held_out": split.held_out_indices.tolist(),
                "predicted": fold["labels"],
                "decisions": np.round(fold["decisions"], 6).tolist(),
            }
            for split, fold, genes in zip(splits, predictions, panels, strict=True)
        ],
    }

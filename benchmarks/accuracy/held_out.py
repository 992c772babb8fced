"""Held-out balanced accuracy of the default method and of standard selectors, on the same splits.

The splits are RepeatedStratifiedKFold(n_splits=5, n_repeats=4, random_state=SEED), and a figure is
the mean over the 20, in percent. Every selector is followed by the same SVM (C = 0.1, balanced
weights) on rank-normal scores, all fitted on the training rows.
"""

import argparse
import warnings
from collections import defaultdict
from typing import Any

import numpy as np
from scipy.stats import norm, rankdata
from sklearn.impute import SimpleImputer
from sklearn.metrics import balanced_accuracy_score
from sklearn.model_selection import RepeatedStratifiedKFold
from sklearn.svm import SVC

import gpusel
from benchmarks.accuracy.peer_selectors import SELECTORS, compute_f_statistics
from benchmarks.datasets import DATA_HELP, load_datasets
from benchmarks.tables import print_table
from gpusel_kernels.intrinsics import Array

PANEL_SIZES = (5, 10)
POOL_SIZE = 1000
FOLD_COUNT, REPEAT_COUNT = 5, 4


def evaluate_consensus(data: gpusel.Dataset, seed: int, **options: Any) -> float:
    result = gpusel.run(
        data, seed=seed, outer_folds=FOLD_COUNT, outer_repeats=REPEAT_COUNT, **options
    )
    scores = [
        balanced_accuracy_score(fold["class"], fold["predicted"])
        for _, fold in result.predictions.groupby(["repeat", "fold"])
    ]
    return float(np.mean(scores))


def scale_rank_normal(X: Array, training_indices: Array) -> Array:
    """The normal scores of the training rows' ranks, interpolated for the other rows."""
    values: Array = (
        SimpleImputer(strategy="median", keep_empty_features=True)
        .fit(X[training_indices])
        .transform(X)
    )
    knots = np.sort(values[training_indices], axis=0)
    scores = norm.ppf((rankdata(knots, axis=0) - 0.5) / len(knots))
    for gene_values, gene_knots, gene_scores in zip(values.T, knots.T, scores.T, strict=True):
        gene_values[:] = np.interp(gene_values, gene_knots, gene_scores)
    return values


def evaluate_peers(data: gpusel.Dataset, seed: int) -> dict[str, float]:
    assert data.y is not None
    y, scores, svm = data.y, defaultdict(list), SVC(kernel="linear", C=0.1, class_weight="balanced")
    splitter = RepeatedStratifiedKFold(
        n_splits=FOLD_COUNT, n_repeats=REPEAT_COUNT, random_state=seed
    )
    for train, test in splitter.split(y, y):
        X = scale_rank_normal(data.X, train)
        X_train, X_test = X[train], X[test]
        pool = np.argsort(-compute_f_statistics(X_train, y[train]), kind="stable")[:POOL_SIZE]
        panels = {
            f"{name}, {size}": pool[select_genes(X_train[:, pool], y[train], size)]
            for size in PANEL_SIZES
            for name, select_genes in SELECTORS.items()
        }
        for name, genes in (panels | {"All genes": np.arange(X.shape[1])}).items():
            predicted_labels = svm.fit(X_train[:, genes], y[train]).predict(X_test[:, genes])
            scores[name].append(balanced_accuracy_score(y[test], predicted_labels))
    return {name: float(np.mean(split_scores)) for name, split_scores in scores.items()}


def evaluate_selectors(data: gpusel.Dataset, seed: int, *, with_peers: bool) -> dict[str, float]:
    scores = {
        f"consensus, {size}": evaluate_consensus(data, seed, n_genes=size) for size in PANEL_SIZES
    }
    scores["consensus, default"] = evaluate_consensus(data, seed)
    return scores | evaluate_peers(data, seed) if with_peers else scores


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", nargs="+", help=DATA_HELP)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--no-peers", action="store_true")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    datasets = load_datasets(options.data)
    columns = [
        evaluate_selectors(data, options.seed, with_peers=not options.no_peers)
        for data in datasets.values()
    ]
    rows = []
    for name in columns[0]:
        scores = [column[name] for column in columns]
        scores.append(float(np.mean(scores)))
        rows.append([name, *(f"{100 * score:.1f}" for score in scores)])
    print_table(["Selector, genes", *datasets, "Mean"], rows)


if __name__ == "__main__":
    main()

"""Compares gpusel's out-of-fold labels with those of scikit-learn's SVC at tol=1e-6.

Each data set is used whole, and downsampled to equal class sizes.
"""

import argparse
import warnings
from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import product

import numpy as np
from joblib import Parallel, delayed
from sklearn.exceptions import ConvergenceWarning
from sklearn.svm import SVC

import gpusel
from benchmarks.datasets import DATA_HELP, load_datasets
from benchmarks.tables import Row, print_table
from gpusel.benchmarking.comparison import build_benchmark_problem, draw_random_masks
from gpusel.errors import format_count
from gpusel_kernels.intrinsics import Array

NEAR_TIE_TOLERANCE = 1e-3
SUBSET_SIZES = (1, 2, 4, 12, 30, 60, 300, 3000)
C_VALUES = (0.01, 1.0, 100.0)
MAX_ITERATIONS = 100_000_000
"""LIBSVM may not terminate where w = 0. The labels of its unconverged fits are counted too."""


def iterate_problems(sources: list[str]) -> Iterator[tuple[str, Array, Array]]:
    for name, data in load_datasets(sources).items():
        problem = build_benchmark_problem(data)
        X, y = problem.X, problem.y
        yield name, X, y
        class_size = np.bincount(y).min() // 10 * 10
        rows = np.concatenate([np.flatnonzero(y == label)[:class_size] for label in np.unique(y)])
        yield f"{name}, balanced", X[rows], y[rows]


def compare_labels(
    X: Array, y: Array, kernel: str, C: float, masks: Array, device: str
) -> Counter[str]:
    warnings.simplefilter("ignore", ConvergenceWarning)
    scorer = gpusel.SubsetScorer(X, y, kernel=kernel, C=C, device=device, n_jobs=1)
    peer = SVC(kernel=kernel, C=C, tol=1e-6, decision_function_shape="ovo", max_iter=MAX_ITERATIONS)
    counts = Counter[str]()
    for mask, predicted_labels in zip(masks, scorer.predict(masks), strict=True):
        values = X[:, mask]
        for train, test in scorer.splits:
            peer.fit(values[train], y[train])
            decisions = peer.decision_function(values[test]).reshape(len(test), -1)
            is_near_tie = (np.abs(decisions) < NEAR_TIE_TOLERANCE).any(axis=1)
            is_mismatch = peer.predict(values[test]) != predicted_labels[test]
            counts["labels"] += len(test)
            counts["near_ties"] += is_near_tie.sum()
            counts["mismatches"] += (is_mismatch & ~is_near_tie).sum()
            counts["unconverged_fits"] += peer.fit_status_
    return counts


def format_row(name: str, counts: Counter[str]) -> Row:
    label_count, near_tie_count = counts["labels"], counts["near_ties"]
    agreement = 1 - counts["mismatches"] / (label_count - near_tie_count)
    figures = f"{label_count:,}", f"{near_tie_count / label_count:.2%}", f"{agreement:.3%}"
    return name, *figures, counts["unconverged_fits"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", nargs="+", help=DATA_HELP)
    parser.add_argument("--subsets", type=int, default=4, help="subsets of each size")
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--jobs", type=int, default=-1)
    options = parser.parse_args()
    group_names, jobs = [], []
    for (name, X, y), kernel, C, size in product(
        iterate_problems(options.data), ("linear", "rbf"), C_VALUES, SUBSET_SIZES
    ):
        masks = draw_random_masks(options.subsets, X.shape[1], min(size, X.shape[1]), seed=size)
        size_name = format_count(size, "gene") + " or all" * (size == SUBSET_SIZES[-1])
        group_names.append(("All", name, f"{kernel}, C = {C:g}", size_name))
        jobs.append(delayed(compare_labels)(X, y, kernel, C, masks, options.device))
    totals: defaultdict[tuple[int, str], Counter[str]] = defaultdict(Counter)
    for names, counts in zip(group_names, Parallel(options.jobs)(jobs), strict=True):
        for group in enumerate(names):
            totals[group] += counts
    print_table(
        ["Cases", "Labels", "Near-ties", "Agreement without near-ties", "Unconverged LIBSVM fits"],
        (format_row(group[1], totals[group]) for group in sorted(totals, key=lambda key: key[0])),
    )


if __name__ == "__main__":
    main()

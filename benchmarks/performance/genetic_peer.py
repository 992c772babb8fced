"""Compares the paper's search with sklearn-genetic-opt, end to end, on one thread each.

Both use the same z-scores, linear SVM and 10 folds, and 40 x 100 evaluations. Each searches the
training rows of a few outer folds, and its genes are then evaluated on the held-out rows.
Requires `pip install sklearn-genetic-opt`.
"""

import argparse
import random
import warnings
from collections.abc import Callable
from functools import partial

import numpy as np
from sklearn.metrics import balanced_accuracy_score
from sklearn.model_selection import StratifiedKFold
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from threadpoolctl import threadpool_limits

import gpusel
from benchmarks.datasets import load_dataset
from benchmarks.tables import Row, print_table
from gpusel.benchmarking.comparison import time_call
from gpusel_kernels.intrinsics import Array

POPULATION_SIZE = 40


def select_with_gpusel(X: Array, y: Array, generation_count: int, method: str) -> Array:
    result = gpusel.run(
        X, y, method=method, generations=generation_count, outer_folds=0, device="cpu", jobs=1
    )
    return np.array([int(gene) - 1 for gene in result.genes])  # default names count from 1


def select_with_sklearn_genetic(X: Array, y: Array, generation_count: int) -> Array:
    """It evaluates 40 individuals in its first generation, and 80 in each later one."""
    from sklearn_genetic import GAFeatureSelectionCV

    random.seed(0)
    search = GAFeatureSelectionCV(
        SVC(kernel="linear"),
        StratifiedKFold(10, shuffle=True, random_state=0),
        population_size=POPULATION_SIZE,
        generations=generation_count // 2,
        verbose=False,
    )
    return np.flatnonzero(search.fit(X, y).support_)


def measure_selector(
    data: gpusel.Dataset, select_genes: Callable[[Array, Array], Array], split_count: int
) -> Row:
    """The mean seconds, panel size and held-out balanced accuracy over the outer folds."""
    assert data.y is not None
    y, rows = data.y, []
    splits = list(StratifiedKFold(5, shuffle=True, random_state=0).split(data.X, y))
    for train, test in splits[:split_count]:
        X = StandardScaler().fit(data.X[train]).transform(data.X)
        with threadpool_limits(1):
            seconds, genes = time_call(partial(select_genes, X[train], y[train]))
        svm = SVC(kernel="linear").fit(X[train][:, genes], y[train])
        score = balanced_accuracy_score(y[test], svm.predict(X[test][:, genes]))
        rows.append((seconds, len(genes), score))
    mean_seconds, mean_size, mean_score = np.mean(rows, axis=0)
    return f"{mean_seconds:.3g}", f"{mean_size:,.0f}", f"{mean_score:.1%}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data")
    parser.add_argument("--splits", type=int, default=5, help="how many of 5 outer folds to run")
    parser.add_argument("--generations", type=int, default=100)
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    data, count = load_dataset(options.data), options.generations
    assert data.y is not None
    select_with_gpusel(data.X, data.y, count, "gpso")  # compiles the kernels
    selectors: dict[str, Callable[[Array, Array], Array]] = {
        "gpusel, `gpso`": partial(select_with_gpusel, generation_count=count, method="gpso"),
        "gpusel, `ga`": partial(select_with_gpusel, generation_count=count, method="ga"),
        "sklearn-genetic-opt": partial(select_with_sklearn_genetic, generation_count=count),
    }
    print_table(
        ["Search", "Seconds", "Genes", "Held-out balanced accuracy"],
        (
            (name, *measure_selector(data, select_genes, options.splits))
            for name, select_genes in selectors.items()
        ),
    )


if __name__ == "__main__":
    main()

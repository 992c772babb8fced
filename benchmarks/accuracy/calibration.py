"""Permutes a data set's labels, and measures whether the held-out estimate is at chance level."""

import argparse
import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np

import gpusel
from benchmarks.datasets import load_dataset
from benchmarks.tables import Row, print_table

SHORT_SEARCH_OPTIONS: dict[str, Any] = {
    "method": "gpso",
    "pool": 20,
    "n_genes": 5,
    "particles": 8,
    "generations": 4,
}
SHORT_SEARCHES_PER_SHUFFLE = 10


def run_on_shuffled_labels(
    data: gpusel.Dataset, shuffle_count: int, **options: Any
) -> list[gpusel.Result]:
    assert data.y is not None
    return [
        gpusel.run(data.X, np.random.default_rng(seed).permutation(data.y), seed=seed, **options)
        for seed in range(shuffle_count)
    ]


def summarize_results(results: Sequence[gpusel.Result]) -> Row:
    """The count, the mean search score and estimate, the coverage and the false-positive rate."""
    rows = []
    for result in results:
        estimate = result.estimate
        assert estimate is not None
        lower_bound, upper_bound = estimate["interval"]
        covers_chance = lower_bound <= estimate["chance"] <= upper_bound
        scores = result.search_score, estimate["balanced_accuracy"]
        rows.append((*scores, covers_chance, bool(result.better_than_chance)))
    return len(results), *(f"{mean:.1%}" for mean in np.mean(rows, axis=0))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data")
    parser.add_argument(
        "--shuffles", type=int, default=20, help="for consensus; gpso gets ten times as many"
    )
    options = parser.parse_args()
    warnings.simplefilter("ignore", gpusel.Notice)
    data, shuffle_count = load_dataset(options.data), options.shuffles
    cases = {
        "`gpso`, 4 generations, 20 genes": (
            SHORT_SEARCHES_PER_SHUFFLE * shuffle_count,
            SHORT_SEARCH_OPTIONS,
        ),
        "`consensus`": (shuffle_count, {}),
    }
    print_table(
        ["Method", "Shuffles", "Search score", "Estimate", "Interval coverage", "False positives"],
        (
            (name, *summarize_results(run_on_shuffled_labels(data, count, **run_options)))
            for name, (count, run_options) in cases.items()
        ),
    )


if __name__ == "__main__":
    main()

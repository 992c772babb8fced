"""Evaluations per second through `SubsetScorer.score`, on the GPU and on all the CPU's cores."""

import argparse
from collections.abc import Iterator
from functools import partial
from statistics import median
from typing import Any

import numpy as np

import gpusel
from benchmarks.datasets import load_dataset
from benchmarks.gpu.rows import print_row, report_errors
from benchmarks.gpu.timing import draw_indices, measure_rate
from gpusel.benchmarking.comparison import MAX_MASK_BYTES, build_benchmark_problem, time_call

LARGE_CASES = {"500x2000": (4, 12, 1000), "5000x2000": (4, 12)}


def measure_mask_rates(scorer: gpusel.SubsetScorer, gene_count: int, size: int) -> dict[str, int]:
    indices = draw_indices(MAX_MASK_BYTES // gene_count, gene_count, size)
    masks = np.zeros((len(indices), gene_count), bool)
    np.put_along_axis(masks, indices, True, axis=1)
    inputs = {"host_masks": masks, "gpu_masks": scorer.device.get_backend().upload(masks)}
    return {
        name: round(
            len(masks) / median(time_call(partial(scorer.score, subsets))[0] for _ in range(3))
        )
        for name, subsets in inputs.items()
    }


def measure_case(
    data: gpusel.Dataset, classifier: str, sizes: tuple[int, ...], seconds: float, **options: Any
) -> Iterator[dict[str, Any]]:
    problem = build_benchmark_problem(data, classifier)
    scorers = {
        name: gpusel.SubsetScorer(
            problem.X, problem.y, classifier=classifier, cv=problem.splits, device=name, **options
        )
        for name in ("cuda", "cpu")
    }
    for size in sizes:
        row = {"data": data.source, "classifier": classifier, "genes": size} | options
        subsets = draw_indices(max(4, 50_000 // len(problem.y)), problem.gene_count, size)
        on_gpu, on_cpu = (scorer.predict(subsets) for scorer in scorers.values())
        row["agreement"] = float(np.mean(on_gpu == on_cpu))
        for name, scorer in scorers.items():
            row[name] = round(measure_rate(scorer, problem.gene_count, size, seconds)[0])
        if (classifier, size, options) == ("svm", 4, {}):
            row |= measure_mask_rates(scorers["cuda"], problem.gene_count, size)
        yield row


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", nargs="?", default="62x2000", help="a file, or a synthetic shape")
    parser.add_argument("--seconds", type=float, default=0.15, help="the duration of a timed call")
    options = parser.parse_args()
    data, seconds = load_dataset(options.data), options.seconds
    cases = [
        measure_case(data, "svm", (4, 8, 12, 16, 30, len(data.genes) // 2), seconds),
        measure_case(data, "svm", (7,), seconds, kernel="rbf"),
        measure_case(data, "elm", (1, 7), seconds),
        *(
            measure_case(load_dataset(name), "svm", sizes, seconds)
            for name, sizes in LARGE_CASES.items()
        ),
    ]
    for index, rows in enumerate(cases):
        with report_errors(index):
            for row in rows:
                print_row(row)


if __name__ == "__main__":
    main()

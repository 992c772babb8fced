"""Times gpusel and its peers in one run, on one thread each.

Scoring: distinct random subsets through `SubsetScorer.score`, against the fastest LIBSVM loop.
Search: the paper's whole search through `gpusel.run`, against calls of `cross_val_predict`.
"""

import argparse
from collections.abc import Callable, Iterator
from functools import partial
from statistics import geometric_mean, median
from typing import Any
from unittest.mock import patch

import gpusel
from benchmarks.datasets import DATA_HELP, load_datasets
from benchmarks.performance.reference_cost import time_scikit_learn_call
from benchmarks.tables import Row, print_table
from gpusel.benchmarking.comparison import (
    build_benchmark_problem,
    compare_with_peer,
    list_default_sizes,
    time_call,
)
from gpusel.config.settings import ComputeSettings
from gpusel_kernels.backends.numba import NumbaBackend

PEER_CALL_COUNT = 40
ROUND_COUNT = 5
BATCH_RUN_COUNT = 100


def measure_scoring(
    datasets: dict[str, gpusel.Dataset], sizes: list[int] | None, seconds: float
) -> Iterator[Row]:
    """One row for each data set, then the mean speedup over those that use `gram_libsvm`."""
    speedups, compute = [], ComputeSettings(device="cpu", jobs=1)
    for name, data in datasets.items():
        problem = build_benchmark_problem(data)
        subset_sizes = sizes or list_default_sizes(problem.gene_count)
        timings = list(compare_with_peer(problem, subset_sizes, compute, seconds))
        description = f"{len(problem.y):,} x {problem.gene_count:,}"
        if timings[0].peer_name == "gram_libsvm":
            speedups.append([timing.speedup for timing in timings])
        else:
            description += f", against {timings[0].peer_name}"
        yield (
            f"{name} ({description})",
            *(f"{timing.speedup:.1f}x ({timing.seconds * 1e6:,.0f} µs)" for timing in timings),
            f"{min(timing.label_agreement for timing in timings):.2%}",
        )
    means = (f"{geometric_mean(column):.1f}x" for column in zip(*speedups, strict=False))
    yield "Geometric mean", *means, ""


def measure_solver_fraction(time_search: Callable[[], float]) -> float:
    """The fraction of a search's time that the solver kernels take."""
    launch_seconds, launch = [], NumbaBackend.launch

    def time_launch(*arguments: Any) -> None:
        launch_seconds.append(time_call(partial(launch, *arguments))[0])

    with patch.object(NumbaBackend, "launch", time_launch):
        total_seconds = time_search()
    return sum(launch_seconds) / total_seconds


def measure_search(name: str, data: gpusel.Dataset) -> Row:
    problem = build_benchmark_problem(data)
    run_search = partial(gpusel.run, data, method="gpso", outer_folds=0, device="cpu")

    def time_search(run_count: int, seed: int = 0, thread_count: int = 1) -> float:
        return time_call(partial(run_search, runs=run_count, seed=seed, jobs=thread_count))[0]

    time_search(BATCH_RUN_COUNT // 5)  # compiles the kernels
    rounds = [
        (time_search(1, seed), time_scikit_learn_call(problem, PEER_CALL_COUNT))
        for seed in range(ROUND_COUNT)
    ]
    run_seconds, call_seconds = map(median, zip(*rounds, strict=True))
    batch_seconds = time_search(BATCH_RUN_COUNT)
    return (
        name,
        f"{run_seconds:.3f} s",
        f"{PEER_CALL_COUNT * call_seconds:.3f} s",
        f"{run_seconds / call_seconds:.1f} calls",
        f"{batch_seconds:.2f} s",
        f"{measure_solver_fraction(partial(time_search, BATCH_RUN_COUNT)):.0%}",
        f"{batch_seconds / time_search(BATCH_RUN_COUNT, thread_count=2):.2f}x",
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", nargs="+", help=DATA_HELP)
    parser.add_argument("--seconds", type=float, default=2.0, help="the time for each figure")
    parser.add_argument("--genes", type=int, nargs="+", help="the subset sizes to score")
    parser.add_argument("--no-search", action="store_true")
    options = parser.parse_args()
    datasets = load_datasets(options.data)
    size_names = [f"{size:,} genes" for size in options.genes or (4, 12, 30)]
    size_names += [] if options.genes else ["Half the genes"]
    print_table(
        ["Data", *size_names, "Label agreement"],
        measure_scoring(datasets, options.genes, options.seconds),
    )
    if not options.no_search:
        run_columns = ["1 run", f"{PEER_CALL_COUNT} calls", "Relative cost"]
        print_table(
            ["Data", *run_columns, f"{BATCH_RUN_COUNT} runs", "In solvers", "2 threads"],
            (measure_search(name, data) for name, data in datasets.items()),
        )


if __name__ == "__main__":
    main()

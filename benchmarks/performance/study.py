"""Times a default study on two threads, with and without permutations."""

import argparse
import warnings
from collections.abc import Iterator, Sequence
from functools import partial

import gpusel
from benchmarks.datasets import load_dataset
from benchmarks.performance.reference_cost import time_scikit_learn_call
from benchmarks.tables import Row, print_table
from gpusel.benchmarking.comparison import build_benchmark_problem, time_call

PEER_CALL_COUNT = 100


def measure_studies(data: gpusel.Dataset, permutation_counts: Sequence[int]) -> Iterator[Row]:
    call_seconds = time_scikit_learn_call(build_benchmark_problem(data), PEER_CALL_COUNT)
    run_study = partial(gpusel.run, data, device="cpu", jobs=2)
    run_study()  # compiles the kernels
    for count in permutation_counts:
        seconds, _ = time_call(partial(run_study, permutations=count))
        yield count, f"{seconds:.2f}", f"{seconds / call_seconds:,.0f}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data")
    parser.add_argument("--permutations", type=int, nargs="+", default=[0, 10, 40])
    options = parser.parse_args()
    warnings.simplefilter("ignore", gpusel.Notice)
    print_table(
        ["Permutations", "Seconds", "Calls of `scikit_learn`"],
        measure_studies(load_dataset(options.data), options.permutations),
    )


if __name__ == "__main__":
    main()

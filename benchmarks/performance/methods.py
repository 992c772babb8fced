"""Times the ELM, SC-IPSO and exhaustive search, each with its peer in the same run."""

import argparse
from functools import partial
from statistics import median

import numpy as np
from threadpoolctl import threadpool_limits

import gpusel
from benchmarks.datasets import DATA_HELP, load_datasets
from benchmarks.performance.reference_cost import time_scikit_learn_call
from benchmarks.tables import print_table
from gpusel.benchmarking.comparison import build_benchmark_problem, draw_random_masks, time_call
from gpusel.benchmarking.peers import predict_with_pinv_elm

ELM_SUBSET_SIZES = (1, 2, 3, 7, 20, 50)
ROUND_COUNT = 3
MAX_RANDOM_PAIRS = 100_000


def measure_elm(data: gpusel.Dataset, size: int, subset_count: int) -> str:
    """The speedup, the time per subset, and the label agreement with `numpy.linalg.pinv`."""
    problem = build_benchmark_problem(data, "elm")
    X, y, masks = problem.X, problem.y, draw_random_masks(subset_count, problem.gene_count, size)
    native, library = (
        gpusel.SubsetScorer(X, y, classifier="elm", cv=5, engine=engine, device="cpu", n_jobs=1)
        for engine in ("native", "library")
    )
    peer_masks = masks[: max(1, subset_count // 10)]
    agreement = np.mean(native.predict(peer_masks) == library.predict(peer_masks))
    peer_subsets = np.array([np.flatnonzero(mask) for mask in peer_masks])
    run_peer = partial(predict_with_pinv_elm, X, y, peer_subsets, problem.splits)
    rounds = [
        (
            time_call(partial(native.score, masks))[0] / len(masks),
            time_call(run_peer)[0] / len(peer_masks),
        )
        for _ in range(ROUND_COUNT)
    ]
    seconds, peer_seconds = map(median, zip(*rounds, strict=True))
    return f"{peer_seconds / seconds:.0f}x ({seconds * 1e6:,.1f} µs), {agreement:.3%}"


def measure_sc_ipso(data: gpusel.Dataset, run_count: int) -> str:
    call_seconds = time_scikit_learn_call(build_benchmark_problem(data), run_count // 5 + 1)
    run_search = partial(
        gpusel.run, data, method="sc-ipso", n_genes=3, device="cpu", jobs=2, outer_folds=0
    )
    run_search()  # compiles the kernels
    seconds, _ = time_call(partial(run_search, runs=run_count))
    return f"{seconds:.2f} s, or {seconds / call_seconds:,.0f} calls"


def measure_all_pairs(data: gpusel.Dataset, classifier: str, pool_size: int) -> str:
    """Pairs per second on one thread, and relative to the scorer on random pairs of the pool."""
    run_search = partial(
        gpusel.run, data, method="exhaustive", classifier=classifier, n_genes=2, outer_folds=0
    )
    run_search(pool=3, device="cpu")  # compiles the kernels
    seconds, result = time_call(partial(run_search, pool=pool_size, device="cpu", jobs=1))
    problem, pair_count = build_benchmark_problem(data, classifier), result.panel.subsets_scored
    X = problem.X[:, np.isin(problem.gene_names, list(result.pool or ()))]
    scorer = gpusel.SubsetScorer(
        X, problem.y, classifier=classifier, cv=problem.splits, device="cpu", n_jobs=1
    )
    masks = draw_random_masks(min(pair_count, MAX_RANDOM_PAIRS), X.shape[1], 2)
    scorer_seconds = median(time_call(partial(scorer.score, masks))[0] for _ in range(ROUND_COUNT))
    rate, scorer_rate = pair_count / seconds, len(masks) / scorer_seconds
    return f"{rate:,.0f} per second, {rate / scorer_rate:.0%} of the scorer's"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", nargs="+", help=DATA_HELP)
    parser.add_argument("--subsets", type=int, default=10_000)
    parser.add_argument("--runs", type=int, default=500)
    parser.add_argument("--pool", type=int, default=2000)
    options = parser.parse_args()
    datasets = load_datasets(options.data)
    elm_rows = (
        (name, *(measure_elm(data, size, options.subsets) for size in ELM_SUBSET_SIZES))
        for name, data in datasets.items()
    )
    search_rows = (
        (
            name,
            measure_sc_ipso(data, options.runs),
            measure_all_pairs(data, "svm", options.pool),
            measure_all_pairs(data, "elm", options.pool),
        )
        for name, data in datasets.items()
    )
    with threadpool_limits(1):
        print_table(["Data", *map(str, ELM_SUBSET_SIZES)], elm_rows)
        print_table(
            ["Data", f"{options.runs} runs of sc-ipso", "All pairs, SVM", "All pairs, ELM"],
            search_rows,
        )


if __name__ == "__main__":
    main()

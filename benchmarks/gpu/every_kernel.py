"""Launches every CUDA kernel briefly, in each of its buckets: a job for compute-sanitizer."""

import argparse
from collections.abc import Callable
from functools import partial

import numpy as np

import gpusel
from benchmarks.gpu.agreement import compute_labels, list_cases
from gpusel.benchmarking.comparison import draw_random_masks
from gpusel_kernels.backends.cupy_import import import_cupy


def launch_other_kernels() -> None:
    """The kernels that the buckets' two-class linear problems do not launch."""
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(30, 130)), np.arange(30) % 3
    scorer = gpusel.SubsetScorer(X, y, kernel="rbf", cv=2, device="cuda")
    scorer.score(np.array([[3, 70, -1], [129, 0, 5]]), "mcc")
    scorer.score(draw_random_masks(2, 130, 4), "margin_loss")
    gpusel.SubsetScorer(1e4 * X, y, cv=2, device="cuda")  # large values start the outlier check
    search = partial(
        gpusel.run,
        gpusel.Dataset(X, y % 2),
        particles=6,
        generations=3,
        n_genes=2,
        folds=2,
        outer_folds=0,
        device="cuda",
    )
    search(method="consensus", resamples=6, include="5", outer_folds=2, outer_repeats=1)
    search(method="gpso", runs=2)
    search(method="ga")
    search(method="bpso")
    search(method="sc-ipso", subsets=9, pool=9)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--part", type=int, nargs=2, default=(0, 1), metavar=("INDEX", "COUNT"))
    part_index, part_count = parser.parse_args().part
    import_cupy().cuda.set_allocator(None)  # a pool would hide overruns into the next array
    jobs: list[Callable[[], object]] = [launch_other_kernels]
    jobs += [partial(compute_labels, case, 2, "cuda") for case in list_cases()]
    for job in jobs[part_index::part_count]:
        job()


if __name__ == "__main__":
    main()

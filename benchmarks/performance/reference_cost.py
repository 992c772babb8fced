"""The unit of cost that makes times comparable across machines: one `cross_val_predict` call."""

import numpy as np
from threadpoolctl import threadpool_limits

from gpusel.benchmarking.comparison import BenchmarkProblem, draw_random_masks, time_call
from gpusel.benchmarking.peers import predict_with_scikit_learn

SUBSET_SIZE = 4


def time_scikit_learn_call(problem: BenchmarkProblem, call_count: int) -> float:
    """The mean seconds to cross-validate a linear SVM on a random subset, on one thread."""
    masks = draw_random_masks(call_count, problem.gene_count, SUBSET_SIZE)
    subsets = [np.flatnonzero(mask) for mask in masks]

    def predict_subsets() -> None:
        for subset in subsets:
            predict_with_scikit_learn(problem.X, problem.y, subset, problem.splits)

    with threadpool_limits(1):
        return time_call(predict_subsets)[0] / call_count

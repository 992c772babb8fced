"""Compares the GPU's labels with the CPU's, on a problem that reaches each bucket."""

import argparse
import math
import multiprocessing
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from functools import partial
from itertools import product
from typing import Any
from unittest.mock import patch

import numpy as np

from benchmarks.gpu.rows import print_row, report_errors
from gpusel.benchmarking.comparison import BenchmarkProblem, draw_random_masks
from gpusel.compute.devices import choose_device, count_threads
from gpusel.compute.masks import pack_masks
from gpusel.config.settings import Settings
from gpusel.models.problems import ProblemBatch, get_value_dtype
from gpusel.scoring.batch_scorer import BatchScorer
from gpusel_kernels.backends.buckets import UNBOUNDED, Bucket, Solver
from gpusel_kernels.backends.cuda_buckets import BUCKETS, select_bucket
from gpusel_kernels.intrinsics import Array
from gpusel_kernels.svm.queues import compute_max_primal_size
from gpusel_kernels.svm.tables import TaskShape

MAX_RETRIED_FRACTION = 0.05
"""A retry in float64 or by the SVD would otherwise hide a kernel that always fails."""
GENE_COUNT = 400
PRIMAL_TEST_ROWS = 60
OUTLIER = 1e5
"""Routes the subsets that contain it to the float64 solver."""


@dataclass(frozen=True)
class Case:
    """`row_count` is a fit's training rows for the primal solver, and otherwise all samples.

    `column_count` is the subset's size for the SVM, and the hidden units for the ELM.
    """

    solver: Solver
    bucket: Bucket
    row_count: int
    column_count: int

    @property
    def is_retry(self) -> bool:
        """Whether subsets reach this bucket only in their second attempt."""
        return self.solver == "elm_svd" or (self.solver != "elm" and self.bucket.real == np.float64)

    def __str__(self) -> str:
        return f"{self.solver}-{self.bucket.real.__name__}-{self.row_count}x{self.column_count}"


def is_reachable(solver: Solver, row_count: int, column_count: int) -> bool:
    limit = compute_max_primal_size(TaskShape(row_count, row_count, GENE_COUNT), False)
    if solver == "primal":
        return column_count <= limit
    if solver == "elm":  # more units than training rows would need the SVD
        return row_count >= 3 * column_count
    return solver != "dual" or column_count > 2 * limit or row_count > 256


def list_boundary_sizes(limits: list[int], stop: int) -> set[int]:
    """The sizes on both sides of each limit, below `stop`."""
    return {limit + offset for limit in limits for offset in (0, 1) if limit + offset < stop}


def list_cases() -> list[Case]:
    """For each bucket, its largest problem if its sizes are fixed, and otherwise a small one."""
    cases = []
    for (solver, real), buckets in BUCKETS.items():
        row_counts = list_boundary_sizes([bucket.max_rows for bucket in buckets], UNBOUNDED) | {40}
        column_limits = [bucket.max_columns for bucket in buckets]
        column_counts = list_boundary_sizes(column_limits, GENE_COUNT) | {20, 300}
        for bucket in buckets if solver != "vector" else ():
            sizes = [
                size
                for size in product(row_counts, {300} if solver == "dual" else column_counts)
                if select_bucket(solver, real, *size) is bucket and is_reachable(solver, *size)
            ]
            size = max(sizes) if bucket.has_fixed_rows else min(sizes, key=math.prod)
            cases.append(Case(solver, bucket, *size))
    return cases


def build_problem(case: Case, subset_count: int) -> tuple[BenchmarkProblem, Array, dict[str, Any]]:
    """A problem with two folds, bool masks of two sizes, and the classifier's options."""
    test_count = PRIMAL_TEST_ROWS if case.solver == "primal" else case.row_count // 4
    sample_count = case.row_count + test_count * (case.solver == "primal")
    rng, rows = np.random.default_rng(0), np.arange(sample_count)
    y = rows % 2
    X = np.tanh(rng.normal(size=(sample_count, GENE_COUNT)) + 0.4 * y[:, None])
    # The second fold trains on fewer rows, so that a bucket's padding is used too.
    splits = [(rows[test_count:], rows[:test_count]), (rows[3:-test_count], rows[-test_count:])]
    options: dict[str, Any] = {"method": "gpso"}
    sizes = case.column_count, case.column_count - (case.bucket.has_fixed_columns)
    if case.solver in ("elm", "elm_svd"):
        options |= {"classifier": "elm", "hidden": case.column_count}
        sizes = (1, 1) if case.solver == "elm_svd" else (7, 4)
    masks = np.array(
        [draw_random_masks(1, GENE_COUNT, sizes[seed % 2], seed)[0] for seed in range(subset_count)]
    )
    if case.is_retry and case.solver != "elm_svd":
        X[1] = OUTLIER  # far on the correct side of the margin, so not a support vector
    return BenchmarkProblem(X, y, splits), masks, options


def compute_labels(case: Case, subset_count: int, device_name: str) -> tuple[Array, int]:
    """Also returns how many subsets were queued for a second attempt."""
    problem, masks, options = build_problem(case, subset_count)
    settings = Settings.from_options(device=device_name, **options)
    backend, queue_lengths = choose_device(settings.compute).get_backend(), []
    dtype = get_value_dtype(settings.model, "native")
    problems = ProblemBatch.from_host(
        [problem.X], [problem.y], [problem.splits], np.arange(2), backend, dtype=dtype
    )
    scorer = BatchScorer(problems, settings.model, backend, engine="native", seed=0)

    def record_counters(count: int) -> Array:
        queue_lengths.append(backend.xp.zeros(count, np.int32))
        return queue_lengths[-1]  # type: ignore[no-any-return]

    with patch.object(backend, "allocate_counters", record_counters):
        out_of_fold = scorer.predict_out_of_fold(backend.upload(pack_masks(masks)[None]))
    retry_count = sum(int(backend.download(lengths).sum()) for lengths in queue_lengths[1:2])
    return backend.download(out_of_fold.compute_labels()), retry_count


def compare_devices(case: Case, subset_count: int) -> dict[str, Any]:
    on_gpu, retry_count = compute_labels(case, subset_count, "cuda")
    on_cpu, _ = compute_labels(case, subset_count, "cpu")
    row = {"case": str(case), "labels": on_cpu.size, "agreement": float(np.mean(on_gpu == on_cpu))}
    if not case.is_retry and retry_count > MAX_RETRIED_FRACTION * subset_count:
        row["error"] = f"{retry_count} of {subset_count} subsets failed their first attempt"
    return row | {"retries": retry_count}


def report_case(case: Case, subset_count: int) -> None:
    with report_errors(case):
        print_row(compare_devices(case, subset_count))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--subsets", type=int, default=200, help="for each bucket")
    run_case = partial(report_case, subset_count=parser.parse_args().subsets)
    context = multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(min(count_threads(-1), 16), context) as pool:
        list(pool.map(run_case, list_cases()))


if __name__ == "__main__":
    main()

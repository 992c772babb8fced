"""Times each solver with every plausible team size and storage, against the bucket in the table.

Processes compile the variants in parallel, and then time them one at a time.
"""

import argparse
import multiprocessing
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import compress, product
from typing import Any

import numpy as np

import gpusel
from benchmarks.datasets import load_dataset
from benchmarks.gpu.rows import print_row, report_errors
from benchmarks.gpu.timing import draw_indices, measure_rate
from gpusel.benchmarking.comparison import build_benchmark_problem
from gpusel.compute.devices import count_threads
from gpusel_kernels.backends.buckets import Bucket, Real, Solver, Storage
from gpusel_kernels.backends.cuda_buckets import BUCKETS, make_bucket, select_bucket
from gpusel_kernels.backends.cupy_import import import_cupy
from gpusel_kernels.elm import kernel as elm_kernel
from gpusel_kernels.svm import dual_kernel, primal_kernel

GENE_COUNT = 1000
MAX_SHARED_BYTES = 47 << 10
MAX_REGISTERS = 250
MAX_SECONDS = 0.05
"""The duration of a timed call."""
STORAGES: list[tuple[Storage, Storage]] = [
    ("registers", "registers"),
    ("registers", "shared"),
    ("shared", "shared"),
    ("shared", "global"),
    ("global", "shared"),
    ("global", "global"),
]
DEFAULT_CASES = ["primal:56:4,12,30", "primal:4500:4", "dual:72:200", "elm:62:7"]


@dataclass(frozen=True)
class Case:
    """`row_count` is a fit's training rows for the primal solver, and otherwise all samples."""

    solver: Solver
    row_count: int
    size: int

    @property
    def real(self) -> Real:
        return np.float64 if self.solver.startswith("elm") else np.float32

    @property
    def column_count(self) -> int:
        return 20 if self.solver.startswith("elm") else self.size


def count_shared_bytes(solver: Solver, bucket: Bucket, class_count: int = 2) -> int:
    """For the bucket's largest problem."""
    max_rows, max_columns = bucket.max_rows, bucket.max_columns
    if solver == "dual":
        lengths = dual_kernel.count_workspace_elements(bucket, max_rows, is_rbf=True)
    elif solver == "primal":
        lengths = primal_kernel.count_workspace_elements(bucket, max_rows, max_columns)
    else:
        uses_svd = solver == "elm_svd"
        lengths = elm_kernel.count_workspace_elements(
            bucket, max_rows, max_columns, class_count, uses_svd
        )
    is_shared = bucket.row_storage == "shared", bucket.team_storage == "shared"
    return sum(compress(lengths, is_shared)) * np.dtype(bucket.real).itemsize


def is_plausible(case: Case, bucket: Bucket) -> bool:
    rows_per_lane = bucket.get_rows_per_lane(case.row_count)
    if count_shared_bytes(case.solver, bucket) > MAX_SHARED_BYTES:
        return False
    if case.solver == "dual":
        is_supported = bucket.team >= 32 and bucket.row_storage != "registers"
        return is_supported and bucket.team_storage == "global" and bucket.team <= case.row_count
    if case.solver != "primal" and (bucket.team > 32 or bucket.team_storage == "registers"):
        return False
    if bucket.row_storage == "registers":
        is_replicated = bucket.team_storage == "registers"
        if is_replicated and case.size > (12 if bucket.team == 16 else 8):
            return False
        if not is_replicated and case.size <= 4 and bucket.team <= 32:
            return False
        # A rough count of the values that are live at once.
        value_count = rows_per_lane * (case.column_count + (10 if case.solver == "primal" else 5))
        value_count += is_replicated * (case.size + 1) ** 2 // 3
        register_count = value_count * np.dtype(case.real).itemsize // 4
        min_rows = 2 if case.column_count > 16 else 4
        is_supported = case.solver != "elm_svd" and case.column_count <= 32 and bucket.team <= 256
        return is_supported and register_count <= MAX_REGISTERS and rows_per_lane >= min_rows
    if bucket.team == 1:
        return bucket.row_storage == bucket.team_storage == "global" and case.solver != "primal"
    is_beyond_registers = case.solver != "primal" or case.size > 16 or case.row_count > 256
    is_balanced = 2 <= rows_per_lane <= bucket.team**2 // 6
    return is_beyond_registers and bucket.team_storage == "shared" and is_balanced


def list_variants(case: Case) -> Iterator[Bucket | None]:
    """None represents the table's bucket."""
    yield None
    for team, storages in product((1, 4, 8, 16, 32, 128, 256, 512), STORAGES):
        bucket = make_bucket(case.real, case.row_count, case.column_count, team, *storages)
        if is_plausible(case, bucket):
            yield bucket


def build_scorer(case: Case, bucket: Bucket | None) -> tuple[gpusel.SubsetScorer, dict[str, Any]]:
    """A scorer whose kernels are compiled, and the first fields of its result row."""
    classifier = "elm" if case.solver.startswith("elm") else "svm"
    sample_count = case.row_count * 10 // 9 if case.solver == "primal" else case.row_count
    problem = build_benchmark_problem(load_dataset(f"{sample_count}x{GENE_COUNT}"), classifier)
    table = BUCKETS[case.solver, case.real]
    BUCKETS[case.solver, case.real] = [bucket, *table] if bucket else table
    selected_bucket = select_bucket(case.solver, case.real, case.row_count, case.column_count)
    scorer = gpusel.SubsetScorer(
        problem.X, problem.y, cv=problem.splits, classifier=classifier, device="cuda"
    )
    scores = scorer.score(draw_indices(8, GENE_COUNT, case.size))
    BUCKETS[case.solver, case.real] = table
    return scorer, vars(case) | {
        "team": selected_bucket.team,
        "storage": f"{selected_bucket.row_storage}, {selected_bucket.team_storage}",
        "is_in_table": bucket is None,
        "mean_score": round(float(scores.mean()), 4),
    }


def measure_variants(variants: list[tuple[Case, Bucket | None]], barrier: Any, lock: Any) -> None:
    cupy, scorers = import_cupy(), []
    for variant in variants:
        with report_errors(variant):
            scorers.append(build_scorer(*variant))
    barrier.wait()
    for scorer, row in scorers:
        with lock:
            rate, latency = measure_rate(scorer, GENE_COUNT, row["size"], MAX_SECONDS)
            cupy.get_default_memory_pool().free_all_blocks()
            print_row(row | {"per_second": round(rate), "one_subset_ms": round(1e3 * latency, 2)})


def parse_cases(text: str) -> Iterator[Case]:
    solver: Any
    solver, row_counts, sizes = text.split(":")
    for row_count, size in product(row_counts.split(","), sizes.split(",")):
        yield Case(solver, int(row_count), int(size))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", default=DEFAULT_CASES, help="SOLVER:ROWS,...:GENES,...")
    cases = [case for text in parser.parse_args().cases for case in parse_cases(text)]
    variants = [(case, bucket) for case in cases for bucket in list_variants(case)]
    context = multiprocessing.get_context("spawn")
    process_count = min(count_threads(-1), len(variants))
    barrier, lock = context.Barrier(process_count), context.Lock()
    processes = [
        context.Process(
            target=measure_variants, args=(variants[index::process_count], barrier, lock)
        )
        for index in range(process_count)
    ]
    for process in processes:
        process.start()
    for process in processes:
        process.join()
    raise SystemExit(any(process.exitcode for process in processes))


if __name__ == "__main__":
    main()

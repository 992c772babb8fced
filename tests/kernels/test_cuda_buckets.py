"""Every CUDA kernel and bucket, on the emulator and through NVRTC. None of it needs a GPU."""

from dataclasses import replace
from itertools import product

import numpy as np
import pytest

import gpusel
from benchmarks.gpu.agreement import compare_devices, list_cases
from benchmarks.gpu.buckets import count_shared_bytes
from benchmarks.gpu.every_kernel import launch_other_kernels
from benchmarks.gpu.rows import MIN_AGREEMENT
from gpusel.datasets.validation import MAX_CLASSES
from gpusel_kernels.backends.cuda_buckets import BUCKETS, select_bucket
from gpusel_kernels.svm import cross_validation
from tests.helpers.synthetic import draw_mixed_masks, make_classification

CASES = list_cases()
ARCHITECTURES = ("sm_90", "sm_80")
MULTI_ARCHITECTURE_CASES = {
    (case.solver, case.bucket.row_storage, case.bucket.team_storage): case for case in CASES
}.values()
"""The last bucket of each solver and storage layout. The others differ from it only in constants,
and are compiled for the first architecture only."""
MAX_SHARED_BYTES = 48 << 10
MAX_STATIC_SHARED_BYTES = 1 << 10
MAX_SPILL_BYTES = 256
"""A loop that is not unrolled moves a whole array to the stack, which exceeds this limit."""
SOLVER_KERNELS = {"primal": "cross_validate_primal", "dual": "cross_validate_dual"}


@pytest.fixture
def launched_kernels(emulated_gpu, monkeypatch):
    """Each kernel that runs, and its maximum dynamic shared memory."""
    from tests.fakes import emulator

    kernels, run_kernel = {}, emulator.run_kernel

    def record_launch(kernel, block_count, block_size, shared_bytes, arguments):
        kernels[kernel] = max(shared_bytes, kernels.get(kernel, 0))
        run_kernel(kernel, block_count, block_size, shared_bytes, arguments)

    monkeypatch.setattr(emulator, "run_kernel", record_launch)
    return kernels


def assert_compiles(kernel, shared_bytes, max_stack_bytes, architectures=ARCHITECTURES):
    from tests.fakes import nvrtc

    for architecture in architectures:
        binary = nvrtc.compile_kernel(kernel, architecture)
        assert max(binary.stack_bytes, binary.spill_bytes) <= max_stack_bytes, kernel.name
        assert binary.static_shared_bytes <= MAX_STATIC_SHARED_BYTES
        assert binary.static_shared_bytes + shared_bytes <= MAX_SHARED_BYTES


@pytest.mark.parametrize("case", CASES, ids=str)
def test_bucket_agrees_with_the_cpu_and_compiles(launched_kernels, case):
    from tests.fakes.emulator import BACKEND_CACHES

    row = compare_devices(case, subset_count=3)
    assert row["agreement"] >= MIN_AGREEMENT
    assert row["retries"] == 3 * case.is_retry
    variants = {kernel: variant for (variant, _), kernel in BACKEND_CACHES["_kernels"].items()}
    (kernel,) = (
        kernel
        for kernel in launched_kernels
        if kernel.name == SOLVER_KERNELS.get(case.solver, "cross_validate_elm")
        and variants[kernel].bucket.real == case.bucket.real
        and bool(variants[kernel].flags) == (case.solver == "elm_svd")
    )
    assert variants[kernel].bucket == case.bucket
    may_spill = case.bucket.row_storage == "registers" and case.column_count > 8
    architectures = ARCHITECTURES if case in MULTI_ARCHITECTURE_CASES else ARCHITECTURES[:1]
    assert_compiles(kernel, launched_kernels[kernel], MAX_SPILL_BYTES * may_spill, architectures)


def test_other_kernels_compile(launched_kernels):
    launch_other_kernels()
    kernels = [kernel for kernel in launched_kernels if "cross_validate" not in kernel.name]
    assert {kernel.name for kernel in kernels} == {
        *("fill_queues", "fill_task_queues", "build_gram_matrices", "score_decisions"),
        *("pack_indices", "advance_swarms", "resize_masks", "set_pool_columns"),
        *("move_binary_particles", "apply", "accumulate_moments", "flag_outlier_columns"),
        *("fit_columns", "scale_columns", "sum_class_moments", "list_members", "gather_tiles"),
        *("initialize_states", "score_columns", "select_columns"),
    }
    for kernel in kernels:
        assert_compiles(kernel, launched_kernels[kernel], max_stack_bytes=0)


def test_small_fits_keep_their_state_in_registers():
    for shape in product(range(1, 65), range(1, 9)):
        assert select_bucket("primal", np.float32, *shape).row_storage == "registers", shape


@pytest.mark.parametrize(("solver", "real"), [key for key in BUCKETS if key[0] != "vector"])
def test_largest_problem_of_each_bucket_fits_in_shared_memory(solver, real):
    for bucket in BUCKETS[solver, real]:
        shared_bytes = count_shared_bytes(solver, bucket, MAX_CLASSES)
        assert shared_bytes <= MAX_SHARED_BYTES - MAX_STATIC_SHARED_BYTES, bucket


def test_bucket_that_always_needs_a_retry_is_reported(emulated_gpu, monkeypatch):
    first_attempt, *retries = cross_validation.ATTEMPTS
    monkeypatch.setattr(cross_validation, "ATTEMPTS", (replace(first_attempt, gap=-1), *retries))
    row = compare_devices(CASES[0], subset_count=2)
    assert row["error"] == "2 of 2 subsets failed their first attempt"


@pytest.mark.parametrize(
    ("barrier", "sample_count", "size"),
    [("__syncwarp()", 40, 100), ("__syncwarp()", 40, 12), ("__syncthreads()", 600, 300)],
)
def test_emulator_detects_a_missing_barrier(emulated_gpu, monkeypatch, barrier, sample_count, size):
    from tests.fakes import emulator

    X, y = make_classification((sample_count // 2,) * 2, gene_count=300)
    masks = draw_mixed_masks(300, (size,))
    gpusel.SubsetScorer(X, y, cv=2, device="cuda").score(masks)
    build_library = emulator.build_library
    monkeypatch.setattr(
        emulator,
        "build_library",
        lambda source, *args: build_library(source.replace(barrier, ""), *args),
    )
    monkeypatch.setattr(cross_validation, "ATTEMPTS", cross_validation.ATTEMPTS[:1])
    with pytest.raises((AssertionError, gpusel.ConvergenceError), match=r"diverged|not converge"):
        gpusel.SubsetScorer(X, y, cv=2, device="cuda").score(masks)

"""Compiles the kernels for the CPU's vector units, and keeps the code on disk."""

import threading
from functools import cache, partial
from typing import Any

import llvmlite.binding
import numba
import numpy as np

from gpusel_kernels.backends import Kernel
from gpusel_kernels.backends.binding import bind, compute_source_checksum
from gpusel_kernels.backends.buckets import SCALAR, Bucket, Real, Solver
from gpusel_kernels.backends.host import HostBackend
from gpusel_kernels.backends.numba_cache import compile_with_optional_cache
from gpusel_kernels.backends.numba_intrinsics import build_intrinsics
from gpusel_kernels.intrinsics import Array

# Kernels allocate nothing, so they need no reference counts (_nrt), which threads contend for.
_compile = partial(numba.njit, error_model="numpy", nogil=True, _nrt=False)
_lock = threading.Lock()

ROWS_PER_LANE = 64
"""More overflow the first-level cache. With fewer, a team's lanes repeat too much work."""


@cache
def get_vector_width() -> int:
    """Lanes of float32 in a register. Under 8, two registers side by side hide latency."""
    features = numba.config.CPU_FEATURES
    if features is None:
        features = llvmlite.binding.get_host_cpu_features().flatten()
    return 16 if "+avx512f" in features else 8


def _specialize(kernel: Kernel, bucket: Bucket, flags: tuple[str, ...] = ()) -> Kernel:
    sizes = bucket.width, bucket.team
    variant = "_".join([bucket.real.__name__, *map(str, sizes), *flags, compute_source_checksum()])

    def rename_function(function: Kernel) -> Kernel:
        # Numba finds cached code by name, and sees changes to the kernel's own file only.
        module = function.__module__.rpartition(".")[2]
        function.__qualname__ = f"{module}_{function.__name__}_{variant}"
        return function

    def compile_helper(function: Kernel) -> Any:
        options = {"forceinline": True, "no_cpython_wrapper": True, "no_cfunc_wrapper": True}
        # Others are optimised alone first, after which constant bounds no longer unroll a loop.
        inlined = (helper.__code__ for helper in function.__globals__.get("INLINED", ()))
        inline = "always" if function.__code__ in inlined else "never"
        return _compile(rename_function(function), inline=inline, **options)

    constants = bucket.get_constants() | dict.fromkeys(flags, True)
    return rename_function(bind(kernel, build_intrinsics(bucket), constants, compile_helper))


@cache
def _compile_kernel(kernel: Kernel, bucket: Bucket, flags: tuple[str, ...]) -> Kernel:
    return compile_with_optional_cache(_compile, _specialize(kernel, bucket, flags))


@cache
def _compile_ufunc(function: Kernel) -> Kernel:
    signature = numba.uint64(*[numba.uint64] * function.__code__.co_argcount)
    return compile_with_optional_cache(
        partial(numba.vectorize, [signature]), _specialize(function, SCALAR)
    )


class NumbaBackend(HostBackend):
    def get_width(self, solver: Solver, real: Real) -> int:
        return max(8, get_vector_width() * 4 // np.dtype(real).itemsize)

    def get_primal_team(self, row_count: int) -> int:
        return next((team for team in (2, 4) if row_count <= team * ROWS_PER_LANE), 8)

    def compile_kernel(self, kernel: Kernel, bucket: Bucket, flags: tuple[str, ...]) -> Kernel:
        with _lock:
            return _compile_kernel(kernel, bucket, flags)

    def map_elements(self, function: Kernel, *operands: Any) -> Array:
        with _lock:
            ufunc = _compile_ufunc(function)
        result: Array = ufunc(*operands)
        return result

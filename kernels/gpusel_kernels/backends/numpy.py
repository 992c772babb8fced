"""Runs the kernels' source uncompiled, with a problem's rows split over a team as on CUDA."""

from functools import cache
from typing import Any

import numpy as np

from gpusel_kernels.backends import Kernel
from gpusel_kernels.backends.binding import bind
from gpusel_kernels.backends.buckets import SCALAR, Bucket, Real, Solver
from gpusel_kernels.backends.host import HostBackend
from gpusel_kernels.intrinsics import Array


@cache
def _bind_kernel(kernel: Kernel, bucket: Bucket, flags: tuple[str, ...]) -> Kernel:
    constants = bucket.get_constants() | dict.fromkeys(flags, True)
    # Idle lanes divide by zero and hashes wrap around, both by design.
    return np.errstate(all="ignore")(bind(kernel, {}, constants, lambda helper: helper))


class NumpyBackend(HostBackend):
    def get_width(self, solver: Solver, real: Real) -> int:
        return 32 if solver in ("dual", "vector") else 1024

    def get_primal_team(self, row_count: int) -> int:
        return 8

    def compile_kernel(self, kernel: Kernel, bucket: Bucket, flags: tuple[str, ...]) -> Kernel:
        return _bind_kernel(kernel, bucket, flags)

    def map_elements(self, function: Kernel, *operands: Any) -> Array:
        bound, elements = _bind_kernel(function, SCALAR, ()), np.broadcast(*operands)
        return np.array([bound(*words) for words in elements], np.uint64).reshape(elements.shape)

"""Chooses between the CPU and a CUDA GPU, and creates the kernels' backend for it."""

import math
import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager
from dataclasses import dataclass
from itertools import pairwise, repeat
from typing import Any, Literal, TypeVar

from gpusel.config.settings import ComputeSettings, ModelSettings
from gpusel.errors import DeviceError, format_count
from gpusel_kernels.backends import Backend
from gpusel_kernels.backends.cupy_import import import_cupy

BatchT = TypeVar("BatchT")
ResultT = TypeVar("ResultT")

GPU_STARTUP_SECONDS = 3.0
"""To import CuPy, create a CUDA context and load the kernels. `auto` uses the CPU for less work."""

CUDA_INSTALL_HINT = (
    "To use an NVIDIA GPU, install its driver and, in a clone of gpusel, run: "
    'pip install ".[cuda13]" (or ".[cuda12]": gpusel info says which). '
    "To use the CPU, pass `device='cpu'`."
)
CUML_INSTALL_HINT = (
    'To fit SVMs with it, in a clone of gpusel, run: pip install ".[cuda13-cuml]" '
    '(or ".[cuda12-cuml]": gpusel info says which). '
    "Or pass `engine='native'`, or `device='cpu'`."
)


@dataclass(frozen=True)
class Device:
    name: Literal["cpu", "cuda"]
    description: str
    threads: int = 1
    """The number of host threads that work on this device may use."""
    memory_gib: float = math.inf

    def get_backend(self, threads: int = 1) -> Backend:
        if self.name == "cuda":
            from gpusel_kernels.backends.cuda import CudaBackend

            return CudaBackend()
        if _is_jit_disabled():
            from gpusel_kernels.backends.numpy import NumpyBackend

            return NumpyBackend()
        from gpusel_kernels.backends.numba import NumbaBackend

        return NumbaBackend(threads)

    def split_batches(self, item_count: int, max_batch_size: int) -> list[range]:
        """Splits the items evenly. Several batches are rounded up to a multiple of `threads`."""
        batch_count = max(1, -(-item_count // max_batch_size))
        if batch_count > 1:
            batch_count = min(item_count, -(-batch_count // self.threads) * self.threads)
        bounds = [item_count * index // batch_count for index in range(batch_count + 1)]
        return [range(start, stop) for start, stop in pairwise(bounds)]

    def map_batches(
        self, function: Callable[[BatchT, int], ResultT], batches: Sequence[BatchT]
    ) -> list[ResultT]:
        """Calls `function(batch, thread_count)` for each batch, dividing `threads` among them."""
        worker_count = min(self.threads, len(batches))
        if worker_count <= 1:
            return [function(batch, self.threads) for batch in batches]
        pool = ThreadPoolExecutor(worker_count)
        try:
            return list(pool.map(function, batches, repeat(self.threads // worker_count)))
        finally:
            pool.shutdown(wait=False, cancel_futures=True)  # KeyboardInterrupt must not wait


def exceeds_gpu_startup(cpu_seconds: float, cpu_thread_count: int) -> bool:
    """Whether `cpu_seconds` of one-core work take these threads longer than a GPU's start-up."""
    return cpu_seconds / cpu_thread_count > GPU_STARTUP_SECONDS


def choose_device(
    compute: ComputeSettings,
    model: ModelSettings = ModelSettings(),  # noqa: B008 (it is frozen)
    cpu_seconds: float = math.inf,
    gpu_bytes: int = 0,
) -> Device:
    """`cpu_seconds` is the estimated one-core time of the work that a GPU would run, and
    `gpu_bytes` the minimum memory that it would need there.

    `auto` does not import CuPy for a small job. Without an estimate it selects any working GPU.
    """
    if compute.device == "cuda" or (
        compute.device == "auto"
        and not _is_jit_disabled()
        and exceeds_gpu_startup(cpu_seconds, count_threads(compute.jobs))
    ):
        try:
            if model.kind == "estimator":
                raise DeviceError("A scikit-learn classifier runs on the CPU. Pass `device='cpu'`.")
            if (compute.engine, model.kind) == ("library", "svm"):
                import_cuml_svc()
            device = open_cuda_device()
            if gpu_bytes > device.memory_gib * 2**30:
                raise DeviceError(
                    f"The data need about {gpu_bytes / 2**30:.1f} GiB on the GPU, which has "
                    f"{device.memory_gib:.1f} GiB. Pass `device='cpu'`."
                )
            return device
        except DeviceError:
            if compute.device == "cuda":
                raise
    return get_cpu_device(compute.jobs)


def count_threads(jobs: int) -> int:
    from joblib import cpu_count

    return jobs if jobs > 0 else max(1, cpu_count() + 1 + jobs)


def limit_blas_threads() -> AbstractContextManager[Any]:
    """Limits BLAS to one thread: more would oversubscribe the CPU, and could change rounding."""
    from threadpoolctl import threadpool_limits

    limits: AbstractContextManager[Any] = threadpool_limits(1, "blas")
    return limits


def get_cpu_device(jobs: int = -1) -> Device:
    if _is_jit_disabled():
        return Device("cpu", "uncompiled NumPy, since GPUSEL_NO_JIT is set")
    from gpusel_kernels.backends.numba import get_vector_width

    thread_count = count_threads(jobs)
    description = f"{format_count(thread_count, 'thread')}, {get_vector_width()} vector lanes"
    return Device("cpu", description, thread_count)


def get_host_backend() -> Backend:
    """A single-threaded backend, for work that stays on the host whatever the device."""
    return Device("cpu", "").get_backend()


def open_cuda_device() -> Device:
    try:
        cupy = import_cupy()
        # CuPy imports without a driver and finds a GPU without a compiler, so test both.
        properties = cupy.cuda.runtime.getDeviceProperties(cupy.cuda.runtime.getDevice())
        cupy.asnumpy(cupy.arange(2))
    except Exception as error:  # CuPy's errors for a missing component have no narrower base class
        raise DeviceError(
            f"CUDA cannot be used: {_format_cause(error)}. {CUDA_INSTALL_HINT}"
        ) from error
    memory_gib = properties["totalGlobalMem"] / 2**30
    return Device(
        "cuda", f"{properties['name'].decode()}, {memory_gib:.0f} GiB", memory_gib=memory_gib
    )


def import_cuml_svc() -> Any:
    """Importing cuML replaces CuPy's memory pool, so only the library engine imports it."""
    try:
        import_cupy()  # before cuML imports it
        from cuml.svm import SVC
    except (ImportError, OSError, RuntimeError) as error:
        raise DeviceError(
            f"cuML cannot be used: {_format_cause(error)}. {CUML_INSTALL_HINT}"
        ) from error
    return SVC


def _format_cause(error: Exception) -> str:
    return " ".join(str(error).split()).rstrip(".")[:300]


def _is_jit_disabled() -> bool:
    return os.environ.get("GPUSEL_NO_JIT", "0") not in ("", "0")

"""Compiles the kernels for CUDA on first use, and launches them. CuPy keeps the code on disk."""

import threading
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import Any, TypeAlias

import cupy
import numpy as np

from gpusel_kernels.backends import Kernel, Launch, LaunchConfig, cuda_buckets
from gpusel_kernels.backends.buckets import SCALAR, UNBOUNDED, WARP_SIZE, Bucket, Real, Storage
from gpusel_kernels.backends.cuda_compiler import HEADERS, ArgumentType
from gpusel_kernels.backends.cuda_source import Variant, bind_variant, generate_source
from gpusel_kernels.intrinsics import Array
from gpusel_kernels.numerics.alignment import divide_up

WARPS_PER_MULTIPROCESSOR = 32
"""In a launch with workspaces in global memory."""
OVERSUBSCRIPTION = 4
"""Other launches have this many times more, so that the last blocks to finish are short."""
MEMORY_FRACTION = 0.15
"""Of the free memory, for the workspaces of one launch; and again for the Gram matrices."""
COUNTER_POOL_SIZE = 1 << 16
WARP_BUCKET = Bucket(np.float32, team=WARP_SIZE, width=WARP_SIZE)
INT32 = (np.dtype(np.int32),)

KernelKey: TypeAlias = tuple[Variant, tuple[tuple[Any, ...], ...]]
_kernels: dict[KernelKey, Any] = {}


def _compile_kernels(keys: Iterable[KernelKey]) -> None:
    """Each takes seconds unless it is in CuPy's cache, and NVRTC runs without the GIL."""
    kernels = {}
    for variant, types in dict.fromkeys(key for key in keys if key not in _kernels):
        source = HEADERS + generate_source(variant, [ArgumentType(*fields) for fields in types])
        kernels[variant, types] = cupy.RawKernel(source, variant.kernel.__name__, variant.options)
    if kernels:
        with ThreadPoolExecutor(initializer=cupy.cuda.Device().use) as pool:
            list(pool.map(cupy.RawKernel.compile, kernels.values()))
        _kernels.update(kernels)


@cache
def _compile_elementwise(function: Kernel) -> Any:
    return cupy.vectorize(bind_variant(Variant(function)))


def _convert_argument(value: Any) -> Any:
    """Python's integers become int32, or raise OverflowError."""
    if isinstance(value, int):
        return np.bool_(value) if isinstance(value, bool) else np.int32(value)
    return value


def _get_types(arguments: Iterable[Any]) -> tuple[tuple[Any, ...], ...]:
    """The fields of an `ArgumentType` for each, as plain tuples, which are faster to make."""
    return tuple((value.dtype, value.ndim, value.flags.c_contiguous) for value in arguments)


def _count_elements(config: LaunchConfig, storage: Storage) -> tuple[int, int]:
    """How much of a worker's row storage and of its team storage is of this kind."""
    return (
        config.row_elements * (config.bucket.row_storage == storage),
        config.team_elements * (config.bucket.team_storage == storage),
    )


def get_free_memory() -> int:
    return int(cupy.cuda.Device().mem_info[0] + cupy.get_default_memory_pool().free_bytes())


class CudaBackend:
    """Runs on CuPy's current device and stream."""

    is_asynchronous = True
    threads = 8
    select_bucket = staticmethod(cuda_buckets.select_bucket)

    def __init__(self) -> None:
        device, self.xp = cupy.cuda.Device(), cupy
        self._max_warps = device.attributes["MultiProcessorCount"] * WARPS_PER_MULTIPROCESSOR
        self._has_warp_max = int(device.compute_capability) >= 80
        self._workspace_bytes = self.gram_bytes = int(MEMORY_FRACTION * get_free_memory())
        self.cache_bytes = self._workspace_bytes  # no cache outlasts a launch that fills the device
        self._counter_pool, self._counter_lock = cupy.empty(0, np.int32), threading.Lock()

    def get_selection_tile_shape(self) -> tuple[int, int]:
        return UNBOUNDED, 4

    def get_gram_tile_shape(self, real: Real) -> tuple[int, int]:
        return 96, 128 // np.dtype(real).itemsize

    def allocate_counters(self, count: int) -> Array:
        with self._counter_lock:
            if len(self._counter_pool) < count:
                self._counter_pool = cupy.zeros(max(count, COUNTER_POOL_SIZE), np.int32)
            counters: Array = self._counter_pool[:count]
            self._counter_pool = self._counter_pool[count:]
        return counters

    def upload(self, array: Array) -> Array:
        result: Array = cupy.asarray(array, order="C")
        return result

    def download(self, array: Array) -> Array:
        result: Array = cupy.asnumpy(array)
        return result

    def map_elements(self, function: Kernel, *operands: Any) -> Array:
        result: Array = _compile_elementwise(function)(*operands)
        return result

    def for_each(
        self, kernel: Kernel, item_count: int, *arguments: Any, cooperative: bool = False
    ) -> None:
        variant = Variant(kernel, WARP_BUCKET if cooperative else SCALAR)
        if cooperative:
            block_count = worker_count = min(item_count, self._max_warps * OVERSUBSCRIPTION)
        else:
            block_count = divide_up(item_count, variant.block_size)
            worker_count = block_count * variant.block_size
        if item_count:
            values = tuple(map(_convert_argument, (0, worker_count, item_count, *arguments)))
            _compile_kernels([key := (variant, _get_types(values))])
            _kernels[key]((block_count,), (variant.block_size,), values)

    def launch(self, launches: Sequence[Launch]) -> None:
        all_values = [tuple(map(_convert_argument, launch.arguments)) for launch in launches]
        keys = [
            self._get_key(kernel, config, values)
            for (kernel, config, _), values in zip(launches, all_values, strict=True)
        ]
        _compile_kernels(keys)
        for key, launch, values in zip(keys, launches, all_values, strict=True):
            self._enqueue(_kernels[key], launch.config, values)

    def _get_key(self, kernel: Kernel, config: LaunchConfig, values: tuple[Any, ...]) -> KernelKey:
        bucket = config.bucket
        row_elements, team_elements = _count_elements(config, "registers")
        variant = Variant(
            kernel,
            bucket,
            is_scalar=False,
            flags=config.flags,
            register_slots=(row_elements // bucket.width, team_elements // bucket.width),
            has_warp_max=self._has_warp_max,
        )
        arena_types = (
            (np.dtype(bucket.real), 2) if storage == "global" else INT32
            for storage in (bucket.row_storage, bucket.team_storage)
        )
        return variant, (INT32, INT32, *arena_types, *_get_types(values))

    def _enqueue(self, kernel: Any, config: LaunchConfig, values: tuple[Any, ...]) -> None:
        bucket, item_size = config.bucket, np.dtype(config.bucket.real).itemsize
        in_global, in_shared = _count_elements(config, "global"), _count_elements(config, "shared")
        worker_count = self._max_warps * WARP_SIZE // bucket.width
        if global_bytes := sum(in_global) * item_size:
            worker_count = max(1, min(worker_count, self._workspace_bytes // global_bytes))
        else:
            worker_count *= OVERSUBSCRIPTION
        worker_count = min(worker_count, config.max_worker_count)

        def make_arena(storage: Storage, length: int, shared_offset: int) -> Any:
            if storage == "global":
                return cupy.empty((worker_count, max(length, 1)), bucket.real)
            return np.int32(shared_offset)

        row_arena = make_arena(bucket.row_storage, in_global[0], 0)
        team_arena = make_arena(bucket.team_storage, in_global[1], in_shared[0])
        arguments = np.int32(0), np.int32(worker_count), row_arena, team_arena, *values
        kernel((worker_count,), (bucket.width,), arguments, shared_mem=sum(in_shared) * item_size)

"""What the two CPU backends share: host arrays, workspaces and threads."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import Any

import numpy as np

from gpusel_kernels.backends import Kernel, Launch, LaunchConfig
from gpusel_kernels.backends.buckets import SCALAR, UNBOUNDED, Bucket, Real, Solver
from gpusel_kernels.intrinsics import Array
from gpusel_kernels.linalg.row_sums import TILE
from gpusel_kernels.numerics.alignment import CACHE_LINE, allocate_aligned, round_up

WORKSPACE_BYTES = 4 << 30
"""Fewer threads run when their workspaces together would exceed this."""
GRAM_BYTES_PER_THREAD = 4 << 20
CACHE_BYTES_PER_THREAD = 8 << 20
SELECTION_BLOCK_LANES = 320
"""Members x lanes in a block, whose rows of a tile take about 24 KiB of the first-level cache."""
MIN_WORK_PER_THREAD = 50_000
"""About a millisecond, which outweighs starting the thread."""


class HostBackend(ABC):
    xp: Any = np
    is_asynchronous = False

    def __init__(self, threads: int = 1) -> None:
        self.threads, self.gram_bytes = threads, threads * GRAM_BYTES_PER_THREAD
        self.cache_bytes = threads * CACHE_BYTES_PER_THREAD

    @abstractmethod
    def get_width(self, solver: Solver, real: Real) -> int: ...

    @abstractmethod
    def get_primal_team(self, row_count: int) -> int: ...

    @abstractmethod
    def compile_kernel(self, kernel: Kernel, bucket: Bucket, flags: tuple[str, ...]) -> Kernel: ...

    def get_selection_tile_shape(self) -> tuple[int, int]:
        return SELECTION_BLOCK_LANES // self.get_width("vector", np.float32), 256

    def get_gram_tile_shape(self, real: Real) -> tuple[int, int]:
        return 512, 64

    def select_bucket(
        self, solver: Solver, real: Real, row_count: int = 0, column_count: int = 0
    ) -> Bucket:
        width = self.get_width(solver, real)
        if solver != "primal":
            return Bucket(real, 1 if solver in ("elm", "elm_svd") else width, width)
        # The solver's copy for one tile may round otherwise, so such subsets never mix with others.
        max_columns = TILE if column_count <= TILE else UNBOUNDED
        return Bucket(real, self.get_primal_team(row_count), width, max_columns=max_columns)

    def allocate_counters(self, count: int) -> Array:
        return np.zeros(count, np.int32)

    def upload(self, array: Array) -> Array:
        return np.ascontiguousarray(array)

    def download(self, array: Array) -> Array:
        return np.asarray(array)

    def for_each(
        self, kernel: Kernel, item_count: int, *arguments: Any, cooperative: bool = False
    ) -> None:
        self.compile_kernel(kernel, SCALAR, ())(0, 1, item_count, *arguments)

    def launch(self, launches: Sequence[Launch]) -> None:
        for launch in launches:
            self._run_kernel(*launch)

    def _run_kernel(self, kernel: Kernel, config: LaunchConfig, arguments: tuple[Any, ...]) -> None:
        bucket, chunk_count = config.bucket, config.max_worker_count
        item_size = np.dtype(bucket.real).itemsize
        row_length = round_up(config.row_elements, CACHE_LINE // item_size)
        length = row_length + round_up(config.team_elements + 1, CACHE_LINE // item_size)
        useful_count = min(
            chunk_count,
            chunk_count * config.work_per_problem // MIN_WORK_PER_THREAD,
            WORKSPACE_BYTES // (length * item_size),
        )
        worker_count = max(1, min(self.threads, useful_count))
        arenas = allocate_aligned(np, (worker_count, length), bucket.real)
        function = self.compile_kernel(kernel, replace(bucket, max_columns=UNBOUNDED), config.flags)

        def run_worker(worker: int) -> None:
            arena = arenas[worker]
            function(worker, worker_count, arena[:row_length], arena[row_length:], *arguments)

        if worker_count == 1:
            run_worker(0)
            return
        with ThreadPoolExecutor(worker_count - 1) as pool:
            other_results = pool.map(run_worker, range(1, worker_count))
            run_worker(0)
            list(other_results)

"""Limits the size of a batch by the available host and GPU memory."""

from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from gpusel.compute.devices import Device

HOST_MEMORY_FRACTION = 0.6
GPU_MEMORY_FRACTION = 0.5
"""The fractions of free memory that batches may use, since task sizes are only estimates."""
INITIAL_GPU_BATCH_SIZE = 32
MAX_BATCH_SIZE = {"cpu": 32, "cuda": 1 << 16}
"""On the CPU, 32 tasks amortise the interpreter's overhead for each step."""
MAX_CPU_BATCH_BYTES = 256 << 20
CGROUP_ROOT = Path("/sys/fs/cgroup")
PROCESS_CGROUP_FILE = Path("/proc/self/cgroup")


@dataclass(frozen=True)
class MemoryEstimate:
    """The peak memory of a batch function.

    Attributes
    ----------
    bytes_per_task : int
        Memory on the compute device for each task of a batch.
    bytes_per_worker : int
        Memory on the compute device for each running batch, whatever its size.
    initial_gpu_batch_size : int
        The size of a GPU's first batch, before any batch has been timed.
    host_bytes_per_task : int
        Additional memory for each task that is on the host whatever the device.
    """

    bytes_per_task: int
    bytes_per_worker: int
    initial_gpu_batch_size: int = INITIAL_GPU_BATCH_SIZE
    host_bytes_per_task: int = 0

    def get_max_batch_size(self, device: Device, host_bytes: int) -> int:
        """The largest batch, at least 1, for a worker that may use `host_bytes` of host memory."""
        if device.name == "cuda":
            budgets = [
                (get_available_gpu_bytes() - self.bytes_per_worker, self.bytes_per_task),
                (host_bytes, self.host_bytes_per_task),
            ]
        else:
            batch_bytes = min(host_bytes - self.bytes_per_worker, MAX_CPU_BATCH_BYTES)
            budgets = [(batch_bytes, self.bytes_per_task + self.host_bytes_per_task)]
        sizes = [budget // task_bytes for budget, task_bytes in budgets if task_bytes]
        return max(1, min([*sizes, MAX_BATCH_SIZE[device.name]]))

    def get_max_worker_count(self, host_bytes: int) -> int:
        """How many CPU batches of one task fit in `host_bytes` at once, at least 1."""
        worker_bytes = self.bytes_per_worker + self.bytes_per_task + self.host_bytes_per_task
        return max(1, host_bytes // max(1, worker_bytes))


def get_available_host_bytes(max_memory_gib: float | None) -> int:
    """The budget for batches, within free memory, any cgroup limit and `max_memory_gib`."""
    import psutil

    resident_bytes = psutil.Process().memory_info().rss
    limits = [*_read_cgroup_limits(), *([max_memory_gib * 2**30] if max_memory_gib else [])]
    free_bytes = [psutil.virtual_memory().available, *(limit - resident_bytes for limit in limits)]
    return int(HOST_MEMORY_FRACTION * min(free_bytes))


def get_available_gpu_bytes() -> int:
    from gpusel_kernels.backends.cuda import get_free_memory

    return int(GPU_MEMORY_FRACTION * get_free_memory())


def _read_cgroup_limits() -> list[int]:
    """Docker sets a limit on the root cgroup that it exposes, and SLURM on an ancestor cgroup."""
    lines = PROCESS_CGROUP_FILE.read_text().splitlines() if PROCESS_CGROUP_FILE.exists() else []
    limits = []
    for _, controllers, path in (line.split(":", 2) for line in lines):
        if controllers in ("", "memory"):  # cgroup v2, or v1's memory controller
            file_name = "memory.limit_in_bytes" if controllers else "memory.max"
            cgroup = Path(path.lstrip("/"))
            for directory in (cgroup, *cgroup.parents):
                limit_file = CGROUP_ROOT / controllers / directory / file_name
                with suppress(OSError, ValueError):  # the file is absent, or contains "max"
                    limits.append(int(limit_file.read_text()))
    return limits

"""The functions that `DaskExecutor` runs on the workers."""

import asyncio
from dataclasses import dataclass, replace
from typing import Any

from gpusel.compute.devices import Device, choose_device
from gpusel.config.settings import ComputeSettings, ModelSettings
from gpusel.errors import ClusterError
from gpusel.execution import memory
from gpusel.execution.blas_limit import SHARED_BLAS_LIMIT
from gpusel.execution.executors import BatchFunction, ResultT, TaskT, TimedResults, run_timed_batch
from gpusel.execution.memory import MemoryEstimate
from gpusel.version import __version__


@dataclass(frozen=True)
class WorkerSettings:
    compute: ComputeSettings
    model: ModelSettings
    client_version: str = __version__

    def open_device(self) -> Device:
        """The worker's device, with one thread. Workers that join late are also checked here."""
        if self.client_version != __version__:
            raise ClusterError(
                f"A Dask worker has gpusel {__version__}, but the client has {self.client_version}."
            )
        return choose_device(replace(self.compute, jobs=1), self.model)


async def probe_device_name(settings: WorkerSettings) -> str:
    # `Client.run` calls this on the worker's event loop, which importing CuPy must not block.
    return (await asyncio.to_thread(settings.open_device)).name


def get_first_argument(value: Any, *_dependencies: Any) -> Any:
    return value


def get_max_batch_size(estimate: MemoryEstimate, settings: WorkerSettings) -> int:
    from distributed import get_worker

    worker = get_worker()
    limits_gib = settings.compute.max_memory, (worker.memory_manager.memory_limit or 0) / 2**30
    host_bytes = memory.get_available_host_bytes(min(filter(None, limits_gib), default=None))
    return estimate.get_max_batch_size(settings.open_device(), host_bytes // worker.state.nthreads)


def run_batch(
    function: BatchFunction[TaskT, ResultT],
    shared: Any,
    tasks: list[TaskT],
    settings: WorkerSettings,
) -> TimedResults[ResultT]:
    from distributed import Reschedule, get_worker

    worker = get_worker()
    task_state = worker.state.tasks[worker.get_current_task()]

    def raise_if_cancelled(_completed_fraction: float) -> None:
        # Dask cannot interrupt a thread: it only marks the task, when its client cancels it or
        # disconnects. Unlike an error, Reschedule is harmless if the task is requested again.
        if task_state.state == "cancelled":
            raise Reschedule

    with SHARED_BLAS_LIMIT.acquire():
        return run_timed_batch(function, shared, tasks, settings.open_device(), raise_if_cancelled)

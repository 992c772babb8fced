"""Runs tasks in batches that are short and that fit in memory."""

import time
import traceback
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, CancelledError, Future, ThreadPoolExecutor, wait
from dataclasses import dataclass, replace
from threading import Event
from typing import Any, Self, TypeAlias, TypeVar

from gpusel.compute.devices import Device
from gpusel.compute.progress import ProgressCallback
from gpusel.config.settings import ComputeSettings
from gpusel.execution import memory
from gpusel.execution.memory import MemoryEstimate

TaskT = TypeVar("TaskT")
ResultT = TypeVar("ResultT")
BatchFunction: TypeAlias = Callable[[Any, list[TaskT], Device, ProgressCallback], list[ResultT]]
"""`function(shared, tasks, device, report_progress)` returns one result for each task."""
TimedResults: TypeAlias = tuple[float, list[ResultT]]
"""A batch's duration in seconds, and its results."""

TARGET_BATCH_SECONDS = 2.0
"""Batches grow to about this duration, which bounds the work that an interruption loses."""
MAX_GROWTH_FACTOR = 8
POLL_INTERVAL_SECONDS = 0.2


@dataclass
class _RunningBatch:
    indices: range
    completed_fraction: float = 0.0

    def set_completed_fraction(self, fraction: float) -> None:
        self.completed_fraction = fraction


class _TaskQueue:
    """The indices of the tasks to submit, as ranges, so that its size is independent of theirs."""

    def __init__(self, task_count: int) -> None:
        self._ranges = deque([range(task_count)])

    def __len__(self) -> int:
        return sum(map(len, self._ranges))

    def pop_front(self, max_count: int) -> range:
        indices = self._ranges.popleft()
        self.push_front(indices[max_count:])
        return indices[:max_count]

    def push_front(self, indices: range) -> None:
        if indices:
            self._ranges.appendleft(indices)


class BatchExecutor(ABC):
    """Runs batches on one shared object for each process.

    A task's result must not depend on the other tasks of its batch. Threads may use the shared
    object concurrently.
    """

    device: Device
    """The device that runs the batches."""

    def map(
        self,
        function: BatchFunction[TaskT, ResultT],
        tasks: Sequence[TaskT],
        memory: MemoryEstimate,
        progress: Callable[[float], None] = lambda _: None,
    ) -> Iterator[list[tuple[TaskT, ResultT]]]:
        """Yields the (task, result) pairs of each batch as it finishes.

        Each batch has consecutive tasks. Batches start in order, and may finish in any order.
        `progress` is called in this thread with the number of completed tasks, including the
        completed fractions of running batches.
        """
        if not len(tasks):
            return
        queue, completed_count = _TaskQueue(len(tasks)), 0
        running: dict[Future[TimedResults[ResultT]], _RunningBatch] = {}
        batch_size = memory.initial_gpu_batch_size if self.device.name == "cuda" else 1
        max_batch_size = self._plan_batches(memory, len(tasks))
        while queue or running:
            slot_count = self._count_slots()
            while queue and len(running) < slot_count:
                even_size = -(-len(queue) // slot_count)
                batch = _RunningBatch(queue.pop_front(min(batch_size, max_batch_size, even_size)))
                batch_tasks = [tasks[index] for index in batch.indices]
                running[self._submit(function, batch_tasks, batch.set_completed_fraction)] = batch
            for future in wait(running, POLL_INTERVAL_SECONDS, FIRST_COMPLETED).done:
                indices, error = running.pop(future).indices, future.exception()
                # CuPy's OutOfMemoryError is a MemoryError too.
                if isinstance(error, MemoryError) and len(indices) > 1:
                    traceback.clear_frames(error.__traceback__)  # frees the batch's arrays
                    max_batch_size = min(max_batch_size, len(indices) // 2)
                    queue.push_front(indices)
                    continue
                if error and self._request_retry(error, indices):
                    queue.push_front(indices)
                    continue
                seconds, results = future.result()
                batch_size = _get_next_batch_size(len(indices), seconds)
                completed_count += len(indices)
                yield list(zip((tasks[index] for index in indices), results, strict=True))
            partial_count = sum(len(b.indices) * b.completed_fraction for b in running.values())
            progress(completed_count + partial_count)

    @abstractmethod
    def _plan_batches(self, estimate: MemoryEstimate, task_count: int) -> int:
        """Initialises one call of `map`, and returns the maximum batch size."""

    @abstractmethod
    def _count_slots(self) -> int:
        """How many batches may be in flight now. Called once for each poll."""

    @abstractmethod
    def _submit(
        self,
        function: BatchFunction[TaskT, ResultT],
        tasks: list[TaskT],
        report_progress: ProgressCallback,
    ) -> Future[TimedResults[ResultT]]: ...

    def _request_retry(self, error: BaseException, indices: range) -> bool:
        """Whether the tasks with these indices may be submitted again after `error`."""
        return False

    @abstractmethod
    def close(self) -> None:
        """Cancels the running batches, without waiting for them."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class ThreadExecutor(BatchExecutor):
    """Runs one batch for each thread. With fewer batches, kernels use the remaining threads."""

    def __init__(self, shared: Any, device: Device, compute: ComputeSettings) -> None:
        self.device = device
        self._shared = shared
        self._max_memory_gib = compute.max_memory
        self._slot_count = device.threads
        self._unsubmitted_count = self._last_round_count = 0
        self._cancelled = Event()
        # Compiled code blocks KeyboardInterrupt, so even one thread runs apart from the caller's.
        select_gpu = device.get_backend().xp.cuda.Device().use if device.name == "cuda" else None
        self._pool = ThreadPoolExecutor(device.threads, initializer=select_gpu)

    def _plan_batches(self, estimate: MemoryEstimate, task_count: int) -> int:
        host_bytes = memory.get_available_host_bytes(self._max_memory_gib)
        worker_count = estimate.get_max_worker_count(host_bytes)
        self._slot_count = min(self.device.threads, worker_count, task_count)
        self._unsubmitted_count, self._last_round_count = task_count, task_count % self._slot_count
        return estimate.get_max_batch_size(self.device, host_bytes // self._slot_count)

    def _count_slots(self) -> int:
        return self._slot_count

    def _submit(
        self,
        function: BatchFunction[TaskT, ResultT],
        tasks: list[TaskT],
        report_progress: ProgressCallback,
    ) -> Future[TimedResults[ResultT]]:
        def report_or_cancel(fraction: float) -> None:
            if self._cancelled.is_set():
                raise CancelledError
            report_progress(fraction)

        # Tasks of similar length end in rounds, and the last round leaves some slots idle.
        is_last_round = 0 < self._unsubmitted_count <= self._last_round_count
        batch_count = self._last_round_count if is_last_round else self._slot_count
        self._unsubmitted_count -= len(tasks)
        device = replace(self.device, threads=self.device.threads // batch_count)
        return self._pool.submit(
            run_timed_batch, function, self._shared, tasks, device, report_or_cancel
        )

    def close(self) -> None:
        self._cancelled.set()
        self._pool.shutdown(wait=False, cancel_futures=True)


def run_timed_batch(
    function: BatchFunction[TaskT, ResultT],
    shared: Any,
    tasks: list[TaskT],
    device: Device,
    report_progress: ProgressCallback,
) -> TimedResults[ResultT]:
    start_time = time.perf_counter()
    results = function(shared, tasks, device, report_progress)
    return time.perf_counter() - start_time, results


def _get_next_batch_size(batch_size: int, seconds: float) -> int:
    growth_factor = TARGET_BATCH_SECONDS / max(seconds, TARGET_BATCH_SECONDS / MAX_GROWTH_FACTOR)
    return max(1, int(growth_factor * batch_size))

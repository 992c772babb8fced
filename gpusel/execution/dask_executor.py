"""Runs batches on the workers of a `dask.distributed` cluster.

All state on the cluster is in ordinary tasks, which the scheduler releases when the client
disconnects. So even a client that is killed leaks no state.
"""

import time
import warnings
from collections import Counter
from collections.abc import Callable
from concurrent.futures import CancelledError, Future
from contextlib import ExitStack, suppress
from dataclasses import replace
from typing import Any, Literal
from uuid import uuid4

from gpusel.compute.devices import exceeds_gpu_startup
from gpusel.compute.progress import ProgressCallback
from gpusel.config.settings import ComputeSettings, ModelSettings
from gpusel.errors import ClusterError, DeviceError
from gpusel.execution import dask_cluster, dask_tasks
from gpusel.execution.dask_cluster import RESUME_HINT
from gpusel.execution.dask_tasks import WorkerSettings, get_first_argument
from gpusel.execution.executors import BatchExecutor, BatchFunction, ResultT, TaskT, TimedResults
from gpusel.execution.memory import MemoryEstimate

BATCHES_PER_THREAD = 2
"""Batches in flight for each worker thread, so that none is idle between batches."""
MAX_RESUBMISSIONS = 2
"""Of a batch that Dask has abandoned because its workers died."""
RESUBMISSION_DELAY_SECONDS = 2.0
"""Lets the scheduler remove all the workers of a terminated job, before it assigns batches."""
MAX_POLL_INTERVAL_SECONDS = 1.0


class _SharedObject:
    """Sends an object to each worker once, and keeps it there.

    It is a task's result, so the scheduler can recreate it after all workers have died. Dask's
    active memory manager drops the replicas that exceed the number of unfinished dependent tasks.
    One placeholder for each worker, blocked by a task that can never run, prevents that.
    """

    def __init__(self, client: Any, value: Any) -> None:
        self._client = client
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")
            self.future = client.submit(get_first_argument, value, key=_create_key("data"))
        self._blocker = client.submit(
            int, resources={"gpusel-blocker": 1}, key=_create_key("blocker")
        )
        self._placeholders: list[Any] = []

    def retain_replicas(self, worker_count: int) -> None:
        arguments = get_first_argument, None, self.future, self._blocker
        while len(self._placeholders) < worker_count:
            self._placeholders.append(
                self._client.submit(*arguments, key=_create_key("placeholder"))
            )

    def release(self) -> None:
        for future in (*self._placeholders, self._blocker, self.future):
            future.release()


class DaskExecutor(BatchExecutor):
    """All workers use the same kind of device, and one thread for each batch.

    `cpu_seconds` is the run's estimated one-core time, by which `device="auto"` chooses that kind.
    """

    def __init__(
        self,
        shared: Any,
        scheduler: Any,
        compute: ComputeSettings,
        model: ModelSettings,
        cpu_seconds: float,
    ) -> None:
        self._shared = shared
        self._settings = WorkerSettings(compute, model)
        self._resubmission_counts: Counter[int] = Counter()
        self._next_submission_time = 0.0
        self._cleanup = ExitStack()
        self._client = self._cleanup.enter_context(dask_cluster.connect_client(scheduler))
        try:
            self._monitor = dask_cluster.WorkerMonitor(self._client, compute.worker_timeout)
            self._executor = self._client.get_executor(pure=False)
            self._cleanup.callback(self._cancel_tasks)
            self._check_cluster()
            self._select_device(cpu_seconds)
            self._upload_shared()
        except BaseException as error:
            self._close_after(error)
            raise

    def close(self) -> None:
        self._cleanup.close()

    def __exit__(self, _type: Any = None, error: Any = None, *_: object) -> None:
        self._close_after(error)
        if isinstance(error, DeviceError):
            raise DeviceError(
                f"All workers of this run must use device {self.device.name}, but one cannot. "
                f"Remove that worker and repeat the command to resume. It reported: {error}"
            ) from error

    def _close_after(self, error: BaseException | None) -> None:
        """Closes the executor, and raises a ClusterError if the cluster caused `error`."""
        from distributed import KilledWorker

        is_disconnected = isinstance(error, Exception) and self._client.status != "running"
        self.close()
        if is_disconnected or isinstance(error, KilledWorker | CancelledError | OSError):
            raise ClusterError(
                f"The Dask cluster failed: {error!r}. Once it works again, {RESUME_HINT}."
            ) from error

    def _cancel_tasks(self) -> None:
        if self._client.status == "running":
            with suppress(OSError):  # the scheduler has just exited
                self._executor.shutdown(wait=False)

    def _check_cluster(self) -> None:
        dask_cluster.check_scheduler_version(self._client)
        self._call_on_worker(int)  # an adaptive cluster starts a worker only for a pending task
        dask_cluster.check_worker_versions(self._client)

    def _select_device(self, cpu_seconds: float) -> None:
        if self._settings.compute.device == "auto":
            compute = replace(self._settings.compute, device=self._choose_device_name(cpu_seconds))
            self._settings = replace(self._settings, compute=compute)
        device = self._call_on_worker(WorkerSettings.open_device, self._settings)
        self.device = replace(device, description=f"Dask workers, such as {device.description}")

    def _choose_device_name(self, cpu_seconds: float) -> Literal["cpu", "cuda"]:
        """Returns "cuda" if the run exceeds a GPU's start-up and all connected workers have one."""
        if not exceeds_gpu_startup(cpu_seconds, max(1, sum(self._monitor.poll_thread_counts()))):
            return "cpu"
        # A worker that fails to answer returns its exception, and so counts as one without a GPU.
        replies = self._client.run(dask_tasks.probe_device_name, self._settings, on_error="return")
        return "cuda" if replies and all(name == "cuda" for name in replies.values()) else "cpu"

    def _upload_shared(self) -> None:
        self._remote_shared = _SharedObject(self._client, self._shared)
        self._cleanup.callback(self._remote_shared.release)
        self._wait_until_done(self._remote_shared.future)
        error = self._remote_shared.future.exception()
        if isinstance(error, RuntimeError):  # how the scheduler reports a failure to unpickle
            raise ClusterError(
                f"The Dask scheduler cannot load the run: {error.__cause__ or error}. It needs the "
                "same packages as the client, including that of a custom classifier."
            ) from error
        if error:
            raise error

    def _call_on_worker(self, function: Callable[..., ResultT], *arguments: Any) -> ResultT:
        future: Future[ResultT] = self._executor.submit(function, *arguments)
        self._wait_until_done(future)
        return future.result()

    def _wait_until_done(self, future: Any) -> None:
        interval = 0.005
        self._monitor.poll_thread_counts()
        while not future.done():
            self._monitor.poll_thread_counts()
            time.sleep(interval)
            interval = min(1.5 * interval, MAX_POLL_INTERVAL_SECONDS)

    def _plan_batches(self, estimate: MemoryEstimate, task_count: int) -> int:
        self._resubmission_counts.clear()
        return self._call_on_worker(dask_tasks.get_max_batch_size, estimate, self._settings)

    def _count_slots(self) -> int:
        thread_counts = self._monitor.poll_thread_counts()
        self._remote_shared.retain_replicas(len(thread_counts))
        return BATCHES_PER_THREAD * max(1, sum(thread_counts))

    def _submit(
        self,
        function: BatchFunction[TaskT, ResultT],
        tasks: list[TaskT],
        report_progress: ProgressCallback,
    ) -> Future[TimedResults[ResultT]]:
        time.sleep(max(0, self._next_submission_time - time.monotonic()))
        if self._remote_shared.future.status == "error":  # abandoned, as a batch can be
            self._upload_shared()
        future: Future[TimedResults[ResultT]] = self._executor.submit(
            dask_tasks.run_batch, function, self._remote_shared.future, tasks, self._settings
        )
        return future

    def _request_retry(self, error: BaseException, indices: range) -> bool:
        """When many workers exit together, Dask moves a batch among them until it fails."""
        from distributed import KilledWorker

        if not isinstance(error, KilledWorker):
            return False
        self._resubmission_counts.update(indices)  # by task, since a retry may split the batch
        self._next_submission_time = time.monotonic() + RESUBMISSION_DELAY_SECONDS
        return max(self._resubmission_counts[index] for index in indices) <= MAX_RESUBMISSIONS


def _create_key(role: str) -> str:
    """A unique task key, whose prefix Dask's dashboard shows."""
    return f"gpusel-{role}-{uuid4().hex}"

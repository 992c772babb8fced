"""Local Dask clusters on the loopback interface, and batch functions for their workers."""

import os
import time
from contextlib import contextmanager
from pathlib import Path
from uuid import uuid4

import pytest

from gpusel.config.settings import ComputeSettings, ModelSettings
from gpusel.execution.dask_executor import DaskExecutor
from gpusel.execution.memory import MemoryEstimate


@contextmanager
def start_cluster(worker_count, *, processes=False, thread_count=1):
    """Yields a client. Without `processes`, the workers run in this process, but still use TCP."""
    distributed = pytest.importorskip("distributed")
    with distributed.Client(
        n_workers=worker_count,
        threads_per_worker=thread_count,
        processes=processes,
        protocol="tcp",
        host="127.0.0.1",
        scheduler_port=0,
        dashboard_address="127.0.0.1:0",
        scheduler_kwargs={"dashboard": False},
        silence_logs=50,
        set_as_default=False,
    ) as client:
        yield client


def create_dask_executor(scheduler, shared=None, *, cpu_seconds=0, **compute_options):
    compute = ComputeSettings(**compute_options)
    return DaskExecutor(shared, scheduler, compute, ModelSettings(), cpu_seconds)


def map_tasks(executor, function, task_count, *arguments):
    """Returns the results in task order."""
    batches = executor.map(function, range(task_count), MemoryEstimate(1, 1), *arguments)
    return [result for _, result in sorted(pair for batch in batches for pair in batch)]


class CopyMarker:
    """Has a different `token` in every unpickled copy."""

    def __init__(self):
        self.token = uuid4().hex

    def __reduce__(self):
        return CopyMarker, ()


def get_copy_tokens(marker, tasks, device, report_progress):
    from distributed import get_worker

    time.sleep(0.05)  # long enough for an idle worker to steal a batch
    return [(get_worker().address, marker.token)] * len(tasks)


def run_until_cancelled(directory, tasks, device, report_progress):
    Path(directory, "started").touch()
    try:
        for _ in range(30_000):
            report_progress(0.5)
            time.sleep(0.01)
    except Exception:
        Path(directory, "cancelled").touch()
        raise
    return tasks


def exit_worker(directory, tasks, device, report_progress):
    Path(directory, str(os.getpid())).touch()
    os._exit(1)

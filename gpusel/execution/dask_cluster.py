"""The client's connection to a Dask cluster: its checks, and the wait for workers."""

import pkgutil
import time
import warnings
from contextlib import closing, nullcontext
from typing import Any

from gpusel.errors import ClusterError, Notice
from gpusel.version import __version__

CONNECT_TIMEOUT_SECONDS = 10
FIRST_WORKER_TIMEOUT_SECONDS = 24 * 3600
"""A job queue may hold the first job for hours, and no task has started yet."""
LOST_WORKERS_TIMEOUT_SECONDS = 600
RESUME_HINT = "a run with an output directory resumes when the command is repeated"
VERSION_QUERY = pkgutil.resolve_name, "gpusel:__version__"
"""A function and its argument, which a process can unpickle even if it lacks gpusel."""


def connect_client(scheduler: Any) -> closing[Any] | nullcontext[Any]:
    """A context manager for the client. It closes the client only if `scheduler` is an address."""
    try:
        import distributed
    except ImportError as error:
        raise ClusterError(
            '`scheduler` needs Dask. In a clone of gpusel, run: pip install ".[dask]"'
        ) from error
    if isinstance(scheduler, distributed.Client):
        return nullcontext(scheduler)
    try:
        return closing(
            distributed.Client(scheduler, timeout=CONNECT_TIMEOUT_SECONDS, set_as_default=False)
        )
    except (OSError, ValueError, TypeError) as error:
        raise ClusterError(f"Cannot reach the scheduler {scheduler}: {error}") from error


def check_scheduler_version(client: Any) -> None:
    """The scheduler unpickles every task, so it needs gpusel although it runs no batch."""
    try:
        reply = client.run_on_scheduler(*VERSION_QUERY)
    except (ImportError, AttributeError) as error:
        reply = error
    except ValueError:  # the scheduler's configuration blocks `run_on_scheduler`
        return
    _check_version(f"The Dask scheduler {client.scheduler.address}", reply)


def check_worker_versions(client: Any) -> None:
    """Precedes the first batch, since a task that a worker cannot unpickle disconnects it."""
    for address, reply in client.run(*VERSION_QUERY, on_error="return").items():
        if isinstance(reply, str | ImportError | AttributeError):  # else it failed to answer
            _check_version(f"The Dask worker {address}", reply)


def _check_version(process: str, reply: str | Exception) -> None:
    if reply != __version__:
        problem = f"has gpusel {reply}" if isinstance(reply, str) else f"lacks gpusel ({reply})"
        raise ClusterError(
            f"{process} {problem}. Install gpusel {__version__} in its environment, and restart it."
        )


class WorkerMonitor:
    """Counts the workers, and fails once the cluster has had none for `timeout_seconds`.

    With None, the timeout depends on whether a worker has been seen.
    """

    def __init__(self, client: Any, timeout_seconds: float | None) -> None:
        self._client = client
        self._timeout_seconds = timeout_seconds
        self._has_seen_worker = False
        self._empty_since: float | None = None

    def poll_thread_counts(self) -> list[int]:
        """The number of threads of each connected worker."""
        thread_counts = list(self._client.nthreads().values())
        if thread_counts:
            self._has_seen_worker, self._empty_since = True, None
        else:
            self._check_timeout()
        return thread_counts

    def _check_timeout(self) -> None:
        if self._has_seen_worker:
            status, timeout = "has lost all its workers", float(LOST_WORKERS_TIMEOUT_SECONDS)
        else:
            status, timeout = "has no workers yet", FIRST_WORKER_TIMEOUT_SECONDS
        if self._timeout_seconds is not None:
            timeout = self._timeout_seconds
        if self._empty_since is None:
            self._empty_since = time.monotonic()
            # `emit_notice` would store this in the result, which must not depend on the cluster.
            warnings.warn(
                f"The Dask cluster {status}. Waiting up to {timeout:,.10g} seconds "
                "(`worker_timeout`) for one to join.",
                Notice,
                stacklevel=2,
            )
        if time.monotonic() - self._empty_since >= timeout:
            raise ClusterError(
                f"The Dask cluster {status}, and none joined in {timeout:,.10g} seconds. Start "
                f"workers, or raise `worker_timeout`; {RESUME_HINT}."
            )

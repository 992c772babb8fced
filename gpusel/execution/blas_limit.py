"""Limits BLAS to one thread for batches that overlap in the threads of a Dask worker.

The limit is usually global to the process. If each batch set and restored it, the first to exit
would lift it for the others, and the last could leave the worker limited.
"""

import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager

from gpusel.compute.devices import limit_blas_threads


class SharedBlasLimit:
    """Keeps the limit from the entry of the first caller to the exit of the last."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._caller_count = 0
        self._limits = ExitStack()

    @contextmanager
    def acquire(self) -> Iterator[None]:
        with self._lock:
            if not self._caller_count:
                # threadpoolctl lets only the thread that set a global limit restore it.
                self._owner_thread = ThreadPoolExecutor(1)
            self._caller_count += 1
        try:
            self._owner_thread.submit(self._limit_loaded_libraries).result()
            with limit_blas_threads():  # with OpenMP, each thread has a separate limit
                yield
        finally:
            with self._lock:
                self._caller_count -= 1
                if not self._caller_count:
                    with self._owner_thread:
                        self._owner_thread.submit(self._limits.close).result()

    def _limit_loaded_libraries(self) -> None:
        from threadpoolctl import threadpool_info

        if any(
            info["user_api"] == "blas" and info["num_threads"] > 1 for info in threadpool_info()
        ):
            self._limits.enter_context(limit_blas_threads())


SHARED_BLAS_LIMIT = SharedBlasLimit()

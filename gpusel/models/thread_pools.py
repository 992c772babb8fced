"""Thread pools with the lifetime of an engine, because cuML keeps a handle for each thread."""

import os
import threading
from concurrent.futures import ThreadPoolExecutor
from weakref import WeakKeyDictionary

import numpy as np

from gpusel_kernels.backends import Backend


class _CallerState(threading.local):
    def __init__(self) -> None:
        self.pools: WeakKeyDictionary[object, ThreadPoolExecutor] = WeakKeyDictionary()


# Not an attribute of the engine, which must stay picklable.
_caller_state = _CallerState()
if hasattr(os, "register_at_fork"):  # a forked child inherits the pools but not their threads
    os.register_at_fork(after_in_child=lambda: _caller_state.pools.clear())


def get_thread_pool(engine: object, backend: Backend) -> ThreadPoolExecutor:
    """Returns the calling thread's pool of `backend.threads` threads for `engine`.

    Concurrent callers of one engine get a pool each, so that they do not wait for each other. A
    pool's threads exit when `engine` is garbage collected or the calling thread ends.
    """
    pools = _caller_state.pools
    if engine not in pools:
        enter_device = None if backend.xp is np else backend.xp.cuda.Device().use
        pools[engine] = ThreadPoolExecutor(backend.threads, "gpusel-library", enter_device)
    return pools[engine]

"""Imports CuPy so that it needs no writable disk. Call `import_cupy` before any `import cupy`."""

import os
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

DEFAULT_CACHE_DIRECTORY = "~/.cupy/kernel_cache"


def ensure_cache_directory() -> None:
    """Creates CuPy's kernel cache directory, or turns the disk cache off if that fails."""
    if find_spec("cupy") is None:
        return
    default = os.path.expanduser(DEFAULT_CACHE_DIRECTORY)  # noqa: PTH111 (Path raises with no home)
    try:
        Path(os.environ.get("CUPY_CACHE_DIR", default)).mkdir(parents=True, exist_ok=True)
    except OSError:
        # CuPy's import needs an existing directory even if it will neither read nor write there.
        os.environ.update(CUPY_CACHE_IN_MEMORY="1", CUPY_CACHE_DIR=str(Path(__file__).parent))


@cache
def import_cupy() -> Any:
    """Returns the `cupy` module, with a compiler that tolerates disk errors."""
    ensure_cache_directory()
    import cupy

    from gpusel_kernels.backends.cuda_compiler import tolerate_disk_errors

    tolerate_disk_errors()
    return cupy

"""Detects the optional hardware and packages that some tests need."""

import importlib.util
import shutil
from functools import cache

from gpusel.compute import devices
from gpusel.errors import DeviceError


@cache
def get_skip_reason(requirement):
    """None if `requirement` ("gpu", "cuml" or "cuda-tools") is available."""
    if requirement == "gpu":
        try:
            devices.open_cuda_device()
        except DeviceError:
            return "needs a GPU"
    elif requirement == "cuml":
        return None if importlib.util.find_spec("cuml") else "needs cuML"
    elif not (importlib.util.find_spec("cupy") and shutil.which("g++")):
        return "needs g++ and the test-cuda extra"
    return None

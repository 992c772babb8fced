"""Distinguishes NumPy arrays from CuPy arrays, without importing CuPy."""

from typing import Any

import numpy as np

from gpusel_kernels.intrinsics import Array


def is_on_gpu(array: Any) -> bool:
    return hasattr(array, "__cuda_array_interface__")


def copy_to_host(array: Any) -> Array:
    """A NumPy array is returned without a copy."""
    return np.asarray(array.get() if is_on_gpu(array) else array)

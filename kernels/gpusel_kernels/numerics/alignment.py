"""Padding of sizes, and alignment of addresses."""

from typing import Any

import numpy as np

from gpusel_kernels.intrinsics import Array

CACHE_LINE = 64


def divide_up(count: int, divisor: int) -> int:
    return (count + divisor - 1) // divisor


def round_up(count: int, multiple: int) -> int:
    return divide_up(count, multiple) * multiple


def allocate_aligned(xp: Any, shape: tuple[int, int], dtype: type) -> Array:
    """An uninitialised matrix that starts on a cache line, as CuPy's always do."""
    if xp is not np:
        on_device: Array = xp.empty(shape, dtype)
        return on_device
    byte_count = shape[0] * shape[1] * np.dtype(dtype).itemsize
    memory = np.empty(byte_count + CACHE_LINE, np.uint8)
    offset = -memory.ctypes.data % CACHE_LINE
    return memory[offset : offset + byte_count].view(dtype).reshape(shape)

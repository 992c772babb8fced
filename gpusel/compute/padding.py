"""Stacks arrays of unequal shapes."""

from collections.abc import Sequence
from itertools import chain

import numpy as np

from gpusel_kernels.intrinsics import Array


def stack_padded(arrays: Sequence[Array], dtype: type, fill: int = 0) -> Array:
    """Stacks arrays of unequal shapes, padding the end of each axis with `fill`."""
    shape = np.max([array.shape for array in arrays], axis=0)
    result: Array = np.full((len(arrays), *shape), fill, dtype)
    for row, array in zip(result, arrays, strict=True):
        row[tuple(map(slice, array.shape))] = array
    return result


def pad_index_lists(lists: Sequence[Sequence[int]], fill: int = -1) -> Array:
    """int32 (lists, longest length), padded at the end with `fill`."""
    lengths = np.fromiter(map(len, lists), int, len(lists))
    result = np.full((len(lists), lengths.max()), fill, np.int32)
    result[np.arange(result.shape[1]) < lengths[:, None]] = list(chain.from_iterable(lists))
    return result

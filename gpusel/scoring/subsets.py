"""Validates the `masks` argument of `SubsetScorer`, and packs it into bit masks on the device."""

from typing import Any

import numpy as np

from gpusel.compute.arrays import copy_to_host, is_on_gpu
from gpusel.compute.masks import count_words, pack_masks
from gpusel.errors import InputError
from gpusel_kernels.backends import Backend
from gpusel_kernels.intrinsics import Array
from gpusel_kernels.numerics.bits import EMPTY, OUT_OF_RANGE, REPEATED, pack_indices

MAX_INDEX = np.iinfo(np.int64).max
STATUS_MESSAGES = {
    EMPTY: "is empty. A subset needs at least one gene.",
    REPEATED: "repeats a gene index. To pass masks of 0 and 1, convert them with .astype(bool).",
    OUT_OF_RANGE: "has an index outside 0 to {last_index}. Only -1 may pad a subset.",
}


def check_subsets(subsets: Any, gene_count: int, device_name: str) -> Any:
    """Returns a NumPy array, or a CuPy array unchanged if the device can use it."""
    if not (is_on_gpu(subsets) and device_name == "cuda"):
        try:
            subsets = copy_to_host(subsets)
        except ValueError as error:
            raise InputError(
                "The rows of `masks` differ in length. For indices, pad shorter subsets with -1."
            ) from error
    is_mask = subsets.dtype == bool and subsets.shape[-1:] == (gene_count,)
    if subsets.ndim != 2 or not (is_mask or subsets.dtype.kind in "iu"):
        raise InputError(
            f"`masks` must be a bool array of shape (subsets, {gene_count}), or an integer array "
            f"of gene indices of shape (subsets, size), not {subsets.dtype} of shape "
            f"{subsets.shape}."
        )
    return subsets


def pack_subsets(subsets: Any, rows: range, gene_count: int, backend: Backend) -> Array:
    """uint64 (rows, words). The host waits for the device, to reject an invalid subset."""
    xp, block = backend.xp, subsets[rows.start : rows.stop]
    if block.dtype == bool:
        packed = pack_masks(block, xp) if is_on_gpu(block) else backend.upload(pack_masks(block))
        statuses = backend.download(~packed.any(axis=1)) * EMPTY
    else:
        if block.dtype == np.uint64:  # the maximum would wrap around to -1
            block = block.clip(0, MAX_INDEX)
        block = block.astype(
            np.int32 if block.dtype == np.int32 else np.int64, order="C", copy=False
        )
        indices = block if is_on_gpu(block) else backend.upload(block)
        packed = xp.zeros((len(rows), count_words(gene_count)), np.uint64)
        statuses = xp.empty(len(rows), np.int8)
        backend.for_each(
            pack_indices, len(rows), indices, packed, statuses, indices.shape[1], gene_count
        )
        statuses = backend.download(statuses)
    if statuses.any():
        row = int(np.flatnonzero(statuses)[0])
        message = STATUS_MESSAGES[int(statuses[row])].format(last_index=gene_count - 1)
        raise InputError(f"masks[{rows.start + row}] {message}")
    return packed

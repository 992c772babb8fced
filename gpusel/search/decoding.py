"""Converts packed masks to lists of data set columns, for a whole batch at once."""

from itertools import pairwise

import numpy as np

from gpusel_kernels.intrinsics import Array


def decode_masks(masks: Array, search_indices: Array, gene_indices: Array) -> list[list[int]]:
    """The data set columns of each mask, ascending.

    Parameters
    ----------
    masks : uint64 (masks, words), on the host
    search_indices : int (masks,)
        Each mask's row in `gene_indices`.
    gene_indices : int (searches, max genes)
        Each pool gene's column in the data set.
    """
    # Only nonzero words are unpacked, so memory follows the subset sizes and not the pool sizes.
    mask_indices, word_indices = np.nonzero(masks)
    bits = np.unpackbits(masks[mask_indices, word_indices].view(np.uint8), bitorder="little")
    entries, bit_indices = np.divmod(np.flatnonzero(bits), 64)
    mask_indices = mask_indices[entries]
    columns = gene_indices[search_indices[mask_indices], 64 * word_indices[entries] + bit_indices]
    sorted_columns = columns[np.lexsort((columns, mask_indices))].tolist()
    offsets = np.searchsorted(mask_indices, np.arange(len(masks) + 1)).tolist()
    return [sorted_columns[start:stop] for start, stop in pairwise(offsets)]

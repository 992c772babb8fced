"""Gene subsets as packed bits: gene g is bit g % 64 of word g // 64."""

from collections.abc import Sequence
from itertools import chain
from typing import Any

import numpy as np

from gpusel_kernels.intrinsics import Array


def count_words(gene_count: int) -> int:
    return -(-gene_count // 64)


def pack_masks(masks: Array, xp: Any = np) -> Array:
    """Packs bool (subsets, genes) into uint64 (subsets, words), with the array module `xp`."""
    subset_count, gene_count = masks.shape
    word_count = count_words(gene_count)
    packed: Array
    if xp is np:
        packed = np.zeros((subset_count, 8 * word_count), np.uint8)
        packed[:, : -(-gene_count // 8)] = np.packbits(masks, axis=1, bitorder="little")
    else:  # CuPy packs flat arrays only
        padded = xp.zeros((subset_count, 64 * word_count), bool)
        padded[:, :gene_count] = masks
        packed = xp.packbits(padded, bitorder="little").reshape(subset_count, 8 * word_count)
    return packed.view(np.uint64)


def unpack_gene_indices(mask: Array) -> Array:
    """The gene indices in one packed mask on the host."""
    return np.flatnonzero(np.unpackbits(mask.view(np.uint8), bitorder="little").view(bool))


def pack_index_lists(lists: Sequence[Sequence[int]], gene_count: int) -> Array:
    """uint64 (lists, words) on the host, with the bits of each list's gene indices set."""
    rows = np.arange(len(lists)).repeat(list(map(len, lists)))
    words, bits = np.divmod(np.fromiter(chain.from_iterable(lists), np.uint64), np.uint64(64))
    packed = np.zeros((len(lists), count_words(gene_count)), np.uint64)
    np.bitwise_or.at(packed, (rows, words), np.uint64(1) << bits)
    return packed

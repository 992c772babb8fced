"""Encodes a fixed-size subset as one index into a gene pool for each of its free genes."""

from dataclasses import dataclass

import numpy as np

from gpusel.compute.masks import pack_masks
from gpusel.search.base import SearchSpace
from gpusel.search.rng import CounterBasedRng
from gpusel_kernels.backends import Backend
from gpusel_kernels.intrinsics import Array
from gpusel_kernels.population.placement import set_pool_columns


@dataclass(frozen=True)
class GenePools:
    """int32 `genes` (searches, max size), of which the first `sizes` (searches,) are valid."""

    genes: Array
    sizes: Array


class IndexEncoding:
    """Positions are int32 (searches, subsets, `width`), of which `choice_counts` are used.

    Attributes
    ----------
    free_pools : GenePools
        The genes that are not forced, ascending.
    """

    def __init__(self, space: SearchSpace, backend: Backend) -> None:
        self._backend, self.rng = backend, CounterBasedRng(space.keys, backend)
        self._forced_masks = backend.upload(pack_masks(space.forced_masks))[:, None]
        self.width = max(1, int(space.choice_counts.max()))
        self.choice_counts = backend.upload(space.choice_counts.astype(np.int32))
        sizes = space.free_gene_counts.astype(np.int32)
        # Gene 0 pads every pool, so that index 0 is valid even if all genes are forced.
        genes = np.argsort(space.forced_masks, axis=1, kind="stable")[:, : max(1, sizes.max())]
        genes = np.where(np.arange(genes.shape[1]) < sizes[:, None], genes, 0).astype(np.int32)
        self.free_pools = GenePools(backend.upload(genes), backend.upload(sizes))

    def decode_positions(
        self, positions: Array, pools: GenePools, generation: int = 0
    ) -> tuple[Array, Array]:
        """The masks, forced genes included, and `positions` with duplicate indices redrawn."""
        search_count, subset_count, width = positions.shape
        masks = self._forced_masks.repeat(subset_count, axis=1)
        positions = positions.astype(np.int32, order="C")
        self._backend.for_each(
            set_pool_columns,
            search_count * subset_count,
            *(masks.reshape(search_count * subset_count, -1), positions.reshape(-1, width)),
            self.rng.derive_stream_keys(generation, subset_count).reshape(-1),
            *(self.choice_counts, pools.genes, pools.sizes, subset_count),
        )
        return masks, positions

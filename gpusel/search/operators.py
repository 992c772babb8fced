"""The populations of a batch of searches as packed masks, and their variation operators."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from gpusel.compute.masks import pack_masks
from gpusel.search.base import SearchSpace
from gpusel.search.rng import CounterBasedRng
from gpusel_kernels.backends import Backend
from gpusel_kernels.intrinsics import Array
from gpusel_kernels.numerics.rng import to_threshold
from gpusel_kernels.population.crossover import cross_and_mutate
from gpusel_kernels.population.resize import resize_masks


@dataclass(frozen=True)
class Population:
    """`masks` is uint64 (searches, particles, words); `sizes` is int32 (searches, particles)."""

    masks: Array
    sizes: Array


def split_mutation_rate(mutation: str, rate: float) -> tuple[float, float]:
    """The probabilities of flipping a bit, and of adding, dropping or swapping one."""
    return rate * (mutation == "flip"), rate * (mutation == "add-drop-swap")


class Operators:
    """Every population that these operators return satisfies the constraints of `space`."""

    def __init__(self, space: SearchSpace, particle_count: int, backend: Backend) -> None:
        self._space, self._particle_count, self._backend = space, particle_count, backend
        self.rng = CounterBasedRng(space.keys, backend)
        self.forced_masks = backend.upload(pack_masks(space.forced_masks))
        self.gene_counts = backend.upload(space.gene_counts.astype(np.uint64))
        self.min_sizes = backend.upload(space.min_sizes.astype(np.int32).repeat(particle_count))
        self.max_sizes = backend.upload(space.max_sizes.astype(np.int32).repeat(particle_count))
        self._word_indices = backend.xp.arange(self.forced_masks.shape[1], dtype=np.uint64)

    def draw_population(self, free_sizes: Array) -> Population:
        """Generation 0: the forced genes and `free_sizes[search, particle]` random genes.

        The total is clipped to the size limits. `free_sizes` is on the host.
        """
        space = self._space
        host_sizes = np.clip(
            free_sizes + space.forced_counts[:, None],
            space.min_sizes[:, None],
            space.max_sizes[:, None],
        )
        sizes = self._backend.upload(host_sizes.astype(np.int32).ravel())
        masks = self.forced_masks[:, None].repeat(self._particle_count, axis=1)
        stream_keys = self.rng.derive_stream_keys(0, self._particle_count)
        return self._resize_masks(masks, stream_keys, sizes, sizes, 0.0)

    def cross_parents(
        self,
        parents: tuple[Array, Array, Array],
        weights: tuple[float, float] | Array,
        generation: int,
        mutation: str = "flip",
        mutation_rate: float = 0.0,
    ) -> Population:
        """Three-parent mask-based crossover (3PMBCX), then mutation.

        `weights` are the probabilities that a bit comes from the first and from the second parent.
        An array (searches, particles) gives the first parent's, and the third has the remainder.
        """
        stream_keys = self.rng.derive_stream_keys(generation, self._particle_count)
        flip_rate, resize_rate = split_mutation_rate(mutation, mutation_rate)
        if isinstance(weights, tuple):
            thresholds: tuple[Any, Any] = to_threshold(weights[0]), to_threshold(sum(weights))
        else:
            thresholds = ((weights * 2.0**32).astype(np.uint64)[:, :, None],) * 2
        masks = self._backend.map_elements(
            cross_and_mutate,
            *parents,
            self.forced_masks[:, None],
            self._word_indices,
            stream_keys[:, :, None],
            self.gene_counts[:, None, None],
            *thresholds,
            to_threshold(flip_rate),
        )
        return self._resize_masks(masks, stream_keys, self.min_sizes, self.max_sizes, resize_rate)

    def repair_masks(self, masks: Array, stream_keys: Array) -> Population:
        """Adds the forced genes, then adds or drops random genes to satisfy the size limits."""
        return self._resize_masks(
            masks | self.forced_masks[:, None], stream_keys, self.min_sizes, self.max_sizes, 0.0
        )

    def _resize_masks(
        self,
        masks: Array,
        stream_keys: Array,
        min_sizes: Array,
        max_sizes: Array,
        mutation_rate: float,
    ) -> Population:
        search_count, particle_count, word_count = masks.shape
        rows = masks.reshape(-1, word_count)
        sizes = self._backend.xp.empty(len(rows), np.int32)
        self._backend.for_each(
            resize_masks,
            len(rows),
            *(rows, stream_keys.reshape(-1), min_sizes, max_sizes),
            *(self.forced_masks, self.gene_counts, sizes),
            *(word_count, particle_count, to_threshold(mutation_rate)),
        )
        return Population(rows.reshape(masks.shape), sizes.reshape(search_count, particle_count))

"""Steps 2 and 3 of SC-IPSO: scores genes by the ranks of the random subsets that contain them.

Subsets are drawn in rounds. A round permutes the pool's P genes and draws K distinct offsets;
subset j has the genes at (j + offset) mod P. Every gene is thus in exactly K of a round's P
subsets, and never twice in one.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from gpusel.config.settings import ScIpsoSettings
from gpusel.search.base import SearchSpace
from gpusel.search.index_encoding import GenePools, IndexEncoding
from gpusel_kernels.backends import Backend
from gpusel_kernels.intrinsics import Array

PERMUTATION_PURPOSE, OFFSET_PURPOSE = range(2)


@dataclass(frozen=True)
class GeneRanking:
    """The outcome of gene scoring, for each search.

    Attributes
    ----------
    thetas : (searches,)
        The score threshold that was applied.
    second_pools : GenePools
        The genes of the subsets that reached the threshold, by descending gene score.
    third_pools : GenePools
        A prefix of `second_pools`.
    gene_scores : (searches, genes)
        In the order of `second_pools`, before scaling.
    """

    thetas: Array
    second_pools: GenePools
    third_pools: GenePools
    gene_scores: Array


def count_rounds(
    free_gene_counts: Array | int, choice_counts: Array | int, settings: ScIpsoSettings
) -> Array:
    """The rounds needed for `settings.subsets` subsets, or 0 if there is no gene to choose."""
    round_counts = -(-settings.subsets // np.maximum(free_gene_counts, 1))
    return np.where(choice_counts, round_counts, 0)


def compute_rank_points(scores: Array, is_kept: Array, xp: Any) -> Array:
    """l - rank + 1 for the l kept (highest) scores of each row. Ties get their mean rank."""

    def compute_ordinal_ranks(values: Array) -> Array:
        ranks: Array = xp.argsort(xp.argsort(values, axis=1, kind="stable"), axis=1)
        return ranks

    # Ties are broken forwards and then backwards, so the mean of the two is their mean rank.
    backward_ranks = compute_ordinal_ranks(scores[:, ::-1])[:, ::-1]
    mean_ranks = (compute_ordinal_ranks(scores) + backward_ranks) / 2
    points: Array = (mean_ranks + 1 - (~is_kept).sum(axis=1, keepdims=True)) * is_kept
    return points


class RandomSubsets:
    """The random subsets of each search.

    Attributes
    ----------
    positions : int32 (searches, subsets, width)
        Indices into `encoding.free_pools`.
    evaluation_mask : bool (searches, subsets)
        False for padding.
    """

    def __init__(
        self,
        space: SearchSpace,
        settings: ScIpsoSettings,
        encoding: IndexEncoding,
        backend: Backend,
    ) -> None:
        self._settings, self._encoding, self._xp = settings, encoding, backend.xp
        self._thetas = backend.upload(space.thetas.astype(np.float64))
        xp, search_count, pools = backend.xp, space.search_count, encoding.free_pools
        round_counts = count_rounds(space.free_gene_counts, space.choice_counts, settings)
        max_round_count, max_pool_size = max(1, int(round_counts.max())), pools.genes.shape[1]
        is_in_pool = xp.arange(max_pool_size) < pools.sizes[:, None, None]

        def draw_permutations(purpose: int) -> Array:
            draws = encoding.rng.draw_uniform(0, purpose, max_round_count, max_pool_size)
            permutations: Array = xp.argsort(xp.where(is_in_pool, draws, 1.0), axis=-1)
            return permutations.astype(np.int32)

        # The axes are (searches, rounds, subsets of a round, width).
        self._permutations = draw_permutations(PERMUTATION_PURPOSE)
        self._offsets = draw_permutations(OFFSET_PURPOSE)[:, :, None, : encoding.width]
        self._search_indices = xp.arange(search_count)[:, None, None, None]
        self._round_indices = xp.arange(max_round_count)[:, None, None]
        self._moduli = xp.maximum(pools.sizes, 1)[:, None, None, None]
        indices = xp.arange(max_pool_size, dtype=np.int32)[:, None] + self._offsets
        positions = self._gather_cyclic(self._permutations, indices)
        self.positions = positions.reshape(search_count, -1, encoding.width)
        is_valid_round = self._round_indices[:, 0] < backend.upload(round_counts)[:, None, None]
        self.evaluation_mask = (is_in_pool & is_valid_round).reshape(search_count, -1)

    def rank_genes(self, scores: Array) -> GeneRanking:
        """`scores` is (searches, subsets), from 0 to 1."""
        xp, encoding, pools = self._xp, self._encoding, self._encoding.free_pools
        scores = xp.where(self.evaluation_mask, scores, -1.0)
        thetas = self._compute_thetas(scores)
        points = compute_rank_points(scores, self.evaluation_mask & (scores >= thetas[:, None]), xp)

        # The gene at index q of a permutation is in the subsets (q - offset) mod P.
        inverse_permutations = xp.argsort(self._permutations, axis=-1).astype(np.int32)
        gene_points = self._gather_cyclic(
            points.reshape(self._permutations.shape),
            inverse_permutations[..., None] - self._offsets,
        )
        is_used = xp.arange(encoding.width) < encoding.choice_counts[:, None, None, None]
        is_in_pool = xp.arange(gene_points.shape[2]) < pools.sizes[:, None]
        # Points are multiples of 0.5, so their sum is exact in any order.
        gene_scores = (gene_points * is_used).sum(axis=(1, 3)) * is_in_pool

        order = self._search_indices[:, :, 0, 0], xp.argsort(-gene_scores, axis=1, kind="stable")
        genes, second_sizes = pools.genes[order], (gene_scores > 0).sum(axis=1).astype(np.int32)
        max_third_sizes = xp.maximum(2 * encoding.choice_counts, self._settings.final_pool)
        return GeneRanking(
            thetas=thetas,
            second_pools=GenePools(genes, second_sizes),
            third_pools=GenePools(genes, xp.minimum(second_sizes, max_third_sizes)),
            gene_scores=gene_scores[order],
        )

    def _gather_cyclic(self, values: Array, indices: Array) -> Array:
        """Indexes the last axis of `values` (searches, rounds, genes), modulo the pool size."""
        gathered: Array = values[self._search_indices, self._round_indices, indices % self._moduli]
        return gathered

    def _compute_thetas(self, scores: Array) -> Array:
        """A threshold never exceeds the best score, so at least one subset is kept."""
        xp, sorted_scores = self._xp, self._xp.sort(scores, axis=1)
        last_indices = xp.maximum(self.evaluation_mask.sum(axis=1) - 1, 0)
        higher_counts = ((1 - self._settings.theta_quantile) * last_indices).astype(np.int64)
        quantiles = sorted_scores[xp.arange(len(scores)), scores.shape[1] - 1 - higher_counts]
        explicit_thetas = xp.minimum(self._thetas, sorted_scores[:, -1])
        thetas: Array = xp.maximum(
            xp.where(xp.isnan(self._thetas), quantiles, explicit_thetas), 0.0
        )
        return thetas

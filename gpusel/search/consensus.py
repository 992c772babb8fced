"""gpusel's default algorithm: a geometric PSO over the genes that subsamples voted for.

The fitness is ln(loss) minus the sum of the subset's vote fractions. The votes regularise against
the noise of one set of folds, and the loss favours genes that complement each other.
"""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from gpusel.search.base import Details
from gpusel.search.gpso import GeometricPso
from gpusel.search.index_encoding import IndexEncoding
from gpusel.search.operators import Population
from gpusel_kernels.intrinsics import Array
from gpusel_kernels.population.fitness import MIN_SCORE

LOSS_OFFSET = 0.01
"""Added to the loss, to bound its logarithm from below."""
MAX_LOSS = -math.log(MIN_SCORE)
INITIALIZATION_PURPOSE = 0


class ConsensusSearch(GeometricPso):
    default_size = 10
    uses_votes = True
    evaluated_fraction = 0.8
    effective_size = None

    @staticmethod
    def resolve_gene_names(details: Details, gene_names: Sequence[str]) -> Details:
        if not details:
            return {}
        return {"votes": {gene_names[gene]: fraction for gene, fraction in details["votes"]}}

    def _initialize(self) -> None:
        assert self._space.votes is not None
        self._host_votes = self._space.votes.astype(np.int64)
        self._votes = self._backend.upload(self._host_votes)
        word_indices, bit_indices = np.divmod(np.arange(self._votes.shape[1]), 64)
        self._word_indices = self._backend.upload(word_indices)
        self._bit_indices = self._backend.upload(bit_indices.astype(np.uint64))
        super()._initialize()

    def tell(self, scores: Array) -> None:
        xp = self._xp
        losses = (
            xp.minimum(scores, MAX_LOSS)
            if self._is_loss
            else -xp.log(xp.maximum(scores, MIN_SCORE))
        )
        fitness = self._compute_fitness(losses, self.state.population)
        self.state = state = self._advance_swarms(fitness, scores_are_fitness=True)
        state.evaluation_mask &= self._compute_fitness(0.0, state.population) < state.best_fitness

    def compute_details(self, search_indices: Array, gene_indices: Array) -> list[Details]:
        """`votes` lists [gene, vote fraction] for the whole pool, by descending fraction."""
        gene_counts = self._space.gene_counts[search_indices]
        votes = self._host_votes[search_indices]
        votes = np.where(np.arange(votes.shape[1]) < gene_counts[:, None], votes, -1)
        order = np.argsort(-votes, axis=1, kind="stable")
        ranked_genes = gene_indices[search_indices[:, None], order]
        fractions = np.take_along_axis(votes, order, axis=1) / self._settings.consensus.resamples
        return [
            {"votes": [[genes[rank], gene_fractions[rank]] for rank in range(gene_count)]}
            for genes, gene_fractions, gene_count in zip(
                ranked_genes.tolist(), fractions.tolist(), gene_counts.tolist(), strict=True
            )
        ]

    def _draw_initial_population(self) -> Population:
        """Particle 0 has the genes with most votes. The others rank by votes times noise."""
        xp, particle_count = self._xp, self._swarm_settings.particles
        encoding = IndexEncoding(
            replace(self._space, min_sizes=self._space.max_sizes), self._backend
        )
        pools = encoding.free_pools
        max_pool_size = pools.genes.shape[1]
        noise = encoding.rng.draw_uniform(0, INITIALIZATION_PURPOSE, particle_count, max_pool_size)
        noise[:, 0] = 1.0
        is_in_pool = xp.arange(max_pool_size) < pools.sizes[:, None]
        weights = xp.where(is_in_pool, self._votes[self._search_indices, pools.genes] + 1, -1)
        order = xp.argsort(-weights[:, None] * noise, axis=-1, kind="stable")
        masks, _ = encoding.decode_positions(order[:, :, : encoding.width], pools)
        stream_keys = encoding.rng.derive_stream_keys(0, particle_count)
        return self._operators.repair_masks(masks, stream_keys)

    def _compute_fitness(self, losses: Array | float, population: Population) -> Array:
        bits = (population.masks[:, :, self._word_indices] >> self._bit_indices) & np.uint64(1)
        vote_sums = (bits.astype(np.int64) * self._votes[:, None]).sum(axis=-1)
        vote_fractions = vote_sums / self._settings.consensus.resamples
        fitness: Array = self._xp.log(LOSS_OFFSET + losses) - vote_fractions
        return fitness

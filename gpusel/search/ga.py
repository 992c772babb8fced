"""The genetic algorithm of Alba, García-Nieto, Jourdan and Talbi, CEC 2007."""

from dataclasses import dataclass

import numpy as np

from gpusel.search.base import SearchAlgorithm
from gpusel.search.fitness import compute_fitnesses, compute_initial_sizes, select_best_masks
from gpusel.search.operators import Operators, Population
from gpusel_kernels.intrinsics import Array
from gpusel_kernels.numerics.bits import count_common_bits

TOURNAMENT_PURPOSE, CROSSOVER_PURPOSE = range(2)


@dataclass
class GeneticState:
    """The state between two generations.

    Attributes
    ----------
    evaluation_mask : (searches, individuals)
        The individuals that need a score.
    known_fitness : (searches, individuals)
        The fitness of the others, which equal an individual of the previous generation.
    best_mask, best_fitness : (searches, words) and (searches,)
        The best individual of all generations.
    """

    generation: int
    population: Population
    evaluation_mask: Array
    known_fitness: Array
    best_mask: Array
    best_fitness: Array


class GeneticAlgorithm(SearchAlgorithm):
    evaluated_fraction = 1 / 3
    effective_size = 20

    def _initialize(self) -> None:
        settings, space, xp = self._swarm_settings, self._space, self._xp
        self._operators = Operators(space, settings.particles, self._backend)
        self._child_indices = xp.arange(settings.particles)
        sizes = compute_initial_sizes(settings, space.gene_counts)
        population, fitness = self._operators.draw_population(sizes), xp.full(sizes.shape, np.inf)
        self.state = GeneticState(
            generation=0,
            population=population,
            evaluation_mask=xp.ones(sizes.shape, bool),
            known_fitness=fitness,
            best_mask=population.masks[:, 0],
            best_fitness=fitness[:, 0],
        )

    def ask(self) -> tuple[Array, Array]:
        return self.state.population.masks, self.state.evaluation_mask

    def tell(self, scores: Array) -> None:
        xp, settings, state, rows = self._xp, self._swarm_settings, self.state, self._search_indices
        parents, generation = state.population, state.generation + 1
        scores = self._normalize_scores(scores)
        fitness = compute_fitnesses(scores, parents.sizes, settings.size_weight, xp)
        fitness = xp.where(state.evaluation_mask, fitness, state.known_fitness)
        best_mask, best_fitness = select_best_masks(parents.masks, fitness, rows)

        selected_indices = self._run_tournaments(fitness, generation)
        parent_indices = selected_indices[:, : settings.particles]
        mate_indices = selected_indices[:, self._child_indices ^ 1]
        children = self._apply_ssocf(parents, parent_indices, mate_indices, generation)

        is_elite = self._child_indices < settings.elites
        order = xp.argsort(fitness, axis=1, kind="stable")
        parent_indices = xp.where(is_elite, order, parent_indices)
        parent_masks = parents.masks[rows, parent_indices]
        masks = xp.where(is_elite[:, None], parent_masks, children.masks)
        sizes = xp.where(is_elite, parents.sizes[rows, parent_indices], children.sizes)

        equals_parent = (masks == parent_masks).all(axis=-1)
        equals_mate = (masks == parents.masks[rows, mate_indices]).all(axis=-1)
        has_improved = best_fitness < state.best_fitness
        self.state = GeneticState(
            generation=generation,
            population=Population(masks, sizes),
            evaluation_mask=~(equals_parent | equals_mate),
            known_fitness=fitness[rows, xp.where(equals_parent, parent_indices, mate_indices)],
            best_mask=xp.where(has_improved[:, None], best_mask, state.best_mask),
            best_fitness=xp.minimum(best_fitness, state.best_fitness),
        )

    def get_best(self) -> tuple[Array, Array]:
        return self.state.best_mask, self.state.best_fitness

    def _run_tournaments(self, fitness: Array, generation: int) -> Array:
        """The indices of the winners: one for each individual, rounded up to an even count."""
        settings, rows = self._swarm_settings, self._search_indices
        tournament_count = settings.particles + settings.particles % 2
        candidates = self._operators.rng.draw_integers(
            settings.particles,
            generation,
            TOURNAMENT_PURPOSE,
            tournament_count,
            settings.tournament,
        )
        winners = fitness[rows[:, :, None], candidates].argmin(axis=-1)
        winner_indices: Array = candidates[rows, self._xp.arange(tournament_count), winners]
        return winner_indices

    def _apply_ssocf(
        self, parents: Population, parent_indices: Array, mate_indices: Array, generation: int
    ) -> Population:
        """Subset size-oriented common feature crossover, then mutation.

        A child keeps the n_c genes common to its parents, and takes each of their n_u other genes
        with probability (n - n_c) / n_u. Its expected size is thus n, that of its first parent.
        """
        xp, settings, rows = self._xp, self._swarm_settings, self._search_indices
        draws = self._operators.rng.draw_uniform(
            generation, CROSSOVER_PURPOSE, settings.particles, 1
        )
        is_crossed = draws[:, self._child_indices // 2, 0] < settings.crossover_rate
        mate_indices = xp.where(is_crossed, mate_indices, parent_indices)
        parent_masks = parents.masks[rows, parent_indices]
        mate_masks = parents.masks[rows, mate_indices]
        bit_counts = self._backend.map_elements(count_common_bits, parent_masks, mate_masks)
        common_counts = bit_counts.sum(axis=-1).astype(np.int32)
        parent_only_counts = parents.sizes[rows, parent_indices] - common_counts
        mate_only_counts = parents.sizes[rows, mate_indices] - common_counts
        weights = parent_only_counts / xp.maximum(parent_only_counts + mate_only_counts, 1)
        common_masks = parent_masks & mate_masks
        return self._operators.cross_parents(
            (parent_masks | mate_masks, common_masks, common_masks),
            weights,
            generation,
            settings.mutation,
            settings.mutation_rate,
        )

"""Geometric PSO: Algorithm 1 of Alba, García-Nieto, Jourdan and Talbi, CEC 2007."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from gpusel.search.base import SearchAlgorithm
from gpusel.search.fitness import compute_initial_sizes, select_best_masks
from gpusel.search.operators import Operators, Population, split_mutation_rate
from gpusel_kernels.intrinsics import Array
from gpusel_kernels.numerics.rng import to_threshold
from gpusel_kernels.population.fitness import MIN_SCORE
from gpusel_kernels.population.geometric_pso import advance_swarms


@dataclass
class GeometricPsoState:
    """Arrays are (searches, particles, ...).

    Attributes
    ----------
    population, best_masks
        The paper's x and h. Its g is the h of minimum fitness in a neighbourhood.
    evaluation_mask
        The particles that need a score.
    known_fitness
        The fitness of the others, or infinity where it cannot be below `best_fitness`.
    """

    generation: int
    population: Population
    evaluation_mask: Array
    known_fitness: Array
    best_masks: Array
    best_fitness: Array


class GeometricPso(SearchAlgorithm):
    evaluated_fraction = 1 / 3
    effective_size: ClassVar[int | None] = 20

    def _initialize(self) -> None:
        settings, xp = self._swarm_settings, self._xp
        self._operators = Operators(self._space, settings.particles, self._backend)
        neighbours = build_ring_topology(settings.particles, settings.neighbourhood)
        self._neighbours = self._backend.upload(neighbours.astype(np.int32))
        probabilities = (
            settings.inertia,
            settings.inertia + settings.social,
            *split_mutation_rate(settings.mutation, settings.mutation_rate),
        )
        self._thresholds = self._backend.upload(np.array([*map(to_threshold, probabilities)]))
        population = self._draw_initial_population()
        fitness = xp.full(population.sizes.shape, np.inf)
        self.state = GeometricPsoState(
            generation=0,
            population=population,
            evaluation_mask=xp.ones(fitness.shape, bool),
            known_fitness=fitness,
            best_masks=population.masks,
            best_fitness=fitness,
        )

    def ask(self) -> tuple[Array, Array]:
        return self.state.population.masks, self.state.evaluation_mask

    def tell(self, scores: Array) -> None:
        self.state = self._advance_swarms(self._normalize_scores(scores), scores_are_fitness=False)

    def get_best(self) -> tuple[Array, Array]:
        state = self.state
        return select_best_masks(state.best_masks, state.best_fitness, self._search_indices)

    def get_best_fitnesses(self) -> Array:
        return self.state.best_fitness

    def _draw_initial_population(self) -> Population:
        sizes = compute_initial_sizes(self._swarm_settings, self._space.gene_counts)
        return self._operators.draw_population(sizes)

    def _advance_swarms(self, scores: Array, *, scores_are_fitness: bool) -> GeometricPsoState:
        """Computes the next state in one launch."""
        state, operators, masks = self.state, self._operators, self.state.population.masks
        inputs = (
            *(masks, state.population.sizes, state.evaluation_mask, state.known_fitness),
            *(state.best_masks, state.best_fitness),
        )
        outputs = [self._xp.empty(array.shape, array.dtype) for array in inputs]
        self._backend.for_each(
            advance_swarms,
            scores.size,
            *(
                array.reshape(scores.size, *array.shape[2:])
                for array in (scores, *inputs, *outputs)
            ),
            *(self._neighbours, operators.rng.keys, operators.forced_masks, operators.gene_counts),
            *(operators.min_sizes, operators.max_sizes, self._thresholds),
            *(np.uint64(state.generation + 1), masks.shape[-1], *self._neighbours.shape),
            *(np.float64(self._swarm_settings.size_weight), np.float64(MIN_SCORE)),
            scores_are_fitness,
            cooperative=True,
        )
        return GeometricPsoState(state.generation + 1, Population(*outputs[:2]), *outputs[2:])


def build_ring_topology(particle_count: int, neighbourhood_size: int) -> Array:
    """(particles, neighbours), each particle included: i - 10 to i + 9 for a size of 20."""
    size = min(neighbourhood_size, particle_count)
    return (np.arange(particle_count)[:, None] + np.arange(size) - size // 2) % particle_count

"""Binary PSO (Kennedy and Eberhart, 1997), with the fitness of Alba and others.

v += c r1 (personal best - x) + c r2 (global best - x), then x = 1 with probability sigmoid(v).
"""

from dataclasses import dataclass

import numpy as np

from gpusel.search.base import SearchAlgorithm
from gpusel.search.fitness import compute_fitnesses, select_best_masks
from gpusel.search.operators import Operators, Population
from gpusel_kernels.intrinsics import Array
from gpusel_kernels.population.binary_pso import move_binary_particles

VELOCITY_SCALE = 256
"""Velocities are stored in fixed point, as multiples of 1 / VELOCITY_SCALE."""
MAX_VELOCITY = 16


@dataclass
class BinaryPsoState:
    """Arrays are (searches, particles, ...), except `velocities`: int16 (all words, 64)."""

    generation: int
    population: Population
    velocities: Array
    evaluation_mask: Array
    best_masks: Array
    best_fitness: Array


def quantize_velocity(velocity: Array | float) -> Array:
    """The index of `velocity` in the table of sigmoid thresholds."""
    clipped_velocity = np.clip(velocity, -MAX_VELOCITY, MAX_VELOCITY)
    indices: Array = np.round((clipped_velocity + MAX_VELOCITY) * VELOCITY_SCALE)
    return indices.astype(np.int32)


class BinaryPso(SearchAlgorithm):
    def _initialize(self) -> None:
        settings, space, backend = self._swarm_settings, self._space, self._backend
        self._operators = Operators(space, settings.particles, backend)
        table_indices = np.arange(2 * MAX_VELOCITY * VELOCITY_SCALE + 1)
        thresholds = 2.0**32 / (1 + np.exp(MAX_VELOCITY - table_indices / VELOCITY_SCALE))
        self._sigmoid_thresholds = backend.upload(thresholds.round().astype(np.uint64))
        self._gene_counts = backend.upload(space.gene_counts.astype(np.int32))

        # A velocity of 0 selects half of the genes. If the size limits exclude that, velocities
        # start at the log odds of the nearest feasible size, since random repair would otherwise
        # discard most of what the swarm learns.
        sizes = np.clip(space.gene_counts / 2, space.min_sizes, space.max_sizes)
        log_odds = np.log(sizes / np.maximum(space.gene_counts - sizes, 0.5))[:, None]
        min_velocities = np.minimum(log_odds, -settings.max_velocity)
        max_velocities = np.maximum(log_odds, settings.max_velocity)
        self._velocity_limits = backend.upload(
            quantize_velocity(np.hstack((min_velocities, max_velocities)))
        )

        population = self._operators.draw_population(
            np.repeat(space.gene_counts[:, None] // 2, settings.particles, axis=1)
        )
        velocities = self._xp.empty((space.search_count, population.masks[0].size * 64), np.int16)
        velocities[...] = backend.upload(quantize_velocity(log_odds).astype(np.int16))
        self.state = BinaryPsoState(
            generation=0,
            population=population,
            velocities=velocities.reshape(-1, 64),
            evaluation_mask=self._xp.ones(population.sizes.shape, bool),
            best_masks=population.masks,
            best_fitness=self._xp.full(population.sizes.shape, np.inf),
        )

    def ask(self) -> tuple[Array, Array]:
        return self.state.population.masks, self.state.evaluation_mask

    def tell(self, scores: Array) -> None:
        xp, size_weight, state = self._xp, self._swarm_settings.size_weight, self.state
        masks, sizes = state.population.masks, state.population.sizes
        fitness = compute_fitnesses(self._normalize_scores(scores), sizes, size_weight, xp)
        fitness = xp.where(state.evaluation_mask, fitness, np.inf)
        best_masks = xp.where((fitness < state.best_fitness)[:, :, None], masks, state.best_masks)
        best_fitness = xp.minimum(fitness, state.best_fitness)

        population = self._move_particles(best_masks, best_fitness)
        can_improve = compute_fitnesses(1.0, population.sizes, size_weight, xp) < best_fitness
        self.state = BinaryPsoState(
            generation=state.generation + 1,
            population=population,
            velocities=state.velocities,
            evaluation_mask=can_improve & ~(population.masks == best_masks).all(axis=-1),
            best_masks=best_masks,
            best_fitness=best_fitness,
        )

    def get_best(self) -> tuple[Array, Array]:
        state = self.state
        return select_best_masks(state.best_masks, state.best_fitness, self._search_indices)

    def _move_particles(self, best_masks: Array, best_fitness: Array) -> Population:
        """The next population. Updates the state's velocities in place."""
        settings, state = self._swarm_settings, self.state
        global_best_masks, _ = select_best_masks(best_masks, best_fitness, self._search_indices)
        stream_keys = self._operators.rng.derive_stream_keys(
            state.generation + 1, settings.particles
        )
        masks, word_count = self._xp.empty_like(best_masks), best_masks.shape[-1]
        self._backend.for_each(
            move_binary_particles,
            masks.size,
            *(masks.reshape(-1, word_count), state.velocities),
            *(state.population.masks.reshape(-1, word_count), best_masks.reshape(-1, word_count)),
            *(global_best_masks, stream_keys.reshape(-1), self._sigmoid_thresholds),
            *(self._gene_counts, self._velocity_limits, word_count, settings.particles),
            np.uint64(settings.acceleration * VELOCITY_SCALE + 1),
        )
        return self._operators.repair_masks(masks, stream_keys)

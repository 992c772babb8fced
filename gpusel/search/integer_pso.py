"""Step 4 of SC-IPSO: integer-coded PSO, with the Metropolis rule and restarts of half the swarm."""

from dataclasses import dataclass

import numpy as np

from gpusel.config.settings import Settings
from gpusel.search.base import SearchSpace
from gpusel.search.index_encoding import GenePools, IndexEncoding
from gpusel_kernels.backends import Backend
from gpusel_kernels.intrinsics import Array

# Purposes 0 and 1 are those of gene_scores.py.
POSITION_PURPOSE, COGNITIVE_PURPOSE, SOCIAL_PURPOSE = range(2, 5)
METROPOLIS_PURPOSE, RESTART_PURPOSE = range(5, 7)
COOLING_RATIO = 100
"""The initial temperature divided by the final temperature."""


@dataclass
class IntegerPsoState:
    """Positions and velocities are (searches, particles or 1, width).

    Attributes
    ----------
    global_best_position
        The swarm's attractor, which the Metropolis rule may replace by a worse position.
    best_mask
        The mask with the highest score of all generations.
    stagnation_count
        The number of generations since `best_score` increased, or since the last restart.
    """

    generation: int
    masks: Array
    positions: Array
    velocities: Array
    personal_best_positions: Array
    personal_best_scores: Array
    global_best_position: Array
    global_best_score: Array
    best_mask: Array
    best_score: Array
    stagnation_count: Array


class IntegerPso:
    def __init__(
        self,
        space: SearchSpace,
        settings: Settings,
        encoding: IndexEncoding,
        pools: GenePools,
        backend: Backend,
    ) -> None:
        self._swarm_settings, self._settings = settings.swarm, settings.sc_ipso
        self._encoding, self._pools, self._rng = encoding, pools, encoding.rng
        self._xp = xp = backend.xp
        self._search_indices = xp.arange(space.search_count)
        self._score_per_sample = backend.upload(1 / space.sample_counts)
        self._pool_sizes = xp.maximum(pools.sizes, 1)[:, None, None]
        self._swarm_shape = settings.swarm.particles, encoding.width
        masks, positions = encoding.decode_positions(self._draw_positions(0), pools)
        scores = xp.full(positions.shape[:2], -1.0)
        self.state = IntegerPsoState(
            generation=0,
            masks=masks,
            positions=positions,
            velocities=xp.zeros(positions.shape),
            personal_best_positions=positions,
            personal_best_scores=scores,
            global_best_position=positions[:, :1],
            global_best_score=scores[:, 0],
            best_mask=masks[:, 0],
            best_score=scores[:, 0],
            stagnation_count=xp.zeros(space.search_count, np.int32),
        )

    def ask(self) -> tuple[Array, Array]:
        """A search that has reached the maximum score of 1 requests no more evaluations."""
        can_improve = self.state.best_score[:, None] < 1
        return self.state.masks, can_improve.repeat(self._swarm_settings.particles, axis=1)

    def tell(self, scores: Array) -> None:
        """`scores` is (searches, particles), from 0 to 1."""
        xp, state, generation = self._xp, self.state, self.state.generation + 1
        is_personal_best = (scores > state.personal_best_scores)[:, :, None]
        personal_bests = xp.where(is_personal_best, state.positions, state.personal_best_positions)
        personal_best_scores = xp.maximum(scores, state.personal_best_scores)
        top_indices = self._search_indices, scores.argmax(axis=1)
        top_scores, top_positions = scores[top_indices], state.positions[top_indices][:, None]
        is_accepted = self._apply_metropolis_rule(top_scores - state.global_best_score)
        global_best = xp.where(
            is_accepted[:, None, None], top_positions, state.global_best_position
        )

        velocities = self._compute_velocities(personal_bests, global_best)
        positions = xp.clip(xp.rint(state.positions + velocities), 0, self._pool_sizes - 1)

        has_improved = top_scores > state.best_score
        stagnation_count = xp.where(has_improved, 0, state.stagnation_count + 1)
        is_stagnant = stagnation_count >= self._settings.patience
        is_restarted = is_stagnant[:, None] & self._draw_half_of_swarm(generation)
        positions = xp.where(is_restarted[:, :, None], self._draw_positions(generation), positions)
        masks, positions = self._encoding.decode_positions(positions, self._pools, generation)
        self.state = IntegerPsoState(
            generation=generation,
            masks=masks,
            positions=positions,
            velocities=xp.where(is_restarted[:, :, None], 0.0, velocities),
            personal_best_positions=personal_bests,
            personal_best_scores=xp.where(is_restarted, -1.0, personal_best_scores),
            global_best_position=global_best,
            global_best_score=xp.where(is_accepted, top_scores, state.global_best_score),
            best_mask=xp.where(has_improved[:, None], state.masks[top_indices], state.best_mask),
            best_score=xp.maximum(top_scores, state.best_score),
            stagnation_count=xp.where(is_stagnant, 0, stagnation_count),
        )

    @property
    def _elapsed_fraction(self) -> float:
        return self.state.generation / max(1, self._swarm_settings.generations - 1)

    def _compute_velocities(self, personal_bests: Array, global_best: Array) -> Array:
        """v = w v + c (r1 (personal best - x) + r2 (global best - x)), with |v| <= P / 2."""
        state, settings, generation = self.state, self._settings, self.state.generation + 1
        inertia_change = (settings.last_inertia - settings.first_inertia) * self._elapsed_fraction
        r1 = self._rng.draw_uniform(generation, COGNITIVE_PURPOSE, *self._swarm_shape)
        r2 = self._rng.draw_uniform(generation, SOCIAL_PURPOSE, *self._swarm_shape)
        attraction = r1 * (personal_bests - state.positions) + r2 * (global_best - state.positions)
        velocities: Array = self._xp.clip(
            (settings.first_inertia + inertia_change) * state.velocities
            + self._swarm_settings.acceleration * attraction,
            -self._pool_sizes / 2,
            self._pool_sizes / 2,
        )
        return velocities

    def _apply_metropolis_rule(self, score_changes: Array) -> Array:
        """Accepts an increase always, and a decrease with probability exp(change / T)."""
        cooling_factor = 1 + (1 / COOLING_RATIO - 1) * self._elapsed_fraction
        temperatures = self._settings.temperature * cooling_factor * self._score_per_sample
        draws = self._rng.draw_uniform(self.state.generation + 1, METROPOLIS_PURPOSE, 1, 1)[:, 0, 0]
        is_accepted: Array = score_changes > temperatures * self._xp.log(1 - draws)
        return is_accepted

    def _draw_positions(self, generation: int) -> Array:
        return self._rng.draw_integers(
            self._pool_sizes, generation, POSITION_PURPOSE, *self._swarm_shape
        )

    def _draw_half_of_swarm(self, generation: int) -> Array:
        """bool (searches, particles)."""
        particle_count = self._swarm_settings.particles
        draws = self._rng.draw_uniform(generation, RESTART_PURPOSE, particle_count, 1)[:, :, 0]
        is_selected: Array = self._xp.argsort(draws, axis=1) < particle_count // 2
        return is_selected

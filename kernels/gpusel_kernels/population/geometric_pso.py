"""One generation of Geometric PSO in one launch: from the scores to the next subsets to score.

A worker takes one particle. It reads the old state and writes the new, and repeats the update of
its neighbours' bests, so workers need not wait for one another.
"""

from numpy import float64, uint64

from gpusel_kernels.intrinsics import (
    Array,
    count_bits,
    get_first_lane,
    get_item,
    get_thread_count,
    get_worker_index,
    set_item,
    sum_over_threads,
    synchronize,
)
from gpusel_kernels.numerics.rng import derive_stream_key
from gpusel_kernels.population.crossover import cross_and_mutate
from gpusel_kernels.population.fitness import compute_fitness
from gpusel_kernels.population.resize import resize_mask

FIRST_PARENT, FIRST_OR_SECOND_PARENT, FLIP_MUTATION, RESIZE_MUTATION = range(4)
"""Entries of `thresholds`."""
INFINITY = float64("inf")


def get_position_fitness(
    row: int,
    scores: Array,
    sizes: Array,
    evaluation_mask: Array,
    known_fitness: Array,
    size_weight: float64,
    min_score: float64,
    scores_are_fitness: bool,
) -> float64:
    fitness = get_item(known_fitness, row)
    if get_item(evaluation_mask, row):
        fitness = get_item(scores, row)
        if not scores_are_fitness:
            fitness = compute_fitness(max(fitness, min_score), get_item(sizes, row), size_weight)
    return fitness  # type: ignore[no-any-return]


def are_masks_equal(first: Array, second: Array, word_count: int) -> bool:
    difference_count = 0
    for index in range(get_first_lane(), word_count, get_thread_count()):
        difference_count += 1 if get_item(first, index) != get_item(second, index) else 0
    return sum_over_threads(difference_count) == 0  # type: ignore[no-any-return]


def advance_swarms(
    worker: int,
    worker_count: int,
    row_count: int,
    scores: Array,
    positions: Array,
    sizes: Array,
    evaluation_mask: Array,
    known_fitness: Array,
    bests: Array,
    best_fitness: Array,
    next_positions: Array,
    next_sizes: Array,
    next_evaluation_mask: Array,
    next_known_fitness: Array,
    next_bests: Array,
    next_best_fitness: Array,
    neighbours: Array,
    keys: Array,
    forced: Array,
    column_counts: Array,
    min_sizes: Array,
    max_sizes: Array,
    thresholds: Array,
    generation: uint64,
    word_count: int,
    particle_count: int,
    neighbour_count: int,
    size_weight: float64,
    min_score: float64,
    scores_are_fitness: bool,
) -> None:
    """A row is one particle of one task. In the paper's terms, positions are x and bests are h.

    A fitness matters only if it beats h's. So the next position needs no score if it is x, h, or
    g, whose fitness is known, or if it is so large that a perfect score would not make up for that.
    The last test is left to the caller if `scores_are_fitness`.
    """
    for row in range(get_worker_index(worker), row_count, worker_count):
        task, particle = row // particle_count, row % particle_count
        x, h, g, child = positions[row], bests[row], bests[row], next_positions[row]
        h_fitness, g_fitness, ring = best_fitness[row], INFINITY, neighbours[particle]
        for index in range(neighbour_count):  # the particle is one of its own neighbours
            other = task * particle_count + get_item(ring, index)
            fitness = get_position_fitness(
                other, scores, sizes, evaluation_mask, known_fitness, size_weight, min_score,
                scores_are_fitness,
            )  # fmt: skip
            has_improved = fitness < get_item(best_fitness, other)
            if other == row and has_improved:
                h, h_fitness = x, fitness
            if min(fitness, get_item(best_fitness, other)) < g_fitness:
                g, g_fitness = bests[other], get_item(best_fitness, other)
                if has_improved:
                    g, g_fitness = positions[other], fitness

        key, task_forced = derive_stream_key(keys[task], generation, uint64(particle)), forced[task]
        size, forced_count, next_best = 0, 0, next_bests[row]
        for index in range(get_first_lane(), word_count, get_thread_count()):
            word = cross_and_mutate(
                get_item(x, index), get_item(g, index), get_item(h, index),
                get_item(task_forced, index), uint64(index), key, column_counts[task],
                thresholds[FIRST_PARENT], thresholds[FIRST_OR_SECOND_PARENT],
                thresholds[FLIP_MUTATION],
            )  # fmt: skip
            set_item(child, index, word)
            set_item(next_best, index, get_item(h, index))
            size += count_bits(word)
            forced_count += count_bits(get_item(task_forced, index))
        size, forced_count = sum_over_threads(size), sum_over_threads(forced_count)
        synchronize()
        if get_first_lane() == 0:
            size = resize_mask(
                child, size, task_forced, forced_count, column_counts[task], min_sizes[row],
                max_sizes[row], key, thresholds[RESIZE_MUTATION],
            )  # fmt: skip
        synchronize()

        is_x, is_h = are_masks_equal(child, x, word_count), are_masks_equal(child, h, word_count)
        is_g = are_masks_equal(child, g, word_count)
        if get_first_lane() == 0:
            can_improve = scores_are_fitness or compute_fitness(1, size, size_weight) < h_fitness
            next_evaluation_mask[row] = can_improve and not (is_x or is_h or is_g)
            next_known_fitness[row] = g_fitness if is_g else INFINITY
            next_sizes[row], next_best_fitness[row] = size, h_fitness

import numpy as np
import pytest

from gpusel.config.settings import SwarmSettings
from gpusel.search.fitness import compute_initial_sizes
from gpusel.search.gpso import build_ring_topology
from gpusel.search.operators import Operators
from tests.helpers.search import (
    create_algorithm,
    download_masks,
    make_space,
    run_step,
    stack_spaces,
)

SPACE = stack_spaces([make_space(90, key=1), make_space(70, 1, 9, forced=(3,), key=2)])


def compute_saturating_scores(masks):
    """An objective with many ties, which reaches the maximum score of 1."""
    gene_effects = np.random.default_rng(0).integers(-2, 4, masks.shape[-1])
    return np.clip(0.5 + (masks @ gene_effects) / 20, 0, 1)


def run_reference_gpso(backend, settings):
    """The paper's Algorithm 1, in its notation: one particle at a time, and no skipped scores."""
    operators = Operators(SPACE, settings.particles, backend)
    x = operators.draw_population(compute_initial_sizes(settings, SPACE.gene_counts)).masks
    h, h_fitness = backend.download(x).copy(), np.full(x.shape[:2], np.inf)
    for generation in range(1, settings.generations + 1):
        masks, g = download_masks(backend, x), h.copy()
        fitness = 75 / np.maximum(compute_saturating_scores(masks), 1e-9) + masks.sum(axis=-1) / 4
        for search, i in np.argwhere(fitness < h_fitness):
            h[search, i], h_fitness[search, i] = backend.download(x)[search, i], fitness[search, i]
        for search, i in np.ndindex(h_fitness.shape):
            neighbours = np.arange(i - 3, i + 3) % settings.particles
            g[search, i] = h[search, neighbours[h_fitness[search, neighbours].argmin()]]
        parents = (x, backend.upload(g), backend.upload(h))
        x = operators.cross_parents(
            parents, (0.33, 0.33), generation, "flip", settings.mutation_rate
        ).masks
    return h, h_fitness


def test_skipped_evaluations_do_not_change_result(backend):
    options = {"particles": 14, "neighbourhood": 6, "generations": 30, "mutation_rate": 0.3}
    swarm = create_algorithm("gpso", SPACE, backend, **options)
    evaluation_masks = [run_step(swarm, backend, compute_saturating_scores)[1] for _ in range(30)]
    expected_masks, expected_fitness = run_reference_gpso(backend, SwarmSettings(**options))
    np.testing.assert_array_equal(backend.download(swarm.state.best_masks), expected_masks)
    np.testing.assert_array_equal(backend.download(swarm.get_best()[1]), expected_fitness.min(1))
    assert np.mean(evaluation_masks) < 0.5


def test_initial_sizes_match_paper(backend):
    space = stack_spaces([make_space(2000), make_space(10)])
    masks, evaluation_mask = create_algorithm("gpso", space, backend).ask()
    expected = np.repeat([[4, 8, 12, 1000], [4, 8, 10, 5]], [4, 8, 12, 16], axis=1)
    np.testing.assert_array_equal(download_masks(backend, masks).sum(axis=-1), expected)
    assert backend.download(evaluation_mask).all()


def test_fitness_takes_accuracy_as_fraction(backend):
    swarm = create_algorithm("gpso", make_space(50, 4, 4), backend, particles=2)
    swarm.tell(backend.upload(np.array([[0.0, 0.75]])))
    assert backend.download(swarm.get_best()[1])[0] == pytest.approx(101)


def test_neighbourhood_wraps_around():
    assert build_ring_topology(40, 20)[2].tolist() == [*range(32, 40), *range(12)]
    assert sorted(build_ring_topology(5, 20)[0]) == [0, 1, 2, 3, 4]

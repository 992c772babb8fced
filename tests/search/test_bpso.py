import numpy as np
import pytest

from gpusel.search.bpso import VELOCITY_SCALE, quantize_velocity
from tests.helpers.search import compute_constant_scores, create_algorithm, make_space, run_step


def download_velocities(swarm, backend, gene_count):
    particle_count = swarm.state.best_masks.shape[1]
    indices = backend.download(swarm.state.velocities).reshape(particle_count, -1)
    return (indices[:, :gene_count] - quantize_velocity(0.0)) / VELOCITY_SCALE


def test_velocities_follow_both_bests_and_bits_follow_the_sigmoid(backend):
    swarm = create_algorithm("bpso", make_space(500), backend, particles=10, size_weight=0)
    first_masks = run_step(swarm, backend, lambda _: np.eye(10)[:1] / 2 + 0.25)[0][0, :, :500]
    global_best = first_masks[0].astype(int)
    velocities, directions = download_velocities(swarm, backend, 500), global_best - first_masks
    assert (velocities[directions == 0] == 0).all()
    assert 0 <= (velocities * directions).min() < 0.1
    assert 1.9 < (velocities * directions).max() <= 2

    second_masks = run_step(swarm, backend, lambda _: np.zeros((1, 10)))[0][0, :, :500]
    for sign in (-1, 0, 1):
        expected = np.mean(1 / (1 + np.exp(-velocities[directions == sign])))
        assert second_masks[directions == sign].mean() == pytest.approx(expected, abs=0.04)
    attractions = global_best + first_masks - 2 * second_masks
    changes = download_velocities(swarm, backend, 500) - velocities
    for attraction in (-2, -1, 1, 2):
        assert changes[attractions == attraction].mean() == pytest.approx(attraction, abs=0.1)


def test_velocities_are_clipped_to_max_velocity(backend):
    swarm = create_algorithm("bpso", make_space(40), backend, particles=5, max_velocity=1.5)
    for _ in range(8):
        run_step(swarm, backend, compute_constant_scores)
    assert np.abs(download_velocities(swarm, backend, 40)).max() == 1.5


def test_max_size_sets_initial_velocities(backend):
    swarm = create_algorithm("bpso", make_space(1000, 1, 2), backend, particles=2)
    velocities = download_velocities(swarm, backend, 1000)
    np.testing.assert_allclose(velocities, np.log(2 / 998), atol=0.01)

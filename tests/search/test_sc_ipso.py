import numpy as np
import pytest
from scipy.stats import rankdata

import gpusel
from gpusel import Dataset, Notice
from gpusel.compute.devices import Device
from gpusel.search.gene_scores import compute_rank_points
from tests.helpers.search import (
    compute_additive_scores,
    compute_constant_scores,
    create_algorithm,
    download_masks,
    make_space,
    repeat_space,
    run_step,
)
from tests.helpers.synthetic import make_classification

SAMPLE_COUNT = 50


def score_random_subsets(backend, search_count=1, theta=np.nan, **options):
    """The algorithm after its gene-scoring step, and the first search's random subsets."""
    space = repeat_space(make_space(50, 3, 3, sample_count=SAMPLE_COUNT, theta=theta), search_count)
    algorithm = create_algorithm("sc-ipso", space, backend, **{"subsets": 200} | options)
    return algorithm, run_step(algorithm, backend, compute_additive_scores)[0][0, :, :50]


def test_every_gene_is_drawn_equally_often(backend):
    _, subsets = score_random_subsets(backend, subsets=190)
    assert subsets.sum(axis=1).tolist() == [3] * 200
    assert subsets.sum(axis=0).tolist() == [12] * 50
    assert len(np.unique(subsets, axis=0)) > 190


def test_rank_points_average_over_ties():
    scores = np.array([[0.9, 0.5, 0.8, 0.8, 0.7]])
    assert compute_rank_points(scores, scores >= 0.7, np).tolist() == [[4, 0, 2.5, 2.5, 1]]


@pytest.mark.parametrize("theta", [np.nan, 0.55])
def test_gene_scores_sum_rank_points_of_subsets_that_reach_theta(backend, theta):
    algorithm, subsets = score_random_subsets(
        backend, theta=theta, theta_quantile=0.8, final_pool=10
    )
    scores = compute_additive_scores(subsets)
    threshold = np.quantile(scores, 0.8, method="higher") if np.isnan(theta) else theta
    is_kept = scores >= threshold
    points = (is_kept.sum() - rankdata(-scores[is_kept]) + 1) @ subsets[is_kept]
    pool = np.argsort(-points, kind="stable")[: np.count_nonzero(points)]
    expected_scores = (points[pool] - points[pool].min()) / np.ptp(points[pool])

    (details,) = algorithm.compute_details(np.array([0]), 100 + np.arange(50)[None])
    assert details["theta"] == threshold
    expected_pool = np.column_stack((100 + pool, expected_scores))
    np.testing.assert_allclose(details["second_pool"], expected_pool, atol=1e-6)
    assert details["third_pool"] == (100 + pool[:10]).tolist()
    for _ in range(4):
        masks = run_step(algorithm, backend, compute_additive_scores)[0][0]
        assert masks[:, pool[:10]].sum(axis=1).tolist() == masks.sum(axis=1).tolist() == [3] * 60


@pytest.mark.parametrize(
    ("temperature", "generation_count", "probability"),
    [(1, 1001, np.exp(-1)), (2, 1001, np.exp(-1 / 2)), (100, 2, np.exp(-1)), (0, 1001, 0)],
)
def test_metropolis_acceptance_rate_for_one_more_error(temperature, generation_count, probability):
    backend = Device("cpu", "").get_backend()
    options = {"particles": 2, "temperature": temperature, "generations": generation_count}
    algorithm, _ = score_random_subsets(backend, search_count=2000, subsets=1, **options)
    incumbents = algorithm.swarm.state.positions[:, 0]
    first_masks, _ = run_step(algorithm, backend, compute_constant_scores)
    candidates = algorithm.swarm.state.positions[:, 1]
    run_step(algorithm, backend, lambda _: 0.5 - np.array([2, 1]) / SAMPLE_COUNT)

    state = algorithm.swarm.state
    is_accepted = state.global_best_score < 0.5
    assert is_accepted.mean() == pytest.approx(probability, abs=0.03)
    expected_positions = np.where(is_accepted[:, None], candidates, incumbents)
    np.testing.assert_array_equal(state.global_best_position[:, 0], expected_positions)
    best_masks, fitnesses = algorithm.get_best()
    np.testing.assert_array_equal(download_masks(backend, best_masks), first_masks[:, 0])
    assert (fitnesses == 0.5).all()


def test_half_of_swarm_restarts_after_three_stagnant_generations(backend):
    options = {"acceleration": 0, "first_inertia": 0, "last_inertia": 0, "particles": 20}
    algorithm, _ = score_random_subsets(backend, **options)
    masks = [run_step(algorithm, backend, compute_constant_scores)[0][0] for _ in range(9)]
    has_moved = (np.diff(masks, axis=0) != 0).any(axis=-1)
    assert has_moved.sum(axis=1).tolist() == [0, 0, 0, 10, 0, 0, 10, 0]
    assert (has_moved[3] != has_moved[6]).any()


def test_particles_accelerate_toward_global_best(backend):
    algorithm, _ = score_random_subsets(backend)
    positions = backend.download(algorithm.swarm.state.positions)[0]
    run_step(algorithm, backend, lambda _: np.eye(60)[:1] / 2)
    distances = positions[0] - positions
    velocities = backend.download(algorithm.swarm.state.velocities)[0]
    is_unclipped = (distances != 0) & (np.abs(distances) < 13)
    coefficients = velocities[is_unclipped] / distances[is_unclipped]
    assert 0 <= coefficients.min() < 0.2
    assert 1.3 < coefficients.max() <= 1.49445
    assert np.abs(velocities).max() <= 20


def test_particles_accelerate_toward_personal_best(backend):
    algorithm, _ = score_random_subsets(backend)
    state = algorithm.swarm.state
    state.positions = backend.xp.zeros_like(state.positions)
    state.personal_best_positions = state.positions + 4
    state.personal_best_scores = state.personal_best_scores + 2
    run_step(algorithm, backend, compute_constant_scores)
    mean_velocity = backend.download(algorithm.swarm.state.velocities).mean()
    assert mean_velocity == pytest.approx(4 * 1.49445 / 2, abs=0.4)


def test_inertia_decreases_linearly(backend):
    algorithm, _ = score_random_subsets(backend, acceleration=0, generations=3, patience=9)
    algorithm.swarm.state.velocities += 1
    for expected in np.cumprod([0.9, 0.65, 0.4]):
        run_step(algorithm, backend, compute_constant_scores)
        np.testing.assert_allclose(backend.download(algorithm.swarm.state.velocities), expected)


def test_result_has_three_nested_pools():
    X, y = make_classification(gene_count=300, signal=0.3)
    result = gpusel.run(Dataset(X, y), method="sc-ipso", outer_folds=0)
    m0, m1 = (X[y == label].mean(axis=0) for label in (0, 1))
    s0, s1 = (X[y == label].std(axis=0, ddof=1) for label in (0, 1))
    iic = abs(m0 - m1) / (2 * (s0 + s1)) + np.log((s0**2 + s1**2) / (2 * s0 * s1)) / 2
    first_pool, details = [str(i + 1) for i in np.argsort(-iic)[:200]], result.panel.details
    assert list(result.pool) == first_pool
    third_pool, second_pool = set(details["third_pool"]), set(details["second_pool"])
    assert set(result.genes) < third_pool < second_pool <= set(first_pool)
    assert (len(result.genes), len(third_pool), result.data["folds_used"]) == (5, 40, 5)


def test_unreachable_theta_keeps_best_subsets():
    options = {"method": "sc-ipso", "theta": 1, "n_genes": 2, "outer_folds": 0}
    with pytest.warns(Notice, match="no subset reached theta = 1"):
        result = gpusel.run(*make_classification(signal=0), **options)
    assert result.search_score >= result.panel.details["theta"]

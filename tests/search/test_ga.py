import numpy as np
import pytest

from gpusel.compute.masks import pack_masks
from gpusel.search.operators import Population
from tests.helpers.search import (
    compute_additive_scores,
    compute_constant_scores,
    create_algorithm,
    download_masks,
    make_space,
    run_step,
)

PARENT_A, PARENT_B = np.isin(range(64), range(4)), np.isin(range(64), range(2, 14))


def cross_parents(backend, crossover_rate):
    """1,000 children. The first parent is PARENT_A at even indices and PARENT_B at odd ones."""
    options = {"particles": 1000, "mutation_rate": 0, "crossover_rate": crossover_rate}
    ga = create_algorithm("ga", make_space(64), backend, **options)
    masks = pack_masks(np.array([PARENT_A, PARENT_B]))[None]
    parents = Population(backend.upload(masks), backend.upload(np.array([[4, 12]])))
    parent_indices = backend.upload(np.arange(1000)[None] % 2)
    children = ga._apply_ssocf(parents, parent_indices, 1 - parent_indices, 1)
    return download_masks(backend, children.masks)[0]


def compute_expected_fitness(masks):
    return 75 / compute_additive_scores(masks) + masks.sum(axis=-1) / 4


def test_ssocf_preserves_common_genes_and_expected_size(backend):
    masks = cross_parents(backend, crossover_rate=1)
    assert masks[:, PARENT_A & PARENT_B].all()
    assert not masks[:, ~(PARENT_A | PARENT_B)].any()
    assert masks[0::2].sum(axis=1).mean() == pytest.approx(4, abs=0.2)
    assert masks[1::2].sum(axis=1).mean() == pytest.approx(12, abs=0.2)
    np.testing.assert_allclose(masks[0::2, PARENT_A ^ PARENT_B].mean(axis=0), 2 / 12, atol=0.06)


def test_pairs_cross_at_crossover_rate(backend):
    masks = cross_parents(backend, crossover_rate=0.3)
    is_copy = (masks[0::2] == PARENT_A).all(axis=1) & (masks[1::2] == PARENT_B).all(axis=1)
    assert is_copy.mean() == pytest.approx(0.7, abs=0.06)


@pytest.mark.parametrize(("tournament_size", "mean_rank"), [(1, 1 / 2), (2, 1 / 3), (4, 1 / 5)])
def test_tournament_selects_minimum_fitness(backend, tournament_size, mean_rank):
    ga = create_algorithm("ga", make_space(9), backend, particles=1000, tournament=tournament_size)
    winners = backend.download(ga._run_tournaments(backend.upload(np.arange(1000.0)[None]), 1))
    assert winners.mean() / 1000 == pytest.approx(mean_rank, abs=0.03)


@pytest.mark.parametrize(("elite_count", "is_monotonic"), [(1, True), (0, False)])
def test_population_minimum_is_monotonic_only_with_elitism(backend, elite_count, is_monotonic):
    options = {"particles": 7, "elites": elite_count, "mutation_rate": 1, "tournament": 1}
    ga, minima = create_algorithm("ga", make_space(60), backend, **options), []
    for _ in range(20):
        masks, _ = run_step(ga, backend, compute_additive_scores)
        minima.append(compute_expected_fitness(masks).min())
    assert (np.diff(minima) <= 0).all() == is_monotonic
    assert backend.download(ga.get_best()[1])[0] == min(minima)


def test_copy_of_parent_inherits_fitness_without_evaluation(backend):
    ga = create_algorithm("ga", make_space(60), backend, particles=21, crossover_rate=0.5)
    for _ in range(8):
        run_step(ga, backend, compute_additive_scores)
    masks, evaluation_mask = ga.ask()
    expected = compute_expected_fitness(download_masks(backend, masks))
    is_skipped = ~backend.download(evaluation_mask)
    assert is_skipped.sum() > 2
    actual = backend.download(ga.state.known_fitness)
    np.testing.assert_allclose(actual[is_skipped], expected[is_skipped])


def test_mutation_introduces_new_genes(backend):
    def count_proposed_genes(mutation_rate):
        options = {"particles": 4, "mutation_rate": mutation_rate, "mutation": "add-drop-swap"}
        ga = create_algorithm("ga", make_space(200, 1, 3), backend, **options)
        masks = [run_step(ga, backend, compute_constant_scores)[0] for _ in range(10)]
        return np.any(masks, axis=(0, 1, 2)).sum()

    assert count_proposed_genes(0) <= 12 < count_proposed_genes(1)

from dataclasses import replace

import numpy as np
import pytest

import gpusel
from gpusel.search.consensus import ConsensusSearch
from tests.helpers.search import create_algorithm, download_masks, make_space, run_step
from tests.helpers.synthetic import make_suppressor_pair

SPACE = replace(make_space(6, 2, 2, key=0), votes=np.array([[10, 100, 20, 90, 80, 5]]))


@pytest.mark.parametrize(
    ("loss_reduction", "expected_genes", "expected_fitness"),
    [
        (0, [1, 3], np.log(0.71) - 190 / 200),
        (0.02, [1, 3], np.log(0.71) - 190 / 200),
        (0.35, [1, 2], np.log(0.36) - 120 / 200),
    ],
)
def test_fitness_is_log_loss_minus_vote_fractions(
    backend, loss_reduction, expected_genes, expected_fitness
):
    swarm = create_algorithm("consensus", SPACE, backend, metric="margin_loss")
    for _ in range(6):
        run_step(swarm, backend, lambda masks: 0.7 - loss_reduction * masks[..., 2])
    mask, fitness = swarm.get_best()
    assert np.flatnonzero(download_masks(backend, mask)).tolist() == expected_genes
    assert backend.download(fitness)[0] == pytest.approx(expected_fitness)


def test_details_rank_data_set_columns_by_vote_fraction(backend):
    swarm = create_algorithm("consensus", SPACE, backend)
    (details,) = swarm.compute_details(np.array([0]), np.array([[0, 2, 3, 5, 7, 8]]))
    votes = ConsensusSearch.resolve_gene_names(details, "abcdefghi")["votes"]
    assert list(votes) == list("cfhdai")
    assert list(votes.values()) == [0.5, 0.45, 0.4, 0.1, 0.05, 0.025]


def test_suppressor_gene_is_selected():
    results = [gpusel.run(*make_suppressor_pair(seed), outer_folds=0) for seed in range(10)]
    assert sum({"1", "2"} <= set(result.genes) for result in results) >= 8
    assert max(len(result.genes) for result in results) <= 10

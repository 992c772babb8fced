from dataclasses import replace
from itertools import combinations

import numpy as np
import pytest
from scipy.stats import zscore

import gpusel
from benchmarks.accuracy.optimum import compare_with_optimum
from gpusel import Dataset, InputError
from gpusel.search import exhaustive
from tests.helpers.search import compute_additive_scores, create_algorithm, make_space, run_step
from tests.helpers.synthetic import make_classification


@pytest.mark.parametrize(("gene_count", "size"), [(9, 1), (9, 2), (11, 4), (70, 69), (5, 5)])
def test_every_subset_is_evaluated_once(backend, gene_count, size):
    search = create_algorithm("exhaustive", make_space(gene_count, size, size), backend, 25)
    steps = [run_step(search, backend, compute_additive_scores) for _ in range(search.step_count)]
    subsets = [
        tuple(np.flatnonzero(mask))
        for masks, evaluation_mask in steps
        for mask in masks[evaluation_mask]
    ]
    assert sorted(subsets) == list(combinations(range(gene_count), size))
    assert max(masks.shape[1] for masks, _ in steps) <= 25


def test_rank_range_of_last_part_does_not_overflow(backend):
    # C(12000, 4) is 8.6e14, and its product with the part count exceeds int64.
    part_count = np.array([10**14])
    space = replace(make_space(12_000, 4, 4), part_indices=part_count - 1, part_counts=part_count)
    search = create_algorithm("exhaustive", space, backend)
    masks, _ = run_step(search, backend, lambda masks: np.zeros(masks.shape[:2]))
    assert search.step_count == 1
    assert np.flatnonzero(masks[0, -1]).tolist() == [11_996, 11_997, 11_998, 11_999]


def test_best_panels_match_brute_force():
    data = Dataset(*make_classification(gene_count=12, signal=0.3))
    masks = np.array([np.isin(range(12), subset) for subset in combinations(range(12), 3)])
    scores = gpusel.SubsetScorer(zscore(data.X), data.y).score(masks)
    result = gpusel.run(data, method="exhaustive", n_genes=3, top=20, outer_folds=0)
    panels = result.panel.details["best_panels"]
    assert [panel["score"] for panel in panels] == sorted(scores, reverse=True)[:20]
    assert panels[0]["genes"] == result.genes
    last_scores = gpusel.score_panel(data, panels[-1]["genes"], method="exhaustive")
    assert last_scores["accuracy"] == panels[-1]["score"]
    assert result.panel.subsets_scored == 220


def test_result_is_independent_of_part_count(monkeypatch):
    def run_study():
        X, y = make_classification(gene_count=12, signal=0.2)
        result = gpusel.run(X, y, method="exhaustive", max_genes=3, outer_folds=2, outer_repeats=1)
        return result.variants, result.estimate

    expected = run_study()
    monkeypatch.setattr(exhaustive, "SUBSETS_PER_PART", 7)
    assert run_study() == expected


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"n_genes": 4, "outer_folds": 0}, "664,668,499,500 panels of 4 .* `pool=395` or less"),
        ({"max_genes": 5}, "each of 21 searches .* `pool=91` or less"),
        ({"n_genes": 1000}, "about 1e600 panels"),
    ],
)
def test_oversized_search_error_suggests_feasible_pool(options, message):
    with pytest.raises(InputError, match=message):
        gpusel.run(*make_classification(gene_count=2000), method="exhaustive", **options)


def test_swarms_reach_exhaustive_optimum_more_often_than_chance():
    """The optimum is one subset in 9,880, and a swarm evaluates far fewer."""
    data = Dataset(*make_classification((60, 50), gene_count=40, signal=0.3))
    comparison = compare_with_optimum(data, size=3, run_count=20)
    assert comparison.optimal_panel_count == 1
    assert list(comparison.success_rates) == ["gpso", "ga", "bpso", "sc-ipso"]
    assert min(comparison.success_rates.values()) >= 0.1, comparison

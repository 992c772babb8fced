import pytest

from gpusel.results.searches import SearchRecord, find_pareto_front, summarize_search_scores
from gpusel.selection.search_grid import select_best_result

SCORES = {"abcd": 0.9, "ab": 0.8, "acd": 0.8, "a": 0.6, "ae": 0.7, "abe": 0.9}
SEARCHES = [
    SearchRecord(list(genes), {"accuracy": score}, 1 - score, 0, {}, [])
    for genes, score in SCORES.items()
]


def test_summary_has_best_mean_and_standard_deviation():
    expected = {"best": 0.9, "mean": 0.8333, "deviation": 0.0577, "mean_genes": 3}
    assert summarize_search_scores(SEARCHES[:3]) == pytest.approx(expected, abs=1e-4)
    assert summarize_search_scores(SEARCHES[:1])["deviation"] is None


def test_pareto_front_omits_dominated_panels():
    assert ["".join(search.genes) for search in find_pareto_front(SEARCHES)] == ["a", "ab", "abe"]


def test_smaller_panel_is_selected_at_equal_fitness():
    assert select_best_result(SEARCHES).genes == list("abe")

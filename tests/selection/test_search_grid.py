import numpy as np
import pytest

from gpusel import InputError
from gpusel.config.settings import Settings
from gpusel.search import exhaustive
from gpusel.selection.search_grid import TRACED_RUN_COUNT, SearchGrid


def create_grid(gene_count=6, **options):
    return SearchGrid(Settings.from_options(**options), gene_count)


def test_searches_are_ordered_by_size_theta_and_run():
    grid = create_grid(method="sc-ipso", sizes=(2, 4), theta=(0.7, 0.9), runs=2, seed=3)
    assert grid.min_sizes.tolist() == grid.max_sizes.tolist() == [2] * 4 + [4] * 4
    assert grid.thetas.tolist() == [0.7, 0.7, 0.9, 0.9] * 2
    assert grid.runs.tolist() == [0, 1] * 4
    sequences = [np.random.SeedSequence(3, spawn_key=(run,)) for run in grid.runs.tolist()]
    assert grid.keys.tolist() == [seeds.generate_state(1, np.uint64)[0] for seeds in sequences]


def test_exhaustive_search_has_one_run_in_several_parts(monkeypatch):
    monkeypatch.setattr(exhaustive, "SUBSETS_PER_PART", 6)
    grid = create_grid(method="exhaustive", max_genes=3, runs=5)
    assert grid.max_sizes.tolist() == [1, 2, 2, 3, 3, 3]
    assert grid.part_indices.tolist() == [0, 0, 1, 0, 1, 2]
    assert grid.part_counts.tolist() == [1, 2, 2, 3, 3, 3]
    assert not grid.runs.any()
    assert np.isnan(grid.thetas).all()


def test_space_clips_sizes_and_traces_first_runs_on_all_samples():
    space = create_grid(method="gpso", n_genes=5, runs=20).build_space(
        np.array([0, TRACED_RUN_COUNT, 0]),
        gene_counts=np.array([6, 6, 3]),
        forced_masks=np.zeros((3, 6), bool),
        sample_counts=np.array([40, 40, 32]),
        votes=None,
        uses_all_samples=np.array([True, True, False]),
    )
    assert space.min_sizes.tolist() == space.max_sizes.tolist() == [5, 5, 3]
    assert space.is_traced.tolist() == [True, False, False]
    assert space.is_detailed.tolist() == [True, True, False]
    assert space.keys[0] == space.keys[2] != space.keys[1]


def test_search_count_is_limited():
    with pytest.raises(InputError, match="1,100,000 searches, which exceeds the limit"):
        create_grid(method="gpso", sizes="1-11", runs=100_000)

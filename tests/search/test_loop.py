import json
import sys
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

from gpusel.compute.devices import Device
from gpusel.compute.masks import pack_masks
from gpusel.config.settings import Settings
from gpusel.search import ALGORITHMS
from gpusel.search.base import SearchResult
from gpusel.search.decoding import decode_masks
from gpusel.search.loop import run_searches
from tests.helpers.search import (
    compute_additive_scores,
    download_masks,
    list_gene_indices,
    make_space,
    repeat_space,
)

parametrize_method = pytest.mark.parametrize("method", ALGORITHMS)


def run_synthetic_searches(method, space, gene_indices, generation_count=3):
    backend = Device("cpu", "").get_backend()

    def compute_scores(masks, *_):
        return compute_additive_scores(download_masks(backend, masks))

    scorer = SimpleNamespace(
        backend=backend,
        bytes_per_subset=1,
        score=compute_scores,
        compute_all_metrics=lambda masks: {"accuracy": compute_scores(masks)},
    )
    settings = Settings.from_options(
        method=method, metric="accuracy", particles=4, generations=generation_count, subsets=8
    )
    return run_searches(scorer, space, gene_indices, settings, 0, lambda _: None)


def test_masks_decode_to_sorted_data_set_columns():
    masks = np.array([np.isin(range(130), genes) for genes in ([0, 64, 129], [], [63])])
    gene_indices = np.array([np.arange(130), 1000 - np.arange(130)])
    actual = decode_masks(pack_masks(masks), np.array([1, 0, 0]), gene_indices)
    assert actual == [[871, 936, 1000], [], [63]]


@parametrize_method
def test_results_refer_to_data_set_columns(method):
    space, names = make_space(8, 2, 2), [f"gene{index}" for index in range(30)]
    (expected,) = run_synthetic_searches(method, space, list_gene_indices(space))
    (actual,) = run_synthetic_searches(method, space, 3 * list_gene_indices(space))
    assert actual.genes == [3 * gene for gene in expected.genes]
    resolve_gene_names = ALGORITHMS[method].resolve_gene_names
    assert resolve_gene_names(actual.details, names) == resolve_gene_names(
        expected.details, names[::3]
    )
    assert resolve_gene_names({}, names) == {}


@parametrize_method
def test_record_survives_json_round_trip(method):
    space = make_space(8, 2, 2)
    (result,) = run_synthetic_searches(method, space, list_gene_indices(space))
    assert SearchResult.from_record(json.loads(json.dumps(result.to_record()))) == result


@parametrize_method
def test_only_flagged_searches_have_history_and_details(method):
    space = repeat_space(make_space(8, 2, 2), 2)
    first, second = run_synthetic_searches(method, space, list_gene_indices(space))
    space = replace(space, is_traced=np.array([True, False]), is_detailed=np.array([False, True]))
    actual = run_synthetic_searches(method, space, list_gene_indices(space))
    assert actual == [replace(first, details={}), replace(second, history=[])]


def test_history_is_subsampled_to_100_generations():
    space = make_space(40, 3, 3)
    (result,) = run_synthetic_searches("gpso", space, list_gene_indices(space), 298)
    generations, fitnesses = zip(*result.history, strict=True)
    assert generations == tuple(range(1, 299, 3))
    assert fitnesses[0] > fitnesses[-1] == result.fitness


@parametrize_method
def test_array_call_count_is_independent_of_search_count(method):
    def count_numpy_calls(search_count):
        space, modules = repeat_space(make_space(8, 2, 2), search_count), []

        def record_call(frame, event, function):
            if event == "call":
                modules.append(frame.f_globals.get("__name__", ""))
            elif event == "c_call":
                modules.append(function.__module__ or type(function.__self__).__module__)

        sys.setprofile(record_call)
        try:
            run_synthetic_searches(method, space, list_gene_indices(space))
        finally:
            sys.setprofile(None)
        return sum(module.startswith("numpy") for module in modules)

    count_numpy_calls(2)  # loads the kernels
    assert 0 < count_numpy_calls(2) == count_numpy_calls(50)

"""The properties of every search algorithm, with each classifier and on every device."""

import numpy as np
import pytest

import gpusel
from gpusel import Dataset
from gpusel.compute.devices import Device
from gpusel.execution import memory
from gpusel.scoring.batch_scorer import CALL_BYTES
from gpusel.search import ALGORITHMS
from tests.helpers.search import (
    compute_additive_scores,
    create_algorithm,
    download_masks,
    list_gene_indices,
    make_space,
    run_step,
    stack_spaces,
)
from tests.helpers.synthetic import make_classification, make_planted_pair

pytestmark = [
    pytest.mark.parametrize("method", ALGORITHMS),
    pytest.mark.filterwarnings("ignore:.*has no effect"),
]
parametrize_classifier = pytest.mark.parametrize("classifier", ["svm", "elm"])
DATA = Dataset(*make_classification(gene_count=70, signal=0.25))
FAST_OPTIONS = {"particles": 7, "generations": 4, "subsets": 20, "folds": 2, "hidden": 3}
FAST_OPTIONS["outer_folds"] = 0


def record_searches(method, space, backend, max_subsets_per_step, objective, **options):
    """For each search: its evaluated subsets in order, its best subset and fitness, its details."""
    algorithm = create_algorithm(
        method, space, backend, max_subsets_per_step, **FAST_OPTIONS | options
    )
    steps = [run_step(algorithm, backend, objective) for _ in range(algorithm.step_count)]
    masks, evaluation_mask = (np.concatenate(arrays, axis=1) for arrays in zip(*steps, strict=True))
    best_masks, fitnesses = algorithm.get_best()
    best_masks, fitnesses = download_masks(backend, best_masks), backend.download(fitnesses)
    details = algorithm.compute_details(np.arange(space.search_count), list_gene_indices(space))
    return [
        {
            "subsets": [np.flatnonzero(mask).tolist() for mask in masks[i, evaluation_mask[i]]],
            "best_subset": np.flatnonzero(best_masks[i]).tolist(),
            "fitness": fitnesses[i],
            "details": details[i],
        }
        for i in range(space.search_count)
    ]


@pytest.mark.heavy
@parametrize_classifier
def test_seeded_result_is_independent_of_threads_and_batch_sizes(
    device, monkeypatch, method, classifier
):
    def compute_runs(run_count=5, **overrides):
        options = FAST_OPTIONS | {"method": method, "classifier": classifier, "max_genes": 2}
        return gpusel.run(DATA, runs=run_count, device=device, **options | overrides).runs

    global_rng_state = np.random.get_state()[1].copy()  # noqa: NPY002
    expected = compute_runs(jobs=1)
    if method not in ("exhaustive", "consensus"):
        assert len({tuple(run.genes) for run in expected}) > 1
    assert compute_runs(jobs=2) == expected
    assert compute_runs(1, jobs=2) == expected[:1]
    assert compute_runs(seed=1) != expected
    monkeypatch.setitem(memory.MAX_BATCH_SIZE, device, 1)
    monkeypatch.setitem(CALL_BYTES, device, 50_000)
    assert compute_runs(jobs=3) == expected
    np.testing.assert_array_equal(np.random.get_state()[1], global_rng_state)  # noqa: NPY002


def test_heterogeneous_batch_matches_single_searches_on_cpu(backend, method):
    spaces = [
        make_space(70, 3, 3, forced=(3, 66), key=1),
        make_space(9, 4, 4, key=2, sample_count=25),
        make_space(5, 1, 1, forced=(1,), key=3, sample_count=9),
    ]
    if not ALGORITHMS[method].has_fixed_size:
        spaces.append(make_space(80, 1, 30, forced=(7,), key=4))

    cpu_backend = Device("cpu", "").get_backend()
    records = record_searches(method, stack_spaces(spaces), backend, 50, compute_additive_scores)
    for space, record in zip(spaces, records, strict=True):
        assert [record] == record_searches(method, space, cpu_backend, 17, compute_additive_scores)
        forced_genes = set(np.flatnonzero(space.forced_masks))
        for genes in record["subsets"]:
            assert space.min_sizes[0] <= len(genes) <= space.max_sizes[0]
            assert forced_genes <= set(genes) <= set(range(space.gene_counts[0]))


def test_loss_is_equivalent_to_score_of_exp_minus_loss(method):
    def compute_losses(masks):
        return 1 - compute_additive_scores(masks)

    arguments = method, make_space(12, 3, 3), Device("cpu", "").get_backend(), 50
    (actual,) = record_searches(*arguments, compute_losses, metric="margin_loss")
    (expected,) = record_searches(*arguments, lambda masks: np.exp(-compute_losses(masks)))
    assert actual == expected | {"fitness": pytest.approx(expected["fitness"])}


@parametrize_classifier
@pytest.mark.parametrize(
    ("size_option", "expected_sizes"), [({"n_genes": 4}, {4}), ({"max_genes": 2}, {1, 2})]
)
def test_panel_satisfies_constraints_and_rescores_identically(
    device, method, classifier, size_option, expected_sizes
):
    options = {"classifier": classifier, "device": device, "folds": 2, "hidden": 3, "seed": 4}
    options["method"] = method
    constraints = size_option | {"include": ["64"], "exclude": DATA.genes[:62]}
    result = gpusel.run(DATA, **FAST_OPTIONS | options | constraints)
    assert len(result.genes) in expected_sizes
    assert "64" in result.genes
    assert not set(result.genes) & set(constraints["exclude"])
    assert gpusel.score_panel(DATA, result.genes[::-1], **options) == result.panel.search_scores


@pytest.mark.heavy
@parametrize_classifier
def test_planted_genes_are_selected(device, method, classifier):
    options = {"method": method, "classifier": classifier, "runs": 5, "device": device}
    result = gpusel.run(Dataset(*make_planted_pair(80)), n_genes=2, outer_folds=0, **options)
    assert (result.genes, result.search_score) == (["8", "42"], 1.0)


def test_single_gene_and_single_particle_are_supported(method):
    data = Dataset(DATA.X[:, :1], DATA.y)
    options = FAST_OPTIONS | {"particles": 1, "mutation_rate": 1, "max_genes": 3}
    assert gpusel.run(data, method=method, **options).genes == ["1"]


@parametrize_classifier
def test_engines_agree_on_panel(method, classifier):
    options = FAST_OPTIONS | {"method": method, "classifier": classifier, "n_genes": 3, "pool": 7}
    native, library = (
        gpusel.run(DATA, engine=engine, device="cpu", **options) for engine in ("native", "library")
    )
    assert (native.genes, native.search_score) == (library.genes, library.search_score)

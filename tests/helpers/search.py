"""Builds search spaces, and runs search algorithms on synthetic objectives."""

from dataclasses import fields

import numpy as np

from gpusel.compute.padding import stack_padded
from gpusel.config.settings import Settings
from gpusel.search import ALGORITHMS
from gpusel.search.base import SearchSpace
from tests.helpers.problems import build_scorer, make_problem


def make_space(
    gene_count, min_size=1, max_size=None, *, forced=(), key=1, sample_count=40, theta=np.nan
):
    """One traced and detailed search, in which gene g has g % 7 votes."""
    genes = np.arange(gene_count)[None]
    return SearchSpace(
        gene_counts=np.array([gene_count]),
        forced_masks=np.isin(genes, forced),
        min_sizes=np.array([min_size]),
        max_sizes=np.array([max_size or gene_count]),
        keys=np.array([key], np.uint64),
        sample_counts=np.array([sample_count]),
        thetas=np.array([theta]),
        votes=genes % 7,
        part_indices=np.array([0]),
        part_counts=np.array([1]),
        is_traced=np.array([True]),
        is_detailed=np.array([True]),
    )


def stack_spaces(spaces):
    """One batch from spaces of one search each."""
    rows = {f.name: [getattr(space, f.name)[0] for space in spaces] for f in fields(SearchSpace)}
    return SearchSpace(
        **{
            name: stack_padded(values, values[0].dtype) if values[0].ndim else np.array(values)
            for name, values in rows.items()
        }
    )


def repeat_space(space, search_count):
    """Copies of one search, with the keys 0, 1, 2, ..."""
    arrays = {f.name: getattr(space, f.name).repeat(search_count, 0) for f in fields(SearchSpace)}
    return SearchSpace(**arrays | {"keys": np.arange(search_count, dtype=np.uint64)})


def list_gene_indices(space):
    """The `gene_indices` of pools that are the first columns of the data set."""
    return np.indices(space.forced_masks.shape)[1]


def create_scorer(X, y, settings, backend, search_count=1):
    """A scorer whose searches all cross-validate on `X` and `y`."""
    problems, engine = [make_problem(X, y, settings.validation.folds)], settings.compute.engine
    problem_indices = np.zeros(search_count, int)
    return build_scorer(problems, backend, settings.model, engine, problem_indices=problem_indices)


def create_algorithm(method, space, backend, max_subsets_per_step=1000, **options):
    settings = Settings.from_options(**{"method": method, "metric": "accuracy"} | options)
    return ALGORITHMS[method](space, settings, backend, max_subsets_per_step)


def download_masks(backend, packed_masks):
    """bool (..., 64 * words), on the host."""
    packed_bytes = backend.download(packed_masks).view(np.uint8)
    return np.unpackbits(packed_bytes, axis=-1, bitorder="little").astype(bool)


def run_step(algorithm, backend, objective):
    """Runs one ask/tell step, and returns its bool masks and its evaluation mask.

    Subsets outside the evaluation mask get the maximum score, which exposes any use of it.
    """
    packed_masks, evaluation_mask = algorithm.ask()
    masks = download_masks(backend, packed_masks)
    evaluation_mask = backend.download(evaluation_mask)
    algorithm.tell(backend.upload(np.where(evaluation_mask, objective(masks), 1.0)))
    return masks, evaluation_mask


def compute_additive_scores(masks):
    """An objective with many ties and a maximum of 0.99."""
    gene_effects = np.random.default_rng(0).integers(-2, 4, 1000)[: masks.shape[-1]]
    return np.clip(0.5 + (masks @ gene_effects) / 40, 0, 0.99)


def compute_constant_scores(masks):
    return np.full(masks.shape[:2], 0.5)

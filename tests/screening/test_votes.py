import numpy as np
import pytest

from gpusel.screening import votes
from gpusel.screening.class_layout import ClassLayout
from gpusel.screening.criterion import SHRINKAGES
from gpusel.screening.subsamples import StratifiedSampler
from gpusel.screening.votes import VotingOptions, count_votes
from tests.helpers.synthetic import make_classification
from tests.helpers.training_sets import list_all_genes, upload_matrices


def draw_subsamples(y, groups, subsample_count, backend):
    """bool (subsamples, samples)."""
    layout = ClassLayout.from_labels(y[None])
    sampler = StratifiedSampler(
        layout, None if groups is None else groups[None], subsample_count, 0, backend
    )
    subsamples = sampler.draw(slice(1), slice(subsample_count), sampler.max_member_count + 1)
    members, class_bounds = map(backend.download, subsamples)
    rows = [
        layout.rows[0, row[:size]] for row, size in zip(members, class_bounds[:, -1], strict=True)
    ]
    return np.array([np.isin(np.arange(len(y)), subsample) for subsample in rows])


def compute_votes(problems, backend, subsample_count, step_count, forced=(), genes=None):
    values, labels = upload_matrices(*zip(*problems, strict=True), backend)
    genes = list_all_genes(*values.shape[:2], backend) if genes is None else backend.upload(genes)
    forced_slots = backend.upload(np.tile(np.array(forced, np.int32), (len(labels), 1)))
    options = VotingOptions(subsample_count, step_count, seed=0)
    return backend.download(
        count_votes(values, genes, forced_slots, labels, None, options, backend)
    )


def select_forward(X, y, shrinkage, forced, step_count):
    """By the definition, with a new linear solve for every candidate."""
    y = np.unique(y, return_inverse=True)[1]
    means = np.array([X[y == label].mean(axis=0) for label in np.unique(y)])
    residuals = X - means[y]
    deviations = np.sqrt((residuals**2).sum(axis=0) / (len(y) - len(means)))
    other_means = (means.sum(axis=0) - means) / (len(means) - 1)
    d, selected = (means - other_means) / deviations, list(forced)
    C = (1 - shrinkage) * np.corrcoef(residuals.T) + shrinkage * np.eye(X.shape[1])

    def compute_overlap(gene):
        genes = [*selected, gene]
        squares = (d[:, genes] * np.linalg.solve(C[np.ix_(genes, genes)], d[:, genes].T).T).sum(1)
        return np.exp(-np.sqrt(squares)).sum()

    for _ in range(step_count):
        selected.append(min(set(range(X.shape[1])) - set(selected), key=compute_overlap))
    return selected


@pytest.mark.parametrize("forced", [(), (3, 270)])
def test_votes_match_reference_forward_selections(backend, forced):
    problems = []
    for sizes in (70, 40), (20, 16, 14), (16, 0, 15):
        X, y = make_classification(sizes, gene_count=280, signal=0.4)
        factor = np.random.default_rng(1).normal(size=len(y))
        problems.append((X + np.outer(factor, np.linspace(-1, 1, 280)), y))
    for (X, y), actual in zip(
        problems, compute_votes(problems, backend, 2, 3, forced), strict=True
    ):
        selected = [
            select_forward(X[rows], y[rows], shrinkage, forced, 3)
            for rows, shrinkage in zip(
                draw_subsamples(y, None, 2, backend), SHRINKAGES, strict=True
            )
        ]
        np.testing.assert_array_equal(actual, np.bincount(np.ravel(selected), minlength=280))


@pytest.mark.parametrize("class_count", [2, 3])
def test_a_selection_takes_each_gene_once_and_no_unused_slot(backend, class_count):
    y, X = np.arange(24) % class_count, np.zeros((24, 5))
    X[:, 0] = y + np.linspace(0, 1, 24)
    genes = np.array([[-1, 1, 0, -1, 4]], np.int32)
    assert compute_votes([(X, y)], backend, 6, 10, genes=genes).tolist() == [[0, 6, 6, 0, 6]]


@pytest.mark.heavy
@pytest.mark.parametrize("effect_size", [8, 20, 100])
def test_noise_genes_get_few_votes_at_any_class_distance(backend, effect_size):
    y, X = np.arange(60) % 3, np.random.default_rng(0).normal(size=(60, 160))
    X[:, 100:] += effect_size * (y[:, None] == np.arange(60) % 3)
    assert compute_votes([(X, y)], backend, 20, 20)[0, :100].max() <= 4


@pytest.mark.heavy
def test_votes_do_not_depend_on_the_batch_or_its_chunks(backend, monkeypatch):
    problems = [
        make_classification(sizes, gene_count=300) for sizes in ((20, 16, 14), (90, 60), (9, 9))
    ]
    expected = [compute_votes([problem], backend, 40, 4)[0] for problem in problems]
    np.testing.assert_array_equal(compute_votes(problems, backend, 40, 4), expected)
    monkeypatch.setattr(votes, "MAX_STATE_BYTES", 60_000)
    monkeypatch.setattr(backend, "cache_bytes", 1)
    np.testing.assert_array_equal(compute_votes(problems, backend, 40, 4), expected)


def test_subsamples_are_stratified_and_keep_groups_together(backend):
    y, groups = np.repeat([1, 0], [40, 16]), 3 * (np.arange(56) // 2)
    masks = draw_subsamples(y, groups, 30, backend)
    assert (masks[:, 0::2] == masks[:, 1::2]).all()
    assert {(mask[:40].sum(), mask[40:].sum()) for mask in masks} == {(20, 8)}
    assert len(np.unique(masks, axis=0)) == 30


def test_a_group_of_two_classes_is_sampled_with_the_rarer_class(backend):
    y, groups = np.repeat([0, 1], [23, 3]), np.r_[np.arange(23), 0:3]
    masks = draw_subsamples(y, groups, 10, backend)
    assert masks[:, [0, 1, 2, 23, 24, 25]].all()
    assert set(masks[:, 3:23].sum(axis=1)) == {10}

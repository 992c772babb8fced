import pickle

import numpy as np
import pytest
from scipy.stats import f_oneway

import gpusel
from gpusel import Dataset, Notice
from gpusel.config.settings import PreprocessingSettings
from gpusel.preprocessing.depth import detect_depth_differences
from gpusel.preprocessing.preprocessor import Preprocessor
from tests.helpers.synthetic import make_classification, make_counts
from tests.helpers.training_sets import make_training_sets

pytestmark = pytest.mark.filterwarnings("ignore::gpusel.Notice")
LABELS = np.arange(60) % 2


def make_preprocessor(X, excluded=(), forced=()):
    genes = np.arange(X.shape[1])
    masks = ~np.isin(genes, excluded), np.isin(genes, forced)
    return Preprocessor(Dataset(X), *masks, PreprocessingSettings())


def test_usable_genes_are_decided_on_each_sets_training_samples(backend):
    X = np.zeros((4, 4))
    X[0, 0] = X[1, 1] = X[2, 2] = 1
    training_sets = make_training_sets(np.array([[1, 0, 1, 1], [0, 1, 1, 1], [0, 0, 1, 1]], bool))

    def list_genes(**options):
        return backend.download(make_preprocessor(X, **options).fit(training_sets, backend).genes)

    assert list_genes(excluded=[2]).tolist() == [[0, -1, -1, -1], [-1, 1, -1, -1], [0, 1, -1, 3]]
    assert list_genes(forced=[3]).tolist() == [[0, -1, 2, 3], [-1, 1, 2, 3], [-1, -1, 2, 3]]


def test_each_set_chooses_its_transform_from_its_training_samples():
    X = make_counts(np.ones(60), LABELS, gene_count=30).astype(float)
    X[0, 0] = -1
    training_sets = make_training_sets([np.arange(60) > 0, np.arange(60) < 59])
    assert make_preprocessor(X).choose_transforms(training_sets).tolist() == ["log-cpm", "none"]


def test_depth_differences_agree_with_an_analysis_of_variance():
    rng = np.random.default_rng(0)
    sizes, labels = np.exp(rng.normal(10, 0.3, 60) + 0.12 * LABELS), np.tile(LABELS, (40, 1))
    labels[rng.random(labels.shape) < 0.4] = -1
    p_values = [f_oneway(*(np.log(sizes[row == label]) for label in (0, 1)))[1] for row in labels]
    expected = np.array(p_values) < 0.01
    assert 0 < expected.sum() < 40
    np.testing.assert_array_equal(detect_depth_differences(sizes, labels), expected)
    assert not detect_depth_differences(np.full(60, 1e6), labels).any()


def test_low_count_genes_are_dropped_only_where_depth_differs_by_class(backend):
    X = make_counts(np.where(LABELS, 4, 1), LABELS, gene_count=40).astype(float)
    X[:, 3:6] = np.random.default_rng(0).poisson(np.where(LABELS, 2, 0.5), (3, 60)).T
    X[:, 5] = np.where(LABELS, 0, 5)  # low too, but its means differ
    training_sets = make_training_sets(np.ones((2, 60), bool), [LABELS, np.arange(60) // 30])
    genes = backend.download(make_preprocessor(X, forced=[4]).fit(training_sets, backend).genes)
    assert genes[:, :6].tolist() == [[0, 1, 2, -1, 4, 5], [0, 1, 2, 3, 4, 5]]


def test_a_pickled_preprocessor_omits_its_device_arrays(backend):
    preprocessor = make_preprocessor(make_classification(gene_count=20)[0])
    size = len(pickle.dumps(preprocessor))
    preprocessor.fit(make_training_sets([[True] * 40]), backend)
    assert len(pickle.dumps(preprocessor)) == size


@pytest.mark.parametrize("depth_ratio", [1, 3, 10])
def test_library_size_differences_do_not_predict_the_class(depth_ratio):
    depths = np.exp(np.random.default_rng(1).normal(0, 0.4, 60)) * depth_ratio**LABELS
    with pytest.warns(Notice, match="look like counts"):
        null_result, signal_result = (
            gpusel.run(make_counts(depths, LABELS, fold_change), LABELS, outer_repeats=1)
            for fold_change in (1, 2)
        )
    assert not null_result.better_than_chance
    assert {"1", "2", "3"} <= set(signal_result.genes)
    assert any("batch effect" in notice for notice in signal_result.notices) == (depth_ratio > 1)


@pytest.mark.parametrize(
    "perturb", [lambda X: X + 0.5, lambda X: 1.03 * X[:, np.median(X, 0) >= 10]]
)
def test_estimated_counts_are_detected_as_counts(perturb):
    result = gpusel.run(perturb(make_counts(1.0 + LABELS, LABELS)), LABELS, outer_repeats=1)
    assert (result.data["transform"], result.better_than_chance) == ("log-cpm", False)


def test_library_sizes_omit_excluded_genes():
    X = make_counts(np.ones(60), LABELS, gene_count=300)
    X[:, 0] = X.sum(axis=1) * (1 + 4 * LABELS)
    assert not gpusel.run(X, LABELS, exclude="1", outer_repeats=1).better_than_chance


def test_a_low_count_gene_that_differs_by_class_is_kept():
    y = np.arange(200) % 2
    X = make_counts(np.where(y, 3, 1), y, gene_count=300)
    X[:, 0] = np.random.default_rng(0).poisson(np.where(y, 0.1, 3))
    assert gpusel.run(X, y, n_genes=1, outer_folds=0).genes == ["1"]

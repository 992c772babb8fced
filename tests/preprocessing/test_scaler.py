import numpy as np
import pytest
from scipy.stats import norm, rankdata
from sklearn.impute import SimpleImputer
from sklearn.preprocessing import MinMaxScaler, StandardScaler

from gpusel.preprocessing import scaler
from gpusel.preprocessing.scaler import SCALINGS, Scaler
from tests.helpers.training_sets import list_all_genes, make_training_sets


def make_matrix(sample_count, rng):
    """Continuous, tied, incomplete, constant and empty genes."""
    X = rng.normal(size=(sample_count, 12))
    X[:, 2:7] = X[:, 2:7].round()
    X[:, 5:9][rng.random((sample_count, 4)) < 0.3] = np.nan
    X[:, 9], X[:, 10], X[1:, 11] = 0.1, np.nan, 0
    return X


def scale_with_libraries(X, training_count, scaling):
    """(genes, samples), fitted on the first `training_count` samples, and which genes vary."""
    imputer = SimpleImputer(strategy="median", keep_empty_features=True).fit(X[:training_count])
    X = imputer.transform(X)
    training = X[:training_count]
    is_varying = np.ptp(training, axis=0) > 0
    if scaling == "rank-normal":
        knots = np.sort(training.T)
        scores = norm.ppf((rankdata(knots, axis=1) - 0.5) / training_count)
        return np.array(list(map(np.interp, X.T, knots, scores))), is_varying
    peer = StandardScaler() if scaling == "z-score" else MinMaxScaler((-1, 1))
    return (peer.fit(training).transform(X) * is_varying).T, is_varying


@pytest.mark.parametrize("scaling", SCALINGS)
@pytest.mark.parametrize(("sample_count", "memory_order"), [(3, "C"), (8, "F"), (37, "C")])
def test_each_set_is_scaled_as_by_scikit_learn_and_scipy(
    backend, monkeypatch, scaling, sample_count, memory_order
):
    monkeypatch.setattr(scaler, "BLOCK_CELLS", dict.fromkeys((False, True), 5 * sample_count))
    rng = np.random.default_rng(sample_count)
    X, row_masks = make_matrix(sample_count, rng), rng.random((5, sample_count)) < 0.6
    row_masks[0] = row_masks[:, 1] = True
    training_sets, genes = make_training_sets(row_masks), list_all_genes(5, 12, backend)
    matrix = backend.upload(X) if memory_order == "C" else backend.upload(X.T).T
    state = Scaler(matrix, scaling, backend).fit(training_sets, backend)
    uncentred = backend.download(state.transform(genes, np.float64, with_held_out=True).values)
    centred, offsets = map(
        backend.download, state.transform(genes, np.float32, with_held_out=False)
    )
    is_varying = backend.download(state.find_varying_genes())

    assert not uncentred[:, :, sample_count:].any()
    for index, (rows, count) in enumerate(zip(training_sets.rows, row_masks.sum(1), strict=True)):
        expected, expected_varying = scale_with_libraries(X[rows], count, scaling)
        medians = np.sort(expected[:, :count])[:, count // 2]
        np.testing.assert_allclose(uncentred[index, :, :sample_count], expected, atol=1e-12)
        np.testing.assert_array_equal(is_varying[index], expected_varying)
        np.testing.assert_allclose(offsets[index], medians, atol=1e-12)
        expected_centred = expected[:, :count] - medians[:, None]
        np.testing.assert_allclose(centred[index, :, :count], expected_centred, atol=1e-6)
        assert not centred[index, :, count:].any()


def test_transform_scales_per_set_gene_indices_and_skips_padding(backend):
    X = np.random.default_rng(0).normal(size=(6, 4))
    state = Scaler(backend.upload(X), "z-score", backend).fit(
        make_training_sets([[True] * 6] * 2), backend
    )
    genes = backend.upload(np.array([[3, 0], [2, -1]], np.int32))
    values = backend.download(state.transform(genes, np.float64, with_held_out=False).values)
    expected = StandardScaler().fit_transform(X).T[[[3, 0], [2, 0]]] * [[[1], [1]], [[1], [0]]]
    np.testing.assert_allclose(values[:, :, :6], expected, atol=1e-12)

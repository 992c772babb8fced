import numpy as np
import pytest
from scipy.stats import norm

from gpusel.preprocessing import panel_scaling
from gpusel.preprocessing.panel_scaling import PanelScaling
from gpusel.preprocessing.scaler import SCALINGS
from gpusel_kernels.backends.numpy import NumpyBackend

TRAINING_VALUES = np.array([[4.0, 1, np.nan, 2, 9]])
NEW_VALUES = np.array([[-5.0, 1.5, np.nan, 6.5, 20]])


def fit_scaling(values, name):
    scaling, scaled = PanelScaling.fit_transform(values, name)
    np.testing.assert_array_equal(scaled, scaling.transform(values))
    return scaling


def test_work_grows_linearly_with_new_samples_in_one_gap(monkeypatch):
    class CountingArray(np.ndarray):
        read_count = 0

        def __getitem__(self, index):
            CountingArray.read_count += 1
            return super().__getitem__(index)

    scaling, backend = fit_scaling(TRAINING_VALUES, "rank-normal"), NumpyBackend()
    monkeypatch.setattr(backend, "upload", lambda array: array.view(CountingArray))
    monkeypatch.setattr(panel_scaling, "_choose_backend", lambda cell_count: backend)
    scaling.transform(np.linspace(5, 8, 400)[None])
    assert 400 < CountingArray.read_count < 20 * 400


def test_rank_normal_scores_interpolate_and_clamp_new_values():
    scaling = fit_scaling(TRAINING_VALUES, "rank-normal")
    assert scaling.knots.tolist() == [[1, 2, 3, 4, 9]]
    q = norm.ppf([0.1, 0.3, 0.5, 0.7, 0.9])
    expected = [q[0], (q[0] + q[1]) / 2, q[2], (q[3] + q[4]) / 2, q[4]]
    np.testing.assert_allclose(scaling.transform(NEW_VALUES)[0], expected, atol=1e-12)


@pytest.mark.parametrize(
    ("name", "centre", "spread"), [("range", 5, 4), ("z-score", 3.8, 7.76**0.5)]
)
def test_linear_scalings_use_the_training_statistics(name, centre, spread):
    scaled = fit_scaling(TRAINING_VALUES, name).transform(NEW_VALUES)[0]
    np.testing.assert_allclose(scaled, (np.array([-5, 1.5, 3, 6.5, 20]) - centre) / spread)


@pytest.mark.parametrize("name", SCALINGS)
def test_constant_and_empty_genes_have_no_spread_and_map_to_0(name):
    scaling = fit_scaling(np.array([[0.1] * 7, [np.nan] * 7]), name)
    assert not scaling.spread.any()
    assert not scaling.transform(np.full((2, 3), 9.0)).any()


@pytest.mark.parametrize("name", SCALINGS)
def test_compiled_and_interpreted_kernels_agree_exactly(name, monkeypatch):
    training_values, new_values = np.random.default_rng(0).normal(size=(2, 5, 30)).round(1)
    monkeypatch.setattr(panel_scaling, "MAX_UNCOMPILED_CELLS", 0)
    compiled = fit_scaling(training_values, name).transform(new_values)
    monkeypatch.setattr(panel_scaling, "get_host_backend", NumpyBackend)
    np.testing.assert_array_equal(
        fit_scaling(training_values, name).transform(new_values), compiled
    )

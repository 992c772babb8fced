import numpy as np

from gpusel_kernels.intrinsics import WIDTH
from gpusel_kernels.numerics.elementary import exp_negative, expm1_negative


def test_expm1_negative_matches_numpy():
    values = np.r_[0, np.geomspace(1e-9, 1e4, WIDTH - 1)].astype(np.float32)
    np.testing.assert_allclose(expm1_negative(values), np.expm1(-values), rtol=1e-6)


def test_exp_negative_matches_numpy_and_propagates_nan():
    values = np.r_[np.nan, np.linspace(0, 40, WIDTH - 1)].astype(np.float32)
    np.testing.assert_allclose(exp_negative(values), np.exp(-values), rtol=5e-5)

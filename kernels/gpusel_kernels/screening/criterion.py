"""What a forward selection maximises. `gpusel.screening.criterion` defines the contrasts."""

from gpusel_kernels.intrinsics import Lanes, sqrt
from gpusel_kernels.numerics.elementary import exp_negative


def score_contrast(gain: Lanes, distance: Lanes, min_distance: Lanes, contrast_count: int) -> Lanes:
    """One contrast's term in a column's score.

    The column would add `gain` to the contrast's squared Mahalanobis `distance`. With several
    contrasts the shortest dominates. `min_distance`, which is not squared, only rescales the
    exponentials so that they do not all vanish.
    """
    return gain if contrast_count == 1 else -exp_negative(sqrt(distance + gain) - min_distance)

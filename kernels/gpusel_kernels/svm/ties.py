"""The one rule for decision values near 0, which are noise where w = 0.

`scale` is the size that a fit's decisions could reach: a sum of alpha times kernel values. A small
C or small units make true decisions small too, so the tie band shrinks with it.
"""

from gpusel_kernels.intrinsics import EPSILON, Flags, Lanes, maximum, minimum, real

TIE_TOLERANCE = 1e-4
MIN_FLOAT32_SCALE = 1e-3


def compute_tie_band(scale: Lanes) -> Lanes:
    """A decision smaller than this is reported as 0."""
    return maximum(TIE_TOLERANCE * minimum(scale, real(1)), real(2 * EPSILON))


def is_resolvable(scale: Lanes) -> Flags:
    """False where float32 would lose such decisions beside the margin of 1."""
    min_scale = real(0)
    if EPSILON > 1e-10:
        min_scale = real(MIN_FLOAT32_SCALE)
    return (scale > min_scale) | (scale <= 0.0)

"""Elementary functions on lanes. LLVM has no vector exponential, and would call the scalar one."""

from gpusel_kernels.intrinsics import Lanes, exp2, maximum, minimum, real, where

HUGE = 1e30
NAN = float("nan")

# `cupyx.jit` rounds constants to float32, so these are exact in it.
ROUNDING_OFFSET = 1.5 * 2.0**52
"""Adding and then subtracting this rounds a float64 to a whole number."""
LN_2_HIGH, LN_2_LOW = 11629080 / 2**24, -8577800 / 2**52


def expm1_reduced(value: Lanes) -> Lanes:
    """exp(-value / 128) - 1 for value >= 0, by a Taylor series. Values over 40 count as 40."""
    x = where(value > 40.0, real(40), value) * (-1.0 / 128)
    result = real(0)
    for term in range(6, 0, -1):
        result = x * (1.0 / real(term)) * (result + 1.0)
    return result


def expm1_negative(value: Lanes) -> Lanes:
    """exp(-value) - 1, which keeps its digits near 0."""
    result = expm1_reduced(value)
    for _ in range(7):
        result = result * (result + 2.0)
    return result


def exp_negative(value: Lanes) -> Lanes:
    """exp(-value), to about five digits. NaN stays NaN."""
    result = expm1_reduced(value) + 1.0
    for _ in range(7):
        result = result * result
    return result


def sigmoid(value: Lanes) -> Lanes:
    """1 / (1 + exp(-value)), to the last digits of float64, with one division.

    With value = k ln 2 + r, exp(r) = (even + odd) / (even - odd) by Padé's [6/6] approximant.
    """
    x = maximum(minimum(value, real(200)), real(-200))
    k = (x * 1.442695 + ROUNDING_OFFSET) - ROUNDING_OFFSET
    r = x - k * LN_2_HIGH - k * LN_2_LOW
    square = r * r
    even = ((square + 840.0) * square + 75600.0) * square + 665280.0
    odd = ((42.0 * square + 10080.0) * square + 332640.0) * r
    numerator = exp2(k) * (even + odd)
    return numerator / (numerator + (even - odd))

"""The singular value decomposition by one-sided Jacobi rotations, one matrix for each team.

Pairs of columns are rotated until all are orthogonal over the weighted rows. That turns the
training rows of H into U S, and the held-out rows, whose weight is 0, into H V. Rotations keep
norms, so each fold starts from the last one's columns, which are nearly orthogonal already.

A row's weight is in its last slot. The squared norms are in team storage, from slot `norms` on.
"""

from gpusel_kernels.intrinsics import (
    Array,
    Flags,
    Lanes,
    absolute,
    any_lane,
    load,
    load_team,
    maximum,
    minimum,
    real,
    reduce_sum,
    split_range,
    sqrt,
    store,
    store_team,
    synchronize_split,
    where,
)
from gpusel_kernels.linalg.row_sums import store_uniform

RANK_CUTOFF = 1e-12
"""Singular values up to this fraction of the largest count as 0."""
NOISE_FRACTION = 1e-30
"""A column whose squared norm is under this fraction of the sum holds rounding errors alone."""
MAX_SQUARED_COSINE = 1e-16
MAX_SWEEPS = 100
"""Only a guard: the sweeps always converge, and quadratically."""


def compute_inner_product(work: Array, end: int, stride: int, a: int, b: int) -> Lanes:
    result = real(0)
    for row in range(0, end, stride):
        result += load(work, row + stride - 1) * load(work, row + a) * load(work, row + b)
    return reduce_sum(result)


def rotate_columns(
    work: Array,
    end: int,
    stride: int,
    a: int,
    b: int,
    system: Array,
    norms: int,
    product: Lanes,
    is_rotated: Flags,
) -> None:
    """Makes two columns orthogonal, with the longer first, and updates their squared norms."""
    norm_a, norm_b = load_team(system, norms + a), load_team(system, norms + b)
    difference = norm_a - norm_b
    root = sqrt(difference * difference + 4.0 * product * product)
    tangent = 2.0 * product / (absolute(difference) + root)
    scale = 1.0 / sqrt(1.0 + tangent * tangent)
    cosine = where(is_rotated, where(difference < 0.0, scale * tangent, scale), real(1))
    sine = where(is_rotated, where(difference < 0.0, scale, scale * tangent), real(0))
    sum_a, sum_b = real(0), real(0)
    for row in range(0, end, stride):
        x, y, weight = load(work, row + a), load(work, row + b), load(work, row + stride - 1)
        u, v = cosine * x + sine * y, cosine * y - sine * x
        store(work, row + a, u)
        store(work, row + b, v)
        sum_a, sum_b = sum_a + weight * u * u, sum_b + weight * v * v
    synchronize_split()
    store_uniform(system, norms + a, where(is_rotated, reduce_sum(sum_a), norm_a))
    store_uniform(system, norms + b, where(is_rotated, reduce_sum(sum_b), norm_b))
    synchronize_split()


def compute_svd(
    work: Array, end: int, stride: int, column_count: int, system: Array, norms: int
) -> None:
    """Leaves 1 / S^2 in `norms`, or 0 where a singular value is cut off."""
    noise = real(0)
    synchronize_split()
    for a in range(column_count):
        norm = compute_inner_product(work, end, stride, a, a)
        store_uniform(system, norms + a, norm)
        noise += NOISE_FRACTION * norm
    synchronize_split()
    for _ in range(MAX_SWEEPS):
        rotation_count = 0
        for a in range(column_count):
            for b in range(a + 1, column_count):
                norm_a, norm_b = load_team(system, norms + a), load_team(system, norms + b)
                is_above_noise = minimum(norm_a, norm_b) > noise
                if any_lane(is_above_noise):
                    product = compute_inner_product(work, end, stride, a, b)
                    is_oblique = product / norm_a * product > MAX_SQUARED_COSINE * norm_b
                    is_rotated = is_above_noise & is_oblique
                    if any_lane(is_rotated):
                        rotate_columns(work, end, stride, a, b, system, norms, product, is_rotated)
                        rotation_count += 1
        if rotation_count == 0:
            break
    cutoff = real(0)
    for a in range(column_count):
        cutoff = maximum(RANK_CUTOFF * RANK_CUTOFF * load_team(system, norms + a), cutoff)
    synchronize_split()
    for a in split_range(0, column_count):
        norm = load_team(system, norms + a)
        store_team(system, norms + a, where(norm > cutoff, 1.0 / norm, real(0)))

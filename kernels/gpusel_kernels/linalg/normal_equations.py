"""Least squares at full column rank, with one Gram matrix shared by all folds.

A fold's H'H is that of all rows less its held-out rows' part. Forming H'H squares the condition
number, so an ill-conditioned H is first replaced by Q = H inv(L'), where L D L' = H'H + shift.
That is a shifted Cholesky QR: Q spans the same space, and so predicts the same, but its columns
are nearly orthogonal. Since L has a unit diagonal, a fold's pivots are the squared diagonal of R
in the QR factorisation of its own H either way. They show whether the solution is accurate.

H is in row storage, padded from `order` to `width` columns, with a row's weight in its last slot.
The matrix of all rows starts team storage. It and the `factors` have a pitch of `width` + 1.
"""

from gpusel_kernels.intrinsics import (
    Array,
    Flags,
    Lanes,
    any_lane,
    load,
    load_team,
    real,
    split_range,
    store,
    store_team,
    synchronize_split,
    where,
)
from gpusel_kernels.linalg.ldl import factorize
from gpusel_kernels.linalg.row_sums import TILE, sum_diagonal_tile, sum_off_diagonal_tile

ROW_BLOCK = 8
"""Row storage is padded to a multiple of this many rows."""
SHIFT = 1e-14
"""Times the trace. It exceeds the rounding errors in H'H, and so keeps the pivots positive."""
WELL_CONDITIONED_PIVOT = 1e-9
ACCURATE_PIVOT = 1e-11
"""The minimum pivots, relative to their diagonal entries, to do without Q and to accept a fold."""
FULL_RANK_PIVOT = 1e-20
"""The minimum pivot, relative to the trace: the squared rank cut-off, with a margin of 100 for the
diagonal of R overstating the minimum singular value."""


def build_weighted_gram(
    work: Array, start: int, end: int, stride: int, width: int, system: Array, matrix: int
) -> None:
    """The upper triangle of H' diag(weights) H, over the rows in slots `start` to `end`."""
    weight, length, pitch = start + stride - 1, end - start, width + 1
    synchronize_split()
    for left in range(0, width, TILE):
        row = matrix + left * pitch
        sum_diagonal_tile(work, length, stride, weight, start + left, system, row + left, pitch)
        for right in range(left + TILE, width, TILE):
            sum_off_diagonal_tile(
                work,
                length,
                stride,
                weight,
                start + left,
                start + right,
                system,
                row + right,
                pitch,
            )
    synchronize_split()


def are_pivots_above(
    system: Array, factors: int, pitch: int, order: int, fraction: Lanes, floor: Lanes
) -> Flags:
    """Whether each pivot exceeds `floor` plus this fraction of its diagonal entry for all rows."""
    are_above = fraction > 0.0
    for slot in range(0, order * (pitch + 1), pitch + 1):
        bound = fraction * load_team(system, slot) + floor
        are_above = are_above & (bound * load_team(system, factors + slot) < 1.0)
    return are_above


def factorize_shifted(system: Array, factors: int, pitch: int, order: int, shift: Lanes) -> None:
    for a in range(order):
        for slot in split_range(a * pitch + a + 1, a * pitch + order):
            store_team(system, factors + slot, load_team(system, slot))
    for a in split_range(0, order):
        store_team(system, factors + a * (pitch + 1), load_team(system, a * (pitch + 1)) + shift)
    factorize(system, factors, pitch, order, shift)


def load_column(work: Array, slot: int, stride: int) -> tuple[Lanes, Lanes, Lanes, Lanes]:
    first, second = load(work, slot), load(work, slot + stride)
    return first, second, load(work, slot + 2 * stride), load(work, slot + 3 * stride)


def store_column(
    work: Array, slot: int, stride: int, s0: Lanes, s1: Lanes, s2: Lanes, s3: Lanes
) -> None:
    store(work, slot, s0)
    store(work, slot + stride, s1)
    store(work, slot + 2 * stride, s2)
    store(work, slot + 3 * stride, s3)


def orthogonalize(
    work: Array,
    end: int,
    stride: int,
    width: int,
    order: int,
    system: Array,
    factors: int,
    keep: Flags,
) -> None:
    """Turns H into Q, ROW_BLOCK rows at a time, except in the lanes to `keep`."""
    pitch = width + 1
    for a in range(order):
        inverse = where(keep, real(0), load_team(system, factors + a * pitch + a))
        for e in split_range(a + 1, order):
            ratio = inverse * load_team(system, factors + a * pitch + e)
            store_team(system, factors + e * pitch + a, ratio)
    synchronize_split()
    for row in range(0, end, ROW_BLOCK * stride):
        lower = row + 4 * stride
        for e in range(1, width):
            if e < order:
                a0, a1, a2, a3 = load_column(work, row + e, stride)
                b0, b1, b2, b3 = load_column(work, lower + e, stride)
                for a in range(e):
                    r = load_team(system, factors + e * pitch + a)
                    x0, x1, x2, x3 = load_column(work, row + a, stride)
                    a0, a1, a2, a3 = a0 - r * x0, a1 - r * x1, a2 - r * x2, a3 - r * x3
                    x0, x1, x2, x3 = load_column(work, lower + a, stride)
                    b0, b1, b2, b3 = b0 - r * x0, b1 - r * x1, b2 - r * x2, b3 - r * x3
                store_column(work, row + e, stride, a0, a1, a2, a3)
                store_column(work, lower + e, stride, b0, b1, b2, b3)


def build_shared_matrix(
    work: Array, end: int, stride: int, width: int, order: int, system: Array, factors: int
) -> Lanes:
    """Leaves H'H or Q'Q of all rows, and returns the minimum pivot of full rank."""
    pitch, trace = width + 1, real(0)
    build_weighted_gram(work, 0, end, stride, width, system, 0)
    for a in range(order):
        trace += load_team(system, a * (pitch + 1))
    factorize_shifted(system, factors, pitch, order, SHIFT * trace)
    fraction = real(WELL_CONDITIONED_PIVOT)
    keep = are_pivots_above(system, factors, pitch, order, fraction, SHIFT * trace)
    if any_lane(where(keep, real(0), real(1)) > 0.0):
        orthogonalize(work, end, stride, width, order, system, factors, keep)
        build_weighted_gram(work, 0, end, stride, width, system, 0)
    return FULL_RANK_PIVOT * trace


def factorize_fold(
    work: Array,
    start: int,
    end: int,
    stride: int,
    width: int,
    order: int,
    system: Array,
    factors: int,
    min_pivot: Lanes,
) -> Flags:
    """Factorises the shared matrix plus these weighted rows' part. Returns where it is accurate."""
    pitch = width + 1
    build_weighted_gram(work, start, end, stride, width, system, factors)
    for a in range(order):
        for slot in split_range(a * pitch + a, a * pitch + order):
            value = load_team(system, factors + slot) + load_team(system, slot)
            store_team(system, factors + slot, value)
    factorize(system, factors, pitch, order, real(1e-30))
    return are_pivots_above(system, factors, pitch, order, real(ACCURATE_PIVOT), min_pivot)

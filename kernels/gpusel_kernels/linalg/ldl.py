"""Symmetric positive definite systems in team storage, by LDL' factorisation.

A matrix is its upper triangle, in rows `pitch` slots apart. Factorising leaves D L' above the
diagonal and 1 / D on it. Both functions synchronise on entry and on exit.
"""

from gpusel_kernels.intrinsics import (
    FIXED_ROWS,
    SPLIT,
    Array,
    Lanes,
    is_split_leader,
    load_team,
    maximum,
    real,
    reduce_split,
    split_range,
    store_team,
    synchronize_split,
)
from gpusel_kernels.linalg.row_sums import load_team_four


def invert_pivot(pivot: Lanes, index: int, min_pivot: Lanes) -> Lanes:
    return 1.0 / maximum(pivot, min_pivot if index > 0 else real(1e-30))


def eliminate_four(system: Array, matrix: int, pitch: int, order: int, first: int) -> None:
    """Subtracts four finished rows from all the later ones, in one pass over them."""
    top = matrix + first * pitch
    i0, i1, i2, i3 = load_team_four(system, top + first, pitch + 1)
    for a in range(first + 4, order):
        row = matrix + a * pitch
        r0, r1, r2, r3 = load_team_four(system, top + a, pitch)
        r0, r1, r2, r3 = r0 * i0, r1 * i1, r2 * i2, r3 * i3
        for e in range(a, order):
            u0, u1, u2, u3 = load_team_four(system, top + e, pitch)
            value = load_team(system, row + e) - r0 * u0 - r1 * u1 - r2 * u2 - r3 * u3
            store_team(system, row + e, value)


def factorize_in_blocks(
    system: Array, matrix: int, pitch: int, order: int, min_pivot: Lanes
) -> None:
    """The right-looking order, which needs the fewest loads where one lane does all the work."""
    for first in range(0, max(order - 3, 1), 4):
        stop = first + 4 if first + 8 <= order else order  # the last block takes the odd rows
        for c in range(first, stop):
            top = matrix + c * pitch
            inverse = invert_pivot(load_team(system, top + c), c, min_pivot)
            store_team(system, top + c, inverse)
            for a in range(c + 1, stop):
                row = matrix + a * pitch
                ratio = load_team(system, top + a) * inverse
                for e in range(a, order):
                    value = load_team(system, row + e) - ratio * load_team(system, top + e)
                    store_team(system, row + e, value)
        if stop < order:
            eliminate_four(system, matrix, pitch, order, first)


def factorize_by_rows(system: Array, matrix: int, pitch: int, order: int, min_pivot: Lanes) -> None:
    """The left-looking order, which lanes can divide and CUDA can unroll.

    It keeps L below the diagonal. `pivot` is computed by every lane, which saves a barrier.
    """
    inverse = real(0)
    for c in range(order):
        synchronize_split()
        top = matrix + c * pitch
        if c > 0 and is_split_leader():  # by now every lane has read the previous pivot
            store_team(system, top - pitch + c - 1, inverse)
        pivot = load_team(system, top + c)
        for k in range(c):
            pivot -= load_team(system, top + k) * load_team(system, matrix + k * pitch + c)
        inverse = invert_pivot(pivot, c, min_pivot)
        for e in split_range(c + 1, order):
            value = load_team(system, top + e)
            for k in range(c):
                value -= load_team(system, top + k) * load_team(system, matrix + k * pitch + e)
            store_team(system, top + e, value)
            store_team(system, matrix + e * pitch + c, value * inverse)
    synchronize_split()
    if is_split_leader():
        store_team(system, matrix + (order - 1) * (pitch + 1), inverse)
    synchronize_split()


def factorize(system: Array, matrix: int, pitch: int, order: int, min_pivot: Lanes) -> None:
    """Pivots after the first are raised to `min_pivot`, which only rounding can put them under."""
    if SPLIT > 1 or FIXED_ROWS > 0:
        factorize_by_rows(system, matrix, pitch, order, min_pivot)
    else:
        factorize_in_blocks(system, matrix, pitch, order, min_pivot)


def substitute(system: Array, matrix: int, pitch: int, order: int, vector: int) -> None:
    """Overwrites the right-hand side in `vector` with the solution."""
    for c in range(order):
        synchronize_split()
        top = matrix + c * pitch
        value = load_team(system, vector + c) * load_team(system, top + c)
        synchronize_split()
        if is_split_leader():
            store_team(system, vector + c, value)
        for a in split_range(c + 1, order):
            remainder = load_team(system, vector + a) - value * load_team(system, top + a)
            store_team(system, vector + a, remainder)
    for c in range(order - 2, -1, -1):
        synchronize_split()
        top, value = matrix + c * pitch, real(0)
        for offset in split_range(0, order - 1 - c):
            a = order - 1 - offset
            value += load_team(system, top + a) * load_team(system, vector + a)
        value = reduce_split(value)
        if is_split_leader():
            solution = load_team(system, vector + c) - value * load_team(system, top + c)
            store_team(system, vector + c, solution)
    synchronize_split()


INLINED = (factorize, factorize_in_blocks, substitute)

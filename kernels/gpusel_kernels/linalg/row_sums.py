"""Weighted sums over the rows in row storage, four columns at a time, into team storage.

Rows occupy the slots from 0 to `end`, `stride` apart. The independent accumulators stay in
registers and keep the multiply-add units full. Callers synchronise around these functions.
"""

from gpusel_kernels.intrinsics import (
    Array,
    Lanes,
    is_split_leader,
    load,
    load_team,
    real,
    reduce_sum,
    store_team,
    store_team_sums,
)

TILE = 4


def pad_to_tiles(column_count: int) -> int:
    return (column_count + TILE - 1) // TILE * TILE


def make_zeros() -> tuple[Lanes, Lanes, Lanes, Lanes]:
    return real(0), real(0), real(0), real(0)


def load_four(work: Array, slot: int) -> tuple[Lanes, Lanes, Lanes, Lanes]:
    return load(work, slot), load(work, slot + 1), load(work, slot + 2), load(work, slot + 3)


def load_team_four(system: Array, slot: int, stride: int) -> tuple[Lanes, Lanes, Lanes, Lanes]:
    first, second = load_team(system, slot), load_team(system, slot + stride)
    return first, second, load_team(system, slot + 2 * stride), load_team(system, slot + 3 * stride)


def store_uniform(system: Array, slot: int, value: Lanes) -> None:
    """Stores a value that all the lanes of a team hold."""
    if is_split_leader():
        store_team(system, slot, value)


def dot_four(work: Array, row: int, system: Array, vector: int, initial: Lanes) -> Lanes:
    x0, x1, x2, x3 = load_four(work, row)
    v0, v1, v2, v3 = load_team_four(system, vector, 1)
    return initial + x0 * v0 + x1 * v1 + x2 * v2 + x3 * v3  # type: ignore[no-any-return]


def dot(work: Array, row: int, system: Array, vector: int, length: int, initial: Lanes) -> Lanes:
    result = dot_four(work, row, system, vector, initial)  # so that four columns need no loop
    for a in range(TILE, length, TILE):
        result = dot_four(work, row + a, system, vector + a, result)
    return result


def compute_squared_norm(work: Array, row: int, length: int) -> Lanes:
    result = real(0)
    for a in range(0, length, TILE):
        x0, x1, x2, x3 = load_four(work, row + a)
        result = result + x0 * x0 + x1 * x1 + x2 * x2 + x3 * x3
    return result


def sum_weighted_columns(
    work: Array,
    end: int,
    stride: int,
    weights: int,
    column: int,
    system: Array,
    out: int,
    pitch: int,
) -> None:
    """Sums four columns under each of two adjacent weights, into vectors `pitch` apart."""
    a0, a1, a2, a3 = make_zeros()
    b0, b1, b2, b3 = make_zeros()
    for row in range(0, end, stride):
        x0, x1, x2, x3 = load_four(work, row + column)
        w = load(work, row + weights)
        a0, a1, a2, a3 = a0 + w * x0, a1 + w * x1, a2 + w * x2, a3 + w * x3
        w = load(work, row + weights + 1)
        b0, b1, b2, b3 = b0 + w * x0, b1 + w * x1, b2 + w * x2, b3 + w * x3
    store_team_sums(system, out, a0, a1, a2, a3)
    store_team_sums(system, out + pitch, b0, b1, b2, b3)


def sum_diagonal_tile(
    work: Array,
    end: int,
    stride: int,
    weight: int,
    column: int,
    system: Array,
    out: int,
    pitch: int,
) -> tuple[Lanes, Lanes, Lanes, Lanes]:
    """The upper triangle of sum_i weight_i x_i x_i' for four columns.

    Returns sum_i weight_i x_i, not yet reduced over the team.
    """
    s0, s1, s2, s3 = make_zeros()
    a0, a1, a2, a3 = make_zeros()
    b1, b2, b3 = real(0), real(0), real(0)
    c2, c3, d3 = real(0), real(0), real(0)
    for row in range(0, end, stride):
        x0, x1, x2, x3 = load_four(work, row + column)
        w = load(work, row + weight)
        w0, w1, w2, w3 = w * x0, w * x1, w * x2, w * x3
        s0, s1, s2, s3 = s0 + w0, s1 + w1, s2 + w2, s3 + w3
        a0, a1, a2, a3 = a0 + w0 * x0, a1 + w0 * x1, a2 + w0 * x2, a3 + w0 * x3
        b1, b2, b3 = b1 + w1 * x1, b2 + w1 * x2, b3 + w1 * x3
        c2, c3, d3 = c2 + w2 * x2, c3 + w2 * x3, d3 + w3 * x3
    store_team_sums(system, out, a0, a1, a2, a3)
    store_uniform(system, out + pitch + 1, reduce_sum(b1))
    store_uniform(system, out + pitch + 2, reduce_sum(b2))
    store_uniform(system, out + pitch + 3, reduce_sum(b3))
    store_uniform(system, out + 2 * pitch + 2, reduce_sum(c2))
    store_uniform(system, out + 2 * pitch + 3, reduce_sum(c3))
    store_uniform(system, out + 3 * pitch + 3, reduce_sum(d3))
    return s0, s1, s2, s3


def sum_off_diagonal_tile(
    work: Array,
    end: int,
    stride: int,
    weight: int,
    left: int,
    right: int,
    system: Array,
    out: int,
    pitch: int,
) -> None:
    """The 4 x 4 tile of sum_i weight_i x_i x_i' between the columns at `left` and at `right`."""
    a0, a1, a2, a3 = make_zeros()
    b0, b1, b2, b3 = make_zeros()
    c0, c1, c2, c3 = make_zeros()
    d0, d1, d2, d3 = make_zeros()
    for row in range(0, end, stride):
        x0, x1, x2, x3 = load_four(work, row + right)
        scale = load(work, row + weight)
        w = scale * load(work, row + left)
        a0, a1, a2, a3 = a0 + w * x0, a1 + w * x1, a2 + w * x2, a3 + w * x3
        w = scale * load(work, row + left + 1)
        b0, b1, b2, b3 = b0 + w * x0, b1 + w * x1, b2 + w * x2, b3 + w * x3
        w = scale * load(work, row + left + 2)
        c0, c1, c2, c3 = c0 + w * x0, c1 + w * x1, c2 + w * x2, c3 + w * x3
        w = scale * load(work, row + left + 3)
        d0, d1, d2, d3 = d0 + w * x0, d1 + w * x1, d2 + w * x2, d3 + w * x3
    store_team_sums(system, out, a0, a1, a2, a3)
    store_team_sums(system, out + pitch, b0, b1, b2, b3)
    store_team_sums(system, out + 2 * pitch, c0, c1, c2, c3)
    store_team_sums(system, out + 3 * pitch, d0, d1, d2, d3)

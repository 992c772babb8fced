"""Gram matrices of column subsets, a tile at a time, and RBF kernel matrices.

All lanes work on one matrix. Its rows lie `pitch` slots apart and are padded with zeros. A copy of
the diagonal follows the last padded row.
"""

from numpy import float64, int32

from gpusel_kernels.intrinsics import (
    WIDTH,
    Array,
    Lanes,
    get_element,
    get_first_lane,
    get_thread_count,
    load,
    maximum,
    real,
    set_element,
    store,
    synchronize,
)
from gpusel_kernels.linalg.row_sums import make_zeros
from gpusel_kernels.numerics.alignment import divide_up
from gpusel_kernels.numerics.bits import ZERO, clear_lowest_bit, find_lowest_bit
from gpusel_kernels.numerics.elementary import expm1_negative


def compute_pitch(row_count: int, width: int) -> int:
    """Odd, so that the rows of a matrix do not compete for cache sets."""
    return divide_up(row_count, width) | 1


def count_panel_slots(row_count: int, tile_size: int, panel_size: int, width: int) -> int:
    """A panel is `panel_size` columns of up to two tiles' rows, after a list of those columns."""
    pitch = compute_pitch(min(row_count, 2 * tile_size), width)
    return divide_up(panel_size, width) + panel_size * pitch


def broadcast_element(work: Array, slot: int, index: int) -> Lanes:
    """Entry `index` of the row that starts at `slot`, in every lane."""
    return real(get_element(work, slot, index))


def add_to_four_slots(
    work: Array, slot: int, pitch: int, s0: Lanes, s1: Lanes, s2: Lanes, s3: Lanes
) -> None:
    r0, r1 = load(work, slot), load(work, slot + pitch)
    r2, r3 = load(work, slot + 2 * pitch), load(work, slot + 3 * pitch)
    store(work, slot, r0 + s0)
    store(work, slot + pitch, r1 + s1)
    store(work, slot + 2 * pitch, r2 + s2)
    store(work, slot + 3 * pitch, r3 + s3)


def gather_panel(
    panel: Array,
    start: int,
    panel_pitch: int,
    column_count: int,
    values: Array,
    first_column: int,
    first_vector: int,
    vector_count: int,
) -> None:
    """Copies `vector_count` slots of each listed column, to the slots from `start` on."""
    for vector in range(vector_count):
        for column in range(column_count):
            source = values[first_column + int32(get_element(panel, 0, column))]
            store(panel, start + column * panel_pitch + vector, load(source, first_vector + vector))


def add_panel_products(
    gram: Array,
    tile: int,
    pitch: int,
    row_count: int,
    vector_count: int,
    panel: Array,
    start: int,
    column_count: int,
    panel_pitch: int,
    row_offset: int,
) -> None:
    """Adds to the tile at slot `tile`, eight rows by one slot at a time.

    The panel holds the tile's rows `row_offset` slots after its columns. That is 0 on the diagonal,
    where only the lower triangle is computed.
    """
    for row in range(0, row_count, 8):
        for vector in range(vector_count if row_offset > 0 else row // WIDTH + 1):
            a0, a1, a2, a3 = make_zeros()
            b0, b1, b2, b3 = make_zeros()
            for column in range(column_count):
                slot = start + column * panel_pitch
                x, rows = load(panel, slot + vector), slot + row_offset
                a0 += x * broadcast_element(panel, rows, row)
                a1 += x * broadcast_element(panel, rows, row + 1)
                a2 += x * broadcast_element(panel, rows, row + 2)
                a3 += x * broadcast_element(panel, rows, row + 3)
                b0 += x * broadcast_element(panel, rows, row + 4)
                b1 += x * broadcast_element(panel, rows, row + 5)
                b2 += x * broadcast_element(panel, rows, row + 6)
                b3 += x * broadcast_element(panel, rows, row + 7)
            add_to_four_slots(gram, tile + row * pitch + vector, pitch, a0, a1, a2, a3)
            add_to_four_slots(gram, tile + (row + 4) * pitch + vector, pitch, b0, b1, b2, b3)


def mirror_tile(
    gram: Array, pitch: int, diagonal: int, top: int, bottom: int, left: int, right: int
) -> None:
    """Copies rows `top` to `bottom`, columns `left` to `right`, to the upper triangle."""
    synchronize()
    for row in range(top + get_first_lane(), bottom, get_thread_count()):
        if top == left:
            set_element(gram, diagonal, row, get_element(gram, row * pitch, row))
        for column in range(left, min(row // WIDTH * WIDTH, right)):
            set_element(gram, column * pitch, row, get_element(gram, row * pitch, column))


def build_gram_tile(
    gram: Array,
    pitch: int,
    diagonal: int,
    row_count: int,
    top: int,
    left: int,
    tile_size: int,
    panel: Array,
    panel_size: int,
    values: Array,
    first_column: int,
    mask: Array,
    word_count: int,
) -> None:
    """The tile whose corner is (`top`, `left`), with left <= top, and its transpose.

    Summing by panels keeps the columns in cache and limits rounding. No entry's rounding depends
    on `tile_size`.
    """
    height = min(tile_size, row_count - top)
    row_vectors = divide_up(height, WIDTH)
    column_vectors = row_vectors if top == left else tile_size // WIDTH
    row_offset = 0 if top == left else column_vectors
    start, panel_pitch = divide_up(panel_size, WIDTH), (row_offset + row_vectors) | 1
    tile, bottom = top * pitch + left // WIDTH, top + row_vectors * WIDTH
    for row in range(top, bottom):
        for vector in range(left // WIDTH, left // WIDTH + column_vectors):
            store(gram, row * pitch + vector, real(0))
    if top == left:
        for vector in range(divide_up(row_count, WIDTH), pitch):
            for row in range(top, bottom):
                store(gram, row * pitch + vector, real(0))
            if top == 0:
                store(gram, diagonal + vector, real(0))

    index, word = 0, mask[0]
    while index < word_count:
        synchronize()
        column_count = 0
        while index < word_count and column_count < panel_size:
            if word == ZERO:
                index += 1
                word = mask[min(index, word_count - 1)]
            else:
                if get_first_lane() == 0:
                    set_element(panel, 0, column_count, index * 64 + find_lowest_bit(word))
                word, column_count = clear_lowest_bit(word), column_count + 1
        synchronize()
        gather_panel(
            panel,
            start,
            panel_pitch,
            column_count,
            values,
            first_column,
            left // WIDTH,
            column_vectors,
        )
        if top != left:
            rows = start + row_offset
            gather_panel(
                panel,
                rows,
                panel_pitch,
                column_count,
                values,
                first_column,
                top // WIDTH,
                row_vectors,
            )
        synchronize()
        add_panel_products(
            gram, tile, pitch, height, column_vectors, panel, start, column_count, panel_pitch,
            row_offset,
        )  # fmt: skip
    mirror_tile(gram, pitch, diagonal, top, bottom, left, left + tile_size)


def compute_scale_gamma(moments: Array, fold: int, mask: Array, word_count: int) -> float64:
    """1 / (columns * variance of all the subset's training values), or 1 if that variance is 0."""
    size, origin, shift_sum, square_sum = 0, float64(0), float64(0), float64(0)
    for index in range(word_count):
        word = mask[index]
        while word != ZERO:
            column = index * 64 + find_lowest_bit(word)
            if size == 0:
                origin = moments[column, fold, 0]
            shift = moments[column, fold, 0] - origin
            shift_sum += shift
            square_sum += moments[column, fold, 1] + shift * shift
            word, size = clear_lowest_bit(word), size + 1
    scatter = square_sum - shift_sum * shift_sum / size
    return 1 / scatter if scatter > 0 else float64(1)


def build_rbf_matrix(
    out: Array, gram: Array, diagonal: int, row_count: int, pitch: int, gamma: Lanes
) -> None:
    """exp(-gamma |x - x'|^2) - 1. The constant changes no decision and saves digits near 1."""
    synchronize()
    for row in range(row_count):
        norm = broadcast_element(gram, diagonal, row)
        for vector in range(divide_up(row_count, WIDTH)):
            product = load(gram, row * pitch + vector)
            distance = maximum(norm + load(gram, diagonal + vector) - 2.0 * product, real(0))
            store(out, row * pitch + vector, expm1_negative(gamma * distance))
    synchronize()

"""The steps of sequential minimal optimisation for C-SVC. All lanes work on one problem.

    maximise  y . beta - beta' K beta / 2,   sum beta = 0,   beta_i between 0 and y_i C_i

The gradient is g = y - K beta. Each step moves weight to the row of greatest gradient among those
whose beta can rise, from the row that gains most by the second-order rule of Fan, Chen and Lin
(JMLR 2005), as LIBSVM does. At the optimum no row that can rise has a greater gradient than one
that can fall, and the bias lies between the two. Rows outside the fit can do neither.

`work` starts with the row indices. A problem's fields start at its slot `state`, and like the rows
of K in `matrix` they are `pitch` slots apart. The slack fields hold how far beta can rise and fall.
"""

from gpusel_kernels.intrinsics import (
    WIDTH,
    Array,
    Lanes,
    absolute,
    any_lane,
    load,
    maximum,
    minimum,
    real,
    reduce_max,
    store,
    synchronize,
    to_index,
    where,
)
from gpusel_kernels.linalg.gram import broadcast_element
from gpusel_kernels.numerics.alignment import divide_up
from gpusel_kernels.numerics.elementary import HUGE

ROW_INDEX, DIAGONAL, GRADIENT, UPPER_SLACK, LOWER_SLACK, STATE_FIELD_COUNT = range(6)
MIN_CURVATURE = 1e-12


def reduce_argmax(value: Lanes, row_index: Lanes) -> tuple[Lanes, int]:
    """The greatest value in any lane, and that lane's row index."""
    best = reduce_max(value)
    return best, to_index(reduce_max(where(value >= best, row_index, real(0))))


def update_gradient(
    work: Array,
    state: int,
    vector_count: int,
    pitch: int,
    matrix: Array,
    row_i: int,
    row_j: int,
    step: Lanes,
) -> tuple[Lanes, int]:
    """Steps between the kernel rows at two slots. Returns the steepest row that can rise."""
    best, best_index = real(-HUGE), real(0)
    for v in range(vector_count):
        change = load(matrix, row_i + v) - load(matrix, row_j + v)
        gradient = load(work, state + GRADIENT * pitch + v) - step * change
        store(work, state + GRADIENT * pitch + v, gradient)
        candidate = where(load(work, state + UPPER_SLACK * pitch + v) > 0.0, gradient, real(-HUGE))
        best_index = where(candidate > best, load(work, v), best_index)
        best = maximum(candidate, best)
    return reduce_argmax(best, best_index)


def compute_curvature(diagonal_sum: Lanes, product: Lanes) -> Lanes:
    return maximum(diagonal_sum - 2.0 * product, real(MIN_CURVATURE))


def select_second_row(
    work: Array,
    state: int,
    vector_count: int,
    pitch: int,
    matrix: Array,
    row_i: int,
    diagonal: Lanes,
    max_gradient: Lanes,
) -> tuple[Lanes, int]:
    """Returns each lane's worst violation of optimality, and the best row to take weight from."""
    best, best_index, violation = real(0), real(0), real(0)
    for v in range(vector_count):
        slope = maximum(max_gradient - load(work, state + GRADIENT * pitch + v), real(0))
        slope = where(load(work, state + LOWER_SLACK * pitch + v) > 0.0, slope, real(0))
        diagonal_sum = diagonal + load(work, state + DIAGONAL * pitch + v)
        gain = slope * slope / compute_curvature(diagonal_sum, load(matrix, row_i + v))
        best_index = where(gain > best, load(work, v), best_index)
        best, violation = maximum(gain, best), maximum(slope, violation)
    _gain, j = reduce_argmax(best, best_index)
    return violation, j


def increase_beta(work: Array, state: int, pitch: int, row: int, step: Lanes) -> None:
    v = row // WIDTH
    upper, lower = state + UPPER_SLACK * pitch + v, state + LOWER_SLACK * pitch + v
    change = where(absolute(load(work, v) - real(row)) < 0.5, step, real(0))
    store(work, upper, load(work, upper) - change)
    store(work, lower, load(work, lower) + change)


def run_smo(
    work: Array,
    state: int,
    matrix: Array,
    first_slot: int,
    row_count: int,
    pitch: int,
    tolerance: Lanes,
    max_steps: int,
) -> int:
    """Steps until no violation exceeds `tolerance`. Returns how many steps it took."""
    vector_count, step_count = divide_up(row_count, WIDTH), 0
    diagonals = state + DIAGONAL * pitch
    max_gradient, i = update_gradient(
        work, state, vector_count, pitch, matrix, first_slot, first_slot, real(0)
    )
    while step_count < max_steps:
        synchronize()
        row_i, diagonal = first_slot + i * pitch, broadcast_element(work, diagonals, i)
        violation, j = select_second_row(
            work, state, vector_count, pitch, matrix, row_i, diagonal, max_gradient
        )
        if not any_lane(violation > tolerance):
            break
        diagonal_sum = diagonal + broadcast_element(work, diagonals, j)
        curvature = compute_curvature(diagonal_sum, broadcast_element(matrix, row_i, j))
        max_step = minimum(
            broadcast_element(work, state + UPPER_SLACK * pitch, i),
            broadcast_element(work, state + LOWER_SLACK * pitch, j),
        )
        slope = max_gradient - broadcast_element(work, state + GRADIENT * pitch, j)
        step = minimum(slope / curvature, max_step)
        synchronize()
        increase_beta(work, state, pitch, i, step)
        increase_beta(work, state, pitch, j, -step)
        max_gradient, i = update_gradient(
            work, state, vector_count, pitch, matrix, row_i, first_slot + j * pitch, step
        )
        step_count += 1
    synchronize()
    return step_count

"""One fit of C-SVC on a kernel matrix: rounds of SMO, each checked against a fresh gradient.

`work` starts with FIELD_COUNT fields, each `pitch` slots long. The shrunken problem's follow them.
"""

from gpusel_kernels.intrinsics import (
    EPSILON,
    WIDTH,
    Array,
    Lanes,
    absolute,
    any_lane,
    get_element,
    load,
    maximum,
    minimum,
    real,
    reduce_max,
    store,
    synchronize,
    where,
)
from gpusel_kernels.linalg.gram import broadcast_element
from gpusel_kernels.numerics.alignment import divide_up
from gpusel_kernels.numerics.elementary import HUGE
from gpusel_kernels.svm.shrinking import compute_capacity, list_active_rows, run_shrunken_smo
from gpusel_kernels.svm.smo import GRADIENT, LOWER_SLACK, STATE_FIELD_COUNT, UPPER_SLACK, run_smo
from gpusel_kernels.svm.ties import compute_tie_band, is_resolvable

COST, BETA, DECISION, MAGNITUDE, FIELD_COUNT = range(STATE_FIELD_COUNT, STATE_FIELD_COUNT + 5)
MAX_ROUNDING = 2e-3
FULL_ROUND_STEPS = 1000
"""A round on all rows takes up to this many steps, and one more for each row."""
SHRUNKEN_STEPS_PER_ROW, SHRUNKEN_REDUCTION = 100, 0.2
"""A round on fewer ends after these steps, or at this fraction of the violation."""


def get_sign(cost: Lanes) -> Lanes:
    return where(cost > 0.0, real(1), real(-1))


def multiply_kernel(work: Array, matrix: Array, row_count: int, pitch: int) -> Lanes:
    """Sets K beta, and |K| |beta|, which bounds its rounding error. Returns the greatest |beta|."""
    vector_count, max_beta = divide_up(row_count, WIDTH), real(0)
    decisions, magnitudes = DECISION * pitch, MAGNITUDE * pitch
    for v in range(vector_count):
        upper, lower = load(work, UPPER_SLACK * pitch + v), load(work, LOWER_SLACK * pitch + v)
        beta = where(load(work, COST * pitch + v) > 0.0, lower, -upper)
        store(work, BETA * pitch + v, beta)
        store(work, decisions + v, real(0))
        store(work, magnitudes + v, real(0))
        max_beta = maximum(absolute(beta), max_beta)
    synchronize()
    for row in range(row_count):
        if get_element(work, BETA * pitch, row) != 0:
            beta = broadcast_element(work, BETA * pitch, row)
            for v in range(vector_count):
                term = beta * load(matrix, row * pitch + v)
                store(work, decisions + v, load(work, decisions + v) + term)
                store(work, magnitudes + v, load(work, magnitudes + v) + absolute(term))
    synchronize()
    return reduce_max(max_beta)


def recompute_gradient(
    work: Array, matrix: Array, row_count: int, pitch: int
) -> tuple[Lanes, Lanes, Lanes, bool]:
    """Computes every row's gradient from beta.

    Returns the minimum and maximum bias that they allow, the scale of the decisions, and
    whether the rounding error in those is within MAX_ROUNDING.
    """
    # Rounding can leave a negligible weight on one row, which must not fix the bias on its own.
    min_slack = 1e-5 * multiply_kernel(work, matrix, row_count, pitch)
    low, high, scale, inaccurate_count = real(-HUGE), real(HUGE), real(0), real(0)
    for v in range(divide_up(row_count, WIDTH)):
        value, magnitude = load(work, DECISION * pitch + v), load(work, MAGNITUDE * pitch + v)
        cost = load(work, COST * pitch + v)
        scale = maximum(where(absolute(cost) > 0.0, magnitude, scale), scale)
        gradient = get_sign(cost) - value
        store(work, GRADIENT * pitch + v, gradient)
        low = maximum(where(load(work, UPPER_SLACK * pitch + v) > min_slack, gradient, low), low)
        high = minimum(where(load(work, LOWER_SLACK * pitch + v) > min_slack, gradient, high), high)
        is_accurate = EPSILON * magnitude < MAX_ROUNDING * (absolute(value) + 1.0)
        inaccurate_count += where(is_accurate, real(0), real(1))
    low, high, scale = reduce_max(low), -reduce_max(-high), reduce_max(scale)
    return low, high, scale, not any_lane(inaccurate_count > 0.0)


def solve_dual(
    work: Array,
    matrix: Array,
    scratch: Array,
    first_scratch_slot: int,
    row_count: int,
    pitch: int,
    tolerance: Lanes,
    max_steps: int,
) -> bool:
    """Fits the rows whose signed COST is not 0, and sets DECISION. Returns whether it converged."""
    vector_count, copy = divide_up(row_count, WIDTH), FIELD_COUNT * pitch
    for v in range(vector_count):
        cost = load(work, COST * pitch + v)
        store(work, GRADIENT * pitch + v, get_sign(cost))
        store(work, UPPER_SLACK * pitch + v, maximum(cost, real(0)))
        store(work, LOWER_SLACK * pitch + v, maximum(-cost, real(0)))
    low, high, scale, is_valid = real(0), real(0), real(0), False
    step_count, active_count = 0, row_count
    while step_count < max_steps:
        if active_count > compute_capacity(row_count) or compute_capacity(row_count) == 0:
            round_steps = FULL_ROUND_STEPS + row_count
            step_count += run_smo(work, 0, matrix, 0, row_count, pitch, tolerance, round_steps)
        else:
            step_count += run_shrunken_smo(
                work, copy, active_count, matrix, pitch, scratch, first_scratch_slot,
                maximum(SHRUNKEN_REDUCTION * (low - high), tolerance),
                SHRUNKEN_STEPS_PER_ROW * row_count,
            )  # fmt: skip
        low, high, scale, is_valid = recompute_gradient(work, matrix, row_count, pitch)
        if not any_lane(low - high > 3.0 * tolerance) or not is_valid:
            break
        active_count = list_active_rows(work, copy, MAGNITUDE * pitch, row_count, pitch, low, high)
        step_count += row_count // 4 + 1  # recomputing the gradient costs about that many
        is_valid = False  # in case no steps are left
    bias, tie_band = 0.5 * (low + high), compute_tie_band(scale)
    for v in range(vector_count):
        value = load(work, DECISION * pitch + v) + bias
        store(work, DECISION * pitch + v, where(absolute(value) < tie_band, real(0), value))
    synchronize()
    return any_lane(is_resolvable(scale) & (absolute(bias) < HUGE)) and is_valid

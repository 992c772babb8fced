"""Linear C-SVC with an unpenalised bias, by Mehrotra's predictor-corrector method.

    minimise  |w|^2 / 2 + sum_i C_i hinge_i
    where     z_i . u + hinge_i - slack_i = 1,   u = (b, w),   z_i = y_i (1, x_i)

with multipliers alpha_i + nu_i = C_i, and all four of alpha, nu, slack and hinge positive. At the
optimum (0, w) = sum_i alpha_i z_i, and alpha slack = nu hinge = 0. The start satisfies the equation
for hinge - slack, and each step keeps it so. A step aims those two products at their present values
plus R_s and R_h:

    (diag(0, 1, ..., 1) + sum_i W_i z_i z_i') du = sum_i (alpha_i + c_i) z_i - (0, w)
    q = 1 / (hinge alpha + slack nu),   W = q alpha nu,   c = q (nu R_s - alpha R_h)

Problems take nearly the same 8 to 14 steps, so they run side by side in lanes. Padding rows have
y = 0 and padding columns x = 0. Both add exact zeros, so a problem's answer does not depend on
its neighbours.

`work` is row storage, in which a row holds its fields and then x. `system` is team storage, and
holds the vectors and then the matrix, each row of which takes `pitch` slots.
"""

from gpusel_kernels.intrinsics import (
    EPSILON,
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
    reduce_max,
    reduce_split,
    reduce_sum,
    split_range,
    store,
    store_team,
    store_team_sums,
    synchronize_split,
    where,
)
from gpusel_kernels.linalg.ldl import factorize, substitute
from gpusel_kernels.linalg.row_sums import (
    TILE,
    compute_squared_norm,
    dot,
    make_zeros,
    pad_to_tiles,
    store_uniform,
    sum_diagonal_tile,
    sum_off_diagonal_tile,
    sum_weighted_columns,
)
from gpusel_kernels.numerics.elementary import HUGE, NAN
from gpusel_kernels.svm.ties import compute_tie_band, is_resolvable

# FIELD_COUNT is no multiple of four and columns come in fours, so rows are never a power of two
# apart: at 16 slots they compete for the same cache sets and the CPU runs 40 to 80% slower.
SIGN, ALPHA, NU, SLACK, HINGE, SCALE, SCRATCH = range(7)
FIELD_COUNT = SCRATCH + 4
# The four scratch fields serve each phase in turn. The first two are summed into the SUM vectors.
SIGNED_ALPHA, AFFINE_C, WEIGHT = range(SCRATCH, SCRATCH + 3)
CENTRING_C, SECOND_ORDER_C, SLACK_TERM, HINGE_TERM = range(SCRATCH, SCRATCH + 4)
D_ALPHA, D_SLACK, D_HINGE = range(SCRATCH, SCRATCH + 3)
SOLUTION, DIRECTION, AFFINE_RHS, FIRST_SUM, SECOND_SUM, MATRIX = range(6)

MAX_STEPS = 100
MAX_RELAXATION = 10
MAX_DRIFT = 2e-4
INFEASIBILITY_WEIGHT = 0.05
"""The duality gap has 1/2, but a late residual is rounding in alpha, which barely moves u."""


def count_row_slots(row_count: int, column_count: int) -> int:
    return row_count * (FIELD_COUNT + pad_to_tiles(column_count))


def count_team_slots(column_count: int) -> int:
    pitch = pad_to_tiles(column_count) + 1
    return (MATRIX + pitch) * pitch


def compute_margin(work: Array, row: int, system: Array, vector: int, pitch: int) -> Lanes:
    bias = load_team(system, vector)
    return load(work, row + SIGN) * dot(
        work, row + FIELD_COUNT, system, vector + 1, pitch - 1, bias
    )


def load_state(work: Array, row: int) -> tuple[Lanes, Lanes, Lanes, Lanes]:
    alpha, nu = load(work, row + ALPHA), load(work, row + NU)
    return alpha, nu, load(work, row + SLACK), load(work, row + HINGE)


def initialize_rows(work: Array, end: int, stride: int) -> tuple[Lanes, Lanes]:
    """Turns the signed costs in SIGN into a point with sum alpha y = 0.

    Returns the number of rows and their greatest cost.
    """
    positive, negative, row_count, max_cost = make_zeros()
    for row in range(0, end, stride):
        positive += maximum(load(work, row + SIGN), real(0))
        negative -= minimum(load(work, row + SIGN), real(0))
    positive, negative = reduce_sum(positive), reduce_sum(negative)
    positive_scale = minimum(negative / positive, real(1))
    negative_scale = minimum(positive / negative, real(1))
    for row in range(0, end, stride):
        signed_cost = load(work, row + SIGN)
        is_present = absolute(signed_cost) > 0.0
        presence = where(is_present, real(1), real(0))
        cost = where(is_present, absolute(signed_cost), real(1))
        alpha = 0.4 * cost * where(signed_cost > 0.0, positive_scale, negative_scale)
        store(work, row + SIGN, where(signed_cost < 0.0, real(-1), presence))
        store(work, row + ALPHA, alpha)
        store(work, row + NU, cost - alpha)
        store(work, row + SLACK, real(1))
        store(work, row + HINGE, real(2))
        for field in range(SCRATCH, FIELD_COUNT):
            store(work, row + field, real(0))
        row_count += presence
        max_cost = maximum(absolute(signed_cost), max_cost)
    return reduce_sum(row_count), reduce_max(max_cost)


def advance_rows(
    work: Array, end: int, stride: int, system: Array, length: Lanes
) -> tuple[Lanes, Lanes, Lanes]:
    """Moves the rows along their directions and linearises there.

    Returns the complementarity gap, and the sums of alpha and of the weights W.
    """
    gap, alpha_sum, weight_sum = real(0), real(0), real(0)
    first_sum, second_sum = real(0), real(0)
    for row in range(0, end, stride):
        alpha, nu, slack, hinge = load_state(work, row)
        sign, step = load(work, row + SIGN), length * load(work, row + D_ALPHA)
        alpha, nu = alpha + step, nu - step
        slack += length * load(work, row + D_SLACK)
        hinge += length * load(work, row + D_HINGE)
        presence = absolute(sign)
        scale = presence / (hinge * alpha + slack * nu)
        weight = scale * alpha * nu
        store(work, row + ALPHA, alpha)
        store(work, row + NU, nu)
        store(work, row + SLACK, slack)
        store(work, row + HINGE, hinge)
        store(work, row + SCALE, scale)
        signed_alpha, affine = sign * alpha, sign * weight * (hinge - slack)
        store(work, row + SIGNED_ALPHA, signed_alpha)
        store(work, row + AFFINE_C, affine)
        store(work, row + WEIGHT, weight)
        first_sum, second_sum = first_sum + signed_alpha, second_sum + affine
        weight_sum += weight
        gap += presence * (alpha * slack + nu * hinge)
        alpha_sum += presence * alpha
    sum_scratch_fields(work, end, stride, system, first_sum, second_sum)
    return reduce_sum(gap), reduce_sum(alpha_sum), reduce_sum(weight_sum)


def sum_scratch_fields(
    work: Array, end: int, stride: int, system: Array, first_sum: Lanes, second_sum: Lanes
) -> None:
    """sum_i field_i (1, x_i) for the first two scratch fields, given each lane's sums of them."""
    pitch = stride - FIELD_COUNT + 1
    out = FIRST_SUM * pitch
    store_uniform(system, out, reduce_sum(first_sum))
    store_uniform(system, out + pitch, reduce_sum(second_sum))
    for a in range(0, pitch - 1, TILE):
        sum_weighted_columns(
            work, end, stride, SCRATCH, FIELD_COUNT + a, system, out + 1 + a, pitch
        )
    synchronize_split()


def build_affine_rhs(system: Array, pitch: int, alpha_sum: Lanes) -> Lanes:
    """Sets the predictor's right-hand side. Returns what infeasibility adds to the gap."""
    infeasibility = real(0)
    for a in split_range(0, pitch):
        residual = load_team(system, FIRST_SUM * pitch + a)
        if a == 0:
            infeasibility += residual * residual / maximum(alpha_sum, real(1 / HUGE))
        else:
            residual -= load_team(system, SOLUTION * pitch + a)
            infeasibility += residual * residual
        value = residual + load_team(system, SECOND_SUM * pitch + a)
        store_team(system, AFFINE_RHS * pitch + a, value)
        store_team(system, DIRECTION * pitch + a, value)
    return INFEASIBILITY_WEIGHT * reduce_split(infeasibility)


def build_normal_matrix(work: Array, end: int, stride: int, system: Array, pitch: int) -> None:
    """All but its first entry, which is the sum of the weights."""
    matrix = MATRIX * pitch
    for a in range(0, pitch - 1, TILE):
        tiles, left = matrix + (a + 1) * pitch + 1, FIELD_COUNT + a
        s0, s1, s2, s3 = sum_diagonal_tile(
            work, end, stride, WEIGHT, left, system, tiles + a, pitch
        )
        store_team_sums(system, matrix + 1 + a, s0, s1, s2, s3)
        for c in range(a + TILE, pitch - 1, TILE):
            sum_off_diagonal_tile(
                work, end, stride, WEIGHT, left, FIELD_COUNT + c, system, tiles + c, pitch
            )
    synchronize_split()
    for a in split_range(1, pitch):  # a few ulps more keep the rounded matrix definite
        diagonal = matrix + a * pitch + a
        store_team(system, diagonal, load_team(system, diagonal) * (real(1) + 4 * EPSILON) + 1.0)


def run_predictor(
    work: Array, end: int, stride: int, system: Array, pitch: int, gap: Lanes
) -> Lanes:
    """Tries the step that aims at a gap of zero, and returns the gap to aim for instead."""
    max_alpha_rate, min_alpha_rate, max_nu_rate, min_nu_rate = make_zeros()
    curvature, first_sum, second_sum = real(0), real(0), real(0)
    for row in range(0, end, stride):
        alpha, nu, slack, hinge = load_state(work, row)
        error = hinge - slack - compute_margin(work, row, system, DIRECTION * pitch, pitch)
        rate = load(work, row + SCALE) * error
        alpha_rate, nu_rate = nu * rate, alpha * rate  # d_alpha / alpha and d_alpha / nu
        step = alpha * alpha_rate
        # The step's second-order terms, negated.
        slack_term = step * (slack * alpha_rate + slack)
        hinge_term = step * (hinge * nu_rate - hinge)
        scale = load(work, row + SIGN) * load(work, row + SCALE)
        centring = scale * (nu - alpha)
        second_order = scale * (nu * slack_term - alpha * hinge_term)
        store(work, row + CENTRING_C, centring)
        store(work, row + SECOND_ORDER_C, second_order)
        store(work, row + SLACK_TERM, slack_term)
        store(work, row + HINGE_TERM, hinge_term)
        first_sum, second_sum = first_sum + centring, second_sum + second_order
        curvature -= slack_term + hinge_term
        max_alpha_rate = maximum(alpha_rate, max_alpha_rate)
        min_alpha_rate = minimum(alpha_rate, min_alpha_rate)
        max_nu_rate, min_nu_rate = maximum(nu_rate, max_nu_rate), minimum(nu_rate, min_nu_rate)
    sum_scratch_fields(work, end, stride, system, first_sum, second_sum)
    primal_rate = maximum(max_alpha_rate, -min_nu_rate) + 1.0
    dual_rate = maximum(-min_alpha_rate, max_nu_rate)
    length = 1.0 / reduce_max(maximum(primal_rate, dual_rate))
    ratio = 1.0 - length + length * length * reduce_sum(curvature) / gap
    return ratio * ratio * ratio * gap


def run_corrector(
    work: Array, end: int, stride: int, system: Array, pitch: int, mu: Lanes, is_active: Flags
) -> Lanes:
    """Leaves each row's direction in its scratch fields, and returns how far it can go, up to 1."""
    dual, primal = real(1), real(0)
    for row in range(0, end, stride):
        alpha, nu, slack, hinge = load_state(work, row)
        r_s = mu + load(work, row + SLACK_TERM) - alpha * slack
        r_h = mu + load(work, row + HINGE_TERM) - nu * hinge
        change = compute_margin(work, row, system, DIRECTION * pitch, pitch)
        scale, common = load(work, row + SCALE), hinge * r_s + slack * r_h
        # Selected, since a finished lane may hold NaN and 0 * NaN is NaN.
        d_alpha = where(is_active, scale * (nu * (r_s - alpha * change) - alpha * r_h), real(0))
        d_slack = where(is_active, scale * (common + slack * nu * change), real(0))
        d_hinge = where(is_active, scale * (common - hinge * alpha * change), real(0))
        store(work, row + D_ALPHA, d_alpha)
        store(work, row + D_SLACK, d_slack)
        store(work, row + D_HINGE, d_hinge)
        dual = maximum(d_alpha / where(d_alpha > 0.0, nu, -alpha), dual)
        primal = minimum(minimum(d_slack * hinge, d_hinge * slack) / (slack * hinge), primal)
    return 1.0 / reduce_max(maximum(-primal, dual))


def take_newton_step(
    work: Array,
    end: int,
    stride: int,
    system: Array,
    order: int,
    step: int,
    gap: Lanes,
    target_gap: Lanes,
    row_count: Lanes,
    is_active: Flags,
) -> Lanes:
    """Moves u, and returns the length by which the rows must follow."""
    pitch = stride - FIELD_COUNT + 1
    matrix, direction = MATRIX * pitch, DIRECTION * pitch
    build_normal_matrix(work, end, stride, system, pitch)
    factorize(system, matrix, pitch, order, real(1))  # diag(0, 1, ..., 1) + a Gram matrix
    substitute(system, matrix, pitch, order, direction)
    # Aiming far below the target would only make the next matrix too ill-conditioned for float32.
    next_gap = maximum(0.2 * target_gap, run_predictor(work, end, stride, system, pitch, gap))
    mu = next_gap / (row_count + row_count)
    for a in split_range(0, order):
        value = load_team(system, AFFINE_RHS * pitch + a)
        value += load_team(system, SECOND_SUM * pitch + a)
        store_team(system, direction + a, value + mu * load_team(system, FIRST_SUM * pitch + a))
    substitute(system, matrix, pitch, order, direction)
    length = run_corrector(work, end, stride, system, pitch, mu, is_active)
    # Blocked steps that stay on the boundary can cycle for ever, so each keeps further from it.
    length = length * (0.997 - 0.008 * real(step) * (1.0 - length))
    for a in split_range(0, order):
        value = load_team(system, a)
        moved = value + length * load_team(system, direction + a)
        store_team(system, a, where(is_active, moved, value))
    return length


def finalize_bias(
    work: Array, end: int, stride: int, system: Array, max_cost: Lanes, has_converged: Flags
) -> None:
    """Sets the bias, or makes it NaN unless the margins confirm what the steps assumed.

    Where the loss is flat in b, LIBSVM takes the middle of that interval.
    """
    pitch = stride - FIELD_COUNT + 1
    slope, drift, scale = real(0), real(0), real(0)
    upper, lower = real(-HUGE), real(-HUGE)  # the distances to that interval's ends, negated
    for row in range(0, end, stride):
        alpha, nu, slack, hinge = load_state(work, row)
        sign = load(work, row + SIGN)
        violation = 1.0 - compute_margin(work, row, system, SOLUTION, pitch)
        scale += alpha * compute_squared_norm(work, row + FIELD_COUNT, pitch - 1)
        side = where(violation > 0.0, real(1), real(-1))
        slope += where(side > 0.0, sign * (alpha + nu) / max_cost, real(0))
        upper = maximum(where(sign * side > 0.0, -sign * violation, upper), upper)
        lower = maximum(where(sign * side < 0.0, sign * violation, lower), lower)
        drift = maximum(absolute(sign * (hinge - slack - violation)) / (hinge + slack + 1.0), drift)
    upper, lower, scale = reduce_max(upper), reduce_max(lower), reduce_sum(scale)
    is_flat = (absolute(reduce_sum(slope)) < 1e-4) & (upper + lower > -0.5 * HUGE)
    bias = load_team(system, SOLUTION) + where(is_flat, 0.5 * (lower - upper), real(0))
    is_valid = has_converged & (reduce_max(drift) < MAX_DRIFT) & is_resolvable(scale)
    synchronize_split()
    store_uniform(system, SOLUTION, where(is_valid, bias, real(NAN)))
    store_uniform(system, pitch, compute_tie_band(scale))
    synchronize_split()


def solve_primal(
    work: Array, system: Array, rows_per_lane: int, column_count: int, tolerance: float
) -> None:
    """Fits to a duality gap of `tolerance` times the sum of alpha. `system` then starts with u.

    On entry a row holds y C in SIGN. A fit that fails has a bias of NaN. The slot after the padded
    u holds the tie band.
    """
    stride, pitch = FIELD_COUNT + pad_to_tiles(column_count), pad_to_tiles(column_count) + 1
    end = rows_per_lane * stride
    row_count, max_cost = initialize_rows(work, end, stride)
    synchronize_split()
    for a in split_range(0, pitch):
        store_team(system, a, real(0))
    length, excess_gap, step = real(0), real(0), 0
    while True:  # CUDA would unroll a loop over a constant range
        gap, alpha_sum, weight_sum = advance_rows(work, end, stride, system, length)
        store_uniform(system, MATRIX * pitch, weight_sum)
        # The weights grow as 1 / gap, until rounding them hides the identity beside them.
        attainable_gap = maximum(2 * EPSILON * gap * weight_sum, tolerance * alpha_sum)
        target_gap = minimum(attainable_gap, MAX_RELAXATION * tolerance * alpha_sum)
        excess_gap = gap + build_affine_rhs(system, pitch, alpha_sum) - target_gap
        is_active = excess_gap > 0.0
        if not any_lane(is_active) or step == MAX_STEPS:
            break
        length = take_newton_step(
            work, end, stride, system, column_count + 1, step, gap, target_gap, row_count, is_active
        )
        step += 1
    finalize_bias(work, end, stride, system, max_cost, excess_gap <= 0.0)


INLINED = (solve_primal, take_newton_step)

"""Cross-validates wide subsets, and all RBF ones, in two launches.

The first spreads the tiles of the subsets' Gram matrices over the workers, and the second their
fits. Both take the entries of `queue` from `first_entry` on, as many as `grams` has rows for.
"""

from numpy import int64

from gpusel_kernels.backends.buckets import Bucket
from gpusel_kernels.intrinsics import (
    EPSILON,
    FIXED_ROWS,
    WIDTH,
    Array,
    Lanes,
    any_lane,
    get_element,
    get_first_lane,
    get_item,
    get_row_storage,
    get_team_storage,
    get_thread_count,
    get_worker_index,
    load,
    maximum,
    real,
    set_element,
    store,
    synchronize,
)
from gpusel_kernels.linalg.gram import (
    build_gram_tile,
    build_rbf_matrix,
    compute_pitch,
    compute_scale_gamma,
)
from gpusel_kernels.numerics.alignment import divide_up, round_up
from gpusel_kernels.svm.dual_solver import COST, DECISION, FIELD_COUNT, solve_dual
from gpusel_kernels.svm.shrinking import count_shrunken_slots
from gpusel_kernels.svm.smo import DIAGONAL, ROW_INDEX
from gpusel_kernels.svm.tables import CV_PROBLEM, FIRST_COLUMN, ROW_COUNT, ROW_MULTIPLE

MAX_STEPS = 2**30
"""CUDA counts steps in 32 bits."""
LINEAR = -1.0
"""The gamma that stands for the linear kernel."""


def count_matrix_slots(row_count: int, pitch: int) -> int:
    """A Gram matrix's diagonal is stored after these."""
    return round_up(row_count, ROW_MULTIPLE) * pitch


def count_workspace_elements(bucket: Bucket, row_count: int, is_rbf: bool) -> tuple[int, int]:
    """For the solver's fields; and for the RBF matrix, then the shrunken one."""
    width, pitch = bucket.width, compute_pitch(row_count, bucket.width)
    field_slots, matrix_slots = count_shrunken_slots(row_count, width)
    rbf_slots = count_matrix_slots(row_count, pitch) if is_rbf else 0
    return (FIELD_COUNT * pitch + field_slots) * width, (rbf_slots + matrix_slots) * width


def build_gram_matrices(
    worker: int,
    worker_count: int,
    row_arena: Array,
    team_arena: Array,
    queue: Array,
    queue_length: Array,
    first_entry: int,
    capacity: int,
    grams: Array,
    masks: Array,
    values: Array,
    tasks: Array,
    word_count: int,
    subsets_per_task: int,
    tile_count: int,
    tile_size: int,
    panel_size: int,
    solver_width: int,
) -> None:
    """`tile_count` is for the lower triangle of the largest matrix."""
    panel, matrix_count = get_row_storage(row_arena), min(queue_length[0] - first_entry, capacity)
    for item in range(get_worker_index(worker), matrix_count * tile_count, worker_count):
        subset = queue[first_entry + item // tile_count]
        task, tile_row, tile_column = tasks[subset // subsets_per_task], 0, item % tile_count
        while tile_column > tile_row:
            tile_row, tile_column = tile_row + 1, tile_column - tile_row - 1
        row_count = task[ROW_COUNT]
        pitch = compute_pitch(row_count, solver_width) * (solver_width // WIDTH)
        if tile_row * tile_size < row_count:
            build_gram_tile(
                grams[item // tile_count], pitch, count_matrix_slots(row_count, pitch), row_count,
                tile_row * tile_size, tile_column * tile_size, tile_size, panel, panel_size,
                values, task[FIRST_COLUMN], masks[subset], word_count,
            )  # fmt: skip


def initialize_fields(work: Array, gram: Array, row_count: int, pitch: int, is_rbf: bool) -> Lanes:
    """Sets the row indices and the kernel's diagonal. Returns each lane's greatest squared norm."""
    max_norm = real(0)
    for row in range(get_first_lane(), round_up(row_count, WIDTH), get_thread_count()):
        set_element(work, ROW_INDEX * pitch, row, row)
    for v in range(divide_up(row_count, WIDTH)):
        norm = load(gram, count_matrix_slots(row_count, pitch) + v)
        store(work, DIAGONAL * pitch + v, real(0) if is_rbf else norm)
        max_norm = maximum(norm, max_norm)
    return max_norm


def copy_costs(work: Array, row_count: int, pitch: int, costs: Array) -> None:
    store(work, COST * pitch + (row_count - 1) // WIDTH, real(0))
    for row in range(get_first_lane(), row_count, get_thread_count()):
        set_element(work, COST * pitch, row, get_item(costs, row))


def cross_validate_dual(
    worker: int,
    worker_count: int,
    row_arena: Array,
    team_arena: Array,
    queue: Array,
    queue_length: Array,
    first_entry: int,
    capacity: int,
    grams: Array,
    masks: Array,
    sizes: Array,
    tasks: Array,
    costs: Array,
    moments: Array,
    test_indices: Array,
    fold_bounds: Array,
    decisions: Array,
    failures: Array,
    any_failure: Array,
    word_count: int,
    subsets_per_task: int,
    pair_count: int,
    fold_count: int,
    gamma: float,
    tolerance: float,
    steps_per_row: int,
    steps_per_square: int,
) -> None:
    """A problem is one fit, or for RBF all of a fold's fits, which share a kernel matrix."""
    work, scratch, is_rbf = get_row_storage(row_arena), get_team_storage(team_arena), gamma >= 0
    pairs_per_problem = pair_count if is_rbf else 1
    problems_per_subset = fold_count * pair_count // pairs_per_problem
    problem_count = min(queue_length[0] - first_entry, capacity) * problems_per_subset
    for problem in range(get_worker_index(worker), problem_count, worker_count):
        entry, fit = problem // problems_per_subset, problem % problems_per_subset
        subset, gram = queue[first_entry + entry], grams[entry]
        task = tasks[subset // subsets_per_task]
        first_pair = fit // fold_count
        fold = fit % fold_count
        row_count, cv_problem = task[ROW_COUNT], task[CV_PROBLEM]
        start, stop = fold_bounds[cv_problem, fold], fold_bounds[cv_problem, fold + 1]
        # A subset is solved again as a whole, so one failed fit makes its others needless.
        if any_lane(real(failures[subset]) > 0.0) or start == stop:
            continue
        padded_count = row_count
        if FIXED_ROWS > 0:  # as many slots as the task has, but known to the compiler
            padded_count = FIXED_ROWS * WIDTH
        pitch, size = compute_pitch(padded_count, WIDTH), int64(min(sizes[subset], row_count))
        max_steps = min(
            int64(steps_per_row) * row_count + steps_per_square * size * size, MAX_STEPS
        )
        synchronize()
        max_norm = initialize_fields(work, gram, row_count, pitch, is_rbf)
        matrix, first_scratch_slot, is_valid = gram, 0, True
        if is_rbf:
            rate = real(gamma)
            if gamma == 0:
                rate = real(
                    compute_scale_gamma(moments[cv_problem], fold, masks[subset], word_count)
                )
            matrix, first_scratch_slot = scratch, count_matrix_slots(row_count, pitch)
            build_rbf_matrix(matrix, gram, first_scratch_slot, row_count, pitch, rate)
            # Distances come from differences of norms, whose rounding the kernel magnifies.
            is_valid = not any_lane(EPSILON * rate * max_norm > 1e-3)
        for pair in range(first_pair, first_pair + pairs_per_problem):
            if is_valid:
                synchronize()
                copy_costs(
                    work,
                    row_count,
                    pitch,
                    costs[(cv_problem * pair_count + pair) * fold_count + fold],
                )
                is_valid = solve_dual(
                    work, matrix, scratch, first_scratch_slot, padded_count, pitch, real(tolerance),
                    max_steps,
                )  # fmt: skip
                for position in range(start + get_first_lane(), stop, get_thread_count()):
                    row = test_indices[cv_problem, position]
                    decisions[subset, pair, position] = get_element(work, DECISION * pitch, row)
        if not is_valid:
            failures[subset], any_failure[0] = True, 1

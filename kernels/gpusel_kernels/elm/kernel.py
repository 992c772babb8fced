"""Cross-validates extreme learning machines: beta = pinv(H) T, with one subset for each team.

A worker's teams take subsets of one task, so they share its rows, folds and labels. The first
class's one-hot column is subtracted from the others, which changes no label and saves a solve.

Team storage holds H'H over all rows, H't for each class, a fold's factors, beta and the outputs.
"""

from gpusel_kernels.backends.buckets import Bucket
from gpusel_kernels.elm.hidden_layer import INPUT_SLOTS, build_hidden_layer, get_row_index
from gpusel_kernels.elm.tables import CLASS_COUNT, UNIT_COUNT
from gpusel_kernels.intrinsics import (
    FIXED_COLUMNS,
    FIXED_ROWS,
    TEAM,
    WIDTH,
    Array,
    get_element,
    get_first_lane,
    get_item,
    get_row_storage,
    get_team_element,
    get_team_storage,
    get_thread_count,
    get_worker_index,
    load,
    load_team,
    real,
    set_item,
    split_range,
    store,
    store_team,
    store_team_sums,
    synchronize_split,
    where,
)
from gpusel_kernels.linalg.jacobi import compute_svd
from gpusel_kernels.linalg.ldl import substitute
from gpusel_kernels.linalg.normal_equations import ROW_BLOCK, build_shared_matrix, factorize_fold
from gpusel_kernels.linalg.row_sums import TILE, dot, load_four, make_zeros, pad_to_tiles
from gpusel_kernels.numerics.alignment import divide_up, round_up
from gpusel_kernels.svm.tables import CV_PROBLEM, FIRST_COLUMN, ROW_COUNT

USES_SVD = False
"""Set when the kernel is compiled. Otherwise it solves the normal equations."""


def count_row_slots(rows_per_lane: int, width: int, uses_svd: bool) -> int:
    padded_rows = rows_per_lane if uses_svd else round_up(rows_per_lane, ROW_BLOCK)
    return padded_rows * (width + INPUT_SLOTS + 1) + 1


def count_workspace_elements(
    bucket: Bucket, row_count: int, unit_count: int, class_count: int, uses_svd: bool
) -> tuple[int, int]:
    """A worker's row storage and team storage, for the maximum sizes in any task."""
    width = bucket.get_column_count(pad_to_tiles(unit_count))
    row_slots = count_row_slots(bucket.get_rows_per_lane(row_count), width, uses_svd)
    team_slots = (2 * width + class_count) * (width + 1) + row_count
    return row_slots * bucket.width, bucket.count_team_elements(team_slots)


def get_lane_rows(first_index: int, stop_index: int) -> tuple[int, int]:
    """A range of each lane's rows that covers a range of the task's."""
    if FIXED_ROWS > 0:
        return 0, FIXED_ROWS
    return first_index // TEAM, divide_up(stop_index, TEAM)


def set_unit_weights(work: Array, rows_per_lane: int, stride: int, row_count: int) -> None:
    for row in range(rows_per_lane):
        store(work, (row + 1) * stride - 1, real(get_row_index(row) < row_count))


def set_fold_weights(
    work: Array, start: int, stop: int, stride: int, row_count: int, costs: Array, offset: int
) -> None:
    """Each row's cost less `offset`. Padding rows keep their weight of 0."""
    for row in range(start, stop):
        if get_row_index(row) < row_count:
            store(work, (row + 1) * stride - 1, real(get_item(costs, get_row_index(row)) - offset))


def build_rhs(
    work: Array,
    start: int,
    stop: int,
    width: int,
    row_count: int,
    labels: Array,
    label: int,
    system: Array,
    out: int,
) -> None:
    """H' diag(weights) t, where t is 1 in class `label` and -1 in the first."""
    stride = width + INPUT_SLOTS + 1
    for row in range(start, stop):
        row_label = get_item(labels, min(get_row_index(row), row_count - 1))
        target = (1 if row_label == label else 0) - (1 if row_label == 0 else 0)
        store(work, row * stride + width, real(target) * load(work, (row + 1) * stride - 1))
    for unit in range(0, width, TILE):
        s0, s1, s2, s3 = make_zeros()
        for slot in range(start * stride, stop * stride, stride):
            t = load(work, slot + width)
            x0, x1, x2, x3 = load_four(work, slot + unit)
            s0, s1, s2, s3 = s0 + t * x0, s1 + t * x1, s2 + t * x2, s3 + t * x3
        store_team_sums(system, out + unit, s0, s1, s2, s3)
    synchronize_split()


def solve_output_weights(
    system: Array, beta: int, width: int, unit_count: int, factors: int, shared_rhs: int
) -> None:
    """Turns the right-hand side at `beta` into beta. `shared_rhs` is that of all rows."""
    for unit in split_range(0, unit_count):
        value = load_team(system, beta + unit)
        if USES_SVD:
            store_team(system, beta + unit, value * load_team(system, factors + unit))
        else:
            store_team(system, beta + unit, value + load_team(system, shared_rhs + unit))
    if not USES_SVD:
        substitute(system, factors, width + 1, unit_count, beta)
    for unit in split_range(unit_count, width):
        store_team(system, beta + unit, real(0))
    synchronize_split()


def predict_rows(
    work: Array, start: int, stop: int, width: int, row_count: int, system: Array, beta: int
) -> None:
    """Stores H beta after beta."""
    for row in range(start, stop):
        output = dot(work, row * (width + INPUT_SLOTS + 1), system, beta, width, real(0))
        if get_row_index(row) < row_count:
            store_team(system, beta + width + 1 + get_row_index(row), output)
    synchronize_split()


def cross_validate_elm(
    worker: int,
    worker_count: int,
    row_arena: Array,
    team_arena: Array,
    task_indices: Array,
    task_count: int,
    queues: Array,
    queue_lengths: Array,
    sizes: Array,
    masks: Array,
    values: Array,
    weights: Array,
    bias: Array,
    tasks: Array,
    row_order: Array,
    labels: Array,
    costs: Array,
    changed_ranges: Array,
    test_indices: Array,
    fold_bounds: Array,
    outputs: Array,
    failures: Array,
    subsets_per_task: int,
    fold_count: int,
) -> None:
    """Solves each listed task's queue. A subset that needs the SVD is marked in `failures`."""
    work, system = get_row_storage(row_arena), get_team_storage(team_arena)
    team_count = WIDTH // TEAM
    for chunk in range(
        get_worker_index(worker), task_count * divide_up(subsets_per_task, team_count), worker_count
    ):
        task_index = task_indices[chunk // divide_up(subsets_per_task, team_count)]
        first_entry = chunk % divide_up(subsets_per_task, team_count) * team_count
        entry_count = min(team_count, queue_lengths[task_index] - first_entry)
        if entry_count <= 0:
            continue
        task, queue, max_size = tasks[task_index], queues[task_index], 0
        for entry in range(first_entry, first_entry + entry_count):
            max_size = max(max_size, sizes[queue[entry]])
        cv_problem, row_count, unit_count = task[CV_PROBLEM], task[ROW_COUNT], task[UNIT_COUNT]
        lane_stop, width = entry_count * TEAM, FIXED_COLUMNS
        if FIXED_COLUMNS == 0:
            width = pad_to_tiles(unit_count)
        _first_row, rows_per_lane = get_lane_rows(0, row_count)
        stride, pitch, y = width + INPUT_SLOTS + 1, width + 1, labels[cv_problem]
        end, cursor = rows_per_lane * stride, count_row_slots(rows_per_lane, width, USES_SVD) - 1
        shared_rhs = (width - 1) * pitch  # class 0 has none
        factors = shared_rhs + task[CLASS_COUNT] * pitch
        beta = factors + width * pitch

        build_hidden_layer(
            work, rows_per_lane, width, cursor, system, lane_stop, queue, first_entry, max_size,
            sizes, masks, values, weights, bias, task[FIRST_COLUMN], row_order[cv_problem],
            row_count, unit_count,
        )  # fmt: skip
        set_unit_weights(work, rows_per_lane, stride, row_count)
        is_accurate, min_pivot = real(1) > 0.0, real(0)
        if not USES_SVD:
            min_pivot = build_shared_matrix(work, end, stride, width, unit_count, system, factors)
            for label in range(1, task[CLASS_COUNT]):
                out = shared_rhs + label * pitch
                build_rhs(work, 0, rows_per_lane, width, row_count, y, label, system, out)

        for fold in range(fold_count):
            first_position = fold_bounds[cv_problem, fold]
            stop_position = fold_bounds[cv_problem, fold + 1]
            if first_position == stop_position:
                break
            low, high = get_lane_rows(
                changed_ranges[cv_problem, fold, 0], changed_ranges[cv_problem, fold, 1]
            )
            start, stop = low, high
            if USES_SVD:
                start, stop = 0, rows_per_lane
                set_fold_weights(work, start, stop, stride, row_count, costs[cv_problem, fold], 0)
                compute_svd(work, end, stride, unit_count, system, factors)
            else:
                set_fold_weights(work, start, stop, stride, row_count, costs[cv_problem, fold], 1)
                is_accurate = is_accurate & factorize_fold(
                    work, start * stride, stop * stride, stride, width, unit_count, system, factors,
                    min_pivot,
                )  # fmt: skip
            for label in range(1, task[CLASS_COUNT]):
                build_rhs(work, start, stop, width, row_count, y, label, system, beta)
                out = shared_rhs + label * pitch
                solve_output_weights(system, beta, width, unit_count, factors, out)
                predict_rows(work, low, high, width, row_count, system, beta)
                test_rows = test_indices[cv_problem]
                for lane_offset in range(WIDTH // get_thread_count()):
                    lane = get_first_lane() + lane_offset
                    if lane >= lane_stop:
                        break
                    subset_outputs = outputs[queue[first_entry + lane // TEAM], label - 1]
                    for position in split_range(first_position, stop_position):
                        slot = beta + pitch + get_item(test_rows, position)
                        set_item(subset_outputs, position, get_team_element(system, slot, lane))

        store(work, cursor, where(is_accurate, real(0), real(1)))
        for lane_offset in range(WIDTH // get_thread_count()):
            lane = get_first_lane() + lane_offset
            if lane >= lane_stop:
                break
            if get_element(work, cursor, lane) > 0:
                failures[queue[first_entry + lane // TEAM]] = True

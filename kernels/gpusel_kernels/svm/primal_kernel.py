"""Cross-validates narrow subsets: one fit for each team of lanes, solved in the primal.

Problem p is fit `p % fit_count` of subset `queue[p // fit_count]`. Loops that index storage have
bounds that are constant under FIXED_ROWS and FIXED_COLUMNS, so that it can live in registers.
"""

from typing import Any

from gpusel_kernels.backends.buckets import Bucket
from gpusel_kernels.intrinsics import (
    FIXED_COLUMNS,
    FIXED_ROWS,
    SPLIT,
    TEAM,
    WIDTH,
    Array,
    get_first_lane,
    get_item,
    get_row_storage,
    get_team_element,
    get_team_storage,
    get_thread_count,
    get_worker_index,
    real,
    set_element,
    store,
)
from gpusel_kernels.linalg.row_sums import TILE, pad_to_tiles
from gpusel_kernels.numerics.alignment import divide_up
from gpusel_kernels.numerics.elementary import HUGE
from gpusel_kernels.svm.interior_point import (
    FIELD_COUNT,
    SIGN,
    count_row_slots,
    count_team_slots,
    solve_primal,
)
from gpusel_kernels.svm.tables import CV_PROBLEM, FIRST_COLUMN


def count_workspace_elements(bucket: Bucket, row_count: int, size: int) -> tuple[int, int]:
    """A worker's row storage and team storage, for at most these training rows and columns."""
    column_count = bucket.get_column_count(size)
    row_slots = count_row_slots(max(bucket.get_rows_per_lane(row_count), 1), column_count)
    return row_slots * bucket.width, bucket.count_team_elements(count_team_slots(column_count))


def get_team_thread_count() -> int:
    return min(TEAM, get_thread_count())


def count_lane_rows(member: int, training_count: int) -> int:
    """The bound of a loop over the rows of a team's lane `member`, which a constant may exceed."""
    if FIXED_ROWS > 0:
        return FIXED_ROWS
    return divide_up(training_count - member, TEAM)


def gather_column(
    work: Array, slot: int, stride: int, lane: int, source: Array, rows: Array, row_count: int
) -> None:
    """Distributes the entries of `source` at `rows` over the team that starts at `lane`."""
    for offset in range(TEAM // get_team_thread_count()):
        member = get_first_lane() % TEAM + offset
        for row in range(count_lane_rows(member, row_count)):
            position = row * TEAM + member
            if FIXED_ROWS == 0 or position < row_count:
                value = get_item(source, get_item(rows, position))
                set_element(work, slot + row * stride, lane + member, value)


def gather_four_columns(
    work: Array,
    slot: int,
    stride: int,
    lane: int,
    values: Array,
    first_column: int,
    columns: Array,
    a: int,
    rows: Array,
    row_count: int,
) -> None:
    """As `gather_column`, for `columns[a : a + 4]`, whose memory latencies then overlap."""
    x0 = values[first_column + get_item(columns, a)]
    x1 = values[first_column + get_item(columns, a + 1)]
    x2 = values[first_column + get_item(columns, a + 2)]
    x3 = values[first_column + get_item(columns, a + 3)]
    for offset in range(TEAM // get_team_thread_count()):
        member = get_first_lane() % TEAM + offset
        for row in range(count_lane_rows(member, row_count)):
            position, out = row * TEAM + member, slot + row * stride
            if FIXED_ROWS == 0 or position < row_count:
                index = get_item(rows, position)
                set_element(work, out, lane + member, get_item(x0, index))
                set_element(work, out + 1, lane + member, get_item(x1, index))
                set_element(work, out + 2, lane + member, get_item(x2, index))
                set_element(work, out + 3, lane + member, get_item(x3, index))


def compute_decision(
    system: Array,
    lane: int,
    column_count: int,
    values: Array,
    first_column: int,
    columns: Array,
    size: int,
    row: int,
) -> Any:
    decision = get_team_element(system, 0, lane)
    for a in range(column_count):
        if a < size:
            weight = get_team_element(system, 1 + a, lane)
            decision += weight * get_item(values[first_column + get_item(columns, a)], row)
    if max(decision, -decision) < get_team_element(system, pad_to_tiles(column_count) + 1, lane):
        decision = 0.0
    return decision


def cross_validate_primal(
    worker: int,
    worker_count: int,
    row_arena: Array,
    team_arena: Array,
    queue: Array,
    queue_length: Array,
    sizes: Array,
    columns: Array,
    values: Array,
    tasks: Array,
    costs: Array,
    training_indices: Array,
    training_counts: Array,
    test_indices: Array,
    fold_bounds: Array,
    decisions: Array,
    failures: Array,
    any_failure: Array,
    subsets_per_task: int,
    pair_count: int,
    fold_count: int,
    tolerance: float,
) -> None:
    work, system = get_row_storage(row_arena), get_team_storage(team_arena)
    fit_count, team_count = pair_count * fold_count, WIDTH // TEAM
    problem_count = queue_length[0] * fit_count
    first_team, member = get_first_lane() // TEAM, get_first_lane() % TEAM
    teams_per_thread = divide_up(team_count, get_thread_count())
    first_chunk = get_worker_index(worker) * team_count
    for chunk in range(first_chunk, problem_count, worker_count * team_count):
        rows_per_lane, column_count = FIXED_ROWS, FIXED_COLUMNS
        if FIXED_ROWS == 0:
            for problem in range(chunk, min(chunk + team_count, problem_count)):
                subset = queue[problem // fit_count]
                fit = (
                    tasks[subset // subsets_per_task, CV_PROBLEM] * fit_count + problem % fit_count
                )
                rows_per_lane = max(rows_per_lane, divide_up(training_counts[fit], TEAM))
                column_count = max(column_count, sizes[subset])
        stride = FIELD_COUNT + pad_to_tiles(column_count)
        for row in range(0, rows_per_lane * stride, stride):
            store(work, row + SIGN, real(0))
            for a in range(FIELD_COUNT, stride):
                store(work, row + a, real(0))

        for offset in range(teams_per_thread):
            team = first_team + offset
            if chunk + team >= problem_count:
                break
            subset, lane = queue[(chunk + team) // fit_count], team * TEAM
            task, size = tasks[subset // subsets_per_task], sizes[subset]
            fit = task[CV_PROBLEM] * fit_count + (chunk + team) % fit_count
            rows, row_count = training_indices[fit], training_counts[fit]
            gather_column(work, SIGN, stride, lane, costs[fit], rows, row_count)
            for a in range(0, column_count, TILE):
                slot = FIELD_COUNT + a
                if FIXED_ROWS == 0 and a + TILE <= size:
                    gather_four_columns(
                        work, slot, stride, lane, values, task[FIRST_COLUMN], columns[subset], a,
                        rows, row_count,
                    )  # fmt: skip
                else:
                    for b in range(TILE):
                        if a + b < size:
                            source = values[task[FIRST_COLUMN] + columns[subset, a + b]]
                            gather_column(work, slot + b, stride, lane, source, rows, row_count)

        if SPLIT == 1 and FIXED_COLUMNS == 0 and column_count <= TILE:
            # The CPU has a copy of the solver for one tile of columns, whose loops are unrolled.
            solve_primal(work, system, rows_per_lane, TILE, tolerance)
        else:
            solve_primal(work, system, rows_per_lane, column_count, tolerance)

        for offset in range(teams_per_thread):
            team = first_team + offset
            if chunk + team >= problem_count:
                break
            subset, fit = queue[(chunk + team) // fit_count], (chunk + team) % fit_count
            task = tasks[subset // subsets_per_task]
            pair = fit // fold_count
            fold = fit % fold_count
            start = fold_bounds[task[CV_PROBLEM], fold]
            stop = fold_bounds[task[CV_PROBLEM], fold + 1]
            position = start + member
            while position < stop:  # CUDA would unroll a loop over a range
                decision = compute_decision(
                    system, team * TEAM + member, column_count, values, task[FIRST_COLUMN],
                    columns[subset], sizes[subset], test_indices[task[CV_PROBLEM], position],
                )  # fmt: skip
                decisions[subset, pair, position] = decision
                if not (decision < HUGE and decision > -HUGE):
                    failures[subset], any_failure[0] = True, 1
                position += get_team_thread_count()

"""SMO on the active rows, copied into a problem of their own that stays in cache.

A row at a bound is inactive if no other row could take a step with it, as in LIBSVM. The copy has
the whole problem's layout, except that its first field lists the rows that it was taken from.
"""

from numpy import int32

from gpusel_kernels.intrinsics import (
    WIDTH,
    Array,
    Lanes,
    get_element,
    get_first_lane,
    get_thread_count,
    load,
    real,
    set_element,
    store,
    synchronize,
    where,
)
from gpusel_kernels.linalg.gram import compute_pitch
from gpusel_kernels.numerics.alignment import divide_up
from gpusel_kernels.svm.smo import (
    DIAGONAL,
    GRADIENT,
    LOWER_SLACK,
    STATE_FIELD_COUNT,
    UPPER_SLACK,
    run_smo,
)

MIN_ROWS = 128
"""With no more than these, a step's time does not depend on the rows."""


def compute_capacity(row_count: int) -> int:
    """The maximum number of rows worth copying."""
    return row_count * 2 // 3 if row_count > MIN_ROWS else 0


def count_shrunken_slots(row_count: int, width: int) -> tuple[int, int]:
    """For the copy's fields, and for its matrix."""
    capacity = compute_capacity(row_count)
    pitch = compute_pitch(capacity, width) if capacity else 0
    return STATE_FIELD_COUNT * pitch, capacity * pitch


def list_active_rows(
    work: Array, copy: int, flags: int, row_count: int, pitch: int, low: Lanes, high: Lanes
) -> int:
    """Lists as many as fit, and returns how many there are. Overwrites the field at `flags`."""
    for v in range(divide_up(row_count, WIDTH)):
        gradient = load(work, GRADIENT * pitch + v)
        can_rise = (load(work, UPPER_SLACK * pitch + v) > 0.0) & (gradient >= high)
        can_fall = (load(work, LOWER_SLACK * pitch + v) > 0.0) & (gradient <= low)
        store(work, flags + v, where(can_rise | can_fall, real(1), real(0)))
    synchronize()
    active_count = 0
    for row in range(row_count):
        if get_element(work, flags, row) > 0:
            if get_first_lane() == 0 and active_count < compute_capacity(row_count):
                set_element(work, copy, active_count, row)
            active_count += 1
    synchronize()
    return active_count


def get_active_row(work: Array, copy: int, position: int) -> int:
    return int32(get_element(work, copy, position))  # type: ignore[return-value]


def gather_active_entries(
    work: Array, copy: int, count: int, source: Array, source_slot: int, out: Array, out_slot: int
) -> None:
    """Of one row of slots, padded with zeros."""
    store(out, out_slot + (count - 1) // WIDTH, real(0))
    for position in range(get_first_lane(), count, get_thread_count()):
        value = get_element(source, source_slot, get_active_row(work, copy, position))
        set_element(out, out_slot, position, value)


def run_shrunken_smo(
    work: Array,
    copy: int,
    count: int,
    matrix: Array,
    pitch: int,
    scratch: Array,
    first_slot: int,
    tolerance: Lanes,
    max_steps: int,
) -> int:
    """Returns how many steps it took. The whole problem's gradient is then out of date.

    The copy's matrix goes to `scratch`, from `first_slot` on.
    """
    copy_pitch = compute_pitch(count, WIDTH)
    for field in range(DIAGONAL, STATE_FIELD_COUNT):
        out = copy + field * copy_pitch
        gather_active_entries(work, copy, count, work, field * pitch, work, out)
    for row in range(count):
        source, out = get_active_row(work, copy, row) * pitch, first_slot + row * copy_pitch
        gather_active_entries(work, copy, count, matrix, source, scratch, out)
    step_count = run_smo(work, copy, scratch, first_slot, count, copy_pitch, tolerance, max_steps)
    for field in range(UPPER_SLACK, LOWER_SLACK + 1):
        for position in range(get_first_lane(), count, get_thread_count()):
            value = get_element(work, copy + field * copy_pitch, position)
            set_element(work, field * pitch, get_active_row(work, copy, position), value)
    synchronize()
    return step_count

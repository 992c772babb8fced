"""Routes each subset to the queue of one solver and bucket, by its size and its task alone."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from gpusel_kernels.backends import Backend
from gpusel_kernels.backends.buckets import Bucket, Real, Solver
from gpusel_kernels.intrinsics import Array, fetch_and_increment, get_worker_index
from gpusel_kernels.numerics.bits import ZERO, clear_lowest_bit, count_mask_bits, find_lowest_bit
from gpusel_kernels.svm.tables import CV_PROBLEM, TaskShape


@dataclass
class Queue:
    """One launch's subsets. The sizes are bounds over all the tasks that use it."""

    solver: Solver
    bucket: Bucket
    row_count: int
    min_size: int
    max_size: int


@dataclass(frozen=True)
class Routing:
    """The queues of one attempt.

    Attributes
    ----------
    table : int32 (distinct shapes, max_primal_size + 2), on the device
        The queue for each subset size. The last column is for all larger subsets.
    shape_indices : int32 (CV problems,), on the device
    """

    queues: list[Queue]
    table: Array
    shape_indices: Array
    max_primal_size: int


def compute_max_primal_size(shape: TaskShape, is_last_attempt: bool) -> int:
    """A primal step costs rows x columns^2. SMO's steps are cheap, but very many until the subset
    is wide enough to separate the classes with ease."""
    rows = shape.training_row_count
    limit = min(max(48, 3 * rows), 1024) if is_last_attempt else min(36 + rows // 10, 256)
    return min(limit, shape.column_count)


def build_routing(
    backend: Backend, shapes: Sequence[TaskShape], real: Real, *, is_linear: bool, is_last: bool
) -> Routing:
    limits = {shape: compute_max_primal_size(shape, is_last) * is_linear for shape in shapes}
    max_primal_size = max(limits.values())
    table = np.zeros((len(limits), max_primal_size + 2), np.int32)
    queues: dict[tuple[Solver, Bucket], Queue] = {}
    for entries, (shape, limit) in zip(table, limits.items(), strict=True):
        min_size = 1
        while min_size <= shape.column_count:
            solver: Solver = "primal" if min_size <= limit else "dual"
            row_count = shape.training_row_count if solver == "primal" else shape.row_count
            bucket = backend.select_bucket(solver, real, row_count, min_size)
            max_size = min(bucket.max_columns, limit) if solver == "primal" else shape.column_count
            queue = queues.setdefault((solver, bucket), Queue(solver, bucket, 0, min_size, 0))
            queue.row_count = max(queue.row_count, row_count)
            queue.min_size = min(queue.min_size, min_size)
            queue.max_size = max(queue.max_size, max_size)
            entries[min_size:] = list(queues).index((solver, bucket))
            min_size = max_size + 1
    indices = {shape: index for index, shape in enumerate(limits)}
    shape_indices = np.array([indices[shape] for shape in shapes], np.int32)
    return Routing(
        list(queues.values()), backend.upload(table), backend.upload(shape_indices), max_primal_size
    )


def fill_queues(
    worker: int,
    worker_count: int,
    subset_count: int,
    masks: Array,
    evaluation_mask: Array,
    outlier_masks: Array,
    tasks: Array,
    shape_indices: Array,
    routing_table: Array,
    queues: Array,
    queue_lengths: Array,
    sizes: Array,
    columns: Array,
    failures: Array,
    any_failure: Array,
    decisions: Array,
    clear_count: np.int64,
    word_count: int,
    outlier_word_count: int,
    subsets_per_task: int,
    max_primal_size: int,
    min_size: int,
    max_size: int,
) -> None:
    """Queues the subsets in `evaluation_mask`, which may be `failures`, and resets `failures`.

    A subset fails at once if it has a column in `outlier_masks`, or a size outside the range that
    the launches are planned for. The first `clear_count` entries of the flat `decisions` become 0,
    which saves a launch.
    """
    for index in range(get_worker_index(worker), clear_count, worker_count):
        decisions[index] = 0.0
    for subset in range(get_worker_index(worker), subset_count, worker_count):
        mask, cv_problem = masks[subset], tasks[subset // subsets_per_task, CV_PROBLEM]
        size, has_failed = 0, False
        if evaluation_mask[subset]:
            size = count_mask_bits(mask, word_count)
            has_failed = size > 0 and (size < min_size or size > max_size)
            for word_index in range(outlier_word_count):
                if mask[word_index] & outlier_masks[cv_problem, word_index] != ZERO:
                    has_failed = True
        sizes[subset], failures[subset] = size, has_failed
        if has_failed:
            any_failure[0] = 1
        elif size > 0:
            queue = routing_table[shape_indices[cv_problem], min(size, max_primal_size + 1)]
            queues[queue, fetch_and_increment(queue_lengths, queue)] = subset
            if size <= max_primal_size:
                position = 0
                for word_index in range(word_count):
                    word = mask[word_index]
                    while word != ZERO:
                        columns[subset, position] = word_index * 64 + find_lowest_bit(word)
                        word, position = clear_lowest_bit(word), position + 1

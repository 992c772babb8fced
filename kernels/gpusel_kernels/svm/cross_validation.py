"""Out-of-fold decision values of C-SVC for a batch of column subsets.

Each subset goes to the primal or the dual solver by its size, in float32. Both verify their
solutions. A subset that fails is solved again in float64, and at last in the primal up to a greater
size. Which way it goes depends on that subset and its task alone, never on the rest of the batch.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from gpusel_kernels.backends import Backend, Launch, LaunchConfig
from gpusel_kernels.backends.buckets import UNBOUNDED, Real
from gpusel_kernels.intrinsics import Array
from gpusel_kernels.linalg.gram import compute_pitch, count_panel_slots
from gpusel_kernels.numerics.alignment import allocate_aligned, divide_up
from gpusel_kernels.svm import dual_kernel, primal_kernel
from gpusel_kernels.svm.queues import Queue, Routing, build_routing, fill_queues
from gpusel_kernels.svm.tables import SvmTables

MAX_FITS = 2**30
"""In one call. CUDA numbers them in 32 bits."""
DEFERRED_ATTEMPT_COUNT = 2


class NotConvergedError(ArithmeticError):
    """No solver reached its tolerance on one subset."""

    def __init__(self, task: int, subset: int) -> None:
        super().__init__(task, subset)
        self.task, self.subset = task, subset


@dataclass(frozen=True)
class Attempt:
    """The primal's relative gap, and SMO's tolerance and limit of steps.

    Steps for each squared column keep SMO going for about as long as the primal would take.
    """

    real: Real
    gap: float
    violation: float
    steps_per_row: int
    steps_per_square: int = 0
    is_last: bool = False


ATTEMPTS = (
    Attempt(np.float32, gap=2e-6, violation=1e-4, steps_per_row=100),
    Attempt(np.float64, gap=1e-9, violation=1e-5, steps_per_row=100, steps_per_square=16),
    Attempt(np.float64, gap=1e-9, violation=1e-5, steps_per_row=100_000, is_last=True),
)


class DeferredCheck:
    """Lets calls on subsets of `min_size` to `max_size` columns return without a host wait.

    They launch the first two attempts unconditionally. If `has_failed` is then true, a subset
    needed the last attempt or had another size. The caller must then repeat them without this.
    """

    def __init__(self, backend: Backend, min_size: int, max_size: int) -> None:
        self._backend, self.min_size, self.max_size = backend, min_size, max_size
        self.any_failure = backend.xp.zeros(1, np.int32)

    def has_failed(self) -> bool:
        return bool(self._backend.download(self.any_failure)[0])  # the host waits here

    def overlaps_queue(self, queue: Queue) -> bool:
        return queue.min_size <= self.max_size and self.min_size <= queue.max_size


@dataclass(frozen=True)
class _Call:
    """One call's arrays, with the subsets of all tasks along the first axis."""

    masks: Array
    sizes: Array
    failures: Array
    decisions: Array
    subsets_per_task: int


class CrossValidation:
    """Solves the fits of one batch of tasks, for any number of subsets, on one backend."""

    def __init__(self, backend: Backend, tables: SvmTables) -> None:
        self._backend, self._tables = backend, tables
        self._routings: dict[Attempt, Routing] = {}

    def compute_decisions(
        self, masks: Array, evaluation_mask: Array, check: DeferredCheck | None = None
    ) -> Array:
        """float32 (tasks, subsets, pairs, test positions), for masks (tasks, subsets, words).

        They are 0 for a subset that is empty or not in `evaluation_mask`.
        """
        xp, tables = self._backend.xp, self._tables
        task_count, subsets_per_task, word_count = masks.shape
        subset_count = task_count * subsets_per_task
        if subset_count * tables.pair_count * tables.fold_count > MAX_FITS:
            raise MemoryError(f"{subset_count:,} subsets need over {MAX_FITS:,} fits in one call.")
        shape = tables.pair_count, tables.test_indices.shape[1]
        call = _Call(
            masks=masks.reshape(subset_count, word_count),
            sizes=xp.empty(subset_count, np.int32),
            failures=xp.empty(subset_count, bool),
            decisions=xp.empty((subset_count, *shape), np.float32),
            subsets_per_task=subsets_per_task,
        )
        result: Array = call.decisions.reshape(task_count, subsets_per_task, *shape)
        if result.size == 0:
            return result
        check = check if check and self._can_defer(check, subset_count) else None
        pending = evaluation_mask.reshape(-1)
        for attempt in ATTEMPTS[: DEFERRED_ATTEMPT_COUNT if check else None]:
            any_failure = self._run_attempt(attempt, call, pending, check)
            if not check and not self._backend.download(any_failure)[0]:  # the host waits here
                return result
            pending = call.failures
        if check:
            return result
        failed_subset = int(self._backend.download(call.failures).argmax())
        raise NotConvergedError(*divmod(failed_subset, subsets_per_task))

    def _get_routing(self, attempt: Attempt) -> Routing:
        if attempt not in self._routings:
            self._routings[attempt] = build_routing(
                self._backend,
                self._tables.shapes,
                attempt.real,
                is_linear=self._tables.gamma is None,
                is_last=attempt.is_last,
            )
        return self._routings[attempt]

    def _can_defer(self, check: DeferredCheck, subset_count: int) -> bool:
        """Only if every subset could have a Gram matrix at once. Otherwise a wait costs little."""
        return self._backend.is_asynchronous and all(
            subset_count <= self._compute_gram_capacity(queue)
            for attempt in ATTEMPTS[:DEFERRED_ATTEMPT_COUNT]
            for queue in self._get_routing(attempt).queues
            if queue.solver == "dual" and check.overlaps_queue(queue)
        )

    def _run_attempt(
        self, attempt: Attempt, call: _Call, pending: Array, check: DeferredCheck | None
    ) -> Array:
        """Returns int32 (1,), which becomes 1 on the device if any subset fails."""
        backend, tables, routing = self._backend, self._tables, self._get_routing(attempt)
        (subset_count, word_count), is_first = call.masks.shape, pending is not call.failures
        queues = backend.xp.empty((len(routing.queues), subset_count), np.int32)
        columns = backend.xp.empty((subset_count, max(routing.max_primal_size, 1)), np.int32)
        counters = backend.allocate_counters(len(routing.queues) + 1)
        any_failure = check.any_failure if check and not is_first else counters[-1:]
        backend.for_each(
            fill_queues,
            subset_count,
            *(call.masks, pending, tables.outlier_masks, tables.tasks, routing.shape_indices),
            *(routing.table, queues, counters, call.sizes, columns, call.failures, any_failure),
            *(call.decisions.reshape(-1), np.int64(call.decisions.size * is_first), word_count),
            *(tables.outlier_masks.shape[1] * is_first, call.subsets_per_task),
            routing.max_primal_size,
            *((check.min_size, check.max_size) if check else (0, UNBOUNDED)),
        )
        if check:
            lengths = [subset_count * check.overlaps_queue(queue) for queue in routing.queues]
            max_size = check.max_size
        else:  # the host waits here
            max_size = int(backend.download(call.sizes.max()))
            lengths = backend.download(counters)[:-1].tolist()
        launches: list[Launch] = []
        for index, (queue, length) in enumerate(zip(routing.queues, lengths, strict=True)):
            if length:
                entries = queues[index, :length], counters[index : index + 1]
                # A smaller workspace lets more blocks share a multiprocessor.
                queue = replace(queue, max_size=min(queue.max_size, max_size))
                if queue.solver == "primal":
                    launches += self._plan_primal(
                        attempt, call, queue, *entries, columns, any_failure
                    )
                else:
                    launches += self._plan_dual(attempt, call, queue, *entries, any_failure)
        backend.launch(launches)
        return any_failure

    def _plan_primal(
        self,
        attempt: Attempt,
        call: _Call,
        queue: Queue,
        entries: Array,
        entry_count: Array,
        columns: Array,
        any_failure: Array,
    ) -> Iterator[Launch]:
        backend, tables, bucket = self._backend, self._tables, queue.bucket
        if not backend.is_asynchronous:  # a CPU pads a vector's fits to the widest of them
            entries = entries[np.argsort(call.sizes[entries], kind="stable")]
        lengths = primal_kernel.count_workspace_elements(bucket, queue.row_count, queue.max_size)
        problem_count = len(entries) * tables.pair_count * tables.fold_count
        config = LaunchConfig(bucket, problem_count, *lengths, sum(lengths) // bucket.width)
        arguments = (
            *(entries, entry_count, call.sizes, columns, tables.values, tables.tasks, tables.costs),
            *(tables.training_indices, tables.training_counts, tables.test_indices),
            *(tables.fold_bounds, call.decisions, call.failures, any_failure),
            *(call.subsets_per_task, tables.pair_count, tables.fold_count, np.float32(attempt.gap)),
        )
        yield Launch(primal_kernel.cross_validate_primal, config, arguments)

    def _compute_gram_capacity(self, queue: Queue) -> int:
        byte_count = _count_gram_elements(queue) * np.dtype(queue.bucket.real).itemsize
        return self._backend.gram_bytes // byte_count

    def _plan_dual(
        self,
        attempt: Attempt,
        call: _Call,
        queue: Queue,
        entries: Array,
        entry_count: Array,
        any_failure: Array,
    ) -> Iterator[Launch]:
        backend, tables, bucket, rows = self._backend, self._tables, queue.bucket, queue.row_count
        capacity = max(1, min(len(entries), self._compute_gram_capacity(queue)))
        grams = allocate_aligned(backend.xp, (capacity, _count_gram_elements(queue)), bucket.real)
        gram_bucket = backend.select_bucket("vector", bucket.real)
        tile_size, panel_size = backend.get_gram_tile_shape(bucket.real)
        tile_count = divide_up(rows, tile_size) * (divide_up(rows, tile_size) + 1) // 2
        panel_slots = count_panel_slots(rows, tile_size, panel_size, gram_bucket.width)
        is_rbf, matrix_slots = tables.gamma is not None, grams.shape[1] // bucket.width
        gram_config = LaunchConfig(
            gram_bucket,
            problem_count=capacity * tile_count,
            row_elements=panel_slots * gram_bucket.width,
            work_per_problem=matrix_slots * (4 + queue.max_size // 500) // tile_count,
        )
        solver_config = LaunchConfig(
            bucket,
            capacity * tables.fold_count * (1 if is_rbf else tables.pair_count),
            *dual_kernel.count_workspace_elements(bucket, rows, is_rbf),
            work_per_problem=2 * matrix_slots,
        )
        gamma = np.float64(dual_kernel.LINEAR if tables.gamma is None else tables.gamma)
        sizes = call.masks.shape[1], call.subsets_per_task
        gram_arguments = (
            *(grams, call.masks, tables.values, tables.tasks, *sizes),
            *(tile_count, tile_size, panel_size, bucket.width),
        )
        solver_arguments = (
            *(grams, call.masks, call.sizes, tables.tasks, tables.costs, tables.moments),
            *(tables.test_indices, tables.fold_bounds, call.decisions, call.failures, any_failure),
            *(*sizes, tables.pair_count, tables.fold_count, gamma, np.float32(attempt.violation)),
            *(attempt.steps_per_row, attempt.steps_per_square),
        )
        for first_entry in range(0, len(entries), capacity):
            part = entries, entry_count, first_entry, capacity
            yield Launch(dual_kernel.build_gram_matrices, gram_config, (*part, *gram_arguments))
            yield Launch(dual_kernel.cross_validate_dual, solver_config, (*part, *solver_arguments))


def _count_gram_elements(queue: Queue) -> int:
    pitch = compute_pitch(queue.row_count, queue.bucket.width)
    return (dual_kernel.count_matrix_slots(queue.row_count, pitch) + pitch) * queue.bucket.width

import threading
from concurrent.futures import CancelledError

import pytest

from gpusel.compute.devices import Device
from gpusel.config.settings import ComputeSettings
from gpusel.execution import executors, memory
from gpusel.execution.executors import ThreadExecutor
from gpusel.execution.memory import MemoryEstimate

MIB = 1 << 20
SMALL_ESTIMATE = MemoryEstimate(1, 1)


def create_executor(thread_count=2):
    return ThreadExecutor("shared", Device("cpu", "", thread_count), ComputeSettings())


def collect_batches(function, task_count, estimate=SMALL_ESTIMATE, thread_count=2):
    with create_executor(thread_count) as executor:
        return list(executor.map(function, range(task_count), estimate))


def square_tasks(shared, tasks, device, report_progress):
    return [task**2 for task in tasks]


def test_batches_grow_and_every_task_runs_once():
    batches = collect_batches(square_tasks, 300)
    assert sorted(pair for batch in batches for pair in batch) == [(n, n * n) for n in range(300)]
    assert max(map(len, batches)) == memory.MAX_BATCH_SIZE["cpu"]


def test_empty_sequence_gives_no_batches():
    assert collect_batches(square_tasks, 0) == []


def test_long_sequence_is_consumed_lazily_and_in_order():
    with create_executor(thread_count=1) as executor:
        batches = executor.map(square_tasks, range(10**15), SMALL_ESTIMATE)
        tasks = [task for _ in range(3) for task, _ in next(batches)]
    assert tasks == list(range(len(tasks)))


def test_slow_tasks_limit_the_batch_size(monkeypatch):
    def run_slow_batch(function, shared, tasks, *arguments):
        return 0.5 * len(tasks), function(shared, tasks, *arguments)

    monkeypatch.setattr(executors, "run_timed_batch", run_slow_batch)
    assert max(map(len, collect_batches(square_tasks, 100))) == 4


@pytest.mark.parametrize(
    ("estimate", "expected_batch_size", "expected_thread_count"),
    [(MemoryEstimate(10 * MIB, MIB), 2, 1), (MemoryEstimate(MIB, 95 * MIB), 5, 4)],
)
def test_memory_limits_batch_size_and_concurrency(
    monkeypatch, estimate, expected_batch_size, expected_thread_count
):
    def get_thread_counts(shared, tasks, device, report_progress):
        return [device.threads] * len(tasks)

    monkeypatch.setattr(memory, "get_available_host_bytes", lambda max_memory_gib: 100 * MIB)
    batches = collect_batches(get_thread_counts, 100, estimate, thread_count=4)
    assert max(map(len, batches)) == expected_batch_size
    assert {count for batch in batches for _, count in batch} == {expected_thread_count}


def test_batch_is_halved_after_running_out_of_gpu_memory(require):
    require("cuda-tools")
    from cupy.cuda.memory import OutOfMemoryError

    def make_function(max_batch_size):
        def return_tasks(shared, tasks, device, report_progress):
            if len(tasks) > max_batch_size:
                raise OutOfMemoryError(1, 1)
            return tasks

        return return_tasks

    batches = collect_batches(make_function(3), 100)
    assert sorted(result for batch in batches for _, result in batch) == list(range(100))
    with pytest.raises(MemoryError):
        collect_batches(make_function(0), 5)


def test_progress_includes_running_batches_and_closing_cancels_them():
    is_cancelled = threading.Event()

    def report_until_cancelled(shared, tasks, device, report_progress):
        try:
            while not is_cancelled.wait(0.01):
                report_progress(0.25)
        except CancelledError:
            is_cancelled.set()

    def interrupt(completed_count):
        if completed_count:
            assert completed_count == 0.25
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt), create_executor() as executor:
        list(executor.map(report_until_cancelled, range(1), SMALL_ESTIMATE, interrupt))
    was_cancelled = is_cancelled.wait(60)
    is_cancelled.set()  # ends the thread even if the test fails
    assert was_cancelled

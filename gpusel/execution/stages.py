"""Runs the tasks of one stage, skipping those that a checkpoint already holds."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Protocol, TypeVar

from gpusel.compute.progress import ProgressCallback
from gpusel.execution.checkpoint import Checkpoint, TaskKey
from gpusel.execution.executors import BatchExecutor, BatchFunction
from gpusel.execution.memory import MemoryEstimate


class KeyedTask(Protocol):
    @property
    def key(self) -> TaskKey: ...


TaskT = TypeVar("TaskT", bound=KeyedTask)


@dataclass(frozen=True)
class StageRunner:
    executor: BatchExecutor
    checkpoint: Checkpoint | None = None

    def run(
        self,
        function: BatchFunction[TaskT, Any],
        tasks: Sequence[TaskT],
        memory: MemoryEstimate,
        report_progress: ProgressCallback,
    ) -> list[Any]:
        """Each task's record, in JSON's types. `tasks` must ascend by training set."""
        records: dict[TaskKey, Any] = {}
        if self.checkpoint and tasks:
            first_key, last_key = tasks[0].key, tasks[-1].key
            records = self.checkpoint.load(range(first_key.training_set, last_key.training_set + 1))
        pending = [task for task in tasks if task.key not in records]

        def report_completed(count: float) -> None:
            report_progress((len(tasks) - len(pending) + count) / len(tasks))

        for batch in self.executor.map(function, pending, memory, report_completed):
            new_records = [(task.key, record) for task, record in batch]
            if self.checkpoint:
                self.checkpoint.save(new_records)
            records.update(new_records)
        report_progress(1.0)
        return [records[task.key] for task in tasks]

"""Out-of-fold outputs of extreme learning machines for a batch of column subsets, in float64.

Each subset is first solved by normal equations that all its folds share. If a fold's H may lack
full column rank, the subset is solved again by an SVD, which gives the minimum-norm answer.
"""

from collections import defaultdict
from dataclasses import replace

import numpy as np

from gpusel_kernels.backends import Backend, Launch, LaunchConfig
from gpusel_kernels.backends.buckets import Bucket
from gpusel_kernels.elm.kernel import count_workspace_elements, cross_validate_elm
from gpusel_kernels.elm.tables import ElmTables
from gpusel_kernels.intrinsics import Array, fetch_and_increment, get_worker_index
from gpusel_kernels.numerics.alignment import round_up
from gpusel_kernels.numerics.bits import count_mask_bits

SVD_WORK_FACTOR = 20


def fill_task_queues(
    worker: int,
    worker_count: int,
    subset_count: int,
    masks: Array,
    evaluation_mask: Array,
    queues: Array,
    queue_lengths: Array,
    sizes: Array,
    failures: Array,
    word_count: int,
    subsets_per_task: int,
) -> None:
    """Queues the subsets in `evaluation_mask`, which may be `failures`, and resets `failures`."""
    for subset in range(get_worker_index(worker), subset_count, worker_count):
        size, task = 0, subset // subsets_per_task
        if evaluation_mask[subset]:
            size = count_mask_bits(masks[subset], word_count)
        sizes[subset], failures[subset] = size, False
        if size > 0:
            queues[task, fetch_and_increment(queue_lengths, task)] = subset


class ElmCrossValidation:
    """Solves the fits of one batch of tasks, for any number of subsets, with no host wait."""

    def __init__(self, backend: Backend, tables: ElmTables) -> None:
        self._backend, self._tables = backend, tables
        self._configs = [self._build_configs(uses_svd) for uses_svd in (False, True)]

    def compute_outputs(self, masks: Array, evaluation_mask: Array) -> Array:
        """Each later class's output less the first's.

        float32 (tasks, subsets, classes - 1, test positions), for masks (tasks, subsets, words).
        They are 0 for a subset that is empty or not in `evaluation_mask`.
        """
        backend, xp, t = self._backend, self._backend.xp, self._tables
        task_count, subsets_per_task, word_count = masks.shape
        subset_count = task_count * subsets_per_task
        outputs = xp.zeros((subset_count, t.class_count - 1, t.test_indices.shape[1]), np.float32)
        result: Array = outputs.reshape(task_count, subsets_per_task, *outputs.shape[1:])
        if outputs.size == 0:
            return result
        masks, pending = masks.reshape(subset_count, word_count), evaluation_mask.reshape(-1)
        sizes, failures = xp.empty(subset_count, np.int32), xp.empty(subset_count, bool)
        queues = xp.empty((task_count, subsets_per_task), np.int32)
        for configs in self._configs:
            lengths = backend.allocate_counters(task_count)
            backend.for_each(
                fill_task_queues,
                subset_count,
                *(masks, pending, queues, lengths, sizes, failures, word_count, subsets_per_task),
            )
            if not backend.is_asynchronous:
                if not lengths.any():
                    break
                # A CPU pads a vector's subsets to the widest of them.
                queues[:] = np.argsort(-sizes.reshape(queues.shape), axis=1)
                queues += np.arange(0, subset_count, subsets_per_task, dtype=np.int32)[:, None]
            arguments = (
                *(queues, lengths, sizes, masks, t.values, t.weights, t.bias, t.tasks, t.row_order),
                *(t.labels, t.costs, t.changed_ranges, t.test_indices, t.fold_bounds, outputs),
                *(failures, subsets_per_task, t.costs.shape[1]),
            )
            launches = []
            for indices, config in configs:
                team_count = config.bucket.width // config.bucket.team
                problem_count = len(indices) * round_up(subsets_per_task, team_count)
                sized = replace(config, problem_count=problem_count)
                launches.append(
                    Launch(cross_validate_elm, sized, (indices, len(indices), *arguments))
                )
            backend.launch(launches)
            pending = failures
        return result

    def _build_configs(self, uses_svd: bool) -> list[tuple[Array, LaunchConfig]]:
        """For each bucket, its tasks' indices and a configuration that lacks the problem count."""
        backend, shapes = self._backend, self._tables.shapes
        buckets = {
            shape: backend.select_bucket("elm_svd" if uses_svd else "elm", np.float64, *shape)
            for shape in set(shapes)
        }
        members: dict[Bucket, list[int]] = defaultdict(list)
        for index, shape in enumerate(shapes):
            members[buckets[shape]].append(index)
        configs = []
        for bucket, indices in members.items():
            row_count, unit_count = map(max, zip(*(shapes[i] for i in indices), strict=True))
            class_count, work_factor = self._tables.class_count, SVD_WORK_FACTOR if uses_svd else 1
            lengths = count_workspace_elements(bucket, row_count, unit_count, class_count, uses_svd)
            work, flags = sum(lengths) // bucket.width * work_factor, ("USES_SVD",) * uses_svd
            config = LaunchConfig(bucket, 0, *lengths, work, flags)
            configs.append((backend.upload(np.array(indices, np.int32)), config))
        return configs

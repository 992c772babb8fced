"""The size of one training set's selection, estimated from all samples before any work starts."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from gpusel.config.settings import Settings
from gpusel.datasets.splits import draw_inner_folds
from gpusel.errors import InputError, format_count
from gpusel.execution.memory import INITIAL_GPU_BATCH_SIZE, MemoryEstimate
from gpusel.models.problems import get_value_dtype
from gpusel.screening.gene_screening import CANDIDATES_PER_STEP
from gpusel.screening.votes import MAX_STATE_BYTES, VotingOptions
from gpusel.search import ALGORITHMS
from gpusel.search.cost import estimate_search_bytes, estimate_search_seconds
from gpusel.selection.input_checks import count_usable_genes
from gpusel.selection.search_grid import SearchGrid
from gpusel.selection.selection_data import SelectionData
from gpusel_kernels.numerics.alignment import round_up
from gpusel_kernels.svm.tables import ROW_MULTIPLE

SECONDS_PER_SCALED_VALUE = 1e-8
SECONDS_PER_VOTING_PRODUCT = 4e-11
"""One core's time for each multiply-add of the forward selections."""
STATE_BYTES_PER_GENE = 96
"""A gene's fitted statistics, and the temporary arrays that rank it."""
MOMENT_BYTES = 40
"""For each gene and class, in a univariate filter."""
MEMORY_MARGIN = 1.3
"""For the kernels' workspaces, and the temporary arrays of sorting."""
INITIAL_GPU_BATCH_CPU_SECONDS = 200
"""One core's work that a large GPU is assumed to do in about a second."""


@dataclass(frozen=True)
class SelectionPlan:
    """Times are for one core, and both times and sizes are for one training set.

    Attributes
    ----------
    voting : VotingOptions or None
        None if the method uses no votes.
    pool_size : int
        The genes that are left after preprocessing and any univariate filter.
    shared_bytes
        Of the expression matrix, its transform and its sorted order, which all sets share.
    full_matrix_bytes, search_matrix_bytes
        Of all scaled genes, and of the screened ones.
    search_bytes
        Of one search, without its matrix.
    """

    voting: VotingOptions | None
    has_screening: bool
    pool_size: int
    fold_count: int
    proposal_count: int
    screening_seconds: float
    search_seconds: float
    shared_bytes: int
    state_bytes: int
    full_matrix_bytes: int
    search_matrix_bytes: int
    search_bytes: int
    voting_bytes: int

    @classmethod
    def estimate(cls, data: SelectionData, grid: SearchGrid, settings: Settings) -> Self:
        """Rejects unusable data and settings, and issues the notices of preprocessing."""
        algorithm, usable_count = ALGORITHMS[settings.search.method], count_usable_genes(data)
        strata, groups = data.get_strata(data.stack_all_samples())
        class_names, (sample_count, gene_count) = data.outcome.stratum_names, data.dataset.X.shape
        fold_count = int(draw_inner_folds(strata, groups, class_names, settings.validation)[1][0])
        pool_size = searched_count = min(usable_count, settings.panel.pool or usable_count)
        if (size := max(grid.exact_sizes, default=0)) > pool_size:
            raise InputError(
                f"The panel size is {size:,}, but only {format_count(pool_size, 'gene')} can be "
                "used." + " Raise `pool`." * (pool_size == settings.panel.pool)
            )

        voting, product_count, voting_bytes = None, 0.0, 0
        if algorithm.uses_votes:
            step_count = max(int(grid.max_sizes[-1]), algorithm.default_size or 1)
            voting = VotingOptions(
                settings.consensus.resamples, step_count, settings.validation.seed
            )
            searched_count = min(
                pool_size, len(data.forced_indices) + CANDIDATES_PER_STEP * step_count
            )
            product_count = pool_size * voting.subsample_count * sample_count / 2 * (step_count + 2)
            state_bytes = 4 * pool_size * voting.subsample_count * (1 + len(class_names))
            voting_bytes = 4 * pool_size * sample_count + min(state_bytes, MAX_STATE_BYTES)
        has_screening = bool(voting or settings.panel.pool)

        shapes = grid.count_shapes(searched_count, sample_count, len(class_names), fold_count)
        padded_count = round_up(sample_count, ROW_MULTIPLE)
        item_size = np.dtype(get_value_dtype(settings.model, settings.compute.engine)).itemsize
        scaling_seconds = SECONDS_PER_SCALED_VALUE * sample_count * gene_count
        return cls(
            voting=voting,
            has_screening=has_screening,
            pool_size=pool_size,
            fold_count=fold_count,
            proposal_count=sum(
                n * algorithm.count_proposals(s, settings) for s, n in shapes.items()
            ),
            screening_seconds=scaling_seconds + SECONDS_PER_VOTING_PRODUCT * product_count,
            search_seconds=sum(n * estimate_search_seconds(s, settings) for s, n in shapes.items()),
            shared_bytes=sample_count * gene_count * (10 if data.transform == "none" else 18),
            state_bytes=(STATE_BYTES_PER_GENE + MOMENT_BYTES * len(class_names)) * gene_count,
            full_matrix_bytes=item_size * gene_count * padded_count,
            search_matrix_bytes=item_size * searched_count * padded_count,
            search_bytes=estimate_search_bytes(next(iter(shapes)), settings)
            + 16 * padded_count * fold_count * len(class_names) ** 2,
            voting_bytes=voting_bytes,
        )

    @property
    def cpu_seconds(self) -> float:
        return self.screening_seconds + self.search_seconds

    @property
    def min_device_bytes(self) -> int:
        """The memory for a batch of one training set."""
        set_bytes = self.full_matrix_bytes + self.search_matrix_bytes + self.voting_bytes
        return int(MEMORY_MARGIN * (self.shared_bytes + self.state_bytes + set_bytes))

    @property
    def screening_fraction(self) -> float:
        return self.screening_seconds / self.cpu_seconds

    def estimate_screening_memory(self) -> MemoryEstimate:
        task_bytes = self.state_bytes + self.full_matrix_bytes
        return build_estimate(task_bytes, self.voting_bytes, self.screening_seconds)

    def estimate_search_memory(self, search_count: int) -> MemoryEstimate:
        """For tasks of one search each, of which `search_count` share a training set."""
        set_bytes = self.state_bytes + self.search_matrix_bytes
        task_bytes = self.search_bytes + set_bytes // search_count
        return build_estimate(task_bytes, 2 * set_bytes, self.search_seconds / search_count)


def build_estimate(task_bytes: int, worker_bytes: int, task_cpu_seconds: float) -> MemoryEstimate:
    batch_size = int(INITIAL_GPU_BATCH_CPU_SECONDS / max(task_cpu_seconds, 1e-6))
    return MemoryEstimate(task_bytes, worker_bytes, max(INITIAL_GPU_BATCH_SIZE, batch_size))

"""The input and output types of a search, and the interface of a search algorithm."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, Self, TypeAlias

from gpusel.config.settings import Settings
from gpusel.scoring.metrics import get_metric
from gpusel_kernels.backends import Backend
from gpusel_kernels.intrinsics import Array

Details: TypeAlias = dict[str, Any]
"""Algorithm-specific output, in JSON's types."""


@dataclass(frozen=True, kw_only=True)
class SearchShape:
    """The scalars that determine the cost of one search. See `SearchSpace` for their meaning."""

    gene_count: int
    forced_count: int
    min_size: int
    max_size: int
    part_index: int = 0
    part_count: int = 1
    sample_count: int
    class_count: int
    fold_count: int

    @property
    def free_gene_count(self) -> int:
        return self.gene_count - self.forced_count

    @property
    def choice_count(self) -> int:
        """The number of free genes in a subset of `min_size`."""
        return self.min_size - self.forced_count


@dataclass(frozen=True, kw_only=True, eq=False)
class SearchSpace:
    """The feasible subsets of a batch of searches, as host arrays with a leading search axis.

    Attributes
    ----------
    gene_counts : int (searches,)
        The size of each search's gene pool.
    forced_masks : bool (searches, max genes)
        The genes that every subset contains. False beyond `gene_counts`.
    min_sizes, max_sizes : int (searches,)
        The limits of a subset's size: max(1, forced count) <= min size <= max size <= gene count.
    keys : uint64 (searches,)
        The key of the search's random number generator.
    sample_counts : int (searches,)
        The number of samples that a score is computed on.
    thetas : float (searches,)
        SC-IPSO's score threshold, or NaN to use a quantile.
    votes : int (searches, max genes) or None
        The number of subsamples that selected each gene, for an algorithm that `uses_votes`.
    part_indices, part_counts : int (searches,)
        The row covers part `part_index` of a search that is split into `part_count` parts.
    is_traced, is_detailed : bool (searches,)
        Whether the result has a `history`, and whether it has `details`.
    """

    gene_counts: Array
    forced_masks: Array
    min_sizes: Array
    max_sizes: Array
    keys: Array
    sample_counts: Array
    thetas: Array
    votes: Array | None
    part_indices: Array
    part_counts: Array
    is_traced: Array
    is_detailed: Array

    @property
    def search_count(self) -> int:
        return len(self.gene_counts)

    @cached_property
    def forced_counts(self) -> Array:
        counts: Array = self.forced_masks.sum(axis=1)
        return counts

    @property
    def free_gene_counts(self) -> Array:
        counts: Array = self.gene_counts - self.forced_counts
        return counts

    @property
    def choice_counts(self) -> Array:
        """The number of free genes in a subset of the minimum size."""
        counts: Array = self.min_sizes - self.forced_counts
        return counts


@dataclass(frozen=True)
class SearchResult:
    """The best subset of one search.

    Attributes
    ----------
    genes : list of int
        Column indices in the data set, ascending.
    search_scores : dict
        Each metric on the search's cross-validation folds. Selection biases them optimistically.
    fitness : float
        The value that the search minimised.
    subsets_scored : int
        The number of subsets that were cross-validated.
    details : dict
        Algorithm-specific output, with genes as column indices. Empty unless `is_detailed`.
    history : list of [generation, best fitness]
        Empty unless `is_traced`.
    """

    genes: list[int]
    search_scores: dict[str, float]
    fitness: float
    subsets_scored: int
    details: Details
    history: list[list[float]]

    def to_record(self) -> dict[str, Any]:
        """The checkpoint's representation, which a JSON round trip preserves."""
        return {
            "genes": self.genes,
            "search_scores": self.search_scores,
            "fitness": self.fitness,
            "subsets_scored": self.subsets_scored,
            "details": self.details,
            "history": self.history,
        }

    @classmethod
    def from_record(cls, record: Mapping[str, Any]) -> Self:
        return cls(
            genes=record["genes"],
            search_scores=record["search_scores"],
            fitness=record["fitness"],
            subsets_scored=record["subsets_scored"],
            details=record["details"],
            history=record["history"],
        )


class SearchAlgorithm(ABC):
    """A batch of searches that advance in lockstep, with their state on the backend's device.

    An algorithm that streams subsets proposes at most `max_subsets_per_step` for each search in a
    step. Its results do not depend on that limit.
    """

    has_fixed_size: ClassVar[bool] = False
    """Whether each search requires `min_size == max_size`."""
    default_size: ClassVar[int | None] = None
    """The exact or maximum panel size, if the settings give none."""
    uses_votes: ClassVar[bool] = False
    """Whether the algorithm requires `SearchSpace.votes`."""
    is_deterministic: ClassVar[bool] = False
    """Whether the result is independent of the key, so that one run is enough."""
    evaluated_fraction: ClassVar[float] = 1.0
    """The typical fraction of proposals that need a score. The others repeat a scored subset, or
    are too large to improve on it."""
    effective_size: ClassVar[int | None] = None
    """Without size limits, the subset size whose cost is the mean. None is half of the genes."""

    def __init__(
        self, space: SearchSpace, settings: Settings, backend: Backend, max_subsets_per_step: int
    ) -> None:
        self.step_count = settings.swarm.generations
        """The number of ask/tell steps."""
        self.generation_count = settings.swarm.generations
        """The number of final steps that update a population."""
        self._space, self._settings, self._swarm_settings = space, settings, settings.swarm
        self._backend, self._xp = backend, backend.xp
        self._max_subsets_per_step = max_subsets_per_step
        self._is_loss = get_metric(settings.search.metric).is_loss
        self._search_indices = backend.xp.arange(space.search_count)[:, None]
        self._initialize()

    @staticmethod
    def list_thetas(settings: Settings) -> Sequence[float]:
        """The score thresholds that each get a search, if the algorithm has any."""
        return ()

    @staticmethod
    def check_shape(shape: SearchShape, settings: Settings) -> None:
        """Raises `InputError` if the search is too large to run."""
        return

    @staticmethod
    def count_proposals(shape: SearchShape, settings: Settings) -> int:
        """The number of subsets that one search proposes."""
        return settings.swarm.particles * settings.swarm.generations

    @staticmethod
    def count_parts(free_gene_count: int, choice_count: int) -> int:
        """The number of parts to split a search into, so that each takes seconds at most."""
        return 1

    @staticmethod
    def estimate_table_bytes(shape: SearchShape, settings: Settings) -> int:
        """The memory of one search's state, apart from its population."""
        return 0

    @staticmethod
    def merge_parts(parts: Sequence[SearchResult], settings: Settings) -> SearchResult:
        return parts[0]

    @staticmethod
    def resolve_gene_names(details: Details, gene_names: Sequence[str]) -> Details:
        """`details` as result.json stores them, with gene names in place of column indices."""
        return details

    @abstractmethod
    def ask(self) -> tuple[Array, Array]:
        """Packed masks (searches, subsets, words), and the evaluation mask (searches, subsets)."""

    @abstractmethod
    def tell(self, scores: Array) -> None:
        """Ends the step with the metric's values (searches, subsets), which may be losses."""

    @abstractmethod
    def get_best(self) -> tuple[Array, Array]:
        """Each search's best mask so far, and its fitness. Lower is better."""

    def get_best_fitnesses(self) -> Array:
        """(searches, any length), where each row's minimum is the fitness of `get_best`."""
        return self.get_best()[1][:, None]

    def compute_details(self, search_indices: Array, gene_indices: Array) -> list[Details]:
        """The `details` of the finished searches at `search_indices`.

        `gene_indices` is (all searches, max genes): each pool gene's column in the data set.
        """
        return [{} for _ in range(len(search_indices))]

    @abstractmethod
    def _initialize(self) -> None:
        """Creates the state of step 0."""

    def _normalize_scores(self, scores: Array) -> Array:
        """Maps the metric's values to [0, 1], where higher is better."""
        normalized_scores: Array = self._xp.exp(-scores) if self._is_loss else scores
        return normalized_scores

    def _download_rows(self, search_indices: Array, *arrays: Array) -> list[Array]:
        device_indices = self._backend.upload(search_indices)
        return [self._backend.download(array[device_indices]) for array in arrays]

"""Exhaustive search: scores every subset of one size, in blocks, and keeps the best few."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from gpusel.config.settings import Settings
from gpusel.errors import InputError, format_count
from gpusel.search.base import Details, SearchAlgorithm, SearchResult, SearchShape, SearchSpace
from gpusel.search.decoding import decode_masks
from gpusel.search.index_encoding import IndexEncoding
from gpusel_kernels.intrinsics import Array
from gpusel_kernels.numerics.alignment import divide_up

SUBSETS_PER_PART = 100_000
MAX_PART_COUNT = 10_000
MAX_BINOMIAL = 2.0**52
"""float64 is exact up to this value, which exceeds any permitted subset count."""


@dataclass
class ExhaustiveState:
    """The block of subsets at `offset` within each part, and the best so far, best first."""

    offset: int
    masks: Array
    evaluation_mask: Array
    top_masks: Array
    top_scores: Array


class ExhaustiveSearch(SearchAlgorithm):
    """The subset c_1 < c_2 < ... has rank sum_i C(c_i, i). Ties go to the lower rank."""

    has_fixed_size = True
    is_deterministic = True

    @staticmethod
    def check_shape(shape: SearchShape, settings: Settings) -> None:
        subset_count = math.comb(shape.free_gene_count, shape.choice_count)
        max_subsets = settings.exhaustive.max_subsets
        search_count = settings.study.training_set_count
        max_subsets_per_search = max(1, max_subsets // search_count)
        if subset_count <= max_subsets_per_search:
            return
        max_free_count = shape.choice_count
        while math.comb(max_free_count + 1, shape.choice_count) <= max_subsets_per_search:
            max_free_count += 1
        raise InputError(
            f"There are {_format_large_count(subset_count)} panels of {shape.min_size} among "
            + format_count(shape.gene_count, "gene")
            + f", for each of {search_count:,} searches with the outer folds" * (search_count > 1)
            + f", and `max_subsets` is {max_subsets:,}. Pass "
            f"`pool={max_free_count + shape.forced_count}` or less, reduce the panel size, use "
            "another `method`, or raise `max_subsets`."
        )

    @staticmethod
    def count_proposals(shape: SearchShape, settings: Settings) -> int:
        start, stop = _compute_rank_range(
            shape.free_gene_count, shape.choice_count, shape.part_index, shape.part_count
        )
        return stop - start

    @staticmethod
    def count_parts(free_gene_count: int, choice_count: int) -> int:
        subset_count = math.comb(free_gene_count, choice_count)
        return max(1, min(subset_count // SUBSETS_PER_PART, MAX_PART_COUNT))

    @staticmethod
    def merge_parts(parts: Sequence[SearchResult], settings: Settings) -> SearchResult:
        panels = [panel for part in parts for panel in part.details.get("best_panels", ())]
        best_panels = sorted(panels, key=lambda panel: -panel["score"])[: settings.exhaustive.top]
        return replace(
            min(parts, key=lambda part: part.fitness),
            subsets_scored=sum(part.subsets_scored for part in parts),
            details={"best_panels": best_panels} if best_panels else {},
        )

    @staticmethod
    def resolve_gene_names(details: Details, gene_names: Sequence[str]) -> Details:
        if not details:
            return {}
        return {
            "best_panels": [
                {"genes": [gene_names[gene] for gene in panel["genes"]], "score": panel["score"]}
                for panel in details["best_panels"]
            ]
        }

    def _initialize(self) -> None:
        space, backend = self._space, self._backend
        self._encoding = encoding = IndexEncoding(space, backend)
        start_ranks, stop_ranks = _compute_rank_ranges(space).T
        self._start_ranks = backend.upload(start_ranks[:, None])
        self._stop_ranks = backend.upload(stop_ranks[:, None])
        max_part_size = max(1, int((stop_ranks - start_ranks).max()))
        self._block_size = min(self._max_subsets_per_step, max_part_size)
        self.step_count, self.generation_count = divide_up(max_part_size, self._block_size), 0
        self._binomials = backend.upload(
            _tabulate_binomials(encoding.width, encoding.free_pools.genes.shape[1])
        )
        masks, evaluation_mask = self._enumerate_block(0)
        top_scores = self._xp.zeros((space.search_count, 0))
        self.state = ExhaustiveState(0, masks, evaluation_mask, masks[:, :0], top_scores)

    def ask(self) -> tuple[Array, Array]:
        return self.state.masks, self.state.evaluation_mask

    def tell(self, scores: Array) -> None:
        xp, state = self._xp, self.state
        scores = xp.where(state.evaluation_mask, self._normalize_scores(scores), -1.0)
        scores = xp.concatenate((state.top_scores, scores), axis=1)
        masks = xp.concatenate((state.top_masks, state.masks), axis=1)
        order = xp.argsort(-scores, axis=1, kind="stable")[:, : self._settings.exhaustive.top]
        top_indices, offset = (self._search_indices, order), state.offset + self._block_size
        self.state = ExhaustiveState(
            offset, *self._enumerate_block(offset), masks[top_indices], scores[top_indices]
        )

    def get_best(self) -> tuple[Array, Array]:
        return self.state.top_masks[:, 0], 1 - self.state.top_scores[:, 0]

    def compute_details(self, search_indices: Array, gene_indices: Array) -> list[Details]:
        """`best_panels` lists the `genes` and `score` of the best subsets, best first."""
        masks, scores = self._download_rows(
            search_indices, self.state.top_masks, self.state.top_scores
        )
        rows, ranks = np.nonzero(scores >= 0)
        panels = decode_masks(masks[rows, ranks], search_indices[rows], gene_indices)
        details: list[Details] = [{"best_panels": []} for _ in range(len(search_indices))]
        for row, genes, score in zip(
            rows.tolist(), panels, scores[rows, ranks].tolist(), strict=True
        ):
            details[row]["best_panels"].append({"genes": genes, "score": score})
        return details

    def _enumerate_block(self, offset: int) -> tuple[Array, Array]:
        """The masks of the block at `offset`, and which of them are inside their part."""
        xp, encoding = self._xp, self._encoding
        ranks = self._start_ranks + xp.arange(offset, offset + self._block_size)
        remainders = xp.maximum(xp.minimum(ranks, self._stop_ranks - 1), 0)
        positions = xp.empty((*remainders.shape, encoding.width), np.int32)
        for i in reversed(range(encoding.width)):
            indices = xp.searchsorted(self._binomials[i], remainders, side="right") - 1
            is_used = encoding.choice_counts[:, None] > i
            remainders = remainders - self._binomials[i][indices] * is_used
            positions[:, :, i] = indices
        masks, _ = encoding.decode_positions(positions, encoding.free_pools)
        return masks, ranks < self._stop_ranks


def _compute_rank_range(
    free_gene_count: int, choice_count: int, part_index: int, part_count: int
) -> tuple[int, int]:
    """The start and stop of the subset ranks in one part of a search."""
    subset_count = math.comb(free_gene_count, choice_count)
    return subset_count * part_index // part_count, subset_count * (part_index + 1) // part_count


def _compute_rank_ranges(space: SearchSpace) -> Array:
    """int64 (searches, 2). The arithmetic uses Python's integers, since products overflow int64."""
    arguments = space.free_gene_counts, space.choice_counts, space.part_indices, space.part_counts
    rows = np.column_stack(arguments).tolist()
    return np.array([_compute_rank_range(*row) for row in rows], np.int64)


def _tabulate_binomials(row_count: int, column_count: int) -> Array:
    """int64, with C(c, i + 1) at [i, c], capped at MAX_BINOMIAL."""
    rows = [np.arange(column_count, dtype=float)]
    for _ in range(1, row_count):
        rows.append(np.minimum(np.append(0, rows[-1][:-1]).cumsum(), MAX_BINOMIAL))
    return np.array(rows).astype(np.int64)


def _format_large_count(count: int) -> str:
    if count < 10**18:
        return f"{count:,}"
    return f"about 1e{int(count.bit_length() * math.log10(2))}"

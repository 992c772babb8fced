"""Reduces each training set's genes to those that its searches consider."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from gpusel.compute.padding import pad_index_lists
from gpusel.compute.progress import ProgressCallback
from gpusel.config.settings import PanelSettings
from gpusel.screening.filters import score_genes
from gpusel.screening.votes import VotingOptions, count_votes
from gpusel_kernels.backends import Backend
from gpusel_kernels.intrinsics import Array

CANDIDATES_PER_STEP = 3
"""The search considers this many genes for each that a forward selection takes."""


@dataclass(frozen=True)
class ScreenedGenes:
    """Arrays (sets, slots) on the host.

    Attributes
    ----------
    gene_indices
        Ascending, and then padded with -1.
    votes
        For those genes, if the method uses votes.
    pool_indices, pool_scores
        The genes that the univariate filter kept, in the same form, if there is a pool.
    """

    gene_indices: Array
    votes: Array | None = None
    pool_indices: Array | None = None
    pool_scores: Array | None = None

    @classmethod
    def from_usable_genes(cls, genes: Array, backend: Backend) -> Self:
        return cls(*_download_compacted(backend, genes))

    @classmethod
    def from_records(cls, records: Sequence[dict[str, Any]]) -> Self:
        """From each set's `to_record`, without the pools."""
        genes, votes = ([record[key] for record in records] for key in ("genes", "votes"))
        return cls(pad_index_lists(genes), None if votes[0] is None else pad_index_lists(votes, 0))

    def to_record(self, index: int, *, with_pool: bool) -> dict[str, Any]:
        """One set's genes, in JSON's types."""
        is_used = self.gene_indices[index] >= 0
        return {
            "genes": self.gene_indices[index, is_used].tolist(),
            "votes": None if self.votes is None else self.votes[index, is_used].tolist(),
            "pool": self.list_pool(index) if with_pool else None,
        }

    def list_pool(self, index: int) -> list[list[Any]] | None:
        """One set's [gene index, score] pairs, best first."""
        if self.pool_indices is None or self.pool_scores is None:
            return None
        pairs = zip(
            self.pool_indices[index].tolist(), self.pool_scores[index].tolist(), strict=True
        )
        return sorted(
            ([gene, score] for gene, score in pairs if gene >= 0), key=lambda pair: -pair[1]
        )


def screen_genes(
    values: Array,
    genes: Array,
    forced_indices: Array,
    labels: Array,
    groups: Array | None,
    settings: PanelSettings,
    voting: VotingOptions | None,
    backend: Backend,
    report_progress: ProgressCallback,
) -> ScreenedGenes:
    """Applies the univariate filter if there is a pool, and then the votes. Forced genes pass both.

    `values` (sets, all genes, positions) and `genes` (sets, all genes) are on the device, as
    `PreprocessorState` gives them.
    """
    xp, pool_indices, pool_scores = backend.xp, None, None
    is_forced = backend.upload(np.isin(np.arange(genes.shape[1]), forced_indices))
    if settings.pool:
        scores = score_genes(settings.filter, values, labels, backend)
        priorities = xp.where(is_forced, np.inf, scores)
        genes, scores = select_top_genes(genes, priorities, settings.pool, xp, scores)
        pool_indices, pool_scores = _download_compacted(backend, genes, scores)
        if voting is None:
            return ScreenedGenes(pool_indices, None, pool_indices, pool_scores)
    assert voting is not None
    is_forced = is_forced[genes] & (genes >= 0)
    forced_slots = _find_slots(is_forced, len(forced_indices), xp)
    votes = count_votes(
        values, genes, forced_slots, labels, groups, voting, backend, report_progress
    )
    count = len(forced_indices) + CANDIDATES_PER_STEP * voting.step_count
    voted_genes = xp.where(votes > 0, genes, np.int32(-1))
    genes, votes = select_top_genes(voted_genes, votes + is_forced, count, xp, votes)
    gene_indices, votes = _download_compacted(backend, genes, votes)
    return ScreenedGenes(gene_indices, votes, pool_indices, pool_scores)


def _find_slots(mask: Array, count: int, xp: Any) -> Array:
    """int32 (sets, count): the slots where `mask`, which has `count` in each row, is True."""
    order = xp.argsort(xp.where(mask, 0, 1), axis=1, kind="stable") if count else mask
    slots: Array = order[:, :count].astype(np.int32, order="C")
    return slots


def select_top_genes(
    genes: Array, priorities: Array, count: int, xp: Any, gene_values: Array
) -> tuple[Array, Array]:
    """The `count` slots of `genes` and `gene_values` of highest priority, in slot order."""
    slots = xp.sort(rank_genes(genes, priorities, xp)[:, :count], axis=1)
    return xp.take_along_axis(genes, slots, 1), xp.take_along_axis(gene_values, slots, 1)


def rank_genes(genes: Array, priorities: Array, xp: Any) -> Array:
    """Slots by descending priority, which is not negative. Ties keep their order; -1 comes last."""
    order: Array = xp.argsort(xp.where(genes >= 0, -priorities, 1), axis=1, kind="stable")
    return order


def _download_compacted(backend: Backend, genes: Array, *gene_arrays: Array) -> list[Array]:
    """Moves each set's unused slots to the end. The host waits for the device here."""
    arrays = [backend.download(array) for array in (genes, *gene_arrays)]
    is_unused = arrays[0] < 0
    order = np.argsort(is_unused, axis=1, kind="stable")[:, : (~is_unused).sum(axis=1).max()]
    return [np.take_along_axis(array, order, axis=1) for array in arrays]

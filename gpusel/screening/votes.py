"""Votes for genes from forward selections on half-size subsamples of each training set.

All selections of a chunk of training sets advance together, by two launches for each step.
"""

from itertools import product
from typing import NamedTuple

import numpy as np

from gpusel.compute.padding import stack_padded
from gpusel.compute.progress import ProgressCallback, ignore_progress, scale_progress
from gpusel.screening import criterion
from gpusel.screening.class_layout import ClassLayout
from gpusel.screening.subsamples import StratifiedSampler, Subsamples
from gpusel_kernels.backends import Backend, Launch, LaunchConfig
from gpusel_kernels.intrinsics import Array
from gpusel_kernels.numerics.alignment import allocate_aligned, divide_up, round_up
from gpusel_kernels.screening import forward_selection, tiles
from gpusel_kernels.screening.forward_selection import PIVOT, PRODUCTS
from gpusel_kernels.screening.tiles import CONTRAST, TILE_SLOTS

MAX_STATE_BYTES = 128 << 20
"""A training set whose selections need more than this, and than the cache, takes them in parts."""


class VotingOptions(NamedTuple):
    """Each of `subsample_count` selections takes the forced genes, then `step_count` more."""

    subsample_count: int
    step_count: int
    seed: int


def count_votes(
    values: Array,
    genes: Array,
    forced_slots: Array,
    labels: Array,
    groups: Array | None,
    options: VotingOptions,
    backend: Backend,
    report_progress: ProgressCallback = ignore_progress,
) -> Array:
    """How many selections take each slot's gene: int32 (sets, slots), on the device.

    Parameters
    ----------
    values : float32 (sets, all genes, positions), on the device
    genes : int32 (sets, slots), on the device
        The genes to choose from, with -1 in unused slots.
    forced_slots : int32 (sets, forced genes), on the device
    labels, groups : (sets, positions), on the host
    """
    layout, subsample_count = ClassLayout.from_labels(labels), options.subsample_count
    sampler = StratifiedSampler(layout, groups, subsample_count, options.seed, backend)
    selector = _ForwardSelector(
        values, genes, forced_slots, layout, sampler.max_member_count, options, backend
    )
    part_bytes = max(MAX_STATE_BYTES, backend.cache_bytes)
    part_size = int(np.clip(part_bytes // selector.bytes_per_selection, 1, subsample_count))
    bytes_per_set = selector.tile_bytes + part_size * selector.bytes_per_selection
    chunk_size = max(1, backend.cache_bytes // bytes_per_set)
    chunks = list(product(range(0, len(labels), chunk_size), range(0, subsample_count, part_size)))
    for index, (first_set, first_subsample) in enumerate(chunks):
        sets = slice(first_set, first_set + chunk_size)
        part = slice(first_subsample, first_subsample + part_size)
        if first_subsample == 0:
            selector.gather_tiles(sets)
        report = scale_progress(report_progress, index / len(chunks), (index + 1) / len(chunks))
        selector.select(sets, part, sampler.draw(sets, part, selector.member_width), report)
    return selector.votes


class _ForwardSelector:
    """Holds the tables of a batch, and the tiles of its current chunk of sets."""

    def __init__(
        self,
        values: Array,
        genes: Array,
        forced_slots: Array,
        layout: ClassLayout,
        max_member_count: int,
        options: VotingOptions,
        backend: Backend,
    ) -> None:
        self._backend, self._bucket = backend, backend.select_bucket("vector", np.float32)
        self._values, self._genes, self._forced_slots = values, genes, forced_slots
        max_block_size, self._subsamples_per_problem = backend.get_selection_tile_shape()
        self._block_count = divide_up(max_member_count + 1, max_block_size)
        self.member_width = round_up(max_member_count + 1, self._block_count)
        self._tile_width, self._row_count = TILE_SLOTS * self._bucket.width, layout.rows.shape[1]
        self._tile_count = divide_up(genes.shape[1], self._tile_width)
        self._step_count = min(forced_slots.shape[1] + options.step_count, genes.shape[1])
        weights, contrast_counts = _build_contrast_tables(layout.class_counts)
        self._field_count = CONTRAST + weights.shape[2]
        self._rows, self._row_counts, self._class_counts = map(
            backend.upload, (layout.rows, layout.bounds[:, -1], layout.class_counts)
        )
        self._weights, self._contrast_counts = map(backend.upload, (weights, contrast_counts))
        self._shrinkages = backend.upload(np.resize(criterion.SHRINKAGES, options.subsample_count))
        self.votes: Array = backend.xp.zeros(genes.shape, np.int32)

        padded_gene_count = self._tile_count * self._tile_width
        self.tile_bytes = 4 * padded_gene_count * self._row_count
        self.bytes_per_selection = 4 * (
            padded_gene_count * self._field_count + (self._step_count + 4) * self.member_width
        )
        self._buffers: dict[str, Array] = {}

    def gather_tiles(self, sets: slice) -> None:
        genes, width = self._genes[sets], self._tile_width
        item_count = len(genes) * self._tile_count
        self._tiles = self._get_buffer("tiles", item_count, self._row_count * width)
        self._floors = self._get_buffer("floors", item_count, width)
        arguments = (
            *(self._values[sets], genes, self._rows[sets], self._row_counts[sets]),
            *(self._tiles, self._floors, len(genes), self._tile_count, genes.shape[1]),
            np.float32(criterion.MIN_VARIANCE_FRACTION),
        )
        config = LaunchConfig(self._bucket, item_count, work_per_problem=self._row_count * width)
        self._backend.launch([Launch(tiles.gather_tiles, config, arguments)])

    def select(
        self, sets: slice, part: slice, subsamples: Subsamples, report_progress: ProgressCallback
    ) -> None:
        """Runs the selections of these sets on a part of their subsamples, and adds the votes."""
        backend, xp, width = self._backend, self._backend.xp, self._tile_width
        members, class_bounds = subsamples
        shrinkages = self._shrinkages[part]
        tile_count = self._tile_count
        field_count = self._field_count
        class_counts, contrast_counts = self._class_counts[sets], self._contrast_counts[sets]
        subsample_count, block_count = len(shrinkages), self._block_count
        states = self._get_buffer("states", len(self._tiles), subsample_count * field_count * width)
        summaries = xp.zeros((len(members), PIVOT + 2 * (field_count - CONTRAST)), np.float32)
        directions = xp.empty((self._step_count, *members.shape), np.float32)
        selected_values = xp.empty(members.shape, np.float32)
        best = [xp.empty((len(members), tile_count), dtype) for dtype in (np.float32, np.int32)]

        part_count = divide_up(subsample_count, self._subsamples_per_problem)
        part_size = divide_up(subsample_count, part_count)
        product_slots = TILE_SLOTS * (part_size if block_count > 1 else 1)
        config = LaunchConfig(
            self._bucket,
            problem_count=len(self._tiles) * part_count,
            row_elements=(PRODUCTS + product_slots) * self._bucket.width,
            work_per_problem=part_size * self._row_count // 8,
        )
        sizes = config.problem_count, tile_count, subsample_count, part_count, field_count
        arguments: tuple[object, ...] = (
            *(self._tiles, self._floors, members, class_bounds, class_counts, self._weights[sets]),
            *(contrast_counts, states, *sizes),
        )
        backend.launch([Launch(tiles.initialize_states, config, arguments)])
        member_blocks = self._split_into_blocks(members)
        for step in range(self._step_count):
            direction_blocks = self._split_into_blocks(directions[max(step - 1, 0)])
            arguments = (
                *(self._tiles, member_blocks, direction_blocks, class_bounds, summaries),
                *(contrast_counts, states, *best, *sizes, class_bounds.shape[1] - 1),
                *((block_count, member_blocks.shape[2]) if step else (1, 0)),
            )
            backend.launch([Launch(forward_selection.score_columns, config, arguments)])
            backend.for_each(
                forward_selection.select_columns,
                len(members),
                *(self._tiles, members, class_bounds, class_counts, contrast_counts, shrinkages),
                *(self._forced_slots[sets], *best, states, summaries, directions, selected_values),
                *(self.votes[sets], tile_count, width, subsample_count, field_count),
                *(self._forced_slots.shape[1], step),
            )
            report_progress((step + 1) / self._step_count)

    def _split_into_blocks(self, array: Array) -> Array:
        """(blocks, selections, block size), so that the kernel reads it sequentially."""
        blocks = array.reshape(len(array), self._block_count, -1).transpose(1, 0, 2)
        result: Array = self._backend.xp.ascontiguousarray(blocks)
        return result

    def _get_buffer(self, name: str, row_count: int, length: int) -> Array:
        """The first chunk is the largest, and the others reuse its memory while it is cached."""
        if name not in self._buffers:
            buffer = allocate_aligned(self._backend.xp, (row_count, length), np.float32)
            self._buffers[name] = buffer.reshape(-1)
        return self._buffers[name][: row_count * length].reshape(row_count, length)


def _build_contrast_tables(class_counts: Array) -> tuple[Array, Array]:
    """Each set's weights, float32 (sets, classes, contrasts), and its int32 number of contrasts."""
    distinct_counts, indices = np.unique(class_counts, return_inverse=True)
    contrasts = [criterion.build_contrasts(count) for count in distinct_counts.tolist()]
    contrast_counts = np.array([weights.shape[1] for weights in contrasts], np.int32)
    return stack_padded(contrasts, np.float32)[indices], contrast_counts[indices]

"""Fits the classifier on each training set of a batch, and predicts its held-out samples."""

from collections.abc import Sequence
from typing import TypedDict

import numpy as np

from gpusel.compute.masks import pack_index_lists, pack_masks
from gpusel.compute.padding import pad_index_lists
from gpusel.compute.progress import ProgressCallback, scale_progress
from gpusel.datasets.folds import FoldBatch
from gpusel.preprocessing.preprocessor import PreprocessorState
from gpusel.preprocessing.scaler import ScaledValues
from gpusel.scoring.batch_scorer import BatchScorer
from gpusel.screening.filters import score_genes
from gpusel.screening.gene_screening import rank_genes
from gpusel.selection.pipeline import SelectionPipeline
from gpusel_kernels.intrinsics import Array

MAX_CURVE_SIZE = 20
"""The largest panel size in the curve of accuracy by size."""


class FoldPredictions(TypedDict):
    """One outer split's panel, and the labels that it and each baseline give the held-out samples.

    `decisions` is (class pairs, samples). `by_size` is for the panel's best 1, 2, 3 ... genes, and
    `by_variant` for the best panel at each size and theta.
    """

    genes: list[int]
    labels: list[int]
    decisions: list[list[float]]
    baselines: dict[str, list[int]]
    by_size: list[list[int]]
    by_variant: list[list[int]]


def predict_held_out(
    pipeline: SelectionPipeline, state: PreprocessorState, panels: Sequence[list[int]]
) -> list[list[int]]:
    """The labels that each set's panel gives its held-out samples."""
    gene_indices, backend = pad_index_lists(panels), state.backend
    scaled = state.transform(gene_indices, pipeline.value_dtype, with_held_out=True)
    scorer = _build_outer_scorer(pipeline, state, scaled, gene_indices)
    masks = backend.upload(pack_masks(gene_indices >= 0)[:, None])
    labels = backend.download(scorer.predict_out_of_fold(masks).compute_labels())[:, 0].tolist()
    return [row[:count] for row, count in zip(labels, _count_held_out(state), strict=True)]


def compare_with_baselines(
    pipeline: SelectionPipeline,
    state: PreprocessorState,
    panel_lists: Sequence[list[list[int]]],
    report_progress: ProgressCallback,
) -> list[FoldPredictions]:
    """Each of `panel_lists` holds a set's panel, and then the panel of each variant."""
    backend = state.backend
    outcome = pipeline.data.outcome
    (set_count, gene_count) = state.genes.shape
    panels = [panel for panel, *_ in panel_lists]
    orders = order_panel_genes(pipeline, state, panels, scale_progress(report_progress, 0, 0.3))
    scaled = state.transform_all(pipeline.value_dtype, with_held_out=True)
    labels = state.training_sets.training_outcomes
    scores = score_genes(outcome.screening_statistic, scaled.values, labels, backend)
    ranking = backend.download(
        rank_genes(state.genes, scores, backend.xp)[:, : max(map(len, panels))]
    )
    report_progress(0.5)

    size_count, variant_count = max(map(len, orders)), len(panel_lists[0]) - 1
    subsets = [
        subset
        for (panel, *variants), ranked_genes, order in zip(
            panel_lists, ranking.tolist(), orders, strict=True
        )
        for subset in (
            *(panel, ranked_genes[: len(panel)], [], *variants),
            *(order[:size] for size in range(1, size_count + 1)),
        )
    ]
    masks = pack_index_lists(subsets, gene_count).reshape(set_count, len(subsets) // set_count, -1)
    masks[:, 2] = pack_masks(backend.download(state.genes) >= 0)
    all_genes = np.broadcast_to(np.arange(gene_count), state.genes.shape)
    scorer = _build_outer_scorer(pipeline, state, scaled, all_genes)
    out_of_fold = scorer.predict_out_of_fold(backend.upload(masks))
    predicted, decisions = map(
        backend.download, (out_of_fold.compute_labels(), out_of_fold.decisions[:, 0])
    )
    report_progress(1.0)

    predictions = []
    majority_labels = outcome.predict_constant(labels).tolist()
    for index, count in enumerate(_count_held_out(state)):
        by_panel, by_filter, by_all_genes, *by_other_subsets = predicted[index, :, :count].tolist()
        baselines = {
            "majority": [majority_labels[index]] * count,
            "f_test": by_filter,
            "all_genes": by_all_genes,
        }
        predictions.append(
            FoldPredictions(
                genes=panels[index],
                labels=by_panel,
                decisions=decisions[index, :, :count].tolist(),
                baselines=baselines,
                by_size=by_other_subsets[variant_count:][: len(orders[index])],
                by_variant=by_other_subsets[:variant_count],
            )
        )
    return predictions


def order_panel_genes(
    pipeline: SelectionPipeline,
    state: PreprocessorState,
    panels: Sequence[list[int]],
    report_progress: ProgressCallback,
) -> list[list[int]]:
    """Each panel's first MAX_CURVE_SIZE genes in a forward selection by loss on its inner folds."""
    gene_indices, backend = pad_index_lists(panels), state.backend
    scorer = pipeline.build_scorer(pipeline.build_inner_problems(state, gene_indices), backend)
    xp, (set_count, slot_count) = backend.xp, gene_indices.shape
    single_masks = backend.upload(pack_masks(np.eye(slot_count, dtype=bool)))
    is_available, set_indices = backend.upload(gene_indices >= 0), xp.arange(set_count)
    selected_masks, slots = xp.zeros((set_count, single_masks.shape[1]), np.uint64), []
    step_count = min(slot_count, MAX_CURVE_SIZE)
    for step in range(step_count):
        masks = selected_masks[:, None] | single_masks
        losses = scorer.score(masks, is_available, pipeline.data.outcome.loss_metric)
        slots.append(xp.where(is_available, losses, np.inf).argmin(axis=1))
        selected_masks |= single_masks[slots[-1]]
        is_available[set_indices, slots[-1]] = False
        report_progress((step + 1) / step_count)
    orders = np.take_along_axis(gene_indices, backend.download(xp.stack(tuple(slots))).T, axis=1)
    return [order[: len(panel)] for order, panel in zip(orders.tolist(), panels, strict=True)]


def _count_held_out(state: PreprocessorState) -> list[int]:
    counts: list[int] = (~state.training_sets.row_masks).sum(axis=1).tolist()
    return counts


def _build_outer_scorer(
    pipeline: SelectionPipeline, state: PreprocessorState, scaled: ScaledValues, gene_indices: Array
) -> BatchScorer:
    """Each problem has one fold. The held-out labels are unknown here, so class 0 replaces them."""
    training_sets = state.training_sets
    labels = np.take_along_axis(training_sets.outcomes, training_sets.rows, axis=1)
    is_training = np.arange(labels.shape[1]) < training_sets.row_counts[:, None]
    folds = FoldBatch.from_assignments(is_training.astype(int), np.ones(len(labels), int))
    problems = pipeline.build_problems(scaled, gene_indices, labels * is_training, folds)
    return pipeline.build_scorer(problems, state.backend)

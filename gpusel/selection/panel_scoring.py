"""Cross-validates one given panel, with the preprocessing and folds of a search."""

from collections.abc import Sequence

import numpy as np

from gpusel.compute.devices import Device
from gpusel.compute.masks import pack_masks
from gpusel.config.settings import Settings
from gpusel.datasets.folds import Split
from gpusel.datasets.splits import make_splits
from gpusel.errors import InputError
from gpusel.models.problems import ProblemBatch, get_value_dtype
from gpusel.preprocessing.panel_scaling import PanelScaling
from gpusel.scoring.batch_scorer import BatchScorer
from gpusel.selection.input_checks import check_genes
from gpusel.selection.selection_data import SelectionData
from gpusel_kernels.intrinsics import Array


def preprocess_and_split(
    data: SelectionData, gene_indices: Array, settings: Settings
) -> tuple[Array, list[Split]]:
    """These genes' scaled values (samples, genes) on the host, and the folds of a search."""
    outcome = data.outcome
    validation = settings.validation
    values = data.read_transformed(gene_indices)
    _, scaled = PanelScaling.fit_transform(values, settings.preprocessing.scaling)
    labels, class_names = outcome.values, outcome.class_names
    return scaled.T, make_splits(
        validation.folds, class_names, labels, data.groups, validation.seed
    )


def compute_panel_metrics(
    data: SelectionData, genes: Sequence[str], settings: Settings, device: Device
) -> dict[str, float]:
    if not genes:
        raise InputError("The panel names no gene.")
    gene_indices = data.dataset.get_sorted_gene_indices(genes)
    check_genes(data, gene_indices, gene_indices)
    values, splits = preprocess_and_split(data, gene_indices, settings)
    backend, engine = device.get_backend(device.threads), settings.compute.engine
    problems = ProblemBatch.from_host(
        *([values], [data.outcome.values], [splits], data.outcome.class_names, backend),
        dtype=get_value_dtype(settings.model, engine),
        gene_indices=[gene_indices],
        gene_names=data.dataset.genes,
    )
    seed = settings.validation.seed
    scorer = BatchScorer(problems, settings.model, backend, engine=engine, seed=seed)
    masks = backend.upload(pack_masks(np.ones((1, len(gene_indices)), bool)))
    return {key: float(scores[0]) for key, scores in scorer.compute_all_metrics(masks).items()}

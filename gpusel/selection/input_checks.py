"""Rejects data that cannot be preprocessed, and emits notices of preprocessing's adjustments.

These run once on all samples, on the host, before a device is chosen. No training set uses their
results.
"""

import numpy as np

from gpusel.errors import InputError, emit_notice, format_count, format_names
from gpusel.preprocessing.depth import detect_depth_differences
from gpusel.preprocessing.scaler import list_gene_blocks
from gpusel.selection.selection_data import SelectionData
from gpusel_kernels.backends.numpy import NumpyBackend
from gpusel_kernels.intrinsics import Array


def count_usable_genes(data: SelectionData) -> int:
    """Checks the candidates, and counts those that a search on all samples can use."""
    gene_indices = data.candidate_indices
    is_low = data.preprocessor.find_low_count_genes(
        data.stack_all_samples(), data.transform, NumpyBackend()
    )
    if is_low is not None:
        emit_notice(
            "Library sizes differ between the classes, so check for a batch effect. Excluded "
            f"{format_count(int(is_low.sum()), 'gene')} with counts too low to compare across them."
        )
        gene_indices = gene_indices[~is_low[0, gene_indices]]
    return len(check_genes(data, gene_indices, data.forced_indices))


def check_genes(data: SelectionData, gene_indices: Array, required_indices: Array) -> Array:
    """Returns those of `gene_indices` that vary, which must include `required_indices`."""
    missing_counts = _count_missing_values(data)
    _check_transform(data)
    is_varying = np.empty(len(gene_indices), bool)
    for block in list_gene_blocks(data.dataset.sample_count, len(gene_indices), NumpyBackend()):
        values = data.read_transformed(gene_indices[block])
        is_varying[block] = np.fmax.reduce(values, axis=1) > np.fmin.reduce(values, axis=1)
    varying_indices, dropped_indices = gene_indices[is_varying], gene_indices[~is_varying]
    if names := data.get_gene_names(np.setdiff1d(required_indices, varying_indices)):
        raise InputError(f"A constant or empty gene cannot be in a panel: {format_names(names)}.")
    if not is_varying.any():
        raise InputError("No candidate gene remains: every gene is constant, empty or excluded.")
    if names := data.get_gene_names(dropped_indices):
        count = format_count(len(names), "constant or empty gene")
        emit_notice(f"Dropped {count}: {format_names(names, 3)}.")
    if cell_count := int(missing_counts[varying_indices].sum()):
        emit_notice(f"Imputed {format_count(cell_count, 'missing value')} with the gene's median.")
    result: Array = varying_indices
    return result


def _count_missing_values(data: SelectionData) -> Array:
    """For each gene. A sample that has no value at all is rejected."""
    dataset = data.dataset
    counts, is_empty = np.zeros(dataset.gene_count, int), np.ones(dataset.sample_count, bool)
    for block in list_gene_blocks(dataset.sample_count, dataset.gene_count, NumpyBackend()):
        is_missing = np.isnan(dataset.read_gene_block(block))
        is_empty &= is_missing.all(axis=1)
        if is_missing.any():
            counts[block] = is_missing.sum(axis=0)
    if names := [dataset.samples[row] for row in np.flatnonzero(is_empty)]:
        raise InputError(
            f"These samples have no values at all: {format_names(names)}. Remove them."
        )
    return counts


def _check_transform(data: SelectionData) -> None:
    libraries, all_samples = data.preprocessor.libraries, data.stack_all_samples()
    if data.transform == "log-cpm":
        libraries.check_counts(data.dataset.samples)
        if data.preprocessor.settings.transform == "auto":
            emit_notice(
                f"The values look like counts, in libraries of {libraries.sizes.min():,.0f} to "
                f"{libraries.sizes.max():,.0f}, so they were converted to log counts per million. "
                "`transform='none'` keeps them."
            )
    elif (
        libraries.detect_intensities(all_samples.row_masks)[0]
        and detect_depth_differences(libraries.sizes, all_samples.outcomes)[0]
    ):
        emit_notice(
            "The samples' totals differ between the classes, which confounds every gene. If the "
            "cause is sequencing depth or array intensity, pass `transform='log-cpm'`."
        )

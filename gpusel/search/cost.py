"""Estimates a search's memory, and the one-core CPU time of its subset evaluations.

Preprocessing and screening are not included. The time coefficients are fitted to the measurements
in docs/performance.md, and match them to a factor of about two.
"""

from gpusel.config.settings import Settings, StudySettings
from gpusel.scoring.batch_scorer import estimate_bytes_per_subset
from gpusel.search import ALGORITHMS
from gpusel.search.base import SearchShape

MICROSECOND = 1e-6
MAX_PRIMAL_SIZE = 40
"""Larger subsets cost about as much as in the dual solver."""


def estimate_evaluation_seconds(
    sample_count: int, class_count: int, fold_count: int, subset_size: int, settings: Settings
) -> float:
    """One-core seconds to cross-validate one subset of `subset_size` genes."""
    model, is_native = settings.model, settings.compute.engine == "native"
    if model.kind == "elm":
        # The folds share one hidden layer. A single gene needs an SVD for each fold.
        slowdown = 60 if not is_native else 16 if subset_size == 1 else 1
        relative_width = (model.hidden or 20) / 20
        per_sample = 0.05 * relative_width * (slowdown * relative_width + subset_size / 50)
        return MICROSECOND * sample_count * per_sample
    fit_count = fold_count * class_count * (class_count - 1) / 2
    row_count = 2 * sample_count / class_count  # of one pair of classes
    gram_matrix = 5e-6 * sample_count**2 * subset_size
    if not is_native:
        return MICROSECOND * (fit_count * (1000 + 0.01 * row_count**2) + fold_count * gram_matrix)
    if model.kernel == "linear" and subset_size <= MAX_PRIMAL_SIZE:
        per_row = 0.007 + 0.002 * subset_size + 0.0001 * subset_size**2
        return MICROSECOND * fit_count * row_count * per_row
    return MICROSECOND * (fit_count * row_count * (0.15 + 0.0008 * row_count) + gram_matrix)


def estimate_search_seconds(shape: SearchShape, settings: Settings) -> float:
    """One-core seconds of one search's subset evaluations."""
    algorithm = ALGORITHMS[settings.search.method]
    evaluation_count = algorithm.count_proposals(shape, settings) * algorithm.evaluated_fraction
    effective_size = algorithm.effective_size or shape.gene_count // 2
    subset_size = min(max(effective_size, shape.min_size), shape.max_size)
    return evaluation_count * estimate_evaluation_seconds(
        shape.sample_count, shape.class_count, shape.fold_count, subset_size, settings
    )


def estimate_search_bytes(shape: SearchShape, settings: Settings) -> int:
    """The memory of one search, apart from its expression matrix."""
    table_bytes = ALGORITHMS[settings.search.method].estimate_table_bytes(shape, settings)
    subset_bytes = estimate_bytes_per_subset(
        shape.sample_count, shape.class_count, shape.gene_count
    )
    return table_bytes + settings.swarm.particles * int(subset_bytes)


def estimate_study_seconds(training_seconds: float, study: StudySettings) -> float:
    """One-core seconds of a study whose searches on all samples take `training_seconds`."""
    training_fraction = 1 - 1 / study.outer_folds if study.outer_folds else 0
    return training_seconds * (1 + (study.training_set_count - 1) * training_fraction)

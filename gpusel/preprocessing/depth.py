"""Filters low-count genes if the library size is confounded with the class.

Counts per million remove the library size from a gene's mean, but not from its zeros: a low-count
gene is 0 in small libraries and above 0 in large ones, and would separate such classes.

`labels` is (sets, samples), with HIDDEN for held-out samples.
"""

import numpy as np

from gpusel.preprocessing.scaler import list_gene_blocks
from gpusel.preprocessing.transforms import MIN_LIBRARY_GENE_COUNT
from gpusel_kernels.backends import Backend
from gpusel_kernels.intrinsics import Array

MIN_EXPECTED_COUNT = 10
SIGNIFICANCE = 0.01
MIN_VARIANCE = 1e-100


def detect_depth_differences(library_sizes: Array, labels: Array) -> Array:
    """bool (sets,): whether an F-test finds the log library sizes to differ between the classes."""
    from scipy.special import fdtrc

    one_hot = _encode_one_hot(labels)
    is_training, class_sizes = labels >= 0, one_hot.sum(axis=2)
    class_counts, sample_counts = np.count_nonzero(class_sizes, axis=1), class_sizes.sum(axis=1)
    logs = np.log(np.where(library_sizes > 0, library_sizes, 1))
    logs = logs - logs[is_training.argmax(axis=1), None]  # equal sizes then give exact zeros
    means = (one_hot * logs[:, None]).sum(axis=2) / np.maximum(class_sizes, 1)
    mean = (is_training * logs).sum(axis=1) / sample_counts
    between = (class_sizes * (means - mean[:, None]) ** 2).sum(axis=1)
    within = (is_training * (logs - np.take_along_axis(means, labels, axis=1)) ** 2).sum(axis=1)
    within_dof = np.maximum(sample_counts - class_counts, 1)
    ratio = between / np.maximum(within, 1e-12 * between + MIN_VARIANCE)
    statistic = ratio * within_dof / np.maximum(class_counts - 1, 1)
    has_difference: Array = (
        fdtrc(class_counts - 1, sample_counts - class_counts, statistic) < SIGNIFICANCE
    )
    return has_difference & ~(is_training & (library_sizes <= 0)).any(axis=1)


def find_low_count_genes(
    counts: Array, candidate_mask: Array, library_sizes: Array, labels: Array, backend: Backend
) -> Array:
    """Genes with an expected count below MIN_EXPECTED_COUNT in the class of minimum library size.

    Genes whose class means differ are exempt. That test allows each class at least Poisson's
    variance, with Bonferroni's correction. `counts` (samples, genes) and the result, bool
    (sets, genes), are on the device.
    """
    from scipy.special import chdtri

    xp, one_hot = backend.xp, _encode_one_hot(labels)
    class_sizes = one_hot.sum(axis=2)
    inverse_sizes = 1 / np.where(library_sizes > 0, library_sizes, 1)
    averages = one_hot / np.maximum(class_sizes, 1)[:, :, None]
    degrees_of_freedom = np.count_nonzero(class_sizes, axis=1) - 1
    critical_values = chdtri(degrees_of_freedom, SIGNIFICANCE / candidate_mask.sum())
    min_depths = _compute_class_medians(library_sizes, one_hot).min(axis=1)
    mean_inverses = (averages * inverse_sizes).sum(axis=2)
    averages, inverse_sizes = backend.upload(averages), backend.upload(inverse_sizes[:, None])
    sizes, mean_inverses, critical_values, min_depths = (
        backend.upload(array[..., None].astype(float))
        for array in (class_sizes, mean_inverses, critical_values, min_depths)
    )

    mean_fractions = xp.empty((len(labels), counts.shape[1]), np.float64)
    is_low = xp.empty(mean_fractions.shape, bool)
    cells_per_gene = max(len(counts), class_sizes.size)
    for block in list_gene_blocks(cells_per_gene, counts.shape[1], backend):
        fractions = xp.nan_to_num(counts[:, block] * inverse_sizes)
        means = averages @ fractions
        mean = (sizes * means).sum(axis=1) / sizes.sum(axis=1)
        variances = averages @ (fractions * fractions) - means * means
        weights = sizes / xp.maximum(
            xp.maximum(variances, mean[:, None] * mean_inverses), MIN_VARIANCE
        )
        deviations = means - ((weights * means).sum(axis=1) / weights.sum(axis=1))[:, None]
        means_differ = (weights * deviations * deviations).sum(axis=1) >= critical_values
        mean_fractions[:, block] = mean
        is_low[:, block] = (mean * min_depths < MIN_EXPECTED_COUNT) & ~means_differ
    priorities = xp.where(backend.upload(candidate_mask), -mean_fractions, np.inf)
    top_genes = xp.argsort(priorities, axis=1, kind="stable")[:, :MIN_LIBRARY_GENE_COUNT]
    is_low[xp.arange(len(labels))[:, None], top_genes] = False
    result: Array = is_low
    return result


def _encode_one_hot(labels: Array) -> Array:
    """bool (sets, classes, samples)."""
    one_hot: Array = labels[:, None] == np.arange(labels.max() + 1)[:, None]
    return one_hot


def _compute_class_medians(values: Array, one_hot: Array) -> Array:
    """(sets, classes), infinite for an absent class."""
    ascending, sizes = np.sort(np.where(one_hot, values, np.inf)), one_hot.sum(axis=2)
    middle = np.stack([(sizes - 1) // 2, sizes // 2], axis=2)
    medians: Array = np.take_along_axis(ascending, middle, axis=2).mean(axis=2)
    return medians

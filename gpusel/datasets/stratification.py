"""Stratified folds for many label vectors at once, exactly as scikit-learn draws them for one.

Arrays are (sets, rows), padded with HIDDEN. A *unit* is a group of rows, or else a single row.
"""

import numpy as np

from gpusel.datasets.outcomes import HIDDEN, count_labels
from gpusel_kernels.intrinsics import Array


def renumber_groups(groups: Array) -> Array:
    """Renumbers each set's groups from 0, in the same order."""
    is_present = count_labels(groups, int(groups.max()) + 1) > 0
    numbers = np.take_along_axis(is_present.cumsum(axis=1) - 1, groups, axis=1)
    return np.where(groups == HIDDEN, HIDDEN, numbers)


def count_rows_by_unit(strata: Array, units: Array, stratum_count: int) -> Array:
    """(sets, units, strata)."""
    cells = np.where(strata == HIDDEN, HIDDEN, units * stratum_count + strata)
    counts = count_labels(cells, (int(units.max()) + 1) * stratum_count)
    return counts.reshape(len(strata), -1, stratum_count)


def count_units(strata: Array, groups: Array | None, stratum_count: int) -> Array:
    """(sets, strata): the units that have rows in each stratum."""
    if groups is None:
        return count_labels(strata, stratum_count)
    counts: Array = np.count_nonzero(count_rows_by_unit(strata, groups, stratum_count), axis=1)
    return counts


def assign_folds(
    strata: Array, groups: Array | None, fold_counts: Array, seeds: Array, repeat_count: int = 1
) -> Array:
    """(sets, repeats, rows): the fold that holds each row out.

    Without `groups` these are the folds of `RepeatedStratifiedKFold`, and with them those of
    `StratifiedGroupKFold` on shuffled groups, which may leave a fold empty.
    """
    if groups is None:
        folds = _assign_rows(strata, fold_counts, seeds, repeat_count)
    else:
        folds = _assign_groups(strata, renumber_groups(groups), fold_counts, seeds, repeat_count)
    return np.where(strata[:, None] == HIDDEN, HIDDEN, folds)


def _assign_rows(strata: Array, fold_counts: Array, seeds: Array, repeat_count: int) -> Array:
    """The folds depend only on the seed and on the strata's sizes in order of first appearance."""
    (set_count, row_count), stratum_count = strata.shape, int(strata.max()) + 1
    first_rows = np.full((set_count, stratum_count + 1), row_count)
    np.minimum.at(first_rows, (np.arange(set_count)[:, None], strata), np.arange(row_count))
    first_rows[:, HIDDEN] = row_count
    stratum_order = np.argsort(first_rows[:, :-1], axis=1, kind="stable")
    sizes = np.take_along_axis(count_labels(strata, stratum_count), stratum_order, axis=1)
    keys, key_indices = _find_distinct_rows(np.column_stack([seeds, fold_counts, sizes]))

    sequences, rng = np.zeros((len(keys), repeat_count, row_count), int), np.random.RandomState()
    for repeats, (seed, fold_count, *key_sizes) in zip(sequences, keys.tolist(), strict=True):
        rng.seed(seed)
        for sequence in repeats:
            start = 0
            for size in key_sizes:
                sequence[start : start + size] = np.sort(
                    np.arange(start, start + size) % fold_count
                )
                rng.shuffle(sequence[start : start + size])
                start += size
    row_order = np.argsort(np.take_along_axis(first_rows, strata, axis=1), axis=1, kind="stable")
    folds = np.empty((set_count, repeat_count, row_count), int)
    np.put_along_axis(folds, row_order[:, None], sequences[key_indices], axis=2)
    return folds


def _assign_groups(
    strata: Array, units: Array, fold_counts: Array, seeds: Array, repeat_count: int
) -> Array:
    unit_counts = units.max(axis=1) + 1
    keys, key_indices = _find_distinct_rows(np.column_stack([seeds, unit_counts]))
    orders = np.tile(np.arange(unit_counts.max()), (len(keys), repeat_count, 1))
    rng = np.random.RandomState()
    for repeats, (seed, unit_count) in zip(orders, keys.tolist(), strict=True):
        rng.seed(seed)
        for order in repeats:
            order[:unit_count] = rng.permutation(unit_count)
    orders = orders[key_indices]

    counts = count_rows_by_unit(strata, units, int(strata.max()) + 1)
    shuffled_counts = counts[np.arange(len(counts))[:, None, None], orders]
    shuffled_folds = np.empty(orders.shape, int)
    shapes, shape_indices = _find_distinct_rows(np.column_stack([fold_counts, counts.any(axis=1)]))
    for index, (fold_count, *is_present) in enumerate(shapes.tolist()):
        members = shuffled_counts[shape_indices == index].compress(is_present, axis=-1)
        member_folds = _balance_folds(members.reshape(-1, *members.shape[2:]), fold_count)
        shuffled_folds[shape_indices == index] = member_folds.reshape(members.shape[:3])
    unit_folds = np.empty_like(shuffled_folds)
    np.put_along_axis(unit_folds, orders, shuffled_folds, axis=2)
    return np.take_along_axis(unit_folds, units[:, None], axis=2)


def _balance_folds(counts: Array, fold_count: int) -> Array:
    """Each group's fold, for `counts` (draws, groups, strata).

    Groups are assigned by descending standard deviation of their counts. Each goes to the fold that
    minimises the spread of the strata, with ties to the smallest fold. The arithmetic is in
    scikit-learn's order, since rounding decides some ties.
    """
    draws, totals = np.arange(len(counts)), counts.sum(axis=1).T
    priorities = np.where(counts.any(axis=2), -counts.std(axis=2), np.inf)
    fold_totals, folds = np.zeros((fold_count, *totals.shape)), np.empty(counts.shape[:2], int)
    for groups in np.argsort(priorities, axis=1, kind="stable").T:
        group_counts, best_fold = counts[draws, groups].T, np.zeros(len(counts), int)
        min_spread, min_size = np.full((2, len(counts)), np.inf)
        for fold in range(fold_count):
            fold_totals[fold] += group_counts
            spread = np.ascontiguousarray((fold_totals / totals).std(axis=0).T).mean(axis=1)
            fold_totals[fold] -= group_counts
            size = fold_totals[fold].sum(axis=0)
            is_tie = spread - min_spread <= 1e-8 + 1e-5 * min_spread
            is_better = (spread < min_spread) | (is_tie & (size < min_size))
            best_fold[is_better] = fold
            min_spread[is_better], min_size[is_better] = spread[is_better], size[is_better]
        fold_totals[best_fold, :, draws] += group_counts.T
        folds[draws, groups] = best_fold
    return folds


def _find_distinct_rows(matrix: Array) -> tuple[Array, Array]:
    """The distinct rows, and each row's index among them."""
    distinct, indices = np.unique(matrix, axis=0, return_inverse=True)
    return distinct, indices.ravel()

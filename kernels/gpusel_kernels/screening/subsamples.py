"""Lists the rows of stratified subsamples. A *unit* is a group of rows, or else a single row."""

from gpusel_kernels.intrinsics import Array, get_item, get_worker_index, set_item


def list_members(
    worker: int,
    worker_count: int,
    selection_count: int,
    unit_orders: Array,
    unit_ranks: Array,
    table_indices: Array,
    unit_counts: Array,
    unit_strata: Array,
    quotas: Array,
    row_units: Array,
    set_class_bounds: Array,
    cutoffs: Array,
    members: Array,
    class_bounds: Array,
    subsample_count: int,
    class_count: int,
) -> None:
    """A subsample takes each stratum's first `quotas` units, in a random order of its own.

    `unit_orders` (tables, subsamples, units) and its inverse `unit_ranks` have a table for each
    number of units. Rows are numbered in class order. `members` gets a subsample's rows, ascending,
    and needs one spare entry. `class_bounds` gets the index there of each class.
    """
    for selection in range(get_worker_index(worker), selection_count, worker_count):
        index, subsample = selection // subsample_count, selection % subsample_count
        order = unit_orders[table_indices[index], subsample]
        ranks = unit_ranks[table_indices[index], subsample]
        strata, quota, units = unit_strata[index], quotas[index], row_units[index]
        cutoff, bounds, out = cutoffs[selection], class_bounds[selection], members[selection]
        for label in range(class_count):
            set_item(bounds, label, get_item(quota, label))  # counts down, until it is overwritten
        for rank in range(unit_counts[index]):
            stratum = get_item(strata, get_item(order, rank))
            remaining = get_item(bounds, stratum)
            set_item(cutoff, stratum, rank if remaining > 0 else get_item(cutoff, stratum))
            set_item(bounds, stratum, remaining - 1)

        count = 0
        for label in range(class_count):
            set_item(bounds, label, count)
            for row in range(set_class_bounds[index, label], set_class_bounds[index, label + 1]):
                unit = get_item(units, row)
                set_item(out, count, row)  # kept only if the count rises, which needs no branch
                is_member = get_item(ranks, unit) <= get_item(cutoff, get_item(strata, unit))
                count += 1 if is_member else 0
        set_item(bounds, class_count, count)

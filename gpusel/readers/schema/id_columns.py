"""Finds the column that names a table's rows, which are genes or samples."""

import numpy as np

from gpusel.errors import InputError, format_names
from gpusel.readers.name_patterns import (
    DESCRIPTION,
    GENE_ANNOTATION,
    UNNAMED,
    find_name_indices,
    is_sample_metadata_name,
    rank_sample_id_name,
)
from gpusel.readers.request import ReadRequest
from gpusel.readers.sample_ids import normalize_sample_id
from gpusel.readers.table import Table


def find_gene_id_column(table: Table, request: ReadRequest, text_columns: list[int]) -> int | None:
    if request.options.id_column is not None:
        return _get_requested_column(table, request.options.id_column)
    first_column, candidates = table.first_nonempty_column, {*table.id_columns, *text_columns[:2]}
    if (
        first_column in text_columns
        or is_index_column(table, first_column)
        or (not candidates and _has_numeric_ids(table, first_column))
    ):
        candidates.add(first_column)

    def rank_column(column: int) -> tuple[int, bool, bool]:
        cells = table.get_column(column) if request.known_genes else ()
        name = table.header[column]
        is_annotation = DESCRIPTION.fullmatch(name) or GENE_ANNOTATION.fullmatch(name)
        is_row_number = (
            is_index_column(table, column) and (np.diff(table.values[:, column]) == 1).all()
        )
        return (
            len(request.known_genes.intersection(cells)),
            not (is_annotation or is_row_number),
            column in table.id_columns or (column == first_column and column in text_columns),
        )

    return max(sorted(candidates), key=rank_column, default=None)


def find_sample_id_column(
    table: Table,
    request: ReadRequest,
    text_columns: list[int],
    label_columns: set[int],
    *,
    allow_numeric_ids: bool,
) -> int | None:
    """`label_columns` contain the labels and groups, so they are not candidates."""
    if request.options.id_column is not None:
        return _get_requested_column(table, request.options.id_column)
    header, first_column = table.header, table.first_nonempty_column
    candidates = [
        column
        for column in sorted({first_column, *text_columns, *table.id_columns} - label_columns)
        if header[column] not in request.known_genes
    ]

    def rank_column(column: int) -> float:
        if not UNNAMED.fullmatch(header[column]):
            return rank_sample_id_name(header[column])
        # R's row names are unique, unlike patient ids (rank 2). Row numbers rank lowest.
        return 2.5 if column in text_columns else is_index_column(table, column)

    if max(map(rank_column, candidates), default=0) > 0:
        return max(candidates, key=rank_column)
    candidates = [column for column in candidates if not is_sample_metadata_name(header[column])]
    for column in candidates:
        if column in text_columns and _has_text_ids(table, column):
            return column
    if first_column not in candidates or first_column in text_columns or not allow_numeric_ids:
        return None
    ids = set(map(normalize_sample_id, table.get_column(first_column)))
    sheet_id_sets = request.sheet.candidate_id_sets if request.sheet else []
    matches_sheet = any(len(ids & sheet_ids) > 1 for sheet_ids in sheet_id_sets)
    return first_column if matches_sheet or _has_numeric_ids(table, first_column) else None


def is_index_column(table: Table, column: int) -> bool:
    """Whether this is an unnamed column of row numbers, as pandas and R write."""
    return bool(UNNAMED.fullmatch(table.header[column])) and _has_unique_integers(table, column)


def _get_requested_column(table: Table, name: str) -> int | None:
    if indices := find_name_indices(table.header, name):
        return indices[0]
    if name.casefold() == "none":
        return None
    raise InputError(
        f"{table.source} has no column {name!r} for `id_column`. "
        f"It has {format_names(table.header)}."
    )


def _has_text_ids(table: Table, column: int) -> bool:
    unique_count = len(set(table.get_column(column)))
    if column == table.first_nonempty_column and unique_count > max(2, 0.7 * table.row_count):
        return True  # a few duplicates in the first column are an error to report, not classes
    return unique_count == table.row_count


def _has_numeric_ids(table: Table, column: int) -> bool:
    """Raises for unique integers that increase, or that precede fractional values."""
    if not (name := table.header[column]):
        return True
    if table.row_count > 1 and _has_unique_integers(table, column):
        other_values = table.values[:20, column + 1 :]
        has_fractions = (other_values != np.rint(other_values))[~np.isnan(other_values)].any()
        if has_fractions or (np.diff(table.values[:, column]) > 0).all():
            raise InputError(
                f"{table.source}: the first column, {name!r}, could contain ids or expression "
                f"values. Specify which with `id_column={name!r}` or `id_column='none'`."
            )
    return False


def _has_unique_integers(table: Table, column: int) -> bool:
    values = table.values[:, column]
    return bool((values == np.rint(values)).all()) and len(np.unique(values)) == len(values)

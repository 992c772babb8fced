"""Infers which rows and columns of a table are annotations, and which are expression values."""

from collections.abc import Iterable, Sequence

import numpy as np

from gpusel.config.read_options import matches_any_pattern
from gpusel.readers.name_patterns import (
    find_description_name,
    find_name_indices,
    is_gene_metadata_name,
    is_sample_metadata_name,
)
from gpusel.readers.request import ReadRequest
from gpusel.readers.schema.id_columns import (
    find_gene_id_column,
    find_sample_id_column,
    is_index_column,
)
from gpusel.readers.schema.orientation import has_genes_in_rows
from gpusel.readers.schema.table_schema import TableSchema
from gpusel.readers.table import MISSING, NUMBER, TEXT, Table, make_index
from gpusel_kernels.intrinsics import Array

MIN_TEXT_FRACTION = 0.8
"""Up to this fraction, the text cells of a row or column are invalid expression values."""


def infer_schema(table: Table, request: ReadRequest) -> TableSchema:
    text_columns = _find_text_columns(table)
    if has_genes_in_rows(table, request, text_columns):
        return _infer_gene_rows_schema(table, request, text_columns)
    return infer_sample_rows_schema(table, request, text_columns)


def infer_sample_rows_schema(
    table: Table, request: ReadRequest, text_columns: list[int], *, has_declared_types: bool = False
) -> TableSchema:
    """Infers the schema of a table with samples in rows.

    With `has_declared_types`, `text_columns` are categorical, and the values of a numeric column
    never make it the id column.
    """
    label_columns = _find_label_indices(table.header, table.values.T, request)
    id_column = find_sample_id_column(
        table, request, text_columns, label_columns, allow_numeric_ids=not has_declared_types
    )
    metadata_columns = {
        *text_columns,
        *label_columns,
        *_find_sample_metadata(table.header, request),
    }
    value_columns, excluded_columns = _partition_columns(
        table, request, id_column, metadata_columns, label_columns
    )
    cell_types = table.cell_types[:, make_index(value_columns)]
    subheader_rows = {  # units, or a second header
        row
        for row in _find_text_rows(cell_types)
        if len(value_columns) > 1 and NUMBER not in cell_types[row]
    }
    annotation_columns = sorted({*excluded_columns, *label_columns})
    return TableSchema(
        genes_in_rows=False,
        value_rows=[row for row in range(table.row_count) if row not in subheader_rows],
        value_columns=value_columns,
        id_column=id_column,
        annotation_names={column: table.header[column] for column in annotation_columns},
        categorical_indices=set(text_columns) if has_declared_types else (),
        excluded_names=[
            *(table.header[column] for column in excluded_columns),
            *map(table.format_row_location, sorted(subheader_rows)),
        ],
    )


def find_description_column(table: Table, columns: Iterable[int]) -> int | None:
    """Returns the one of `columns` with gene descriptions, or else with gene symbols."""
    column_by_name = {table.header[column]: column for column in columns}
    name = find_description_name(column_by_name)
    return None if name is None else column_by_name[name]


def _infer_gene_rows_schema(
    table: Table, request: ReadRequest, text_columns: list[int]
) -> TableSchema:
    header, sheet = table.header, request.sheet
    id_column = find_gene_id_column(table, request, text_columns)
    metadata_columns = {column for column, name in enumerate(header) if is_gene_metadata_name(name)}
    metadata_columns.update(text_columns)
    metadata_columns -= {
        column for column in metadata_columns if sheet and sheet.has_sample(header[column])
    }
    value_columns, excluded_columns = _partition_columns(
        table, request, id_column, metadata_columns, set()
    )
    row_names = [""] * table.row_count if id_column is None else table.get_column(id_column)
    # An annotation row may be named in the first text column instead of the id column.
    if fallback_columns := [column for column in excluded_columns if column in text_columns]:
        pairs = zip(row_names, table.get_column(fallback_columns[0]), strict=True)
        row_names = [name or fallback_name for name, fallback_name in pairs]
    annotation_rows = {
        *_find_text_rows(table.cell_types[:, make_index(value_columns)]),
        *_find_label_indices(row_names, table.values, request),
        *_find_sample_metadata(row_names, request),
    }
    annotation_names = {
        row: row_names[row] or table.format_row_location(row) for row in sorted(annotation_rows)
    }
    return TableSchema(
        genes_in_rows=True,
        value_rows=[row for row in range(table.row_count) if row not in annotation_rows],
        value_columns=value_columns,
        id_column=id_column,
        annotation_names=annotation_names,
        description_column=find_description_column(table, excluded_columns),
        excluded_names=[
            *(header[column] for column in excluded_columns),
            *annotation_names.values(),
        ],
    )


def _find_text_columns(table: Table) -> list[int]:
    # Annotation rows are skipped, or they would make every column of a short table text.
    number_counts = (table.cell_types == NUMBER).sum(axis=1, dtype=np.int32)
    types_by_column = table.cell_types[2 * number_counts >= number_counts.max()].T
    # The first column has a lower threshold, because many ids are numbers.
    id_columns = _find_text_rows(types_by_column[: table.first_nonempty_column + 1], 0.5)
    return sorted({*id_columns, *_find_text_rows(types_by_column)})


def _find_text_rows(cell_types: Array, min_fraction: float = MIN_TEXT_FRACTION) -> list[int]:
    """Returns the rows in which more than `min_fraction` of the non-missing cells are text."""
    rows = np.flatnonzero(cell_types.max(axis=1, initial=NUMBER) >= TEXT)
    text_counts = (cell_types[rows] == TEXT).sum(axis=1)
    non_missing_counts = (cell_types[rows] != MISSING).sum(axis=1)
    return list(rows[text_counts > min_fraction * non_missing_counts].tolist())


def _partition_columns(
    table: Table,
    request: ReadRequest,
    id_column: int | None,
    metadata_columns: set[int],
    label_columns: set[int],
) -> tuple[list[int], list[int]]:
    """Returns the value columns and the excluded ones. Neither has the id or empty columns."""
    header, patterns = table.header, request.options.columns
    if patterns:
        excluded_columns = label_columns | {
            column for column, name in enumerate(header) if not matches_any_pattern(name, patterns)
        }
    else:
        index_columns = (
            column for column in range(min(2, len(header))) if is_index_column(table, column)
        )
        excluded_columns = {
            column
            for column in (*metadata_columns, *index_columns)
            if column in label_columns or header[column] not in request.known_genes
        }
    columns = [
        column
        for column, name in enumerate(header)
        if column != id_column and (name or table.is_nonempty_column(column))
    ]
    return (
        [column for column in columns if column not in excluded_columns],
        [column for column in columns if column in excluded_columns],
    )


def _find_label_indices(names: Sequence[str], values: Array, request: ReadRequest) -> set[int]:
    """Returns the indices of the labels and groups, or of copies of those in the sheet.

    A gene TP53 is not a copy of the sheet's column TP53 if it has more unique values.
    """
    label_names, sheet = request.annotation_names, request.sheet
    if sheet and request.target is None:
        label_names = [*label_names, *sheet.candidate_label_names]
    return {
        index
        for name in label_names
        for index in find_name_indices(names, name)
        if not sheet or _count_unique_numbers(values[index]) <= sheet.count_unique_values(name)
    }


def _count_unique_numbers(values: Array) -> int:
    return len(np.unique(values[~np.isnan(values)]))


def _find_sample_metadata(names: Sequence[str], request: ReadRequest) -> set[int]:
    return {
        index
        for index, name in enumerate(names)
        if is_sample_metadata_name(name) and name not in request.known_genes
    }

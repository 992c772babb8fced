"""Extracts the samples x genes matrix and its names from any format's `RawMatrix`."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import as_strided

from gpusel.config.read_options import ReadOptions, matches_any_pattern
from gpusel.datasets.annotations import format_value
from gpusel.datasets.validation import check_size, find_out_of_range, has_out_of_range
from gpusel.errors import InputError, emit_notice, format_count, format_names
from gpusel.readers.annotations import AnnotationColumn
from gpusel.readers.name_patterns import DATE_VALUE
from gpusel.readers.raw_matrix import RawMatrix, make_default_names
from gpusel.readers.sample_ids import check_unique_sample_ids
from gpusel.readers.table import MALFORMED_NUMBER, NUMBER, TEXT, make_index
from gpusel.readers.text.numbers import parse_number
from gpusel_kernels.intrinsics import Array

CELLS_PER_BLOCK = 1 << 16
DATE_SERIAL_NUMBERS = range(36_500, 50_000)
"""A spreadsheet's encoding of the dates from 2000 to 2036."""


@dataclass(frozen=True)
class FileContents:
    """Every sample of a file, labelled or not. `values` has shape (sample_count, gene_count)."""

    source: str
    values: Array
    samples: list[str]
    has_sample_ids: bool
    genes: list[str]
    descriptions: dict[str, str]
    annotations: list[AnnotationColumn]
    label_name: str | None
    genes_in_rows: bool
    excluded_names: list[str]


def extract_contents(matrix: RawMatrix, options: ReadOptions) -> FileContents:
    """Applies `ignore`, `columns` and `missing`, and validates the values and names."""
    row_names = matrix.rows.names or make_default_names(matrix.values.shape[0])
    column_names = _get_column_names(matrix)
    rows, ignored_rows = _filter_indices(matrix.rows.value_indices, row_names, options.ignore, ())
    columns, ignored_columns = _filter_indices(
        matrix.columns.value_indices, column_names, options.ignore, options.columns
    )
    _check_selection(matrix, rows, columns, column_names)
    sample_indices, gene_indices = (columns, rows) if matrix.genes_in_rows else (rows, columns)
    check_size(len(sample_indices), len(gene_indices), matrix.source)
    _check_numeric(matrix, rows, columns)
    values = _extract_values(matrix, sample_indices, gene_indices, options.missing)

    row_ids = [row_names[row] or matrix.format_row_location(row) for row in rows]
    column_ids = [column_names[column] for column in columns]
    samples, genes = (column_ids, row_ids) if matrix.genes_in_rows else (row_ids, column_ids)
    check_unique_sample_ids(
        matrix.source, samples, lambda index: _format_sample_location(matrix, sample_indices[index])
    )
    genes = _validate_gene_names(matrix.source, genes)
    excluded_names = filter(None, [*matrix.excluded_names, *ignored_columns, *ignored_rows])
    return FileContents(
        source=matrix.source,
        values=values,
        samples=samples,
        has_sample_ids=(matrix.columns if matrix.genes_in_rows else matrix.rows).names is not None,
        genes=genes,
        descriptions=_select_descriptions(matrix.descriptions, genes, gene_indices),
        annotations=[
            annotation.select_rows(sample_indices)
            for annotation in matrix.annotations
            if not matches_any_pattern(annotation.name, options.ignore)
        ],
        label_name=matrix.label_name,
        genes_in_rows=matrix.genes_in_rows,
        excluded_names=list(dict.fromkeys(excluded_names)),
    )


def make_names_unique(names: list[str]) -> list[str]:
    """The second A becomes A__2, or the next such name that is not in use."""
    unique_names, original_names, counts = list(names), set(names), Counter[str]()
    if len(original_names) == len(names):
        return unique_names
    for index, name in enumerate(names):
        counts[name] += 1
        if counts[name] > 1:
            while f"{name}__{counts[name]}" in original_names:
                counts[name] += 1
            unique_names[index] = f"{name}__{counts[name]}"
    return unique_names


def _get_column_names(matrix: RawMatrix) -> list[str]:
    return matrix.columns.names or make_default_names(matrix.values.shape[1])


def _filter_indices(
    indices: Sequence[int], names: list[str], exclude: tuple[str, ...], include: tuple[str, ...]
) -> tuple[list[int], list[str]]:
    """Returns the indices that the patterns select, and the names of the others."""
    if not exclude and not include:
        return list(indices), []
    excluded_indices = {
        index
        for index in indices
        if matches_any_pattern(names[index], exclude)
        or not matches_any_pattern(names[index], include or ("*",))
    }
    selected_indices = [index for index in indices if index not in excluded_indices]
    return selected_indices, [names[index] for index in sorted(excluded_indices)]


def _check_selection(
    matrix: RawMatrix, rows: list[int], columns: list[int], column_names: list[str]
) -> None:
    if not rows or not columns:
        raise InputError(
            f"{matrix.source} has no numeric columns. Its columns are "
            f"{format_names(column_names)}. Name those with expression values in `columns`, or "
            "specify the delimiter with `separator`."
        )
    if unnamed_columns := [column for column in columns if not column_names[column]]:
        raise InputError(
            f"{matrix.source}: column {unnamed_columns[0] + 1} has values but no name."
        )


def _check_numeric(matrix: RawMatrix, rows: list[int], columns: list[int]) -> None:
    if matrix.table is None:
        return
    cell_types = matrix.table.cell_types[make_index(rows)][:, make_index(columns)]
    if cell_types.max() >= TEXT:
        row, column = np.unravel_index((cell_types >= TEXT).argmax(), cell_types.shape)
        raise _make_cell_error(matrix, rows[row], columns[column])


def _extract_values(
    matrix: RawMatrix, sample_indices: list[int], gene_indices: list[int], missing: tuple[str, ...]
) -> Array:
    """Returns C-ordered (sample_count, gene_count), in the buffer of `matrix.values` if it can."""
    missing_values = [value for token in missing if (value := parse_number(token)) is not None]
    source = matrix.values.T if matrix.genes_in_rows else matrix.values
    shape, item_size = (len(sample_indices), len(gene_indices)), source.itemsize
    if source.flags.writeable and source.strides[1] == item_size and source.strides[0] > 0:
        # Compacting in place is safe, because no value moves to a higher address.
        values = as_strided(source, shape, (item_size * shape[1], item_size))
    else:
        values = np.empty(shape)
    gene_index, block_size = make_index(gene_indices), max(1, CELLS_PER_BLOCK // shape[1])
    for start in range(0, shape[0], block_size):
        block = source[make_index(sample_indices[start : start + block_size])][:, gene_index]
        if missing_values:
            block = np.where(np.isin(block, missing_values), np.nan, block)
        if has_out_of_range(block):
            row, column = np.unravel_index(find_out_of_range(block).argmax(), block.shape)
            cell = sample_indices[start + row], gene_indices[column]
            raise _make_cell_error(matrix, *(cell[::-1] if matrix.genes_in_rows else cell))
        values[start : start + block_size] = block
    return values


def _make_cell_error(matrix: RawMatrix, row: int, column: int) -> InputError:
    if matrix.table:
        cell, cell_type = matrix.table.get_row(row)[column], matrix.table.cell_types[row, column]
    else:
        cell, cell_type = format_value(matrix.values[row, column]), NUMBER
    problem = "is not a plain number" if cell_type >= TEXT else "is infinite or too large"
    alternative = (
        "specify the decimal mark with `decimal` if the other mark separates thousands"
        if cell_type == MALFORMED_NUMBER
        else "exclude its column or row with `ignore`"
    )
    return InputError(
        f"{matrix.source}, {matrix.format_row_location(row)}, column {column + 1} "
        f"({_get_column_names(matrix)[column][:60]!r}): {cell[:60]!r} {problem}. Correct it, "
        f"list it in `missing` to impute it, or {alternative}."
    )


def _format_sample_location(matrix: RawMatrix, index: int) -> str:
    return f"column {index + 1}" if matrix.genes_in_rows else matrix.format_row_location(index)


def _validate_gene_names(source: str, names: list[str]) -> list[str]:
    """Returns unique names, with notices for duplicates and for names that look like dates."""
    dates = [name for name in names if DATE_VALUE.fullmatch(name)]
    integers = [name for name in names if name.isascii() and name.isdigit() and len(name) < 9]
    if 2 * len(integers) < len(names):
        dates += [name for name in integers if int(name) in DATE_SERIAL_NUMBERS]
    if dates:
        emit_notice(
            f"{source}: a spreadsheet may have converted {format_count(len(dates), 'gene name')} "
            f"to dates, as it does SEPT2 and MARCH1: {format_names(dates)}. They are not changed."
        )
    if (unique_names := make_names_unique(names)) != names:
        new_names = [
            unique_name
            for name, unique_name in zip(names, unique_names, strict=True)
            if unique_name != name
        ]
        emit_notice(
            f"{source}: repeated gene names were numbered in the file's order, as "
            f"{format_names(new_names)}."
        )
    return unique_names


def _select_descriptions(
    descriptions: list[str] | None, genes: list[str], gene_indices: list[int]
) -> dict[str, str]:
    return {
        gene: descriptions[index]
        for gene, index in zip(genes, gene_indices, strict=True)
        if descriptions and descriptions[index].lower() not in ("", "na", gene.lower())
    }

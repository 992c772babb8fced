"""GEO series matrices: lines of !Sample_ annotations, then a table with genes in rows."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

from gpusel.errors import InputError
from gpusel.readers.annotations import TextColumn
from gpusel.readers.input_file import InputFile
from gpusel.readers.raw_matrix import RawMatrix
from gpusel.readers.request import ReadRequest
from gpusel.readers.schema.table_schema import TableSchema, apply_schema
from gpusel.readers.text.numbers import parse_annotation_numbers
from gpusel.readers.text.rows import Row, RowStream
from gpusel.readers.text.table import parse_table

TABLE_BEGIN, TABLE_END = "!series_matrix_table_begin", "!series_matrix_table_end"
SUBMISSION_FIELDS = ("contact_", "status", "submission_date", "last_update_date", "data_row_count")
"""Prefixes of the !Sample_ fields that describe the submission, not the sample."""


def read_matrix(file: InputFile, request: ReadRequest) -> RawMatrix:
    # GEO does not escape quotes within a cell.
    rows = RowStream.from_text(file, _iter_checked_blocks(file), "\t", escape="")
    sample_rows = []
    while (row := rows.read_row()).cells[0].lower() != TABLE_BEGIN:
        if row.cells[0].lower().startswith("!sample_"):
            sample_rows.append(row)
    header_row = rows.read_row()
    first_row = next(rows.peek_rows(), header_row)
    if header_row.cells[0].startswith("!") or first_row.cells[0].startswith("!"):
        raise InputError(
            f"{file} has no expression values, as is usual for sequencing. Download the counts "
            "from the series' supplementary files, and pass their sample sheet as `labels`."
        )
    table = parse_table(rows, header_row.trimmed_cells, request.options, (0,))
    schema = TableSchema(
        genes_in_rows=True,
        value_rows=range(table.row_count),
        value_columns=range(1, len(table.header)),
        id_column=0,
    )
    annotations = [
        TextColumn(str(file), name, cells, parse_annotation_numbers(cells, "\t"))
        for name, cells in _parse_sample_fields(sample_rows, len(table.header))
    ]
    return replace(apply_schema(table, schema), annotations=annotations)


def _iter_checked_blocks(file: InputFile) -> Iterator[str]:
    """Yields the text, and raises at its end if `TABLE_END` is absent."""
    has_table_end = False
    for block in file.iter_text_blocks():
        has_table_end = has_table_end or TABLE_END in block
        yield block
    if not has_table_end:
        raise InputError(
            f"{file} lacks the line {TABLE_END}, so it is truncated. Download it again."
        )


def _parse_sample_fields(rows: list[Row], width: int) -> Iterator[tuple[str, list[str]]]:
    """A characteristic is "name: value", and may be on a different line for each sample."""
    cells_by_key: dict[tuple[str, str], list[str]] = defaultdict(lambda: [""] * width)
    for row in rows:
        field = row.cells[0][len("!Sample_") :]
        for column, cell in enumerate(row.cells[1:width], 1):
            name, colon, value = cell.partition(":")
            if field.startswith("characteristics") and colon:
                key = name.strip(), field.rpartition("_")[2]
            else:
                key, value = (field, ""), cell
            if value.strip() and not field.startswith(SUBMISSION_FIELDS):
                cells = cells_by_key[key]
                cells[column] = "; ".join(filter(None, (cells[column], value.strip())))
    for (name, channel), cells in cells_by_key.items():
        needs_channel = channel not in ("", "ch1") and (name, "ch1") in cells_by_key
        yield f"{name}:{channel}" if needs_channel else name, cells

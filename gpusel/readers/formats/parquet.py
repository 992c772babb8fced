"""Parquet files. Their columns are typed, but their schema is inferred as for any table."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from gpusel.config.read_options import ReadOptions
from gpusel.datasets.annotations import format_value
from gpusel.errors import InputError
from gpusel.readers.input_file import InputFile
from gpusel.readers.table import MISSING, NUMBER, Table, check_table_shape
from gpusel.readers.text.numbers import NumberParser

THRIFT_SIZE_LIMIT = (1 << 31) - 1
"""Arrow's default limit is too low for the metadata of a column for each gene."""


@dataclass(frozen=True, kw_only=True)
class ColumnarTable(Table):
    """`text_columns` has the cells of each non-numeric column, by column index."""

    text_columns: dict[int, list[str]]

    def get_column(self, column: int) -> list[str]:
        if column in self.text_columns:
            return self.text_columns[column]
        return [format_value(value) for value in self.values[:, column].tolist()]

    def get_row(self, row: int) -> list[str]:
        return [
            self.text_columns[column][row] if column in self.text_columns else format_value(value)
            for column, value in enumerate(self.values[row].tolist())
        ]


def read_table(file: InputFile, options: ReadOptions, is_sample_sheet: bool) -> Table:
    arrow_table = _load_arrow_table(file)
    names, shape = arrow_table.column_names, arrow_table.shape
    index_names = (arrow_table.schema.pandas_metadata or {}).get("index_columns", [])
    # pandas stores its index last, and the schema rules expect ids first.
    column_order = sorted(range(len(names)), key=lambda index: names[index] not in index_names)
    values, cell_types = np.empty(shape, order="F"), np.empty(shape, np.uint8, order="F")
    parser, text_columns = NumberParser(options), {}
    for index, column in enumerate(map(arrow_table.column, column_order)):
        if pa.types.is_floating(column.type) or pa.types.is_integer(column.type):
            values[:, index] = column.to_numpy()
            cell_types[:, index] = np.where(np.isnan(values[:, index]), MISSING, NUMBER)
        else:  # with a row of labels, the expression values are stored as strings too
            text_columns[index] = cells = [format_value(value) for value in column.to_pylist()]
            values[:, index], cell_types[:, index] = parser.parse(pa.array(cells, pa.string()))
    return ColumnarTable(
        source=str(file),
        header=[_normalize_column_name(names[index]) for index in column_order],
        row_numbers=np.arange(1, shape[0] + 1),
        values=values,
        cell_types=cell_types,
        text_columns=text_columns,
    )


def _load_arrow_table(file: InputFile) -> Any:
    from pyarrow import parquet

    with file.translate_errors(pa.ArrowException, OSError):
        reader = parquet.ParquetFile(
            pa.BufferReader(file.read_bytes().getbuffer()),
            thrift_string_size_limit=THRIFT_SIZE_LIMIT,
            thrift_container_size_limit=THRIFT_SIZE_LIMIT,
        )
        check_table_shape(str(file), reader.metadata.num_rows, reader.metadata.num_columns)
        arrow_table = reader.read()
    if 0 in arrow_table.shape:
        raise InputError(f"{file} contains no table: it has no rows or no columns.")
    return arrow_table


def _normalize_column_name(name: str) -> str:
    return "" if name.startswith("__index_level_") else name.strip()

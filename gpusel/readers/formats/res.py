"""GenePattern's RES: each sample has a column of values, then one of present and absent calls."""

from itertools import islice

from gpusel.errors import InputError
from gpusel.readers.formats.delimited import open_row_stream
from gpusel.readers.input_file import InputFile
from gpusel.readers.raw_matrix import RawMatrix
from gpusel.readers.request import ReadRequest
from gpusel.readers.schema.table_schema import TableSchema, apply_schema
from gpusel.readers.text.table import parse_table


def read_matrix(file: InputFile, request: ReadRequest) -> RawMatrix:
    rows = open_row_stream(file, request.options)
    header_row = rows.read_row()
    # The line of sample descriptions, which precedes the gene count, may be empty.
    next_rows = islice(rows.peek_rows(), 2)
    count_rows = [row for row in next_rows if row.trimmed_width == 1 and row.cells[0].isdecimal()]
    if not count_rows or any(header_row.cells[3::2]):
        raise InputError(
            f"{file} is not a valid RES file, whose header has an empty cell after each sample "
            "and whose third line is the number of genes."
        )
    count_row = count_rows[0]
    while rows.read_row() != count_row:
        pass
    table = parse_table(rows, [*header_row.trimmed_cells, ""], request.options, (0, 1))
    if table.row_count != int(count_row.cells[0]):
        raise InputError(
            f"{file}, line {count_row.number} declares {count_row.cells[0]} genes, but there are "
            f"{table.row_count:,}. Correct that line, or download the file again."
        )
    schema = TableSchema(
        genes_in_rows=True,
        value_rows=range(table.row_count),
        value_columns=range(2, header_row.trimmed_width, 2),
        id_column=1,
        description_column=0,
    )
    return apply_schema(table, schema)

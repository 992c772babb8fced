"""The Broad Institute's GCT 1.2 and 1.3."""

from dataclasses import replace

from gpusel.errors import InputError
from gpusel.readers.annotations import AnnotationColumn
from gpusel.readers.formats.delimited import open_row_stream
from gpusel.readers.input_file import InputFile
from gpusel.readers.raw_matrix import RawMatrix
from gpusel.readers.request import ReadRequest
from gpusel.readers.schema.roles import find_description_column
from gpusel.readers.schema.table_schema import TableSchema, apply_schema
from gpusel.readers.table import check_table_shape
from gpusel.readers.text.table import parse_table

MISSING_ANNOTATION = "-666"
"""The Connectivity Map's code for a missing annotation value."""


def read_matrix(file: InputFile, request: ReadRequest) -> RawMatrix:
    rows = open_row_stream(file, request.options)
    version, counts = rows.read_row().cells[0], " ".join(rows.read_row().cells).split()
    if len(counts) != {"#1.2": 2, "#1.3": 4}.get(version) or not all(map(str.isdecimal, counts)):
        raise InputError(
            f"{file} must start with #1.2 and a line with the numbers of genes and samples, or "
            "with #1.3 and a line that adds the numbers of annotations of each."
        )
    # Version 1.2 has one gene annotation, the description, and no sample annotation.
    gene_count, sample_count, gene_annotation_count, first_value_row = [*map(int, counts), 1, 0][:4]
    check_table_shape(str(file), gene_count, sample_count)
    header, first_value_column = rows.read_row().trimmed_cells, 1 + gene_annotation_count
    table = parse_table(rows, header, request.options, range(min(first_value_column, len(header))))
    shape = table.row_count - first_value_row, len(header) - first_value_column
    if shape != (gene_count, sample_count):
        raise InputError(
            f"{file}, line 2 declares {gene_count:,} genes and {sample_count:,} samples, but there "
            f"are {shape[0]:,} and {shape[1]:,}. Correct that line, or download the file again."
        )
    annotation_names, is_version_1_2 = table.get_column(0)[:first_value_row], version == "#1.2"
    schema = TableSchema(
        genes_in_rows=True,
        value_rows=range(first_value_row, table.row_count),
        value_columns=range(first_value_column, len(header)),
        id_column=0,
        annotation_names=dict(enumerate(annotation_names)),
        description_column=(
            1 if is_version_1_2 else find_description_column(table, range(1, first_value_column))
        ),
        excluded_names=[] if is_version_1_2 else [*header[1:first_value_column], *annotation_names],
    )
    matrix = apply_schema(table, schema)
    return replace(matrix, annotations=[_mask_missing(column) for column in matrix.annotations])


def _mask_missing(column: AnnotationColumn) -> AnnotationColumn:
    rows = [-1 if cell == MISSING_ANNOTATION else row for row, cell in enumerate(column.cells)]
    return column.select_rows(rows)

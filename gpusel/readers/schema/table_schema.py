"""The roles of a table's rows and columns."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field

from gpusel.readers.annotations import AnnotationColumn, TextColumn
from gpusel.readers.raw_matrix import Axis, RawMatrix
from gpusel.readers.table import Table


@dataclass(frozen=True, kw_only=True)
class TableSchema:
    """Assigns roles to a table's rows and columns by index.

    Attributes
    ----------
    value_rows, value_columns : sequence of int
        The expression values are their intersection.
    id_column : int or None
        The column that names the rows.
    annotation_names : mapping
        The sample annotations, by row if `genes_in_rows`, and otherwise by column.
    categorical_indices : collection of int
        The annotations that the format declares non-numeric.
    description_column : int or None
        The column of gene descriptions.
    excluded_names : sequence of str
        The rows and columns that were inferred to contain no expression values.
    """

    genes_in_rows: bool
    value_rows: Sequence[int]
    value_columns: Sequence[int]
    id_column: int | None
    annotation_names: Mapping[int, str] = field(default_factory=dict)
    categorical_indices: Collection[int] = ()
    description_column: int | None = None
    excluded_names: Sequence[str] = ()


def apply_schema(table: Table, schema: TableSchema) -> RawMatrix:
    return RawMatrix(
        source=table.source,
        values=table.values,
        genes_in_rows=schema.genes_in_rows,
        rows=Axis(schema.value_rows, _get_optional_column(table, schema.id_column)),
        columns=Axis(schema.value_columns, table.header),
        annotations=[_read_annotation(table, schema, index) for index in schema.annotation_names],
        descriptions=_get_optional_column(table, schema.description_column),
        excluded_names=schema.excluded_names,
        table=table,
    )


def _get_optional_column(table: Table, column: int | None) -> list[str] | None:
    return None if column is None else table.get_column(column)


def _read_annotation(table: Table, schema: TableSchema, index: int) -> AnnotationColumn:
    if schema.genes_in_rows:
        cells, values = table.get_row(index), table.values[index]
    else:
        cells, values = table.get_column(index), table.values[:, index]
    # A view would be overwritten when the expression values are compacted in place.
    numbers = None if index in schema.categorical_indices else values.copy()
    return TextColumn(table.source, schema.annotation_names[index], cells, numbers)

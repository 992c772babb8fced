"""The output of a format's reader."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from gpusel.readers.annotations import AnnotationColumn
from gpusel.readers.table import Table
from gpusel_kernels.intrinsics import Array


class Axis(NamedTuple):
    """The rows or the columns of a matrix.

    Attributes
    ----------
    value_indices : sequence of int
        The rows or columns with expression values, in ascending order.
    names : list of str or None
        The name of every row or column, or None if the file has no names.
    """

    value_indices: Sequence[int]
    names: list[str] | None

    @classmethod
    def from_names(cls, names: list[str]) -> "Axis":
        return cls(range(len(names)), names)


@dataclass(frozen=True, kw_only=True)
class RawMatrix:
    """A matrix in the file's orientation, before the read options select from it.

    Attributes
    ----------
    values : float64 array of shape (row_count, column_count)
        `extract_contents` may overwrite it.
    annotations : sequence of AnnotationColumn
        Each spans the entire sample axis.
    descriptions : list of str or None
        Spans the entire gene axis.
    label_name : str or None
        The annotation that the format defines as the class.
    excluded_names : sequence of str
        The rows and columns that were inferred to contain no expression values.
    table : Table or None
        The table that `values` belongs to, if any. Errors quote its cells.
    """

    source: str
    values: Array
    genes_in_rows: bool
    rows: Axis
    columns: Axis
    annotations: Sequence[AnnotationColumn] = ()
    descriptions: list[str] | None = None
    label_name: str | None = None
    excluded_names: Sequence[str] = ()
    table: Table | None = None

    def format_row_location(self, row: int) -> str:
        return self.table.format_row_location(row) if self.table else f"row {row + 1}"


def make_default_names(name_count: int) -> list[str]:
    return [str(number) for number in range(1, name_count + 1)]


def convert_to_dense(matrix: Any) -> Array:
    """Returns a NumPy or SciPy sparse matrix as a float64 array."""
    return np.asarray(matrix.toarray() if hasattr(matrix, "toarray") else matrix, np.float64)

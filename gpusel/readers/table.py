"""The interface through which `schema` inspects a table whose layout is not yet known."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from gpusel.datasets.validation import MAX_CELLS, MAX_GENES, make_size_error
from gpusel.readers.name_patterns import find_id_columns
from gpusel_kernels.intrinsics import Array

NUMBER, MISSING, TEXT, MALFORMED_NUMBER = range(4)
"""Cell types. A malformed number is a cell such as 1,234.5 or <5."""

MAX_AXIS_LENGTH = MAX_GENES + 1000
"""The limit on the rows or columns of a table, annotations included."""


@dataclass(frozen=True, kw_only=True)
class Table(ABC):
    """A header, and the cells under it.

    Attributes
    ----------
    row_numbers : array of shape (row_count,)
        The position of each row in the file, from 1.
    values, cell_types : arrays of shape (row_count, column_count)
        Each cell's number or NaN, and its cell type.
    row_noun : str
        "line" or "row", for messages.
    separator : str
        The delimiter of a text file, and otherwise "".
    """

    source: str
    header: list[str]
    row_numbers: Array
    values: Array
    cell_types: Array
    row_noun: str = "row"
    separator: str = ""

    @abstractmethod
    def get_column(self, column: int) -> list[str]:
        """Returns the cells of a column as text."""

    @abstractmethod
    def get_row(self, row: int) -> list[str]:
        """Returns the cells of a row as text."""

    @property
    def row_count(self) -> int:
        return len(self.row_numbers)

    @cached_property
    def id_columns(self) -> list[int]:
        return find_id_columns(self.header)

    @cached_property
    def first_nonempty_column(self) -> int:
        return next(filter(self.is_nonempty_column, range(len(self.header))), 0)

    def is_nonempty_column(self, column: int) -> bool:
        return bool(self.header[column]) or bool((self.cell_types[:, column] != MISSING).any())

    def format_row_location(self, row: int) -> str:
        return f"{self.row_noun} {self.row_numbers[row]}"


def make_index(sorted_indices: list[int]) -> slice | Array:
    """Returns a slice if the indices are consecutive, so that indexing makes no copy."""
    if sorted_indices and sorted_indices[-1] - sorted_indices[0] == len(sorted_indices) - 1:
        return slice(sorted_indices[0], sorted_indices[-1] + 1)
    return np.array(sorted_indices, int)


def check_table_shape(source: str, row_count: int, column_count: int) -> None:
    """Applies the size limits to a table whose orientation is not yet known."""
    if max(row_count, column_count) > MAX_AXIS_LENGTH or row_count * column_count > MAX_CELLS:
        raise make_size_error(f"{source}, with at least {row_count:,} x {column_count:,} cells,")

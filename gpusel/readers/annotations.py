"""Per-sample columns as a file stores them, and their conversion to `Dataset.annotations`."""

import re
import unicodedata
from abc import ABC, abstractmethod
from collections.abc import Sequence, Set
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress
from typing import Any, Self

import numpy as np

from gpusel.datasets.annotations import convert_annotation, format_value
from gpusel.datasets.validation import MAX_CLASSES
from gpusel.readers.name_patterns import LABEL, is_id_name
from gpusel.readers.text.numbers import MISSING_TOKENS
from gpusel_kernels.intrinsics import Array

_NUMERIC_ID = re.compile(r"^(0\d+|\d{16,})$", re.MULTILINE)
"""Digits that float64 would not preserve: zero-padded or very long integers."""


class AnnotationColumn(ABC):
    """One value for each sample. `cells` has the values as text, with "" for a missing one."""

    source: str
    name: str
    cells: list[str]

    def __str__(self) -> str:
        return f"{self.source}: {self.name!r}"

    @abstractmethod
    def select_rows(self, indices: Sequence[int]) -> Self:
        """Returns the column for these samples."""

    @abstractmethod
    def to_array(self, missing_tokens: Set[str]) -> Array:
        """Returns float64 with NaN for a numeric column, and otherwise str or None."""


@dataclass(eq=False)
class TextColumn(AnnotationColumn):
    """A column of a table. `numbers` has each cell's number or NaN, or is None if it is text."""

    source: str
    name: str
    cells: list[str]
    numbers: Array | None = None

    def select_rows(self, indices: Sequence[int]) -> Self:
        """The index -1 gives a missing value."""
        padded_cells = [*self.cells, ""]
        numbers = None if self.numbers is None else np.append(self.numbers, np.nan).take(indices)
        return replace(self, cells=[padded_cells[index] for index in indices], numbers=numbers)

    def to_array(self, missing_tokens: Set[str]) -> Array:
        if self.numbers is not None:
            non_numbers = set(compress(self.cells, np.isnan(self.numbers)))
            is_numeric = all(cell.lower() in missing_tokens for cell in non_numbers)
            if is_numeric and not _NUMERIC_ID.search("\n".join(self.cells)):
                return self.numbers
        return _mask_missing_tokens(np.array(self.cells, object), missing_tokens)


@dataclass(eq=False)
class TypedColumn(AnnotationColumn):
    """A column whose type the file declares. It is formatted only if `cells` is used."""

    source: str
    name: str
    values: Array

    @classmethod
    def from_array(cls, source: str, name: str, values: Any) -> Self:
        """Copies an array or a pandas Series."""
        return cls(source, name, convert_annotation(values, len(values), name).copy())

    @cached_property
    def cells(self) -> list[str]:  # type: ignore[override]
        return [format_value(value) for value in self.values.tolist()]

    def select_rows(self, indices: Sequence[int]) -> Self:
        return replace(self, values=self.values.take(indices))

    def to_array(self, missing_tokens: Set[str]) -> Array:
        is_numeric = self.values.dtype.kind == "f"
        return self.values if is_numeric else _mask_missing_tokens(self.values, missing_tokens)


def _mask_missing_tokens(texts: Array, missing_tokens: Set[str]) -> Array:
    for text in set(texts.tolist()) - {None}:
        if text.lower() in missing_tokens:
            texts = np.where(texts == text, np.array(None), texts)
    return texts


def make_label_key(cell: str) -> str:
    """Labels have the same key if they differ in case, spacing, a final "." or as 1 and 1.0."""
    folded_cell = " ".join(unicodedata.normalize("NFKC", cell).casefold().split())
    return re.sub(r"^(-?\d+)[.,]0+$|(?<=\w)\.$", r"\1", folded_cell)


def could_be_labels(cells: Sequence[str]) -> bool:
    """Whether the cells have few unique values, most of which occur more than once."""
    keys = [make_label_key(cell) for cell in cells if cell.lower() not in MISSING_TOKENS]
    return 1 < len(set(keys)) <= min(MAX_CLASSES, max(2, len(keys) // 2), len(keys) - 1)


def find_label_candidates(columns: Sequence[AnnotationColumn]) -> list[AnnotationColumn]:
    """Returns the columns named class or label, or else all whose values could be labels."""
    return [column for column in columns if LABEL.fullmatch(column.name)] or [
        column
        for column in columns
        if could_be_labels(column.cells) and not is_id_name(column.name)
    ]

"""Joins a sample sheet to the samples of an expression file, by sample id."""

import math
from functools import cached_property
from typing import NamedTuple

from gpusel.errors import InputError, emit_notice, format_names
from gpusel.readers.annotations import AnnotationColumn, TextColumn, find_label_candidates
from gpusel.readers.name_patterns import LABEL, find_name_indices, rank_sample_id_name
from gpusel.readers.sample_ids import (
    check_unique_sample_ids,
    choose_id_normalizer,
    normalize_sample_id,
)
from gpusel.readers.table import Table
from gpusel.readers.text.numbers import parse_annotation_numbers


class JoinedSheet(NamedTuple):
    """A sheet's columns, with one row for each sample of the expression file."""

    id_column: AnnotationColumn
    annotations: list[AnnotationColumn]


class SampleSheet:
    def __init__(self, table: Table, target: str | None) -> None:
        self._table = table
        self._columns = [_read_column(table, index) for index in range(len(table.header))]
        target_indices = find_name_indices(table.header, target)
        self._id_candidates = [
            column
            for index, column in enumerate(self._columns)
            if index not in target_indices and not LABEL.fullmatch(column.name)
        ]
        if not self._id_candidates:
            raise InputError(f"{table.source} needs a column of sample ids as well as its labels.")

    @cached_property
    def candidate_id_sets(self) -> list[set[str]]:
        """The normalised values of each column that could contain the sample ids."""
        return [{*map(normalize_sample_id, column.cells)} - {""} for column in self._id_candidates]

    @cached_property
    def candidate_label_names(self) -> list[str]:
        columns = find_label_candidates(self._columns) or self._columns[1:2]
        return [column.name for column in columns]

    def count_unique_values(self, column_name: str | None) -> float:
        """Returns infinity if the sheet has no such column."""
        indices = find_name_indices(self._table.header, column_name)
        return len(set(self._columns[indices[0]].cells)) if indices else math.inf

    def has_sample(self, sample_id: str) -> bool:
        return any(normalize_sample_id(sample_id) in ids for ids in self.candidate_id_sets)

    def join_samples(self, samples: list[str], data_source: str) -> JoinedSheet:
        """A left join: samples that the sheet omits get missing values."""
        id_column = self._find_id_column(samples, data_source)
        if id_column.name in samples:
            raise InputError(f"{id_column} is a sample. Add a header row, such as sample,class.")
        check_unique_sample_ids(id_column.source, id_column.cells, self._table.format_row_location)
        normalize_id = choose_id_normalizer(samples, id_column.cells)
        row_by_id = {normalize_id(cell): row for row, cell in enumerate(id_column.cells)}
        rows = [row_by_id.get(normalize_id(sample), -1) for sample in samples]
        for sample, row in zip(samples, rows, strict=True):
            if row >= 0 and id_column.cells[row] != sample:
                emit_notice(
                    f"{id_column}: matched ids ignoring case and punctuation, such as "
                    f"{id_column.cells[row]!r} to {sample!r}."
                )
                break
        return JoinedSheet(
            id_column.select_rows(rows),
            [column.select_rows(rows) for column in self._columns if column is not id_column],
        )

    def _find_id_column(self, samples: list[str], data_source: str) -> AnnotationColumn:
        def rank_by_name(column: AnnotationColumn) -> int:
            return rank_sample_id_name(column.name)

        def rank_by_matches(column: AnnotationColumn) -> tuple[bool, int, int]:
            match_count = _count_matches(samples, column.cells)
            return match_count > 0 and rank_by_name(column) > 1, match_count, rank_by_name(column)

        id_column = max(self._id_candidates, key=rank_by_matches)
        best_by_name = max(self._id_candidates, key=rank_by_name)
        # Small integers in another column, such as lanes or row numbers, match by coincidence.
        is_integer = all(cell.isdigit() for cell in id_column.cells if cell)
        is_coincidence = is_integer and rank_by_name(id_column) <= 1 < rank_by_name(best_by_name)
        if is_coincidence or not _count_matches(samples, id_column.cells):
            raise InputError(
                f"No sample of {data_source} is in {self._table.source}. The data's ids are "
                f"{format_names(samples)}, and the sheet's are {format_names(best_by_name.cells)}. "
                "Use the same ids in both: samples are matched by id, never by position."
            )
        return id_column


def _read_column(table: Table, index: int) -> AnnotationColumn:
    cells = table.get_column(index)
    numbers = parse_annotation_numbers(cells, table.separator)
    return TextColumn(table.source, table.header[index], cells, numbers)


def _count_matches(samples: list[str], sheet_ids: list[str]) -> int:
    normalize_id = choose_id_normalizer(samples, sheet_ids)
    return len({*map(normalize_id, samples)} & {*map(normalize_id, sheet_ids)})

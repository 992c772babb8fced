"""Infers whether a table has its genes in rows or in columns.

Each rule returns a vote: positive for genes in rows, negative for columns, and zero to abstain.
`row_name_lists` are the cells of each column that could contain the row names.
"""

import re
from collections.abc import Iterator, Set

import numpy as np

from gpusel.errors import InputError, emit_notice, format_names
from gpusel.readers.annotations import could_be_labels
from gpusel.readers.name_patterns import (
    DESCRIPTION,
    GENE_ANNOTATION,
    GENE_ID,
    GENE_ID_VALUE,
    LABEL,
    PERSON_ID,
    SAMPLE_ANNOTATION,
    SAMPLE_ID,
    SAMPLE_ID_VALUE,
    find_name_indices,
)
from gpusel.readers.request import ReadRequest
from gpusel.readers.sample_ids import normalize_sample_id
from gpusel.readers.table import TEXT, Table
from gpusel.readers.text.header import LEADING_ID_COLUMN_COUNT

ANNOTATION_SEARCH_LENGTH = 20
"""The number of names that are searched for annotations, at each end of an axis."""
MIN_GENE_AXIS_LENGTH, MIN_ASPECT_RATIO = 1000, 5
"""An axis of this length, and this multiple of the other axis, suggests genes."""


def has_genes_in_rows(table: Table, request: ReadRequest, text_columns: list[int]) -> bool:
    if request.options.genes_in != "auto":
        return request.options.genes_in == "rows"
    column_limit = LEADING_ID_COLUMN_COUNT
    name_columns = sorted({0, *text_columns[:column_limit], *table.id_columns[:column_limit]})
    row_name_lists = [table.get_column(column) for column in name_columns]
    has_label_column = any(map(LABEL.fullmatch, table.header))
    decisive_votes = _iter_decisive_votes(table.header, row_name_lists, request, has_label_column)
    if vote := next(filter(None, decisive_votes), 0):
        return vote > 0
    votes = [
        _vote_by_id_values(table.header, row_name_lists),
        _vote_by_annotation_names(table.header, row_name_lists),
    ]
    # "sample" in the first cell may describe the header itself, as in UCSC Xena's files.
    header_vote = _vote_by_leading_names(table.header)
    votes += [max(header_vote, 0) if 1 in votes else header_vote, _vote_by_shape(table)]
    if has_label_column and sum(votes) < 2:  # a gene annotation may also be named "class"
        return False
    if len(directions := set(votes) - {0}) != 1:
        raise _make_orientation_error(table, text_columns, row_name_lists[0])
    if not any(votes[:-1]):
        emit_notice(
            f"{table.source}: assumed that the {'rows' if directions == {1} else 'columns'} are "
            "genes, as that axis is much longer. Override this with `genes_in`."
        )
    return directions == {1}


def _iter_decisive_votes(
    header: list[str], row_name_lists: list[list[str]], request: ReadRequest, has_label_column: bool
) -> Iterator[int]:
    """Yields votes in order of priority. The first that is not zero decides."""
    row_matches, column_matches = _count_matches(request.known_genes, header, row_name_lists)
    yield _vote_if_exclusive(row_matches, column_matches)
    if request.sheet:
        column_ids, *row_id_lists = (
            [*map(normalize_sample_id, names)] for names in (header[1:], *row_name_lists)
        )
        id_sets = request.sheet.candidate_id_sets
        matches = max((_count_matches(ids, column_ids, row_id_lists) for ids in id_sets), key=max)
        yield -_vote_if_exclusive(*matches)
    for name in filter(None, request.annotation_names):
        is_row = any(find_name_indices(names, name) for names in row_name_lists)
        yield is_row - bool(find_name_indices(header, name))
    if LABEL.fullmatch(header[0]):
        yield could_be_labels(header[1:])
    if not has_label_column or LABEL.fullmatch(header[0]):
        yield any(LABEL.fullmatch(name) for names in row_name_lists for name in names)
    if not has_label_column:  # numeric names may match on both axes
        yield (row_matches > 2 * column_matches) - (column_matches > 2 * row_matches)


def _count_matches(
    names: Set[str], header: list[str], row_name_lists: list[list[str]]
) -> tuple[int, int]:
    """Returns how many of `names` are row names, and how many are column names."""
    if not names:
        return 0, 0
    row_matches = max(len(names & set(row_names)) for row_names in row_name_lists)
    return row_matches, len(names & set(header))


def _vote_if_exclusive(row_matches: int, column_matches: int) -> int:
    return 0 if row_matches and column_matches else row_matches - column_matches


def _vote_by_id_values(header: list[str], row_name_lists: list[list[str]]) -> int:
    """Uses ids such as ENSG00000141510 and GSM12345."""

    def matches_majority(pattern: re.Pattern[str], names: list[str]) -> bool:
        return 2 * sum(bool(pattern.fullmatch(name)) for name in names[:200]) > len(names[:200])

    def compare_axes(pattern: re.Pattern[str]) -> int:
        matches_rows = any(matches_majority(pattern, names) for names in row_name_lists)
        return matches_rows - matches_majority(pattern, header[1:])

    score = compare_axes(GENE_ID_VALUE) - compare_axes(SAMPLE_ID_VALUE)
    return (score > 0) - (score < 0)


def _vote_by_annotation_names(header: list[str], row_name_lists: list[list[str]]) -> int:
    """A column named Length, or a row named diagnosis, implies genes in rows."""

    def has_match(names: list[str], include: re.Pattern[str], exclude: re.Pattern[str]) -> bool:
        outer_names = names[:ANNOTATION_SEARCH_LENGTH] + names[-ANNOTATION_SEARCH_LENGTH:]
        return any(include.fullmatch(name) and not exclude.fullmatch(name) for name in outer_names)

    implies_rows = has_match(header, GENE_ANNOTATION, SAMPLE_ANNOTATION) or any(
        has_match(names, SAMPLE_ANNOTATION, GENE_ANNOTATION) for names in row_name_lists
    )
    return implies_rows - has_match(header, SAMPLE_ANNOTATION, GENE_ANNOTATION)


def _vote_by_leading_names(header: list[str]) -> int:
    def has_match(*patterns: re.Pattern[str]) -> bool:
        names = header[:LEADING_ID_COLUMN_COUNT]
        return any(pattern.fullmatch(name) for pattern in patterns for name in names)

    return has_match(GENE_ID, DESCRIPTION) - has_match(SAMPLE_ID, PERSON_ID)


def _vote_by_shape(table: Table) -> int:
    row_count, column_count = shape = table.values.shape
    if max(shape) < max(MIN_GENE_AXIS_LENGTH, MIN_ASPECT_RATIO * min(shape)):
        return 0
    return 1 if row_count > column_count else -1


def _make_orientation_error(
    table: Table, text_columns: list[int], row_names: list[str]
) -> InputError:
    text_rows = np.flatnonzero((table.cell_types[:, 1:] == TEXT).all(axis=1))[:10].tolist()
    candidates = [
        *(
            table.header[index]
            for index in text_columns
            if could_be_labels(table.get_column(index))
        ),
        *(row_names[row] for row in text_rows if could_be_labels(table.get_row(row)[1:])),
    ]
    return InputError(
        f"{table.source}: the genes could be the rows ({format_names(row_names, 3)}) or the "
        f"columns ({format_names(table.header[1:], 3)}). Specify which with `genes_in='rows'` or "
        "`genes_in='columns'`, or name the labels with `target`"
        + (f", such as {format_names(candidates, 10)}." if candidates else " or `labels`.")
    )

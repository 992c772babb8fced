"""Selects, normalises and validates the labels and groups among the annotations."""

import unicodedata
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from gpusel.datasets.validation import MAX_CLASSES
from gpusel.errors import InputError, emit_notice, format_names
from gpusel.readers.annotations import (
    AnnotationColumn,
    TextColumn,
    find_label_candidates,
    make_label_key,
)
from gpusel.readers.contents import FileContents
from gpusel.readers.name_patterns import COVARIATE, LABEL, UNNAMED, find_name_indices
from gpusel.readers.request import ReadRequest
from gpusel.readers.sample_sheet import JoinedSheet
from gpusel.readers.text.numbers import get_missing_tokens, parse_number


@dataclass(frozen=True, kw_only=True)
class LabelPolicy:
    """How strictly the labels are selected and validated.

    Attributes
    ----------
    expect_classes : bool
        Selects a single candidate regardless of its name, and rejects continuous values.
    allow_ambiguous : bool
        Returns the candidates instead of raising if none can be selected.
    allow_single_class : bool
    """

    expect_classes: bool
    allow_ambiguous: bool
    allow_single_class: bool


class LabelSelection(NamedTuple):
    """`candidates` are the annotations that could be the labels, if `labels` is None."""

    labels: AnnotationColumn | None
    groups: AnnotationColumn | None
    candidates: list[AnnotationColumn]


def select_labels(
    contents: FileContents,
    sheet: JoinedSheet | None,
    cls_labels: AnnotationColumn | None,
    request: ReadRequest,
    policy: LabelPolicy,
) -> LabelSelection:
    """The precedence is a CLS file, `target`, the sheet, the format's class, and then inference."""
    groups = None
    if request.groups is not None:
        groups = _get_annotation(request.groups, "groups", contents, sheet)
    labels: AnnotationColumn | None
    candidates: list[AnnotationColumn] = []
    if cls_labels:
        labels = cls_labels
    elif request.target is not None:
        labels = _get_annotation(request.target, "target", contents, sheet)
    elif sheet:
        labels = _infer_labels_with_sheet(sheet, contents.annotations, groups)
    elif contents.label_name is not None:
        labels = _find_annotation(contents.annotations, contents.label_name)
    else:
        columns = [column for column in contents.annotations if column is not groups]
        candidates = find_label_candidates(columns)
        labels = _select_single_candidate(candidates, accept_any_name=policy.expect_classes)

    missing_tokens = get_missing_tokens(request.options)
    labels = labels and normalize_labels(labels, missing_tokens)
    groups = groups and normalize_labels(groups, missing_tokens)
    if labels and policy.expect_classes:
        _check_not_continuous(labels)
    if labels and not policy.allow_single_class:
        _check_multiple_classes(labels)
    if candidates and not labels and not policy.allow_ambiguous:
        raise _make_ambiguity_error(candidates)
    return LabelSelection(labels, groups, [] if labels else candidates)


def normalize_labels(column: AnnotationColumn, missing_tokens: set[str]) -> AnnotationColumn:
    """Replaces values that have the same `make_label_key` with their most frequent spelling."""
    cells = [" ".join(unicodedata.normalize("NFC", cell).split()) for cell in column.cells]
    cells = ["" if cell.lower() in missing_tokens else cell for cell in cells]
    counts = Counter(cells)
    spelling_by_key = {make_label_key(cell): cell for cell, _ in reversed(counts.most_common())}
    replacements = {cell: spelling_by_key[make_label_key(cell)] for cell in counts}
    if changes := [f"{old!r} as {new!r}" for old, new in replacements.items() if new != old]:
        emit_notice(f"{column}: read {', '.join(changes[:10])}.")
    return TextColumn(column.source, column.name, [replacements[cell] for cell in cells])


def _find_annotation(columns: Sequence[AnnotationColumn], name: str) -> AnnotationColumn | None:
    indices = find_name_indices([column.name for column in columns], name)
    if len(indices) > 1:
        raise InputError(
            f"{columns[indices[0]]} names {len(indices)} columns or rows. Rename all but one."
        )
    return columns[indices[0]] if indices else None


def _get_annotation(
    name: str, parameter: str, contents: FileContents, sheet: JoinedSheet | None
) -> AnnotationColumn:
    """Searches the sheet, then the expression file."""
    sheet_columns = [*sheet.annotations, sheet.id_column] if sheet else []
    for columns in sheet_columns, contents.annotations:
        if column := _find_annotation(columns, name):
            return column
    columns = sheet_columns or contents.annotations
    suggestions = dict.fromkeys([*find_label_candidates(columns), *columns])
    names = format_names((column.name for column in suggestions), 15)
    raise InputError(
        f"{sheet.id_column.source if sheet else contents.source} has no column or row {name!r} "
        f"for `{parameter}`. It has {names or 'no sample annotations'}."
    )


def _infer_labels_with_sheet(
    sheet: JoinedSheet, file_columns: list[AnnotationColumn], groups: AnnotationColumn | None
) -> AnnotationColumn:
    sheet_columns = [
        column
        for column in sheet.annotations
        if column is not groups and not UNNAMED.fullmatch(column.name)
    ]
    candidates = find_label_candidates(sheet_columns) or sheet_columns
    file_labels = [column for column in file_columns if LABEL.fullmatch(column.name)]
    # A sheet may supply only the groups, so its other columns do not override the file's labels.
    if file_labels and not any(LABEL.fullmatch(column.name) for column in candidates):
        candidates = [column for column in candidates if not COVARIATE.fullmatch(column.name)]
        candidates += file_labels
    elif len(sheet_columns) == 1 and not COVARIATE.fullmatch(sheet_columns[0].name):
        return sheet_columns[0]
    if not (candidates := candidates or find_label_candidates(file_columns)):
        raise InputError(f"{sheet.id_column.source} needs a column of labels as well as its ids.")
    if (labels := _select_single_candidate(candidates, accept_any_name=True)) is None:
        raise _make_ambiguity_error(candidates)
    return labels


def _select_single_candidate(
    candidates: list[AnnotationColumn], *, accept_any_name: bool
) -> AnnotationColumn | None:
    if len(candidates) != 1:
        return None
    if LABEL.fullmatch((candidate := candidates[0]).name):
        return candidate
    if not accept_any_name or COVARIATE.fullmatch(candidate.name):
        return None
    emit_notice(f"{candidate} is used as the labels, since it is the only categorical annotation.")
    return candidate


def _make_ambiguity_error(candidates: Sequence[AnnotationColumn]) -> InputError:
    choices = "; ".join(
        f"{column.name!r} ({format_names(_get_unique_values(column), 3)})"
        for column in candidates[:20]
    )
    return InputError(
        f"{candidates[0].source}: specify which annotation contains the labels, with `target`: "
        f"{choices}."
    )


def _check_not_continuous(labels: AnnotationColumn) -> None:
    values, labelled_count = _get_unique_values(labels), sum(map(bool, labels.cells))
    numbers = [number for value in values if (number := parse_number(value)) is not None]
    is_numeric = len(numbers) == len(values)
    has_fractions = is_numeric and not all(map(float.is_integer, numbers))
    if len(values) > min(MAX_CLASSES, max(2 if has_fractions else 5, labelled_count // 2)):
        raise InputError(
            f"{labels} has {len(values):,} values in {labelled_count:,} samples "
            f"({format_names(values, 3)}), so it looks like "
            f"{'a continuous measurement' if is_numeric else 'ids or free text'}. Labels are up to "
            f"{MAX_CLASSES} classes of several samples each: bin it into classes, or choose "
            "another `target`."
        )


def _check_multiple_classes(labels: AnnotationColumn) -> None:
    if len(values := _get_unique_values(labels)) == 1:
        raise InputError(
            f"{labels} gives every sample the class {values[0]!r}. At least two classes are "
            "needed, so add samples or choose another `target`. Labels are case-insensitive."
        )


def _get_unique_values(column: AnnotationColumn) -> list[str]:
    return list(dict.fromkeys(filter(None, column.cells)))

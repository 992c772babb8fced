"""The format-independent steps: read the matrix, extract it, join the sheet, select labels."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, fields
from os import PathLike
from pathlib import Path
from typing import Any

from gpusel.config.read_options import ReadOptions
from gpusel.errors import InputError, emit_notice, format_count, format_names
from gpusel.readers.annotations import AnnotationColumn
from gpusel.readers.contents import FileContents, extract_contents
from gpusel.readers.formats import detect_format, read_sheet_table
from gpusel.readers.formats.cls import is_cls_file, read_cls_labels
from gpusel.readers.input_file import InputFile
from gpusel.readers.labels import LabelPolicy, LabelSelection, select_labels
from gpusel.readers.request import ReadRequest
from gpusel.readers.sample_sheet import JoinedSheet, SampleSheet

EXAMPLE = Path(__file__).parents[1] / "data" / "golub.csv.xz"


@dataclass(frozen=True)
class ParsedInput:
    """An expression file with its labels, before any sample is dropped.

    Attributes
    ----------
    annotations : list of AnnotationColumn
        Those of the sample sheet, then those of the expression file.
    excluded_names : list of str
        The rows and columns that supply neither values, ids, labels nor groups.
    """

    format_name: str
    sha256: str | None
    options: ReadOptions
    contents: FileContents
    annotations: list[AnnotationColumn]
    selection: LabelSelection
    excluded_names: list[str]


def parse_input_file(
    path: str | PathLike[str],
    labels_path: str | PathLike[str] | None,
    target: str | None,
    groups: str | None,
    keywords: dict[str, Any],
    policy: LabelPolicy,
    known_genes: frozenset[str] = frozenset(),
) -> ParsedInput:
    """`keywords` are the fields of `ReadOptions`."""
    if unknown_names := keywords.keys() - {field.name for field in fields(ReadOptions)}:
        raise InputError(f"Reading a file has no option {format_names(sorted(unknown_names))}.")
    options = ReadOptions(**keywords)
    sheet, cls_labels = _read_labels_file(labels_path, target)
    request = ReadRequest(options, target, groups, sheet, known_genes)
    file = InputFile.from_path(EXAMPLE if str(path) == "example" else Path(path), options.part)
    file_format = detect_format(file)
    with ThreadPoolExecutor(1) as executor:
        sha256_future = executor.submit(file.compute_sha256)
        contents = extract_contents(file_format.read_matrix(file, request), options)
    if cls_labels:
        _check_cls_length(cls_labels, contents)
    joined_sheet = _join_sheet(sheet, contents) if sheet else None
    selection = select_labels(contents, joined_sheet, cls_labels, request, policy)
    return ParsedInput(
        format_name=file_format.name,
        sha256=sha256_future.result(),
        options=options,
        contents=contents,
        annotations=[*(joined_sheet.annotations if joined_sheet else ()), *contents.annotations],
        selection=selection,
        excluded_names=_report_excluded_names(contents, selection),
    )


def _read_labels_file(
    path: str | PathLike[str] | None, target: str | None
) -> tuple[SampleSheet | None, AnnotationColumn | None]:
    """Returns a sample sheet or the labels of a CLS file, and None for the other."""
    if path is None:
        return None, None
    file = InputFile.from_path(Path(path), preferred_suffix=".cls")
    if is_cls_file(file):
        return None, read_cls_labels(file)
    return SampleSheet(read_sheet_table(file), target), None


def _check_cls_length(labels: AnnotationColumn, contents: FileContents) -> None:
    if len(labels.cells) != len(contents.samples):
        raise InputError(
            f"{labels.source} has {len(labels.cells):,} labels, but {contents.source} has "
            f"{len(contents.samples):,} samples. A CLS file labels each sample, in order."
        )


def _join_sheet(sheet: SampleSheet, contents: FileContents) -> JoinedSheet:
    if not contents.has_sample_ids:
        raise InputError(
            f"{contents.source} has no sample ids to match the sheet with. Name their column with "
            "`id_column`, or list the labels in order in a CLS file."
        )
    return sheet.join_samples(contents.samples, contents.source)


def _report_excluded_names(contents: FileContents, selection: LabelSelection) -> list[str]:
    """Issues a notice of the excluded rows and columns other than the labels and groups."""
    columns = selection.labels, selection.groups
    used_names = {column.name for column in columns if column and column.source == contents.source}
    if names := [name for name in contents.excluded_names if name not in used_names]:
        emit_notice(
            f"{contents.source}: excluded {format_count(len(names), 'annotation')} from the "
            f"expression values: {format_names(names, 8)}."
        )
    return names

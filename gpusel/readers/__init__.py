"""Reads expression files.

A module in `formats` returns a `RawMatrix`. A typed format builds it directly. A text format
parses its cells into a `Table` (`text`), and infers the role of each row and column (`schema`).
`parsing` then extracts the values, joins the sample sheet and selects the labels.
"""

from collections.abc import Iterable
from os import PathLike
from typing import Any

import numpy as np

from gpusel.datasets.dataset import Dataset, Origin
from gpusel.errors import InputError, emit_notice, format_count, format_names, record_notices
from gpusel.readers.annotations import AnnotationColumn
from gpusel.readers.contents import make_names_unique
from gpusel.readers.labels import LabelPolicy
from gpusel.readers.parsing import EXAMPLE, ParsedInput, parse_input_file
from gpusel.readers.text.numbers import get_missing_tokens
from gpusel_kernels.intrinsics import Array

__all__ = ["EXAMPLE", "read_dataset"]


def read_dataset(
    path: str | PathLike[str],
    labels: str | PathLike[str] | None = None,
    target: str | None = None,
    groups: str | None = None,
    *,
    keep_unlabelled: bool = False,
    known_genes: Iterable[str] = (),
    **options: Any,
) -> Dataset:
    """Reads an expression file, with genes in rows or in columns.

    Parameters
    ----------
    path
        A CSV, TSV, Excel, Parquet, GCT, RES, GEO series matrix, ARFF, Kent Ridge .data, MATLAB or
        h5ad file, or "example" for Golub's leukemia set. It may be in a gz, bz2, xz or zip file.
    labels
        A sample sheet, matched by sample id, or a CLS file.
    target
        The column, row or annotation with the class labels. The default is the one named "class"
        or "label", or else the only categorical annotation.
    groups
        The column, row or annotation that identifies each sample's patient or batch.
    keep_unlabelled
        If any sample lacks a label, keep it and drop the labels, as for predicting.
    known_genes
        The genes of a panel or training set, for a file of new samples. They determine its
        orientation at any size, and it may then have a single class.
    **options
        `genes_in`, `id_column`, `columns`, `ignore`, `missing`, `decimal`, `separator` and `part`,
        as in the commands.

    Examples
    --------
    >>> read_dataset("example")
    <Dataset of 38 samples x 3,051 genes>
    """
    known_genes = frozenset(known_genes)
    policy = LabelPolicy(
        expect_classes=not keep_unlabelled,
        allow_ambiguous=keep_unlabelled,
        allow_single_class=keep_unlabelled or bool(known_genes),
    )
    with record_notices() as notices:
        parsed_input = parse_input_file(path, labels, target, groups, options, policy, known_genes)
        contents, (label_column, group_column, _) = parsed_input.contents, parsed_input.selection
        rows, y = _select_labelled_rows(contents.samples, label_column, keep_unlabelled)
    samples = [contents.samples[row] for row in rows]
    return Dataset(
        contents.values if len(rows) == len(contents.samples) else contents.values[rows],
        y,
        _convert_groups(group_column.select_rows(rows), samples) if group_column else None,
        contents.genes,
        samples,
        annotations=_convert_annotations(parsed_input, rows),
        descriptions=contents.descriptions,
        source=str(path),
        sha256=parsed_input.sha256,
        notices=notices,
        origin=Origin(
            files=tuple(map(str, filter(None, (path, labels)))),
            labels=label_column.name if label_column else None,
            groups=group_column.name if group_column else None,
        ),
    )


def _select_labelled_rows(
    samples: list[str], labels: AnnotationColumn | None, keep_unlabelled: bool
) -> tuple[list[int], Array | None]:
    """Returns the indices of the samples to keep, and their labels."""
    if labels is None or (keep_unlabelled and not all(labels.cells)):
        return list(range(len(samples))), None
    rows = [row for row, cell in enumerate(labels.cells) if cell]
    if not rows:
        raise InputError(f"{labels} has no label for any of the samples {format_names(samples)}.")
    if unlabelled_samples := _find_samples_without_value(samples, labels):
        emit_notice(
            f"Excluded {format_count(len(unlabelled_samples), 'sample')} without a label: "
            f"{format_names(unlabelled_samples)}."
        )
    return rows, np.array([labels.cells[row] for row in rows])


def _convert_groups(groups: AnnotationColumn, samples: list[str]) -> Array:
    if ungrouped_samples := _find_samples_without_value(samples, groups):
        raise InputError(
            f"{groups} is empty for {format_names(ungrouped_samples)}. Every sample needs a group."
        )
    return np.array(groups.cells)


def _find_samples_without_value(samples: list[str], column: AnnotationColumn) -> list[str]:
    return [sample for sample, cell in zip(samples, column.cells, strict=True) if not cell]


def _convert_annotations(parsed_input: ParsedInput, rows: list[int]) -> dict[str, Array]:
    columns = [column for column in parsed_input.annotations if column.name]
    names = make_names_unique([column.name for column in columns])
    missing_tokens = get_missing_tokens(parsed_input.options)
    return {
        name: column.select_rows(rows).to_array(missing_tokens)
        for name, column in zip(names, columns, strict=True)
    }

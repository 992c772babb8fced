"""Computes the summary that `gpusel inspect` prints."""

from collections import Counter
from os import PathLike
from typing import Any

import numpy as np

from gpusel.errors import record_notices
from gpusel.readers.annotations import AnnotationColumn
from gpusel.readers.labels import LabelPolicy
from gpusel.readers.parsing import parse_input_file
from gpusel_kernels.intrinsics import Array

MAX_LOG_VALUE = 30
"""An upper bound on the log2 of any real intensity or count."""


def summarize_file(
    path: str | PathLike[str],
    labels: str | PathLike[str] | None = None,
    target: str | None = None,
    groups: str | None = None,
    **options: Any,
) -> dict[str, Any]:
    """Describes how `read_dataset` parses a file, before any sample or gene is dropped."""
    policy = LabelPolicy(expect_classes=True, allow_ambiguous=True, allow_single_class=True)
    with record_notices() as notices:
        parsed_input = parse_input_file(path, labels, target, groups, options, policy)
    contents, selection = parsed_input.contents, parsed_input.selection
    first_value, is_missing = float(contents.values[0, 0]), np.isnan(contents.values)
    return {
        "format": parsed_input.format_name,
        "genes_in": "rows" if contents.genes_in_rows else "columns",
        "samples": len(contents.samples),
        "genes": len(contents.genes),
        "first_sample": contents.samples[0],
        "first_gene": contents.genes[0],
        "first_value": None if np.isnan(first_value) else first_value,
        "target": selection.labels and selection.labels.name,
        "classes": selection.labels and _count_values(selection.labels),
        "unlabelled": selection.labels and selection.labels.cells.count(""),
        "label_candidates": {column.name: _count_values(column) for column in selection.candidates},
        "groups": selection.groups and len(_count_values(selection.groups)),
        "missing": int(is_missing.sum()),
        "scale": _summarize_scale(contents.values[~is_missing]),
        "described_genes": len(contents.descriptions),
        "set_aside": parsed_input.excluded_names,
        "notices": notices,
    }


def _count_values(column: AnnotationColumn) -> dict[str, int]:
    return dict(Counter(filter(None, column.cells)).most_common())


def _summarize_scale(values: Array) -> dict[str, Any] | None:
    if not len(values):
        return None
    minimum, maximum = float(values.min()), float(values.max())
    if minimum >= 0 and (values == np.rint(values)).all():
        scale = "like counts"
    else:
        scale = "logged or standardised" if max(maximum, -minimum) < MAX_LOG_VALUE else "not logged"
    median = float(np.median(values, overwrite_input=True))
    return {"looks": scale, "min": minimum, "median": median, "max": maximum}

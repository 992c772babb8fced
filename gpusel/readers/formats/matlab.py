"""MATLAB files: a matrix, with vectors of labels and names as variables or struct fields."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

from gpusel.errors import InputError
from gpusel.readers.annotations import TypedColumn
from gpusel.readers.input_file import InputFile, find_part
from gpusel.readers.name_patterns import GENE_ID, LABEL, find_description_name, find_name_indices
from gpusel.readers.raw_matrix import Axis, RawMatrix, convert_to_dense, make_default_names
from gpusel.readers.request import ReadRequest
from gpusel.readers.table import check_table_shape

LABEL_VARIABLES = ("y", "gnd")
"""The names of the label vector in scikit-feature's and Deng Cai's data sets."""


def read_matrix(file: InputFile, request: ReadRequest) -> RawMatrix:
    variables = dict(_flatten_structs(_load_variables(file)))
    values = convert_to_dense(variables[_find_matrix_name(file, variables, request.options.part)])
    vectors = {
        name: TypedColumn.from_array(str(file), name, value)
        for name, value in variables.items()
        if value.ndim == 1
    }
    default_label_names = [
        name for name in vectors if name.lower() in LABEL_VARIABLES or LABEL.fullmatch(name)
    ]
    target_indices = find_name_indices(list(vectors), request.target)
    label_names = [list(vectors)[index] for index in target_indices] or default_label_names
    label_lengths = [len(vectors[name].cells) for name in label_names]
    genes_in_rows = _has_genes_in_rows(file, values.shape, label_lengths, request.options.genes_in)
    gene_count, sample_count = values.shape if genes_in_rows else values.shape[::-1]

    texts = {name: vectors[name].cells for name in vectors if variables[name].dtype.kind in "OU"}
    gene_id_names = filter(GENE_ID.fullmatch, texts)
    sample_variable = _find_id_variable(texts, sample_count, [*label_names, *gene_id_names])
    gene_variable = _find_id_variable(texts, gene_count, [*label_names, sample_variable])
    description_variable = find_description_name(
        [name for name in texts if len(texts[name]) == gene_count and name != gene_variable]
    )
    sample_axis = Axis(range(sample_count), texts[sample_variable] if sample_variable else None)
    gene_axis = Axis(range(gene_count), texts[gene_variable] if gene_variable else None)
    annotations = [
        vector
        for name, vector in vectors.items()
        if len(vector.cells) == sample_count and name != sample_variable
    ]
    if not genes_in_rows:
        gene_axis, target_columns = _split_target_columns(file, values, gene_axis, request.target)
        annotations += target_columns
    return RawMatrix(
        source=str(file),
        values=values,
        genes_in_rows=genes_in_rows,
        rows=gene_axis if genes_in_rows else sample_axis,
        columns=sample_axis if genes_in_rows else gene_axis,
        annotations=annotations,
        descriptions=texts[description_variable] if description_variable else None,
        label_name=default_label_names[0] if len(default_label_names) == 1 else None,
    )


def _load_variables(file: InputFile) -> dict[str, Any]:
    from scipy.io import loadmat, matlab, whosmat

    content = file.read_bytes()
    with file.translate_errors(Exception):
        if matlab.matfile_version(content)[0] == 2:
            raise InputError(f"{file} is a MATLAB 7.3 file. Save it again with save(..., '-v7').")
        for _, shape, _ in whosmat(content):
            check_table_shape(str(file), shape[0], math.prod(shape[1:]))
        return dict(loadmat(content, simplify_cells=True))


def _flatten_structs(variables: dict[str, Any]) -> Iterator[tuple[str, Any]]:
    for name, value in variables.items():
        if isinstance(value, dict):
            yield from _flatten_structs(value)
        elif hasattr(value, "ndim"):
            yield name, value


def _find_matrix_name(file: InputFile, variables: dict[str, Any], part: str | None) -> str:
    names = [
        name for name, value in variables.items() if value.ndim == 2 and value.dtype.kind in "biuf"
    ]
    return names[0 if len(names) == 1 else find_part(str(file), names, part, "matrices")]


def _has_genes_in_rows(
    file: InputFile, shape: tuple[int, ...], label_lengths: list[int], genes_in: str
) -> bool:
    if genes_in != "auto":
        return genes_in == "rows"
    if len(sample_axes := {axis for axis in (0, 1) if shape[axis] in label_lengths}) == 1:
        return sample_axes == {1}
    raise InputError(
        f"{file}: no label vector determines whether the {shape[0]:,} rows or the {shape[1]:,} "
        "columns are the genes. Name one with `target`, or pass `genes_in='rows'` or "
        "`genes_in='columns'`."
    )


def _find_id_variable(
    texts: dict[str, list[str]], length: int, excluded_names: Sequence[str | None]
) -> str | None:
    """Returns the first text vector of this length in which most values are unique."""
    for name, cells in texts.items():
        if name not in excluded_names and len(cells) == length < 2 * len(set(cells)) - 1:
            return name
    return None


def _split_target_columns(
    file: InputFile, values: Any, columns: Axis, target: str | None
) -> tuple[Axis, list[TypedColumn]]:
    """The labels may be a column of the matrix, which `target` gives by name or by number."""
    names = columns.names or make_default_names(values.shape[1])
    target_indices = find_name_indices(names, target)
    gene_indices = [index for index in columns.value_indices if index not in target_indices]
    return Axis(gene_indices, columns.names), [
        TypedColumn.from_array(str(file), names[index], values[:, index])
        for index in target_indices
    ]

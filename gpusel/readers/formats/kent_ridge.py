"""The C4.5 format of the Kent Ridge repository: values in .data, and declarations in .names."""

import re

from gpusel.errors import InputError
from gpusel.readers.input_file import InputFile
from gpusel.readers.raw_matrix import RawMatrix
from gpusel.readers.request import ReadRequest
from gpusel.readers.schema.roles import infer_sample_rows_schema
from gpusel.readers.schema.table_schema import apply_schema
from gpusel.readers.text.rows import RowStream
from gpusel.readers.text.table import parse_table

_COMMENT = r"(?:^|(?<=\s))\|.*"


def read_matrix(file: InputFile, request: ReadRequest) -> RawMatrix:
    attributes = [*_read_attributes(_find_names_file(file)), ("class", "label")]
    header = [name for name, _ in attributes]
    text_columns = [
        column
        for column, (_, attribute_type) in enumerate(attributes)
        if attribute_type != "continuous"
    ]
    blocks = (re.sub(rf"(?m){_COMMENT}|\.[ \t]*$", "", block) for block in file.iter_text_blocks())
    rows = RowStream.from_text(file, blocks, ",")
    table = parse_table(rows, header, request.options, text_columns)
    schema = infer_sample_rows_schema(table, request, text_columns, has_declared_types=True)
    return apply_schema(table, schema)


def _find_names_file(data_file: InputFile) -> InputFile:
    """A training set and its test set may share one .names file."""
    names_files = [file for file in data_file.list_siblings() if file.suffix == ".names"]
    matches = [file for file in names_files if file.stem == data_file.stem] or [
        file for file in names_files if _get_study_name(file) == _get_study_name(data_file)
    ]
    if not matches:
        raise InputError(
            f"{data_file} needs the .names file of the same name in its directory, which lists "
            "its genes. If it is a table with a header, rename it to .csv."
        )
    return matches[0]


def _get_study_name(file: InputFile) -> str:
    return re.sub(r"[_.-]?(train|test)(ing)?", "", file.stem)


def _read_attributes(file: InputFile) -> list[tuple[str, str]]:
    """Returns each attribute's name and type. The first line, the classes, has no colon."""
    entries = (re.sub(_COMMENT, "", line).rpartition(":") for line in file.iter_lines())
    attributes = [
        (name.strip(), attribute_type.strip(" \t.").lower())
        for name, colon, attribute_type in entries
        if colon
    ]
    if not attributes:
        raise InputError(f"{file} has no line such as 'TP53: continuous', so it declares no gene.")
    return attributes

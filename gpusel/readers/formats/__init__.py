"""The registry of file formats. Each format is one module, and one entry in `FORMATS`."""

import re
from collections.abc import Callable
from typing import NamedTuple

from gpusel.config.read_options import ReadOptions
from gpusel.errors import InputError
from gpusel.readers.formats import (
    arff,
    cls,
    delimited,
    gct,
    geo,
    h5ad,
    kent_ridge,
    matlab,
    parquet,
    res,
    spreadsheet,
)
from gpusel.readers.input_file import InputFile
from gpusel.readers.raw_matrix import RawMatrix
from gpusel.readers.request import ReadRequest
from gpusel.readers.schema.roles import infer_schema
from gpusel.readers.schema.table_schema import apply_schema
from gpusel.readers.table import Table

TableReader = Callable[[InputFile, ReadOptions, bool], Table]
"""The last argument is `is_sample_sheet`."""


class FileFormat(NamedTuple):
    """How a format is detected and read.

    Attributes
    ----------
    signature : str or None
        A regex for the start of the text, used if no format has the file's suffix.
    read_table : TableReader or None
        Set if the format can also store a sample sheet.
    """

    name: str
    suffixes: tuple[str, ...]
    read_matrix: Callable[[InputFile, ReadRequest], RawMatrix]
    signature: str | None = None
    read_table: TableReader | None = None


def _make_table_format(name: str, suffixes: tuple[str, ...], read_table: TableReader) -> FileFormat:
    """Defines a format that stores arbitrary tables, whose schema has to be inferred."""

    def read_matrix(file: InputFile, request: ReadRequest) -> RawMatrix:
        table = read_table(file, request.options, False)
        return apply_schema(table, infer_schema(table, request))

    return FileFormat(name, suffixes, read_matrix, read_table=read_table)


DEFAULT_FORMAT = _make_table_format("delimited text", (), delimited.read_table)
FORMATS = (
    _make_table_format("spreadsheet", spreadsheet.SUFFIXES, spreadsheet.read_table),
    _make_table_format("Parquet", (".parquet", ".pq"), parquet.read_table),
    FileFormat("GCT", (".gct",), gct.read_matrix, r'\s*"?#1\.[23]\b'),
    FileFormat("RES", (".res",), res.read_matrix),
    FileFormat("GEO series matrix", (), geo.read_matrix, r'\s*"?!(series|sample)_'),
    FileFormat("ARFF", (".arff",), arff.read_matrix, r"(\s|%.*\n)*+@relation"),
    FileFormat("Kent Ridge", (".data", ".test"), kent_ridge.read_matrix),
    FileFormat("MATLAB", (".mat",), matlab.read_matrix),
    FileFormat("h5ad", (".h5ad",), h5ad.read_matrix),
)


def detect_format(file: InputFile) -> FileFormat:
    if cls.is_cls_file(file) or file.suffix == ".names":
        raise InputError(
            f"{file} contains no expression values. Pass a CLS file as `labels`, and keep a "
            ".names file in the directory of its .data file."
        )
    for file_format in FORMATS:
        if file.suffix in file_format.suffixes:
            return file_format
    for file_format in FORMATS:
        signature = file_format.signature
        if signature and re.match(signature, file.text_preview, re.IGNORECASE):
            return file_format
    return DEFAULT_FORMAT


def read_sheet_table(file: InputFile) -> Table:
    file_format = detect_format(file)
    if file_format.read_table is None:
        raise InputError(
            f"{file} is a {file_format.name} file, but `labels` must be a table or a CLS file."
        )
    return file_format.read_table(file, ReadOptions(), True)

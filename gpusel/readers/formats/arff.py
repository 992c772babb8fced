"""Weka's ARFF: attribute declarations, then a line of comma-separated values for each sample.

SciPy's reader rejects duplicate names, string attributes and sparse rows, all of which occur in
published expression sets. So the declarations are parsed here, and the values as CSV.
"""

import re
from collections.abc import Iterator
from dataclasses import replace

from gpusel.errors import InputError
from gpusel.readers.input_file import InputFile
from gpusel.readers.name_patterns import LABEL
from gpusel.readers.raw_matrix import RawMatrix
from gpusel.readers.request import ReadRequest
from gpusel.readers.schema.roles import infer_sample_rows_schema
from gpusel.readers.schema.table_schema import apply_schema
from gpusel.readers.text.quotes import make_quote_error
from gpusel.readers.text.rows import RowStream
from gpusel.readers.text.table import parse_table

_QUOTED_STRING = r"""'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*\""""
_ATTRIBUTE = re.compile(rf"@attribute\s+({_QUOTED_STRING}|[^\s{{]+)\s*(\S.*)", re.IGNORECASE)
_VALUE = rf"{_QUOTED_STRING}|[^,{{}}]*[^\s,{{}}]"
_OPENING_QUOTE = re.compile(
    rf"""(?:^|[,\t{{])\s*(?:\d+\s+)?(?:(?:{_QUOTED_STRING})(?=\s*(?:[,\t}}]|$))|(['"]))"""
)
"""Matches at the start of a dense or sparse value. Group 1 is a quote that is not closed."""
_NUMERIC_TYPES = ("numeric", "real", "integer")

NumberedLines = Iterator[tuple[int, str]]


def read_matrix(file: InputFile, request: ReadRequest) -> RawMatrix:
    lines = enumerate(file.iter_lines(), 1)
    names, types, header_line_count = _parse_header(file, lines)
    text_columns = [
        column
        for column, attribute_type in enumerate(types)
        if not attribute_type.lower().startswith(_NUMERIC_TYPES)
    ]
    csv_lines = _convert_to_csv(file, lines, header_line_count, types)
    rows = RowStream.from_text(file, csv_lines, ",", quote="'", escape="\\")
    table = parse_table(rows, names, request.options, text_columns)
    schema = infer_sample_rows_schema(table, request, text_columns, has_declared_types=True)
    # By convention, a final nominal attribute is the class.
    is_last_label = types[-1].startswith("{") and not any(map(LABEL.fullmatch, names))
    return replace(apply_schema(table, schema), label_name=names[-1] if is_last_label else None)


def _parse_header(file: InputFile, lines: NumberedLines) -> tuple[list[str], list[str], int]:
    """Consumes the lines up to @data. Returns the attribute names and types, and the line count."""
    names, types = [], []
    for line_number, line in lines:
        if (line := line.strip()).lower().startswith("@data"):
            break
        if match := _ATTRIBUTE.match(line):
            names.append(_remove_quotes(match[1]))
            types.append(match[2])
        elif line and not line.lower().startswith(("%", "@relation")):
            raise InputError(
                f"{file}, line {line_number}: {line[:60]!r} is not an ARFF declaration."
            )
    if not names:
        raise InputError(f"{file} declares no @attribute, so it is not an ARFF file.")
    return names, types, line_number


def _convert_to_csv(
    file: InputFile, lines: NumberedLines, header_line_count: int, types: list[str]
) -> Iterator[str]:
    """Yields dense lines with single quotes, preserving the line numbers."""
    yield "\n" * header_line_count
    # A sparse row omits zeros, and the first declared value of a nominal attribute.
    defaults = [
        match[1] if (match := re.match(rf"{{\s*({_VALUE})", attribute_type)) else "0"
        for attribute_type in types
    ]
    for line_number, line in lines:
        line = "" if line.lstrip().startswith("%") else line.strip()
        # The conversions below would hide an unbalanced quote from `RowStream`.
        has_quotes_to_convert = '"' in line or (line.startswith("{") and "'" in line)
        if has_quotes_to_convert and any(_OPENING_QUOTE.findall(line)):
            raise make_quote_error(str(file), line_number)
        if line.startswith("{"):
            cells = list(defaults)
            for index, value in re.findall(rf"(\d+)\s+({_VALUE})", line):
                if int(index) >= len(cells):
                    raise InputError(f"{file}, line {line_number}: there is no attribute {index}.")
                cells[int(index)] = value
            line = ",".join(cells)
        if '"' in line:
            line = re.sub(_QUOTED_STRING, lambda match: _convert_to_single_quotes(match[0]), line)
        yield (line if "," in line else line.replace("\t", ",")) + "\n"


def _remove_quotes(text: str) -> str:
    is_quoted = re.fullmatch(_QUOTED_STRING, text)
    return re.sub(r"\\(.)", r"\1", text[1:-1]).strip() if is_quoted else text


def _convert_to_single_quotes(text: str) -> str:
    return "'" + re.sub(r"(['\\])", r"\\\1", _remove_quotes(text)) + "'"

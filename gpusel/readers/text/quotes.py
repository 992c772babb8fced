"""Detects unbalanced quotes, which Arrow's parser closes at the next quote without an error."""

import re
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from gpusel.errors import InputError
from gpusel.readers.text.numbers import parse_number


class Dialect(NamedTuple):
    """`escape` precedes a quote within a quoted cell, and is "" if the format has no escaping."""

    separator: str
    quote: str
    escape: str


def check_closing_quotes(source: str, text: str, first_line_number: int, dialect: Dialect) -> None:
    """Raises if a quoted cell is never closed, or is closed by another cell's opening quote."""
    pattern = _make_cell_pattern(dialect)
    # Arrow's regex engine is faster than `re`, but does not return the offset of a mismatch.
    if not pc.match_substring_regex(pa.scalar(text), f"^(?:{pattern})*$").as_py():
        valid_prefix = re.match(f"(?:{pattern})*+", text)
        line_offset = valid_prefix[0].count("\n") if valid_prefix else 0
        raise make_quote_error(source, first_line_number + line_offset)


def spans_complete_rows(
    cell_lines: list[str], column: int, row_width: int, table_width: int, separator: str
) -> bool:
    """Whether each line of a multiline cell would be a row of `table_width` cells without quotes.

    Two stray quotes, such as ditto marks, are valid syntax, so only this shape identifies them.
    """
    lines = [separator * column + cell_lines[0], *cell_lines[1:]]
    lines[-1] += separator * (row_width - column - 1)
    if any(line.count(separator) != table_width - 1 for line in lines if line.strip()):
        return False
    content = separator.join(cell_lines)
    fields = [field.strip() for field in content.split(separator)]
    is_numeric = 2 * sum(parse_number(field) is not None for field in fields) >= len(fields)
    could_be_prose = separator == " " or (separator != "\t" and f"{separator} " in content)
    return is_numeric or not could_be_prose


def make_quote_error(source: str, line_number: int) -> InputError:
    return InputError(
        f"{source}, line {line_number}: a quote is never closed in its cell. Close or remove it."
    )


def _make_cell_pattern(dialect: Dialect) -> str:
    """Returns a regex for one valid cell and the separator or line feed after it."""
    separator, quote = (rf"\x{ord(character):02x}" for character in dialect[:2])
    escape = re.escape(dialect.escape)
    is_doubled = dialect.escape == dialect.quote
    escape_sequence = f"|{escape}{quote if is_doubled else '.'}" if escape else ""
    delimiters, special_characters = rf"{separator}\n", quote + escape
    unquoted_cell = f"(?:[^{quote}{delimiters}][^{delimiters}]*)?"
    padding = "".join(character for character in " \t\u00a0" if character != dialect.separator)
    quoted_cell = f"{quote}(?:[^{special_characters}]{escape_sequence})*{quote}[{padding}]*"
    # As in "cold" shock protein: text may follow a quote that is on the opening quote's line,
    # unless that quote follows a separator and so opens the next cell.
    partly_quoted_cell = (
        rf"{quote}(?:(?:[^{special_characters}\n]{escape_sequence})*"
        f"(?:[^{special_characters}{delimiters}]{escape_sequence}))?{quote}"
        + (unquoted_cell if is_doubled else f"[^{delimiters}]*")
    )
    return f"(?:{unquoted_cell}|{quoted_cell}|{partly_quoted_cell})[{delimiters}]"

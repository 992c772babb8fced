"""Parses cells into numbers and cell types."""

import re
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gpusel.config.read_options import ReadOptions
from gpusel.errors import InputError, emit_notice
from gpusel.readers.table import MALFORMED_NUMBER, MISSING, NUMBER, TEXT
from gpusel_kernels.intrinsics import Array

MISSING_TOKENS = ("", "na", "n/a", "#n/a", "<na>", "nan", "-nan", "null", "?")
_NUMBER_PATTERN = r"^[-+]?((\d+\.?\d*|\.\d+)(e[-+]?\d+)?|inf|infinity)$"
_THOUSANDS_SEPARATORS = "'\u2019 \u00a0\u202f"
_MALFORMED_NUMBER_PATTERN = (
    rf"^[<>(]?[-+]?(\d{{1,3}}([.,{_THOUSANDS_SEPARATORS}]\d{{3}})+|\d+)"
    r"([.,]\d+)?(e[-+]?\d+)?[)%-]?$"
)
_DIGITS_AND_MARKS = re.compile(r"[-+\u2212]?[\d.,]*\d([eE].?\d+)?")


class _DecimalMark(NamedTuple):
    """The more frequent of "." and "," among some cells.

    A comma is the conventional mark with a semicolon separator, and a point with any other.
    """

    character: str
    is_conventional: bool
    could_group_thousands: bool
    is_in_every_number: bool
    example: str


def parse_number(text: str) -> float | None:
    """Accepts either decimal mark, and returns None for anything but a number."""
    text = text.replace(",", ".")
    return float(text) if re.fullmatch(_NUMBER_PATTERN, text, re.IGNORECASE) else None


def parse_annotation_numbers(cells: list[str], separator: str) -> Array | None:
    """Returns each cell's number or NaN, or None if the column's decimal mark is ambiguous."""
    unique_cells = set(cells)
    mark = _infer_decimal_mark(unique_cells, separator)
    if mark.could_group_thousands and not mark.is_conventional:
        return None
    other_mark = "." if mark.character == "," else ","
    number_by_cell = {cell: parse_number(cell) for cell in unique_cells if other_mark not in cell}
    return np.array([number_by_cell.get(cell) for cell in cells], np.float64)


def get_missing_tokens(options: ReadOptions) -> set[str]:
    """Returns lower-case tokens. A number in `missing` applies only to expression values."""
    extra_tokens = (token.lower() for token in options.missing if parse_number(token) is None)
    return {*MISSING_TOKENS, *extra_tokens}


def detect_decimal_comma(source: str, cells: Iterable[str], separator: str) -> bool:
    """Whether these cells use decimal commas. Raises if the mark could separate thousands."""
    mark = _infer_decimal_mark(cells, separator)
    # If every number has the mark, the values were written with three decimals.
    if mark.could_group_thousands and not (mark.is_conventional or mark.is_in_every_number):
        raise InputError(
            f"{source}: in {mark.example!r}, {mark.character!r} could mark decimals or thousands. "
            "Specify the decimal mark with `decimal='point'` or `decimal='comma'`."
        )
    if mark.character == "," and not mark.is_conventional:
        emit_notice(
            f"{source}: the comma in numbers such as {mark.example!r} is read as a decimal mark."
        )
    return mark.character == ","


def _infer_decimal_mark(cells: Iterable[str], separator: str) -> _DecimalMark:
    numbers = list(filter(_DIGITS_AND_MARKS.fullmatch, cells))
    comma_numbers, point_numbers = ([cell for cell in numbers if mark in cell] for mark in ",.")
    is_comma = len(comma_numbers) > len(point_numbers)
    character, marked_numbers = (",", comma_numbers) if is_comma else (".", point_numbers)
    thousands_pattern = re.compile(rf"\D?[1-9]\d{{0,2}}(\{character}\d{{3}})+")
    return _DecimalMark(
        character,
        is_conventional=is_comma == (separator == ";"),
        could_group_thousands=bool(marked_numbers)
        and all(map(thousands_pattern.fullmatch, marked_numbers)),
        is_in_every_number=len(marked_numbers) == len(numbers),
        example=marked_numbers[0] if marked_numbers else "",
    )


class NumberParser:
    """Parses Arrow string arrays."""

    def __init__(self, options: ReadOptions, *, decimal_comma: bool = False) -> None:
        self._decimal_comma = options.decimal == "comma" or decimal_comma
        self._allow_thousands = options.decimal != "auto"
        self._missing_tokens = pa.array(sorted(get_missing_tokens(options)))

    def parse(self, cells: Any, name_mask: Array | bool = False) -> tuple[Array, Array]:
        """Returns each cell's value or NaN, and its cell type.

        `name_mask` marks cells that may be names, on which the vectorised cast would fail.
        """
        buffers = cells.buffers()[1].slice(4 * cells.offset), cells.buffers()[2]
        cast_mask = _find_probable_numbers(len(cells), *buffers) & ~np.asarray(name_mask)
        validity = pa.py_buffer(np.packbits(cast_mask, bitorder="little"))
        masked_cells = pa.Array.from_buffers(pa.string(), len(cells), [validity, *buffers])
        try:
            numbers = pc.cast(self._normalize_decimal_mark(masked_cells), pa.float64())
            values = np.frombuffer(numbers.buffers()[1], float, len(cells))
        except pa.ArrowInvalid:
            values, cast_mask[:] = np.empty(len(cells)), False
        cell_types = np.full(len(cells), NUMBER, np.uint8)
        indices = np.flatnonzero(~cast_mask)
        values[indices], cell_types[indices] = self._parse_with_regex(cells.take(indices))
        return values, cell_types

    def _normalize_decimal_mark(self, cells: Any) -> Any:
        if not self._decimal_comma:
            return cells
        # An existing point becomes an invalid character, so that its cell is rejected.
        return pc.replace_substring(pc.replace_substring(cells, ".", "_"), ",", ".")

    def _remove_thousands_separators(self, cells: Any) -> Any:
        if not self._allow_thousands:
            return cells
        marks = ("." if self._decimal_comma else ",") + _THOUSANDS_SEPARATORS
        pattern = rf"^[-+]?[1-9]\d{{0,2}}([{marks}]\d{{3}})+([^\d{marks}]\d+)?$"
        stripped_cells = pc.replace_substring_regex(cells, f"[{marks}]", "")
        return pc.if_else(pc.match_substring_regex(cells, pattern), stripped_cells, cells)

    def _parse_with_regex(self, cells: Any) -> tuple[Array, Array]:
        cells = pc.replace_substring(pc.utf8_lower(cells), "\u2212", "-")
        normalized_cells = self._normalize_decimal_mark(self._remove_thousands_separators(cells))
        is_number = pc.match_substring_regex(normalized_cells, _NUMBER_PATTERN)
        is_missing = pc.is_in(cells, self._missing_tokens)
        is_malformed = pc.match_substring_regex(cells, _MALFORMED_NUMBER_PATTERN)
        conditions = [np.asarray(mask) for mask in (is_number, is_missing, is_malformed)]
        cell_types = np.select(conditions, [NUMBER, MISSING, MALFORMED_NUMBER], TEXT)
        values = pc.cast(pc.if_else(is_number, normalized_cells, "nan"), pa.float64())
        return values.to_numpy(), cell_types


def _find_probable_numbers(cell_count: int, offset_buffer: Any, data_buffer: Any) -> Array:
    """Tests only each cell's first and last byte, which is much faster than a regex."""
    if data_buffer is None or not data_buffer.size:
        return np.zeros(cell_count, bool)
    offsets = np.frombuffer(offset_buffer, np.int32, cell_count + 1).astype(np.intp)
    starts, ends, data = offsets[:-1], offsets[1:], np.frombuffer(data_buffer, np.uint8)
    first_bytes, last_bytes = data.take(starts, mode="clip"), data.take(ends - 1, mode="clip")
    # uint8 subtraction wraps around. In ASCII, - . and / immediately precede the digits.
    mask: Array = (first_bytes - ord("-") < 13) & (last_bytes - ord("0") < 10) & (ends > starts)
    return mask

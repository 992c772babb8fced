"""Streams rows of text cells in Arrow arrays, so that no cell needs a Python object."""

from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import count, islice
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from gpusel.datasets.validation import make_size_error
from gpusel.errors import InputError
from gpusel.readers.input_file import InputFile
from gpusel.readers.table import MAX_AXIS_LENGTH
from gpusel.readers.text.quotes import (
    Dialect,
    check_closing_quotes,
    make_quote_error,
    spans_complete_rows,
)
from gpusel_kernels.intrinsics import Array

MAX_LINE_COUNT = 5 * MAX_AXIS_LENGTH
"""Includes empty lines."""
_SENTINEL, _UNUSED_DELIMITER = "\x1e", "\x1f"
_ROW_TERMINATOR = f"\n{_SENTINEL}\n"


class Row(NamedTuple):
    number: int
    cells: list[str]

    @property
    def nonempty_count(self) -> int:
        return len(self.cells) - self.cells.count("")

    @property
    def trimmed_width(self) -> int:
        """The number of cells, without the trailing empty ones."""
        return next((width for width in range(len(self.cells), 0, -1) if self.cells[width - 1]), 0)

    @property
    def trimmed_cells(self) -> list[str]:
        return self.cells[: self.trimmed_width]


class RowBlock(NamedTuple):
    """Consecutive rows. `cells` is an Arrow array with a list of strings for each row."""

    row_numbers: Array
    cells: Any

    @property
    def row_count(self) -> int:
        return len(self.row_numbers)

    def get_row(self, index: int) -> Row:
        return Row(int(self.row_numbers[index]), self.cells[index].as_py())

    def filter_rows(self, mask: Array) -> "RowBlock":
        return self if mask.all() else RowBlock(self.row_numbers[mask], self.cells.filter(mask))

    def count_cells(self) -> Array:
        return np.asarray(self.cells.value_lengths())

    def count_nonempty_cells(self) -> Array:
        offsets = self.cells.offsets.to_numpy()
        empty_indices = np.flatnonzero(pc.binary_length(self.cells.flatten()).to_numpy() == 0)
        counts: Array = np.diff(offsets - np.searchsorted(empty_indices, offsets - offsets[0]))
        return counts


class RowStream:
    """Streams the non-empty rows of a file. `row_noun` is "line" or "row", for messages."""

    def __init__(
        self,
        source: str,
        blocks: Iterable[RowBlock],
        max_row_count: int,
        separator: str = "",
        row_noun: str = "row",
    ) -> None:
        if max_row_count > MAX_LINE_COUNT:
            raise make_size_error(f"{source}, with {max_row_count:,} {row_noun}s,")
        self.source, self.max_row_count = source, max_row_count
        self.separator, self.row_noun = separator, row_noun
        self._blocks, self._buffer = self._filter_blocks(blocks), list[RowBlock]()

    @classmethod
    def from_text(
        cls,
        file: InputFile,
        text_blocks: Iterable[str],
        separator: str,
        quote: str = '"',
        escape: str = '"',
    ) -> "RowStream":
        """`text_blocks` are blocks of the file's lines. `escape` precedes a quote within a cell."""
        blocks = _split_text(str(file), text_blocks, Dialect(separator, quote, escape))
        return cls(str(file), blocks, file.max_line_count, separator, "line")

    @classmethod
    def from_rows(cls, source: str, rows: Iterable[Row], max_row_count: int) -> "RowStream":
        def iter_blocks(row_iterator: Iterator[Row]) -> Iterator[RowBlock]:
            while batch := list(islice(row_iterator, 64)):
                cells = pa.array([row.cells for row in batch], pa.list_(pa.string()))
                yield RowBlock(np.array([row.number for row in batch]), cells)

        return cls(source, iter_blocks(iter(rows)), max_row_count)

    def peek_rows(self) -> Iterator[Row]:
        """Yields the remaining rows without consuming them."""
        for index in count():
            if index == len(self._buffer):
                self._buffer += islice(self._blocks, 1)
            if index == len(self._buffer):
                return
            yield from map(self._buffer[index].get_row, range(self._buffer[index].row_count))

    def read_row(self) -> Row:
        if (row := next(self.peek_rows(), None)) is None:
            raise InputError(f"{self.source} ends before its table is complete.")
        row_numbers, cells = self._buffer[0]
        self._buffer[:1] = [RowBlock(row_numbers[1:], cells[1:])] if len(row_numbers) > 1 else []
        return row

    def __iter__(self) -> Iterator[RowBlock]:
        while self._buffer:
            yield self._buffer.pop(0)
        with ThreadPoolExecutor(1) as executor:  # splits the next block while this one is parsed
            future = executor.submit(next, self._blocks, None)
            while (block := future.result()) is not None:
                future = executor.submit(next, self._blocks, None)
                yield block

    def _filter_blocks(self, blocks: Iterable[RowBlock]) -> Iterator[RowBlock]:
        """Drops empty rows, and rejects rows that exceed the size limits."""
        for block in blocks:
            if (max_width := block.count_cells().max(initial=0)) > MAX_AXIS_LENGTH:
                raise make_size_error(f"{self.source}, with {max_width:,} columns,")
            if (block := block.filter_rows(block.count_nonempty_cells() > 0)).row_count:
                yield block


def _split_text(source: str, text_blocks: Iterable[str], dialect: Dialect) -> Iterator[RowBlock]:
    """Splits blocks of delimited lines into cells.

    Arrow's parser has a fixed cost per column, and requires rows of equal length. So it parses a
    single column: each separator becomes a line break, and a sentinel cell ends each row.
    """
    line_number, pending_text = 1, ""
    separator, quote, escape = dialect
    parse_options = csv.ParseOptions(
        delimiter=_UNUSED_DELIMITER,
        quote_char=quote,
        double_quote=escape == quote,
        escape_char=escape not in ("", quote) and escape,
        newlines_in_values=True,
        ignore_empty_lines=False,
    )
    for text_block in text_blocks:
        text = pending_text + text_block
        if " " in text and quote in text and separator != " ":
            text = text.replace(f"{separator} {quote}", separator + quote)
        cells = _parse_single_column(_encode_as_single_column(text, separator), parse_options)
        is_sentinel = pc.equal(cells, _SENTINEL)
        row_ends = np.flatnonzero(is_sentinel.to_numpy(zero_copy_only=False))
        if not len(row_ends):
            if pending_text:
                break
            pending_text = text
            continue
        pending_text = ""
        if (end := int(row_ends[-1]) + 1) < len(cells):  # the block ends inside quotes
            pending_line_count = sum(cell.count(_SENTINEL) for cell in cells[end:].to_pylist())
            complete_length = len(text.rsplit("\n", pending_line_count + 1)[0]) + 1
            text, pending_text = text[:complete_length], text[complete_length:]
        offsets = np.append(0, row_ends - np.arange(len(row_ends)))
        cells = cells[:end].filter(pc.invert(is_sentinel[:end]))
        line_counts = np.ones(len(row_ends), int)
        if quote in text and b"\n" in cells.buffers()[2].to_pybytes():
            line_counts += _check_quoted_cells(source, text, line_number, cells, offsets, dialect)
            cells = _restore_quoted_delimiters(cells, separator)
        if " " in text or (separator != "\t" and "\t" in text) or not text.isascii():
            cells = pc.utf8_trim_whitespace(cells)
        row_numbers = line_number + line_counts.cumsum() - line_counts
        yield RowBlock(row_numbers, pa.ListArray.from_arrays(offsets, cells))
        line_number += int(line_counts.sum())
    if pending_text:
        check_closing_quotes(source, pending_text, line_number, dialect)
        raise make_quote_error(source, line_number)


def _check_quoted_cells(
    source: str, text: str, line_number: int, cells: Any, row_offsets: Array, dialect: Dialect
) -> Array:
    """Rejects unbalanced quotes, and returns the number of quoted line breaks in each row."""
    data, cell_offsets = _get_string_buffers(cells)
    # An unbalanced quote leaves a line break, or the next cell's closing quote, within a cell.
    if any(marker.encode() in data for marker in (_SENTINEL, dialect.quote, '"')):
        check_closing_quotes(source, text, line_number, dialect)
    break_offsets = np.flatnonzero(np.frombuffer(data, np.uint8) == ord(_SENTINEL))
    break_cells = np.searchsorted(cell_offsets, break_offsets, "right") - 1
    indices, break_counts = np.unique(break_cells, return_counts=True)
    separator_counts = pc.count_substring(cells.take(indices), "\n").to_numpy() - 2 * break_counts
    row_widths = np.diff(row_offsets)
    table_width = int(row_widths.max())
    for index in indices[separator_counts >= max(table_width - 1, 1)].tolist():
        row = int(np.searchsorted(row_offsets, index, "right")) - 1
        encoded_lines = cells[index].as_py().split(_ROW_TERMINATOR)
        lines = [line.replace("\n", dialect.separator) for line in encoded_lines]
        column = index - row_offsets[row]
        if spans_complete_rows(lines, column, row_widths[row], table_width, dialect.separator):
            line_offset = row + int(np.searchsorted(break_cells, index))
            raise make_quote_error(source, line_number + line_offset)
    return np.diff(np.searchsorted(break_cells, row_offsets))


def _restore_quoted_delimiters(cells: Any, separator: str) -> Any:
    """Reverses `_encode_as_single_column` within cells. A line break becomes a space."""
    if _SENTINEL.encode() in _get_string_buffers(cells)[0]:
        cells = pc.replace_substring(cells, _ROW_TERMINATOR, " ")
    data, offsets = _get_string_buffers(cells)
    buffers = map(pa.py_buffer, (offsets, data.replace(b"\n", separator.encode())))
    return pa.Array.from_buffers(pa.string(), len(cells), [None, *buffers])


def _get_string_buffers(cells: Any) -> tuple[bytes, Array]:
    """Returns the UTF-8 data and the byte offsets of an Arrow string array that is not a slice."""
    offsets = np.frombuffer(cells.buffers()[1], np.int32, len(cells) + 1)
    return cells.buffers()[2][: offsets[-1]].to_pybytes(), offsets


def _encode_as_single_column(text: str, separator: str) -> Array:
    data = text.replace(_UNUSED_DELIMITER, " ").replace(_SENTINEL, " ").encode()
    codes = np.frombuffer(data.replace(b"\n", _ROW_TERMINATOR.encode()), np.uint8)
    # Adding the difference, modulo 256, is several times as fast as replacing.
    column: Array = (codes == ord(separator)).view(np.uint8)
    column *= (ord("\n") - ord(separator)) % 256
    column += codes
    return column


def _parse_single_column(column: Array, parse_options: Any) -> Any:
    table = csv.read_csv(
        pa.BufferReader(pa.py_buffer(column)),
        csv.ReadOptions(column_names=["cell"], use_threads=False, block_size=len(column) + 1),
        parse_options,
        csv.ConvertOptions(column_types={"cell": pa.string()}, check_utf8=False),
    )
    return table[0].combine_chunks()

"""Parses a stream of text rows into a `Table`."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np
import pyarrow.compute as pc

from gpusel.config.read_options import ReadOptions
from gpusel.datasets.annotations import format_value
from gpusel.datasets.validation import MAX_CELLS
from gpusel.errors import InputError, emit_notice, format_count, format_names
from gpusel.readers.table import MAX_AXIS_LENGTH, TEXT, Table, check_table_shape
from gpusel.readers.text.numbers import NumberParser, detect_decimal_comma
from gpusel.readers.text.rows import RowBlock, RowStream
from gpusel_kernels.intrinsics import Array

DECIMAL_MARK_SAMPLE_SIZE = 20_000


@dataclass(frozen=True, kw_only=True)
class TextTable(Table):
    """Stores the original text of names and non-numeric cells only, by ascending flat index."""

    text_indices: Array
    texts: Array

    def get_column(self, column: int) -> list[str]:
        return self._get_cells(np.arange(self.row_count) * len(self.header) + column)

    def get_row(self, row: int) -> list[str]:
        return self._get_cells(np.arange(len(self.header)) + row * len(self.header))

    def _get_cells(self, flat_indices: Array) -> list[str]:
        cells = np.empty(len(flat_indices), object)
        offsets = np.searchsorted(self.text_indices, flat_indices)
        has_text = offsets < len(self.text_indices)
        has_text[has_text] = self.text_indices[offsets[has_text]] == flat_indices[has_text]
        cells[has_text] = self.texts[offsets[has_text]]
        numbers = self.values.flat[flat_indices[~has_text]].tolist()
        cells[~has_text] = [format_value(number) for number in numbers]
        return list(cells)


def parse_table(
    rows: RowStream,
    header: list[str],
    options: ReadOptions,
    name_columns: Iterable[int],
    *,
    is_sample_sheet: bool = False,
) -> Table:
    """Parses the remaining rows of the stream.

    Cells in `name_columns` keep their text even if they are numeric, so that 007 stays 007. The
    rows of a sample sheet may omit their trailing empty cells.
    """
    width, is_name_column = len(header), np.isin(np.arange(len(header)), list(name_columns))
    has_decimal_comma = (
        options.decimal == "auto" and not is_sample_sheet and _has_decimal_comma(rows)
    )
    parser = NumberParser(options, decimal_comma=has_decimal_comma)
    row_capacity = min(rows.max_row_count, MAX_AXIS_LENGTH, MAX_CELLS // width)
    # The longer axis is probably the genes, which are contiguous in a Dataset.
    values = np.empty((row_capacity, width), order="F" if row_capacity > width else "C")
    cell_types, row_numbers, text_indices, texts = bytearray(), [], [], []
    for block in _skip_notes(rows, keep_single_cells=is_sample_sheet or width == 1):
        start = len(cell_types) // width
        check_table_shape(rows.source, start + block.row_count, width)
        cells = _flatten_cells(rows, block, width, allow_short_rows=is_sample_sheet)
        name_mask = np.tile(is_name_column, block.row_count)
        block_values, block_types = parser.parse(cells, name_mask)
        block_text_indices = np.flatnonzero(name_mask | (block_types >= TEXT))
        row_numbers.append(block.row_numbers)
        text_indices.append(block_text_indices + len(cell_types))
        texts.append(cells.take(block_text_indices).to_numpy(zero_copy_only=False))
        values[start : start + block.row_count] = block_values.reshape(-1, width)
        cell_types += block_types.data
    if not cell_types:
        raise InputError(f"{rows.source} contains no table: there are no rows under its header.")
    return TextTable(
        source=rows.source,
        header=header,
        row_numbers=np.concatenate(row_numbers),
        values=values[: len(cell_types) // width],
        cell_types=np.frombuffer(cell_types, np.uint8).reshape(-1, width),
        row_noun=rows.row_noun,
        separator=rows.separator,
        text_indices=np.concatenate(text_indices),
        texts=np.concatenate(texts),
    )


def _has_decimal_comma(rows: RowStream) -> bool:
    cells = (cell for row in rows.peek_rows() for cell in row.cells[1:])
    sampled_cells = islice(cells, DECIMAL_MARK_SAMPLE_SIZE)
    return detect_decimal_comma(rows.source, sampled_cells, rows.separator)


def _skip_notes(rows: RowStream, *, keep_single_cells: bool) -> Iterator[RowBlock]:
    """A note is a line without a separator, or a comment that fills at most half of a row."""
    notes: list[str] = []
    for block in rows:
        widths = block.count_cells()
        is_data = (widths > 1) | (keep_single_cells or not rows.separator)
        is_comment = np.asarray(pc.starts_with(pc.list_element(block.cells, 0), "#"))
        if is_comment.any():
            is_data &= ~is_comment | (2 * block.count_nonempty_cells() > widths.max())
        notes += [block.get_row(int(index)).cells[0] for index in np.flatnonzero(~is_data)]
        if is_data.any():
            yield block.filter_rows(is_data)
    if notes := [note for note in notes if not note.startswith("!")]:
        emit_notice(
            f"{rows.source}: skipped {format_count(len(notes), 'line')} of notes: "
            f"{format_names(notes, 3)}."
        )


def _flatten_cells(rows: RowStream, block: RowBlock, width: int, *, allow_short_rows: bool) -> Any:
    """Returns the block's cells in row-major order, with each row padded or trimmed to `width`."""
    if not len(ragged_indices := np.flatnonzero(block.count_cells() != width)):
        return block.cells.flatten()
    for row in map(block.get_row, ragged_indices.tolist()):
        if row.trimmed_width > width or (len(row.cells) < width and not allow_short_rows):
            cell_count = row.trimmed_width if row.trimmed_width > width else len(row.cells)
            raise InputError(
                f"{rows.source}, {rows.row_noun} {row.number} has "
                f"{format_count(cell_count, 'cell')}, but the header names {width:,}. "
                "Every column needs a name, and a cell in every row."
            )
    padded_cells = pc.list_slice(block.cells, 0, width, return_fixed_size_list=True)
    return padded_cells.flatten().fill_null("")

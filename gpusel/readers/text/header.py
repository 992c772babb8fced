"""Finds the header of a table that may start with titles and comments."""

from itertools import takewhile
from statistics import median_high, median_low

from gpusel.config.read_options import ReadOptions
from gpusel.errors import InputError, emit_notice, format_count
from gpusel.readers.name_patterns import (
    GENE_ID_VALUE,
    LABEL,
    find_id_columns,
    find_name_indices,
    is_id_name,
)
from gpusel.readers.table import Table
from gpusel.readers.text.numbers import parse_number
from gpusel.readers.text.rows import Row, RowStream
from gpusel.readers.text.table import parse_table

MAX_PREVIEW_ROWS, MAX_PREVIEW_CELLS = 100, 100_000
LEADING_ID_COLUMN_COUNT = 3
"""The number of leftmost columns that may contain ids, regardless of their names."""


def parse_table_with_header(rows: RowStream, options: ReadOptions, is_sample_sheet: bool) -> Table:
    preview = _peek_preview(rows)
    if (header_index := _find_header_index(preview)) is None:
        raise InputError(
            f"{rows.source} contains no table. It needs a header and rows under it, with commas, "
            "semicolons or tabs between the cells. Specify the delimiter with `separator`."
        )
    skipped_rows = preview[:header_index]
    if title_count := sum(not row.cells[0].startswith(("#", "sep=")) for row in skipped_rows):
        emit_notice(
            f"{rows.source}: skipped {format_count(title_count, rows.row_noun)} above the header."
        )
    for _ in range(header_index + 1):
        header_row = rows.read_row()
    header = _get_column_names(header_row, preview[header_index + 1 :])
    if is_sample_sheet:
        return parse_table(rows, header, options, range(len(header)), is_sample_sheet=True)
    if header[0] and options.id_column is None:
        _check_header(rows, header_row)
    name_columns = {
        *range(LEADING_ID_COLUMN_COUNT),
        *find_id_columns(header),
        *find_name_indices(header, options.id_column),
    }
    return parse_table(rows, header, options, name_columns)


def _peek_preview(rows: RowStream) -> list[Row]:
    preview, cell_count = list[Row](), 0
    for row in rows.peek_rows():
        preview.append(row)
        if cell_count > MAX_PREVIEW_CELLS or len(preview) == MAX_PREVIEW_ROWS:
            break
        cell_count += len(row.cells)
    return preview


def _find_header_index(preview: list[Row]) -> int | None:
    """The header is the first row that is not a comment and is about as wide as the last rows."""
    if len(preview) < 2:
        return None
    last_rows = preview[len(preview) // 2 :]
    width = median_high(row.trimmed_width for row in last_rows)
    nonempty_count = median_low(row.nonempty_count for row in last_rows)
    content_indices = [index for index in range(len(preview)) if not _is_comment(preview, index)]
    candidates = [
        index
        for index in content_indices
        if preview[index].trimmed_width >= max(width - 1, min(width, 2))
        and 2 * preview[index].nonempty_count > nonempty_count
    ]
    if not candidates:
        return None
    title_indices = list(takewhile(lambda index: _could_be_title(preview[index]), candidates[:5]))
    for index in candidates[: len(title_indices) + 1]:
        if _has_id_name(preview[index]) and preview[index].trimmed_width >= width:
            break
    else:
        index = candidates[0]
        if (
            nonempty_count == 2
            and index - 1 in content_indices
            and _is_single_column_header(preview[index - 1], preview[index])
        ):
            index -= 1
    return index if index != len(preview) - 1 else None


def _get_column_names(header_row: Row, next_rows: list[Row]) -> list[str]:
    names = header_row.trimmed_cells
    body_rows = [row for row in next_rows if row.nonempty_count > 1]
    names[0] = names[0].lstrip("# ") or names[0]
    has_extra_cell = all(len(row.cells) > len(header_row.cells) for row in body_rows)
    if has_extra_cell and any(row.trimmed_width > len(names) for row in body_rows):
        return ["", *names]  # R omits the header cell of the row names
    return names


def _could_be_title(row: Row) -> bool:
    """A title can be as wide as a narrow table, and a row of group headings has duplicates."""
    if row.cells[0]:
        return row.nonempty_count <= 3
    return len(set(row.cells) - {""}) < row.nonempty_count


def _is_single_column_header(row: Row, next_row: Row) -> bool:
    """Whether `row` is the header of an unnamed id column and one column of values."""
    if row.trimmed_width == next_row.trimmed_width:
        return True
    # Two integers could be one number with a decimal comma.
    return len(row.cells) == 1 and not all(map(str.isdecimal, next_row.cells))


def _is_comment(preview: list[Row], index: int) -> bool:
    """The last of consecutive # lines is not a comment if it starts like a header."""
    row, first_cell = preview[index], preview[index].cells[0]
    is_last = index + 1 == len(preview) or not preview[index + 1].cells[0].startswith("#")
    is_header = is_id_name(first_cell.lstrip("# ")) or (
        first_cell == "#" and row.nonempty_count > 2
    )
    return first_cell.startswith("#") and not (is_last and is_header)


def _has_id_name(row: Row) -> bool:
    leading_cells = row.cells[:LEADING_ID_COLUMN_COUNT]
    return row.nonempty_count > 1 and any(is_id_name(cell.lstrip("# ")) for cell in leading_cells)


def _check_header(rows: RowStream, row: Row) -> None:
    """Rejects a header that is a row of expression values."""
    if _has_id_name(row) or any(map(LABEL.fullmatch, row.cells)):
        return
    numbers = [number for cell in row.cells[:100] if (number := parse_number(cell)) is not None]
    # Three or more distinct integers may be sample ids or gene ids.
    are_ids = 2 < len(set(numbers)) == len(numbers) and all(map(float.is_integer, numbers))
    are_values = not are_ids or GENE_ID_VALUE.fullmatch(row.cells[0])
    if 2 * len(numbers) >= min(row.nonempty_count, 100) and are_values:
        raise InputError(
            f"{rows.source}, {rows.row_noun} {row.number} has values where a header is expected. "
            "Add a header that names each column, or name the first column gene or sample."
        )

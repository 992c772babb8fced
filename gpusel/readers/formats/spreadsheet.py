"""Excel and OpenDocument workbooks. A column may mix types, so cells are parsed as text."""

import zipfile
from collections.abc import Iterator
from typing import Any

from gpusel.config.read_options import ReadOptions
from gpusel.datasets.annotations import format_value
from gpusel.errors import emit_notice, format_names
from gpusel.readers.input_file import InputFile, find_part
from gpusel.readers.table import Table, check_table_shape
from gpusel.readers.text.header import parse_table_with_header
from gpusel.readers.text.rows import Row, RowStream

SUFFIXES = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
MIN_SIZE_RATIO = 4
"""A worksheet with this multiple of the cells of every other one is selected by default."""


def read_table(file: InputFile, options: ReadOptions, is_sample_sheet: bool) -> Table:
    worksheet = _select_worksheet(file, _load_worksheets(file, options.part), options.part)
    check_table_shape(str(file), worksheet.height, worksheet.width)
    rows = RowStream.from_rows(str(file), _iter_rows(worksheet), worksheet.height)
    return parse_table_with_header(rows, options, is_sample_sheet)


def _load_worksheets(file: InputFile, part: str | None) -> list[Any]:
    """Returns the non-empty worksheets that are visible or are named by `part`."""
    from python_calamine import CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

    content = file.read_bytes()
    hint = "Save it again, or rename it to .txt if it is text."
    with file.translate_errors(Exception, hint=hint):
        if zipfile.is_zipfile(content):
            file.check_size(sum(member.file_size for member in zipfile.ZipFile(content).infolist()))
        content.seek(0)
        workbook = CalamineWorkbook.from_filelike(content)
        worksheets = [
            workbook.get_sheet_by_name(metadata.name, load_merged_cells=False)
            for metadata in workbook.sheets_metadata
            if metadata.typ == SheetTypeEnum.WorkSheet
            and (metadata.visible == SheetVisibleEnum.Visible or metadata.name == part)
        ]
    return [worksheet for worksheet in worksheets if worksheet.height]


def _select_worksheet(file: InputFile, worksheets: list[Any], part: str | None) -> Any:
    if len(worksheets) == 1:
        return worksheets[0]
    names = [worksheet.name for worksheet in worksheets]
    if part is None and worksheets:
        tables = [sheet for sheet in worksheets if min(sheet.height, sheet.width) > 1] or worksheets
        *smaller_tables, largest_table = sorted(tables, key=_count_cells)
        max_other_count = max(map(_count_cells, smaller_tables), default=0)
        if _count_cells(largest_table) >= MIN_SIZE_RATIO * max_other_count:
            emit_notice(
                f"{file}: read {largest_table.name!r}, the largest of the worksheets "
                f"{format_names(names)}."
            )
            return largest_table
    return worksheets[find_part(str(file), names, part, "worksheets")]


def _count_cells(worksheet: Any) -> int:
    return int(worksheet.height * worksheet.width)


def _iter_rows(worksheet: Any) -> Iterator[Row]:
    rows = worksheet.to_python(skip_empty_area=False, preserve_errors=True)
    for row_number, cells in enumerate(rows, 1):
        yield Row(row_number, [format_value(getattr(cell, "value", cell)) for cell in cells])

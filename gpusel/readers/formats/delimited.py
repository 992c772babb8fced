"""CSV, TSV and other delimited text."""

import csv
import re

from gpusel.config.read_options import ReadOptions
from gpusel.readers.input_file import InputFile
from gpusel.readers.table import Table
from gpusel.readers.text.header import MAX_PREVIEW_ROWS, parse_table_with_header
from gpusel.readers.text.rows import RowStream

SEPARATORS = {"tab": "\t", "semicolon": ";", "comma": ",", "bar": "|", "space": " "}
"""In order of preference: the first is the least likely to occur within a name."""


def read_table(file: InputFile, options: ReadOptions, is_sample_sheet: bool) -> Table:
    return parse_table_with_header(open_row_stream(file, options), options, is_sample_sheet)


def open_row_stream(file: InputFile, options: ReadOptions) -> RowStream:
    separator = SEPARATORS.get(options.separator) or _detect_separator(file)
    blocks = file.iter_text_blocks()
    if separator == " ":
        blocks = map(_collapse_spaces, blocks)
    return RowStream.from_text(file, blocks, separator)


def _detect_separator(file: InputFile) -> str:
    sniffer = csv.Sniffer()
    sniffer.preferred = list(SEPARATORS.values())
    # The appended space is the fallback separator of a table with one column.
    lines = [f"{line} x" for line in _mask_table_lines(file.text_preview) or ["x"]]
    candidates = [
        separator
        for separator in sniffer.preferred
        if 2 * sum(separator in line for line in lines) > len(lines)
    ]
    return sniffer.sniff(lines[0], "".join(candidates)).delimiter


def _mask_table_lines(preview: str) -> list[str]:
    """Returns the first lines that are not titles, with "x" for each cell or quoted string.

    The header comes first, because it has no decimal commas among its separators.
    """
    text = re.sub(r'"(?<![^\s;,|]")[^"]*"', "x", preview)
    lines = text.split("\n", MAX_PREVIEW_ROWS)[:MAX_PREVIEW_ROWS]
    lines = [line.strip(" ")[:2000] for line in lines if line.strip() and line[0] != "#"]
    lines = [re.sub(r"[^\t;,| ]+", "x", line) for line in lines]
    separator_counts = [max(map(line.count, "\t;,|")) for line in lines]
    if not (min_count := min(filter(None, separator_counts[len(lines) // 2 :]), default=0)):
        return lines[::-1]
    pairs = zip(lines, separator_counts, strict=True)
    return [line for line, separator_count in pairs if 2 * separator_count > min_count]


def _collapse_spaces(block: str) -> str:
    return re.sub(r"(?m)^ +| +$| +(?= )", "", block)

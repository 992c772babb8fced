"""Parses the Markdown of the docs and of the benchmarks' output."""

import re


def parse_tables(text):
    """Each table as a list of rows, and each row as a dict from column heading to cell."""
    tables = []
    for block in re.findall(r"(?:^\|.*\n)+", text, re.MULTILINE):
        header, _, *rows = (
            [cell.strip() for cell in line.split("|")[1:-1]] for line in block.splitlines()
        )
        tables.append([dict(zip(header, row, strict=True)) for row in rows])
    return tables


def parse_numbers(cell):
    return [float(text.replace(",", "")) for text in re.findall(r"\d[\d,]*\.?\d*", cell)]


def extract_code_blocks(path, language):
    return re.findall(rf"```{language}\n(.*?)```", path.read_text("utf-8"), re.DOTALL)

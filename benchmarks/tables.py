"""Prints results as Markdown tables, for the pages in docs/."""

from collections.abc import Iterable, Sequence
from typing import TypeAlias

Row: TypeAlias = Sequence[object]


def print_table(header: Sequence[str], rows: Iterable[Row]) -> None:
    """Prints each row as soon as `rows` yields it. Columns after the first are right-aligned."""
    _print_row(header)
    _print_row(["---", *["--:"] * (len(header) - 1)])
    for row in rows:
        _print_row(row)
    print()


def _print_row(cells: Row) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)

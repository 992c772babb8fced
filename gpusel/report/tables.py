"""Formats tables as CSV, with names escaped against formula injection in spreadsheets."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import pandas as pd


def format_csv(table: "pd.DataFrame") -> str:
    escaped = table.map(_escape_formula).rename(columns=_escape_formula)
    return str(escaped.to_csv(index=False, float_format="%.6g"))


def _escape_formula(cell: object) -> object:
    """Prefixes ' to text that a spreadsheet would evaluate. A number such as -1 is unchanged."""
    if not isinstance(cell, str) or cell.lstrip("+-").replace(".", "", 1).isdecimal():
        return cell
    return f"'{cell}" if cell.lstrip().startswith(("=", "+", "-", "@")) else cell

"""The options that control how a file is parsed, for `read_dataset` and for every command."""

from dataclasses import dataclass
from fnmatch import fnmatchcase
from numbers import Real
from typing import Literal

from gpusel.config.groups import SettingsGroup, declare_setting


@dataclass(frozen=True, kw_only=True)
class ReadOptions(SettingsGroup):
    """Reading"""

    genes_in: Literal["auto", "rows", "columns"] = declare_setting(
        "auto", "Whether a table has a row or a column for each gene."
    )
    id_column: str | None = declare_setting(None, "The column of row identifiers, or 'none'.")
    columns: tuple[str, ...] = declare_setting(
        (), "The only columns that contain expression values, as A,B or a pattern such as 'GSM*'."
    )
    ignore: tuple[str, ...] = declare_setting(
        (), "Columns or rows to ignore, as A,B or a pattern such as '*_pvalue'."
    )
    missing: tuple[str, ...] = declare_setting(
        (), "Additional missing-value markers, such as 100 or ND."
    )
    decimal: Literal["auto", "point", "comma"] = declare_setting(
        "auto", "The decimal mark. If it is set, the other mark may be a thousands separator."
    )
    separator: Literal["auto", "tab", "semicolon", "comma", "bar", "space"] = declare_setting(
        "auto", "The delimiter of a text table."
    )
    part: str | None = declare_setting(
        None, "The worksheet, zip member, MATLAB variable or h5ad layer that contains the values."
    )

    def __post_init__(self) -> None:
        if isinstance(self.missing, Real):
            self._set_field("missing", str(self.missing))
        super().__post_init__()


def matches_any_pattern(name: str, patterns: tuple[str, ...]) -> bool:
    """Whether `name` equals one of `patterns`, or matches one as a case-insensitive glob."""
    folded_name = name.casefold()
    return any(
        name == pattern or fnmatchcase(folded_name, pattern.casefold()) for pattern in patterns
    )

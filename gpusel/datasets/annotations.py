"""Per-sample annotations: float64 arrays with NaN, or object arrays of str with None."""

from numbers import Real
from typing import Any

import numpy as np

from gpusel.compute.arrays import copy_to_host
from gpusel.datasets.validation import check_column_shape
from gpusel_kernels.intrinsics import Array

MAX_EXACT_INTEGER = 2**53
"""Larger integers are identifiers, which float64 would merge."""


def format_value(value: object) -> str:
    """Returns the value as text: 1.0 gives "1", and None and NaN give ""."""
    if isinstance(value, float):
        return "" if value != value else repr(float(value)).removesuffix(".0")
    return "" if value is None else str(value).strip()


def convert_annotation(values: Any, sample_count: int, name: str) -> Array:
    """Converts a sequence, an array or a pandas Series to a numeric or a text annotation.

    Booleans and pandas categoricals become text.
    """
    column = _convert_to_array(values)
    check_column_shape(column, sample_count, f"The annotation {name!r}")
    if column.dtype.kind == "f":
        return column.astype(np.float64, copy=False)
    items = column.tolist()
    types = set(map(type, items)) - {type(None)}
    if types <= {str} and all(text and text == text.strip() for text in set(items) - {None}):
        return column.astype(object)
    is_categorical = str(getattr(values, "dtype", "")) == "category"
    if not is_categorical and column.dtype.kind in "iuO" and _is_numeric(items, types):
        return np.array(items, np.float64)
    return np.array([format_value(item) or None for item in items], object)


def _convert_to_array(values: Any) -> Array:
    if not hasattr(values, "isna"):
        return copy_to_host(values) if hasattr(values, "dtype") else np.array(values, object)
    if values.dtype.kind == "f":
        return np.asarray(values.to_numpy(np.float64, na_value=np.nan))
    return np.where(values.isna(), np.array(None), values.to_numpy(object))


def _is_numeric(items: list[Any], types: set[type]) -> bool:
    if bool in types or not all(issubclass(item_type, Real) for item_type in types):
        return False
    return all(abs(item) <= MAX_EXACT_INTEGER for item in items if isinstance(item, int))

"""Size limits, and validation of the arrays that users pass in."""

from typing import Any

import numpy as np

from gpusel.compute.arrays import copy_to_host
from gpusel.errors import InputError, format_names
from gpusel_kernels.intrinsics import Array

MAX_SAMPLES = 50_000
MAX_GENES = 500_000
MAX_CELLS = 500_000_000
MAX_CLASSES = 50
MAX_MAGNITUDE = 1e100


def make_size_error(subject: str) -> InputError:
    return InputError(
        f"{subject} exceeds the limits of {MAX_SAMPLES:,} samples, {MAX_GENES:,} genes and "
        f"{MAX_CELLS:,} cells."
    )


def check_size(sample_count: int, gene_count: int, source: str = "X") -> None:
    cell_count = sample_count * gene_count
    if sample_count > MAX_SAMPLES or gene_count > MAX_GENES or cell_count > MAX_CELLS:
        raise make_size_error(f"{source}, with {sample_count:,} samples x {gene_count:,} genes,")


def find_out_of_range(values: Array) -> Array:
    """Returns a mask of infinities, and of values whose sums of squares could overflow."""
    return (values > MAX_MAGNITUDE) | (values < -MAX_MAGNITUDE)


def has_out_of_range(values: Array) -> bool:
    """Equals `find_out_of_range(values).any()`, without allocating the mask."""
    return bool(
        np.fmax.reduce(values, None) > MAX_MAGNITUDE
        or np.fmin.reduce(values, None) < -MAX_MAGNITUDE
    )


def check_expression_matrix(X: Any, *, allow_missing: bool) -> Array:
    """Returns X as float64 of shape (sample_count, gene_count)."""
    if hasattr(X, "toarray"):
        raise InputError("X is sparse. Pass X.toarray().")
    try:
        array = copy_to_host(X)
        if array.ndim != 2 or 0 in array.shape or array.dtype.kind == "c":
            raise ValueError(f"it has shape {array.shape} and type {array.dtype}")
        check_size(*array.shape)
        matrix = array.astype(np.float64, copy=False)
    except (TypeError, ValueError) as error:
        raise InputError(f"X must be a matrix of numbers, samples x genes: {error}") from error
    if has_out_of_range(matrix) or (not allow_missing and np.isnan(matrix).any()):
        invalid_mask = find_out_of_range(matrix) | (np.isnan(matrix) & (not allow_missing))
        row, column = np.unravel_index(invalid_mask.argmax(), invalid_mask.shape)
        raise InputError(f"X[{row}, {column}] is {matrix[row, column]}. Impute or remove it.")
    return matrix


def check_column_shape(column: Array, sample_count: int, name: str) -> None:
    if column.shape != (sample_count,):
        raise InputError(
            f"{name} must have one value for each of {sample_count} samples, not shape "
            f"{column.shape}."
        )


def encode_column(values: Any, sample_count: int, name: str) -> tuple[Array, Array]:
    """Returns the sorted unique values of a per-sample column, and each sample's index in them."""
    column = copy_to_host(values)
    check_column_shape(column, sample_count, name)
    try:
        for index, value in enumerate(column):
            if value is None or value != value:
                raise InputError(f"{name}[{index}] is missing.")
        unique_values, codes = np.unique(column, return_inverse=True)
    except TypeError as error:
        raise InputError(f"{name} has missing values, or mixes text and numbers.") from error
    return unique_values, codes


def encode_classes(y: Any, sample_count: int) -> tuple[Array, Array]:
    """Returns the sorted classes, and each sample's class index."""
    classes, codes = encode_column(y, sample_count, "y")
    if len(classes) < 2:
        raise InputError(
            f"Every sample is of class {format_names(classes)}. At least two are needed."
        )
    if len(classes) > MAX_CLASSES:
        raise InputError(
            f"The labels have {len(classes):,} values ({format_names(classes, 3)}), and the limit "
            f"is {MAX_CLASSES} classes. Ids and measurements cannot serve as labels."
        )
    return classes, codes

"""An expression matrix with its names, labels and annotations."""

import hashlib
import json
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from gpusel.compute.arrays import copy_to_host
from gpusel.datasets.annotations import convert_annotation
from gpusel.datasets.validation import check_expression_matrix, encode_column
from gpusel.errors import InputError, format_names
from gpusel_kernels.intrinsics import Array


class Origin(NamedTuple):
    """The input files, and the names of the annotations that supplied the labels and groups."""

    files: tuple[str, ...] = ()
    labels: str | None = None
    groups: str | None = None


class Dataset:
    """Raw expression values, before any preprocessing.

    Parameters
    ----------
    X : array or DataFrame of shape (sample_count, gene_count)
        NaN marks a missing value.
    y, groups : array of shape (sample_count,), optional
        Each sample's class, and the patient or batch that it belongs to.
    genes, samples : sequence of str, optional
        Unique names. The default is a DataFrame's columns and index, or else numbers from 1.
    annotations : mapping or DataFrame, optional
        Per-sample columns that are not genes, by name. Each is stored as an array of shape
        (sample_count,): float64 with NaN if it is numeric, and otherwise objects, str or None.
    descriptions : mapping, optional
        Gene descriptions, by gene name.
    source : str, optional
        The path of the input file.
    sha256 : str, optional
        The checksum of the input file.
    notices : sequence of str
        The notices that were issued while reading it.
    origin : Origin
    """

    def __init__(
        self,
        X: Any,
        y: Any = None,
        groups: Any = None,
        genes: Sequence[str] | None = None,
        samples: Sequence[str] | None = None,
        *,
        annotations: Any = None,
        descriptions: Mapping[str, str] | None = None,
        source: str | None = None,
        sha256: str | None = None,
        notices: Sequence[str] = (),
        origin: Origin = Origin(),  # noqa: B008 (immutable)
    ) -> None:
        self.X = check_expression_matrix(X, allow_missing=True)
        _check_sample_order(X, y=y, groups=groups, annotations=annotations)
        self.y = _convert_column(y, self.sample_count, "y")
        self.groups = _convert_column(groups, self.sample_count, "groups")
        if genes is None:
            genes = getattr(X, "columns", None)
        if samples is None and _is_data_frame(X):
            samples = X.index
        self.genes = _convert_names(genes, self.gene_count, "gene")
        self.samples = _convert_names(samples, self.sample_count, "sample")
        self.annotations: dict[str, Array] = {}
        for name, values in () if annotations is None else annotations.items():
            _check_sample_order(X, **{f"annotations[{name!r}]": values})
            self.annotations[str(name)] = convert_annotation(values, self.sample_count, name)
        self.descriptions, self.origin = dict(descriptions or {}), origin
        self.source, self.sha256, self.notices = source, sha256, list(notices)

    def __repr__(self) -> str:
        return f"<Dataset of {self.sample_count:,} samples x {self.gene_count:,} genes>"

    @property
    def sample_count(self) -> int:
        return int(self.X.shape[0])

    @property
    def gene_count(self) -> int:
        return int(self.X.shape[1])

    def read_gene_block(self, columns: slice | Sequence[int] | Array) -> Array:
        """Returns the values of these genes as read-only float64, (sample_count, len(columns)).

        A slice gives a view, and indices give a copy of those columns only. The memory order of
        the result is unspecified.
        """
        block = self.X[:, columns]
        block.flags.writeable = False
        return block

    def get_gene_indices(self, genes: Sequence[str], error_hint: str = "") -> Array:
        """Returns the column index of each gene. `error_hint` ends the error for an unknown one."""
        index_by_name = {name: index for index, name in enumerate(self.genes if genes else ())}
        if unknown_genes := [name for name in genes if name not in index_by_name]:
            raise InputError(
                f"{self.source or 'The data set'} has no gene named "
                f"{format_names(unknown_genes, 10)}. Its gene names start with "
                f"{format_names(self.genes[:3])}.{error_hint}"
            )
        return np.array([index_by_name[name] for name in genes], int)

    def get_sorted_gene_indices(self, genes: Sequence[str]) -> Array:
        """Returns the column indices of these genes in ascending order."""
        return np.sort(self.get_gene_indices(genes))

    def compute_checksum(self) -> str:
        """Returns the SHA-256 of the values, names, labels and groups, in any file format."""
        columns = [None if column is None else column.tolist() for column in (self.y, self.groups)]
        digest = hashlib.sha256(np.ascontiguousarray(self.X).data)
        digest.update(json.dumps([self.genes, self.samples, columns], default=str).encode())
        return digest.hexdigest()


def convert_to_dataset(data: Any, y: Any = None, groups: Any = None) -> Dataset:
    """Wraps an array or a DataFrame, and returns a Dataset unchanged.

    `y` and `groups` may name columns of a DataFrame, which then become annotations, not genes.
    """
    if isinstance(data, Dataset):
        if y is not None or groups is not None:
            raise InputError("A Dataset has its own labels and groups. Omit `y` and `groups`.")
        return data
    if column_names := [value for value in (y, groups) if isinstance(value, str)]:
        available_names = getattr(data, "columns", ())
        if unknown_names := [name for name in column_names if name not in available_names]:
            raise InputError(f"The data have no column {format_names(unknown_names)}.")
        y, groups = (data[value] if isinstance(value, str) else value for value in (y, groups))
    annotations = {}
    if hasattr(data, "drop"):
        # The label column must not also be a gene, which would predict the labels perfectly.
        annotations = {
            column.name: column
            for column in (y, groups)
            if getattr(column, "name", None) in data.columns and data[column.name].equals(column)
        }
        data = data.drop(columns=list(annotations))
    return Dataset(data, y, groups, annotations=annotations)


def _is_data_frame(X: Any) -> bool:
    return hasattr(X, "columns") and hasattr(X, "index")


def _check_sample_order(X: Any, **columns: Any) -> None:
    """Rows are matched by position, so pandas indexes must not be permutations of each other."""
    for name, column in columns.items():
        if _is_data_frame(X) and hasattr(column, "reindex"):
            matrix_index, column_index = list(X.index), list(column.index)
            if matrix_index != column_index and set(matrix_index) == set(column_index):
                raise InputError(
                    f"X and {name} list their samples in different orders. Use {name}.loc[X.index]."
                )


def _convert_column(values: Any, sample_count: int, name: str) -> Array | None:
    if values is None:
        return None
    encode_column(values, sample_count, name)
    return copy_to_host(values)


def _convert_names(values: Iterable[object] | None, expected_count: int, noun: str) -> list[str]:
    names = [str(name) for name in (range(1, expected_count + 1) if values is None else values)]
    if len(names) != expected_count:
        raise InputError(f"There are {len(names):,} {noun} names for {expected_count:,} {noun}s.")
    if duplicates := [name for name, count in Counter(names).items() if count > 1]:
        raise InputError(
            f"Each {noun} name must be unique, but these repeat: {format_names(duplicates)}."
        )
    return names

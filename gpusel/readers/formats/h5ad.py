"""AnnData files, which have samples or cells in rows."""

import warnings
from typing import Any

from gpusel.datasets.annotations import format_value
from gpusel.datasets.validation import check_size
from gpusel.errors import InputError
from gpusel.readers.annotations import TypedColumn
from gpusel.readers.input_file import InputFile, find_part
from gpusel.readers.name_patterns import find_description_name
from gpusel.readers.raw_matrix import Axis, RawMatrix, convert_to_dense
from gpusel.readers.request import ReadRequest
from gpusel_kernels.backends.cupy_import import ensure_cache_directory


def read_matrix(file: InputFile, request: ReadRequest) -> RawMatrix:
    ensure_cache_directory()  # AnnData imports CuPy if it is installed
    try:
        import anndata
    except ImportError as error:
        raise InputError(
            f"Reading {file} needs AnnData ({error}). Install it with: pip install anndata"
        ) from error
    if file.path.suffix.lower() != ".h5ad":
        raise InputError(f"{file} must be decompressed first. h5ad has its own compression.")
    with file.translate_errors(Exception), warnings.catch_warnings():
        warnings.simplefilter("ignore")  # AnnData warns of old layouts and duplicate names
        adata = anndata.read_h5ad(file.path, backed="r")
        try:
            values, var = _load_layer(file, adata, request.options.part)
        finally:
            adata.file.close()
    description_name = find_description_name([*map(str, var.columns)])
    return RawMatrix(
        source=str(file),
        values=convert_to_dense(values),
        genes_in_rows=False,
        rows=Axis.from_names(_format_column(adata.obs.index)),
        columns=Axis.from_names(_format_column(var.index)),
        annotations=[
            TypedColumn.from_array(str(file), str(name), column)
            for name, column in adata.obs.items()
        ],
        descriptions=None if description_name is None else _format_column(var[description_name]),
    )


def _load_layer(file: InputFile, adata: Any, part: str | None) -> tuple[Any, Any]:
    """Returns a matrix and its `var` table. The size is checked before the values are loaded."""
    layers = {"X": adata.X} if "X" in adata.file else {}
    layers |= {name: layer for name, layer in adata.layers.items() if name}
    layers |= {} if adata.raw is None else {"raw": adata.raw.X}
    name = list(layers)[find_part(str(file), list(layers), part or "X", "matrices")]
    check_size(layers[name].shape[0], layers[name].shape[1], str(file))
    return layers[name][:], adata.raw.var if name == "raw" else adata.var


def _format_column(column: Any) -> list[str]:
    pairs = zip(column.tolist(), column.isna(), strict=True)
    return ["" if is_missing else format_value(value) for value, is_missing in pairs]

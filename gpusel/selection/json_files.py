"""Reads and writes the JSON files of a run. Each has a `format_version` and a pydantic schema."""

import json
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from gpusel.errors import InputError

if TYPE_CHECKING:
    from gpusel.selection.schema import FileSchema


def format_json(document: dict[str, Any]) -> str:
    """Converts NumPy values to lists and numbers, and other objects, such as dates, to text."""

    def convert_value(value: Any) -> Any:
        return value.tolist() if isinstance(value, np.ndarray | np.generic) else str(value)

    return json.dumps(document, indent=1, allow_nan=False, default=convert_value) + "\n"


def read_json(
    path: str | PathLike[str], file_name: str, schema: "type[FileSchema]", max_version: int
) -> dict[str, Any]:
    """Parses and validates the file at `path`, or `file_name` if `path` is a directory.

    Raises `InputError` with the file's path and, if it is valid JSON, the invalid field.
    """
    file = Path(path, file_name) if Path(path).is_dir() else Path(path)
    prefix = f"{file} is damaged, or is not a run's {file_name}"
    try:
        document = json.loads(file.read_bytes())
    except OSError as error:
        raise InputError(
            f"Cannot read {file}: {error.strerror}. Pass the directory of a finished run."
        ) from error
    except (ValueError, RecursionError) as error:
        raise InputError(f"{prefix}: invalid JSON ({error}).") from error
    if not isinstance(document, dict):
        raise InputError(f"{prefix}: expected a JSON object with a format_version.")
    version = document.get("format_version")
    if isinstance(version, int) and version > max_version:
        raise InputError(
            f"{file} is from a newer gpusel: its format_version is {version}, and this release "
            f"reads up to {max_version}. Upgrade to read it."
        )
    if violation := schema.find_violation(document):
        raise InputError(f"{prefix}: {violation}.")
    return document

"""Field types and checks that the schemas of `panel.json` and `result.json` share.

Importing pydantic and building the schemas is slow, so only the functions that load a file import
the schema modules.
"""

import reprlib
from collections import Counter
from collections.abc import Sequence, Sized
from typing import Annotated, Any, Literal, TypeAlias

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationError


def check_unique(values: list[Any]) -> list[Any]:
    if duplicates := [value for value, count in Counter(values).items() if count > 1]:
        raise ValueError(f"{reprlib.repr(duplicates[0])} occurs more than once")
    return values


Count: TypeAlias = Annotated[int, Field(ge=0, lt=2**63)]
PositiveCount: TypeAlias = Annotated[int, Field(ge=1, lt=2**63)]
NonNegative: TypeAlias = Annotated[float, Field(ge=0)]
Fraction: TypeAlias = Annotated[float, Field(ge=0, le=1 + 1e-6)]
"""The upper bound allows for rounding in a sum of fractions."""
GeneNames: TypeAlias = Annotated[list[str], Field(min_length=1), AfterValidator(check_unique)]
Transform: TypeAlias = Literal["none", "log", "log-cpm"]


class Schema(BaseModel):
    """A JSON object. Values are not coerced, and numbers must be finite.

    Unknown keys are ignored, because a release may add keys without raising `format_version`.
    """

    model_config = ConfigDict(strict=True, allow_inf_nan=False, defer_build=True)


class FileSchema(Schema):
    """The top-level object of a file."""

    format_version: PositiveCount

    def check_consistency(self) -> None:
        """Raises `FieldError` if fields of valid types disagree with each other."""

    @classmethod
    def find_violation(cls, document: dict[str, Any]) -> str | None:
        """The first violation as "path.of.field: reason", or None if `document` is valid."""
        try:
            cls.model_validate(document).check_consistency()
        except FieldError as error:
            return str(error)
        except ValidationError as error:
            return _format_validation_error(error, document)
        return None


class FieldError(ValueError):
    """A field disagrees with another. The message starts with the field's path."""


def check_field(condition: object, field: str, reason: str) -> None:
    if not condition:
        raise FieldError(f"{field}: {reason}")


def check_length(values: Sized, length: int, field: str, unit: str) -> None:
    """`unit` names what `length` counts, such as "gene"."""
    reason = f"expected length {length:,} (one per {unit}), got {len(values):,}"
    check_field(len(values) == length, field, reason)


def check_shape(
    rows: Sequence[Sized], shape: tuple[int, int], field: str, units: tuple[str, str]
) -> None:
    check_length(rows, shape[0], field, units[0])
    for index, row in enumerate(rows):
        check_length(row, shape[1], f"{field}[{index}]", units[1])


def check_indices(indices: Sequence[int], count: int, field: str, unit: str) -> None:
    max_index = max(indices, default=0)
    check_field(max_index < count, field, f"expected {unit} indices below {count}, got {max_index}")


def count_class_pairs(class_count: int) -> int:
    return class_count * (class_count - 1) // 2


def _format_validation_error(error: ValidationError, document: dict[str, Any]) -> str:
    details = error.errors(include_url=False)[0]
    is_missing = details["type"] == "missing"
    path = ""
    node: Any = document
    for key in details["loc"]:
        if isinstance(node, list) and isinstance(key, int):
            path, node = f"{path}[{key}]", node[key]
        elif isinstance(node, dict) and (key in node or is_missing):
            path, node = f"{path}.{key}", node.get(key)
        # Any other key names a member of a union type, and is not part of the path.
    if is_missing:
        reason = "missing"
    elif details["type"] == "value_error":
        reason = str(details["ctx"]["error"])
    else:
        # pydantic's message for a nested object names the schema class, which users never see.
        message = "Input should be an object" if details["type"] == "model_type" else details["msg"]
        value = "null" if details["input"] is None else reprlib.repr(details["input"])
        reason = f"{message[0].lower()}{message[1:]}, got {value}"
    return f"{path.removeprefix('.')}: {reason}"

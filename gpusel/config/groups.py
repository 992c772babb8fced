"""The base class of the settings groups, which validates and normalises their fields."""

import math
import re
from dataclasses import dataclass, field, fields
from numbers import Integral, Real
from typing import Any, Literal, TypeVar, get_args, get_origin

from gpusel.errors import InputError, format_names

T = TypeVar("T")

MAX_RANGE_STEPS = 1000
NUMBER_PATTERN = r"(\d{1,9}(?:\.\d+)?|\.\d+)"
RANGE_PATTERN = rf"{NUMBER_PATTERN}(?:-{NUMBER_PATTERN}(?::{NUMBER_PATTERN})?)?"


def declare_setting(
    default: T,
    help_text: str,
    *,
    minimum: float = -math.inf,
    maximum: float = math.inf,
    used_by: tuple[str, ...] = (),
) -> T:
    """A dataclass field. `used_by` names methods or classifiers, and is empty if all use it."""
    metadata = {"help": help_text, "minimum": minimum, "maximum": maximum, "used_by": used_by}
    return field(default=default, metadata=metadata)


def normalize_gene_names(names: Any) -> tuple[str, ...]:
    """Converts one name, an iterable of names or None to a tuple without duplicates."""
    if names is None:
        return ()
    return tuple(dict.fromkeys(map(str, [names] if isinstance(names, str) else names)))


@dataclass(frozen=True, kw_only=True)
class SettingsGroup:
    """Checks each field's choices and range, and converts NumPy numbers to Python numbers.

    A subclass's docstring is the heading of its options in `--help`.
    """

    def __post_init__(self) -> None:
        for setting in fields(self):
            name, value, annotation = setting.name, getattr(self, setting.name), setting.type
            bounds = setting.metadata["minimum"], setting.metadata["maximum"]
            is_integer = annotation in (int, int | None, tuple[int, ...])
            if get_origin(annotation) is Literal and value not in get_args(annotation):
                choices = format_names(get_args(annotation), 9)
                raise InputError(f"`{name}` must be one of {choices}, got {value!r}.")
            if annotation in (int, float) or (
                annotation in (int | None, float | None) and value is not None
            ):
                self._set_field(name, _convert_number(name, value, is_integer, *bounds))
            elif annotation in (tuple[int, ...], tuple[float, ...]):
                items = _convert_to_list(name, value)
                numbers = {_convert_number(name, item, is_integer, *bounds) for item in items}
                self._set_field(name, tuple(sorted(numbers)))
            elif annotation == tuple[str, ...]:
                self._set_field(name, normalize_gene_names(value))

    def _set_field(self, name: str, value: object) -> None:
        object.__setattr__(self, name, value)


def _convert_number(
    name: str, value: Any, is_integer: bool, minimum: float, maximum: float
) -> float:
    if not isinstance(value, Integral if is_integer else Real):
        expected = "an integer" if is_integer else "a number"
        raise InputError(f"`{name}` must be {expected}, got {value!r}.")
    number: Any = value
    if not minimum <= number <= maximum:
        expected = (
            f"at least {minimum}"
            if maximum == math.inf
            else f"from {minimum:,.12g} to {maximum:,.12g}"
        )
        raise InputError(f"`{name}` must be {expected}, got {value}.")
    return int(number) if is_integer else float(number)


def _convert_to_list(name: str, value: Any) -> list[Any]:
    """Accepts None, a number, an iterable, or text such as "2,4,8", "2-10" or "0.7-0.9:0.05"."""
    if value is None:
        return []
    if not isinstance(value, str):
        return list(value) if hasattr(value, "__iter__") else [value]
    numbers = []
    for part in value.replace(" ", "").split(","):
        if not (match := re.fullmatch(RANGE_PATTERN, part)):
            raise InputError(
                f"`{name}` must be A,B,C or FIRST-LAST or FIRST-LAST:STEP, got {value!r}."
            )
        numbers += _expand_range(name, match)
    return numbers


def _expand_range(name: str, match: re.Match[str]) -> list[float]:
    texts = match[1], match[2] or match[1], match[3] or "1"
    first, last, step = (int(text) if text.isdigit() else float(text) for text in texts)
    if not (first == last or 0 < step <= last - first + 1e-9 <= step * MAX_RANGE_STEPS):
        raise InputError(
            f"The range {match[0]} in `{name}` must increase in 1 to {MAX_RANGE_STEPS:,} steps. "
            "Write FIRST-LAST:STEP."
        )
    step_count = int((last - first) / (step or 1) + 1e-9)
    return [round(first + index * step, 9) for index in range(step_count + 1)]

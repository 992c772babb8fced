"""The commands' shared options. Most are generated from the groups in `gpusel.config`."""

import csv
import inspect
from collections.abc import Callable
from contextlib import suppress
from dataclasses import Field, fields
from pathlib import Path
from typing import Annotated, Any, TypeAlias, TypeVar, get_args

import typer

from gpusel.config.groups import SettingsGroup
from gpusel.config.read_options import ReadOptions
from gpusel.config.settings import POPULATION_METHODS, SwarmSettings, get_default_overrides

Command = TypeVar("Command", bound=Callable[..., None])

DataArgument: TypeAlias = Annotated[
    str,
    typer.Argument(
        metavar="DATA",
        help="An expression file, or 'example' for Golub's leukemia set.",
    ),
]
LabelsOption: TypeAlias = Annotated[
    Path | None,
    typer.Option(
        help="A sample sheet with the labels, matched by id; or a CLS file.", rich_help_panel="Data"
    ),
]
TargetOption: TypeAlias = Annotated[
    str | None,
    typer.Option(help="The column, row or annotation with the labels.", rich_help_panel="Data"),
]
GroupsOption: TypeAlias = Annotated[
    str | None,
    typer.Option(
        help="The column of patients or batches to keep in one fold.", rich_help_panel="Data"
    ),
]
OverwriteOption: TypeAlias = Annotated[
    bool, typer.Option("--overwrite", help="Replace existing output at --out.")
]
RescaleOption: TypeAlias = Annotated[
    bool,
    typer.Option(
        "--rescale",
        help="Scale each gene within the new cohort, if it is from another platform or laboratory.",
        rich_help_panel="Data",
    ),
]


def split_names(values: list[str] | None) -> list[str]:
    """Parses A,B,C. A name that contains a comma must be in double quotes."""
    rows = csv.reader(
        (line for value in values or [] for line in value.splitlines()), skipinitialspace=True
    )
    return [name.strip() for row in rows for name in row if name.strip()]


def pop_read_options(options: dict[str, Any]) -> dict[str, Any]:
    """Removes the options of `read_dataset` from a command's options, and returns them."""
    return {setting.name: options.pop(setting.name) for setting in fields(ReadOptions)}


def add_settings_options(*groups: type[SettingsGroup]) -> Callable[[Command], Command]:
    """Replaces `**options` in a command's signature with one option for each setting."""

    def decorate(command: Command) -> Command:
        signature = inspect.signature(command)
        *parameters, _ = signature.parameters.values()
        parameters += [
            _build_parameter(group, setting) for group in groups for setting in fields(group)
        ]
        command.__signature__ = signature.replace(parameters=parameters)  # type: ignore[attr-defined]
        return command

    return decorate


def _parse_float_if_numeric(value: str) -> float | str:
    with suppress(ValueError):
        return float(value)
    return value


def _get_option_type(setting: Field[Any]) -> tuple[Any, Callable[[Any], Any] | None]:
    """An annotation that Typer supports, and the callback that parses the value, if any."""
    if setting.type == tuple[str, ...]:
        return list[str] | None, split_names
    if setting.type in (tuple[int, ...], tuple[float, ...]) or setting.name == "class_weight":
        return str | None, None
    if setting.name == "classifier":
        return get_args(setting.type)[0], None
    if setting.name == "gamma":
        return str, _parse_float_if_numeric
    return setting.type, None


def _build_parameter(group: type[SettingsGroup], setting: Field[Any]) -> inspect.Parameter:
    name, default = setting.name, None if setting.default == () else setting.default
    annotation, callback = _get_option_type(setting)
    show_default: bool | str = True
    if overrides := get_default_overrides(name):
        base_default = str(default or ("all" if name == "pool" else "none"))
        override_texts = (f"{value} for {component}" for component, value in overrides.items())
        show_default = "; ".join([base_default, *override_texts])
        annotation, default = annotation | None, None
    help_text, used_by = setting.metadata["help"], setting.metadata["used_by"]
    if group is SwarmSettings and 0 < len(used_by) < len(POPULATION_METHODS):
        help_text += f" For {', '.join(used_by)}."
    option = typer.Option(
        f"--{name.replace('_', '-')}",
        help=help_text,
        show_default=show_default,
        rich_help_panel=group.__doc__,
        callback=callback,
    )
    return inspect.Parameter(
        name,
        inspect.Parameter.KEYWORD_ONLY,
        default=default,
        annotation=Annotated[annotation, option],
    )

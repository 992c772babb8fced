"""Translates the Python parameters that library messages quote into the commands' flags."""

import re
from typing import Any

import typer

QUOTED_PARAMETER = re.compile(r"`(?P<name>\w+)(?:=(?P<value>[^`]+))?`")


def collect_flags(app: typer.Typer) -> set[str]:
    """Every flag of every command, with the --no- form of those that have one."""
    group: Any = typer.main.get_command(app)
    return {
        flag
        for command in group.commands.values()
        for parameter in command.params
        for flag in (*parameter.opts, *parameter.secondary_opts)
        if flag.startswith("--")
    }


def replace_parameters_with_flags(message: str, flags: set[str]) -> str:
    """Rewrites each `name` or `name=value` that matches one of `flags`, and keeps other text.

    Examples
    --------
    >>> replace_parameters_with_flags("Pass `outer_folds=0`, not `y`.", {"--outer-folds"})
    'Pass --outer-folds 0, not `y`.'
    """

    def format_flag(match: re.Match[str]) -> str:
        name, value = match["name"].replace("_", "-"), match["value"]
        if f"--{name}" not in flags:
            return match[0]
        if value in (None, "True"):
            return f"--{name}"
        if value == "False" and f"--no-{name}" in flags:
            return f"--no-{name}"
        if value in ("False", "None"):  # a command expresses these by omitting the flag
            return f"no --{name}"
        is_bare_word = re.fullmatch(r"""(['"])[\w.,:/+-]+\1""", value)
        return f"--{name} {value[1:-1] if is_bare_word else value}"

    return QUOTED_PARAMETER.sub(format_flag, message)

"""The `gpusel` command. It parses arguments, calls the library and prints."""

import atexit
import gc
from collections.abc import Callable
from typing import Annotated, Any

import typer

from gpusel.cli.bench import bench
from gpusel.cli.info import info
from gpusel.cli.inspect import inspect
from gpusel.cli.predict import predict
from gpusel.cli.report import report
from gpusel.cli.run import run
from gpusel.cli.score import score
from gpusel.cli.terminal import add_error_handling
from gpusel.version import __version__

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
commands: list[Callable[..., None]] = [inspect, run, report, predict, score, info, bench]
for command in commands:
    app.command()(add_error_handling(command, app))


def _print_version(is_requested: bool) -> None:
    if is_requested:
        typer.echo(f"gpusel {__version__}")
        raise typer.Exit


@app.callback()
def _declare_global_options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Show the version and exit.")
    ] = False,
) -> None:
    """Select a small panel of genes that discriminates between classes. Try: gpusel run example"""


def main() -> None:
    # Garbage collections over the imported libraries' objects would add a second to each run.
    gc.set_threshold(20_000)
    atexit.register(gc.freeze)
    group: Any = typer.main.get_command(app)
    group.rich_markup_mode = None  # Rich is slow to import, and the command list does not need it
    group(prog_name="gpusel")

"""Prints results to standard output, and progress, notices and errors to standard error."""

import os
import sys
import time
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta
from functools import cache, wraps
from typing import Any, ParamSpec

import typer

from gpusel.cli.flags import collect_flags, replace_parameters_with_flags
from gpusel.errors import GpuselError, Notice

P = ParamSpec("P")

LOG_INTERVAL_SECONDS = 10


def print_line(line: str = "", *, to_stderr: bool = False) -> None:
    """Escapes control characters, so that a gene name cannot move the cursor or set a colour."""
    escaped = "".join(
        character if character.isprintable() else character.encode("unicode_escape").decode()
        for character in line
    )
    stream = sys.stderr if to_stderr else sys.stdout
    encoding = getattr(stream, "encoding", None) or "utf-8"
    print(escaped.encode(encoding, "backslashreplace").decode(encoding), file=stream, flush=True)


def add_error_handling(command: Callable[P, None], app: typer.Typer) -> Callable[P, None]:
    """Prints notices and errors as single lines that name `app`'s flags.

    A `GpuselError` or `MemoryError` exits with status 2, and an interrupt with 130.
    """
    get_flags = cache(lambda: collect_flags(app))

    def print_diagnostic(prefix: str, message: object) -> None:
        text = str(message)
        if "`" in text:
            text = replace_parameters_with_flags(text, get_flags())
        print_line(f"{prefix}: {text}", to_stderr=True)

    def show_warning(message: Warning | str, category: type[Warning], *_: Any, **__: Any) -> None:
        print_diagnostic("Note" if category is Notice else "Warning", message)

    @wraps(command)
    def run_command(*arguments: P.args, **options: P.kwargs) -> None:
        with warnings.catch_warnings():
            warnings.simplefilter("always", Notice)
            warnings.showwarning = show_warning
            try:
                command(*arguments, **options)
            except GpuselError as error:
                print_diagnostic("Error", error)
                raise typer.Exit(2) from None
            except KeyboardInterrupt:
                print_line("Interrupted. Repeat the command to resume.", to_stderr=True)
                os._exit(130)  # a normal exit would wait for threads that are inside a kernel
            except MemoryError as error:
                advice = "Try --max-memory, or fewer --particles."
                print_diagnostic("Error", f"out of memory. {advice} {error}")
                raise typer.Exit(2) from None

    return run_command


@contextmanager
def show_progress_bar() -> Iterator[Callable[[int, int], None]]:
    """Yields a callback that takes the completed and the total number of subsets."""
    from rich import progress
    from rich.console import Console

    console = Console(stderr=True)
    with progress.Progress(
        progress.TextColumn("{task.description}"),
        progress.BarColumn(),
        progress.TaskProgressColumn(),
        progress.TextColumn("{task.fields[count]}"),
        progress.TimeRemainingColumn(),
        progress.TextColumn("left"),
        console=console,
        transient=console.is_terminal,
    ) as bar:
        task = bar.add_task("Starting (a first run compiles)", total=None, count="")
        last_log_time = time.monotonic()
        if not console.is_terminal:
            print_line(bar.tasks[0].description, to_stderr=True)

        def update_progress(completed: int, total: int) -> None:
            nonlocal last_log_time
            count = f"{completed:,} of {total:,} subsets"
            bar.update(task, completed=completed, total=total, description="Running", count=count)
            # Rich writes the bar to a log file only at the end, so log a line periodically.
            if not console.is_terminal and time.monotonic() > last_log_time + LOG_INTERVAL_SECONDS:
                last_log_time, remaining_seconds = time.monotonic(), bar.tasks[0].time_remaining
                if remaining_seconds:
                    count += f", {timedelta(seconds=round(remaining_seconds))} left"
                print_line(count, to_stderr=True)

        yield update_progress

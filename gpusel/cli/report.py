"""`gpusel report`."""

from pathlib import Path
from typing import Annotated, Literal

import typer

import gpusel
from gpusel.cli.terminal import print_line


def report(
    run_dir: Annotated[Path, typer.Argument(help="A run's output directory.")],
    figures: Annotated[
        Literal["svg", "png"] | None, typer.Option(help="Also save each figure in this format.")
    ] = None,
) -> None:
    """Regenerate a run's report.html from its result.json."""
    from gpusel.output_directory import write_files
    from gpusel.report.figures import render_figure
    from gpusel.report.page import render_html

    result = gpusel.Result.load(run_dir)
    directory = result.folder or run_dir
    contents: dict[str, str | bytes] = {"report.html": render_html(result)}
    if figures:
        for name, figure in gpusel.figures(result).items():
            contents[f"{name}.{figures}"] = render_figure(figure, figures)
    write_files(directory, contents)
    for file_name in contents:
        print_line(str(directory / file_name))

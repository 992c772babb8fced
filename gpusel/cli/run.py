"""`gpusel run`."""

from pathlib import Path
from typing import Annotated, Any

import typer

import gpusel
from gpusel.cli.options import (
    DataArgument,
    GroupsOption,
    LabelsOption,
    OverwriteOption,
    RescaleOption,
    TargetOption,
    add_settings_options,
    pop_read_options,
)
from gpusel.cli.summary import print_summary
from gpusel.cli.terminal import show_progress_bar
from gpusel.config.read_options import ReadOptions
from gpusel.config.settings import GROUP_TYPES, Settings
from gpusel.errors import InputError


@add_settings_options(ReadOptions, *GROUP_TYPES.values())
def run(
    data: DataArgument,
    out: Annotated[
        Path | None,
        typer.Option(help="The output directory. The default is a new one in gpusel-runs."),
    ] = None,
    overwrite: OverwriteOption = False,
    labels: LabelsOption = None,
    target: TargetOption = None,
    groups: GroupsOption = None,
    test: Annotated[
        str | None,
        typer.Option(help="An external, labelled cohort to score.", rich_help_panel="Data"),
    ] = None,
    test_labels: Annotated[
        Path | None,
        typer.Option(
            help="The test cohort's sample sheet. The default is --labels.", rich_help_panel="Data"
        ),
    ] = None,
    rescale: RescaleOption = False,
    scheduler: Annotated[
        str | None, typer.Option(help="A Dask scheduler's address.", rich_help_panel="Hardware")
    ] = None,
    **options: Any,
) -> None:
    """Select a small panel of genes, and estimate its accuracy on new samples."""
    if test and labels and not test_labels and ".cls" in map(str.lower, labels.suffixes):
        raise InputError(f"{labels} labels only {data}. Pass --test-labels for {test}.")
    read_options = pop_read_options(options)
    Settings.from_options(**options)  # rejects invalid settings before the data are read
    with show_progress_bar() as update_progress:
        dataset = gpusel.read_dataset(data, labels, target, groups, **read_options)
        test_dataset = None
        if test:
            read_options["known_genes"] = dataset.genes
            sample_sheet = test_labels or labels
            test_dataset = gpusel.read_dataset(test, sample_sheet, target, groups, **read_options)
        result = gpusel.run(
            dataset,
            test=test_dataset,
            rescale=rescale,
            out=out,
            under="gpusel-runs",
            overwrite=overwrite,
            scheduler=scheduler,
            progress=update_progress,
            **options,
        )
    print_summary(result)

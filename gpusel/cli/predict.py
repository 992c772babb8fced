"""`gpusel predict`."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from gpusel.cli.options import (
    DataArgument,
    LabelsOption,
    OverwriteOption,
    RescaleOption,
    TargetOption,
    add_settings_options,
)
from gpusel.cli.summary import format_cohort_scores
from gpusel.cli.terminal import print_line
from gpusel.config.read_options import ReadOptions
from gpusel.errors import InputError, emit_notice, format_count

if TYPE_CHECKING:
    from gpusel.selection.predictor import Predictions


@add_settings_options(ReadOptions)
def predict(
    run_dir: Annotated[Path, typer.Argument(help="A run's output directory, or its panel.json.")],
    data: DataArgument,
    out: Annotated[
        Path | None, typer.Option(help="The CSV file to write. The default is standard output.")
    ] = None,
    overwrite: OverwriteOption = False,
    rescale: RescaleOption = False,
    check_scale: Annotated[
        bool, typer.Option(help="Reject a cohort whose scale differs from the training data's.")
    ] = True,
    labels: LabelsOption = None,
    target: TargetOption = None,
    **read_options: Any,
) -> None:
    """Classify new samples with a run's panel. If they have labels, score the predictions."""
    from gpusel.evaluation.external_cohort import classify_with_saved_panel
    from gpusel.output_directory import check_not_inputs

    check_not_inputs([out] if out else [], [data, labels, run_dir, run_dir / "panel.json"])
    if out and out.exists() and not overwrite:
        raise InputError(f"{out} exists. Choose another --out, or pass --overwrite.")
    predictions = classify_with_saved_panel(
        run_dir,
        data,
        rescale=rescale,
        check_scale=check_scale,
        labels=labels,
        target=target,
        **read_options,
    )
    _write_predictions(predictions, out)
    if predictions.dataset.y is not None:
        _print_scores(predictions, to_stderr=not out)


def _write_predictions(predictions: "Predictions", out: Path | None) -> None:
    from gpusel.output_directory import write_files
    from gpusel.report.tables import format_csv

    text = format_csv(predictions.to_table())
    if out:
        write_files(out.parent, {out.name: text})
        sample_count = format_count(len(predictions.labels), "sample")
        print_line(f"Wrote predictions for {sample_count} to {out}", to_stderr=True)
    elif sys.stdout.isatty():
        for line in text.splitlines():
            print_line(line)
    else:
        sys.stdout.write(text)


def _print_scores(predictions: "Predictions", *, to_stderr: bool) -> None:
    from gpusel.evaluation.external_cohort import score_predictions

    try:
        scores = score_predictions(predictions)
    except InputError as error:
        emit_notice(f"The predictions were not scored: {error}")
        return
    caveat = "These are unbiased only if the run was not trained on these samples."
    for line in [*format_cohort_scores(scores), caveat]:
        print_line(line, to_stderr=to_stderr)

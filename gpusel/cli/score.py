"""`gpusel score`."""

import json
from typing import Annotated, Any

import typer

import gpusel
from gpusel.cli.options import (
    DataArgument,
    GroupsOption,
    LabelsOption,
    TargetOption,
    add_settings_options,
    pop_read_options,
    split_names,
)
from gpusel.cli.terminal import print_line
from gpusel.config.read_options import ReadOptions
from gpusel.config.settings import SCORING_GROUPS, SearchSettings, Settings

METRIC_TEMPLATES = {
    "accuracy": "Accuracy           {:.1%}",
    "balanced_accuracy": "Balanced accuracy  {:.1%}",
    "mcc": "MCC                {:.3f}",
    "auc": "AUC                {:.3f}",
    "margin_loss": "Margin loss        {:.3f}",
}
CAVEAT = (
    "If this panel was selected on these samples, each metric is a search score, "
    "not an estimate for new samples."
)


@add_settings_options(ReadOptions, *SCORING_GROUPS)
def score(
    data: DataArgument,
    panel: Annotated[list[str], typer.Option(help="The genes, as A,B,C.", callback=split_names)],
    method: Annotated[
        str, typer.Option(help="Use this method's defaults, to reproduce its search score.")
    ] = SearchSettings.method,
    as_json: Annotated[bool, typer.Option("--json", help="Print the metrics as JSON.")] = False,
    labels: LabelsOption = None,
    target: TargetOption = None,
    groups: GroupsOption = None,
    **options: Any,
) -> None:
    """Cross-validate a given panel of genes."""
    from gpusel.compute.devices import choose_device

    read_options, options["method"] = pop_read_options(options), method
    settings = Settings.from_options(**options)
    device = choose_device(settings.compute, settings.model, cpu_seconds=0)
    dataset = gpusel.read_dataset(data, labels, target, groups, **read_options)
    scores = gpusel.score_panel(dataset, panel, **options | {"device": device.name})
    if as_json:
        print_line(json.dumps({**scores, "device": device.name, "note": CAVEAT}))
        return
    for name, value in scores.items():
        print_line(METRIC_TEMPLATES[name].format(value))
    print_line(f"Device             {device.name} ({device.description})")
    print_line(CAVEAT)

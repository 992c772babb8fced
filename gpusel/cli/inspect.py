"""`gpusel inspect`."""

import json
from collections.abc import Iterator
from typing import Annotated, Any

import typer

from gpusel.cli.options import (
    DataArgument,
    GroupsOption,
    LabelsOption,
    TargetOption,
    add_settings_options,
)
from gpusel.cli.terminal import print_line
from gpusel.config.read_options import ReadOptions
from gpusel.errors import format_count, format_names

MAX_LISTED_CLASSES = 10


@add_settings_options(ReadOptions)
def inspect(
    data: DataArgument,
    as_json: Annotated[bool, typer.Option("--json", help="Print the summary as JSON.")] = False,
    labels: LabelsOption = None,
    target: TargetOption = None,
    groups: GroupsOption = None,
    **read_options: Any,
) -> None:
    """Show how a file is parsed: its shape, classes, scale, and unused rows and columns."""
    from gpusel.readers.overview import summarize_file

    summary = summarize_file(data, labels, target, groups, **read_options)
    if as_json:
        print_line(json.dumps(summary))
        return
    for title, text in _format_summary(summary):
        print_line(f"{title:12} {text}")


def _format_summary(summary: dict[str, Any]) -> Iterator[tuple[str, str]]:
    """Yields each line's title and text."""
    sample_count, gene_count = summary["samples"], summary["genes"]
    yield "Format", f"{summary['format']}, with genes in {summary['genes_in']}"
    yield "Shape", f"{format_count(sample_count, 'sample')} x {format_count(gene_count, 'gene')}"
    value = "missing" if summary["first_value"] is None else f"{summary['first_value']:g}"
    cell = f"gene {summary['first_gene']} in sample {summary['first_sample']}"
    yield "First value", f"{value}, for {cell}"
    yield from _format_labels(summary)
    if summary["groups"] is not None:
        yield "Groups", f"{summary['groups']:,}"
    missing_fraction = summary["missing"] / (sample_count * gene_count)
    yield "Missing", f"{format_count(summary['missing'], 'value')} ({missing_fraction:.1%})"
    if scale := summary["scale"]:
        yield "Scale", "{min:g} to {max:g}, median {median:g}; looks {looks}".format_map(scale)
    yield "Described", format_count(summary["described_genes"], "gene")
    yield "Excluded", format_names(summary["set_aside"], 30) or "nothing"


def _format_labels(summary: dict[str, Any]) -> Iterator[tuple[str, str]]:
    if (class_counts := summary["classes"]) is not None:
        warning = ". A run needs at least two." if len(class_counts) < 2 else ""
        yield "Classes", f"{summary['target']}: {_format_class_counts(class_counts)}{warning}"
        if unlabelled_count := summary["unlabelled"]:
            samples = format_count(unlabelled_count, "sample")
            yield "Unlabelled", f"{samples}, which a run excludes"
    elif summary["label_candidates"]:
        yield "Classes", "not chosen. Name one of these with --target:"
        for name, class_counts in summary["label_candidates"].items():
            yield "", f"{name}: {_format_class_counts(class_counts)}"
    else:
        yield "Classes", "none found. Pass --labels or --target."


def _format_class_counts(class_counts: dict[str, int]) -> str:
    entries = [f"{name[:40]} ({count:,})" for name, count in class_counts.items()]
    omitted_count = len(entries) - MAX_LISTED_CLASSES
    suffix = f" and {omitted_count} more" if omitted_count > 0 else ""
    return ", ".join(entries[:MAX_LISTED_CLASSES]) + suffix

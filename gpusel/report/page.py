"""Renders `report.html`, a self-contained page that loads nothing from the network."""

from base64 import b64encode
from typing import Any

from gpusel.config.settings import select_used_options
from gpusel.report.figures import figures, render_figure
from gpusel.report.methods_text import build_methods_paragraph
from gpusel.results.result import Result

MAX_TABLE_ROWS = 50


def render_html(result: Result) -> str:
    from jinja2 import Environment, PackageLoader, StrictUndefined

    environment = Environment(
        loader=PackageLoader("gpusel.report", "."),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
    )
    environment.filters["percent"] = lambda fraction, digits=1: f"{fraction:.{digits}%}"
    methods_text, references = build_methods_paragraph(result)
    genes = result.gene_table.sort_values("share_of_outer_folds", ascending=False, kind="stable")
    return environment.get_template("report.html.jinja").render(
        result=result,
        genes=genes.to_dict("records"),
        images={
            name: b64encode(render_figure(figure, "svg")).decode()
            for name, figure in figures(result).items()
        },
        misclassified=_find_misclassified_samples(result),
        methods_text=methods_text,
        references=references,
        settings=select_used_options(result.settings),
        max_rows=MAX_TABLE_ROWS,
    )


def _find_misclassified_samples(result: Result) -> list[dict[str, Any]]:
    """The samples that were misclassified in at least half of the repeats, most errors first."""
    table = result.predictions
    repeat_count, errors = table["repeat"].nunique(), table[table["predicted"] != table["class"]]
    rows = [
        {
            "sample": name,
            "class": sample_errors["class"].iloc[0],
            "predicted": sample_errors["predicted"].mode()[0],
            "error_count": len(sample_errors),
        }
        for name, sample_errors in errors.groupby("sample", sort=False)
        if 2 * len(sample_errors) >= repeat_count
    ]
    return sorted(rows, key=lambda row: -row["error_count"])

"""A result's figures, for the report and for use from Python."""

import io
import warnings
from collections.abc import Callable
from typing import TYPE_CHECKING

from gpusel.report import accuracy_figures, search_figures
from gpusel.results.result import Result

if TYPE_CHECKING:
    from matplotlib.figure import Figure

PLOT_FUNCTIONS: "dict[str, Callable[[Result], Figure | None]]" = {
    "estimate": accuracy_figures.plot_estimate,
    "heatmap": search_figures.plot_heatmap,
    "gene_frequency": search_figures.plot_gene_frequency,
    "by_size": accuracy_figures.plot_accuracy_by_size,
    "roc": accuracy_figures.plot_roc_curves,
    "confusion": accuracy_figures.plot_confusion_matrix,
    "permutations": accuracy_figures.plot_permutation_scores,
    "convergence": search_figures.plot_convergence,
    "curve": search_figures.plot_variant_curve,
}
"""By figure name, which is also the stem of the figure's file."""


def figures(result: Result) -> dict[str, "Figure"]:
    """Matplotlib figures by name. A figure is omitted if the result has no data for it.

    The names are estimate, heatmap, gene_frequency, by_size, roc, confusion, permutations,
    convergence and curve.

    Examples
    --------
    >>> import gpusel
    >>> list(figures(gpusel.run("example", outer_folds=0)))
    ['heatmap', 'convergence']
    """
    return {name: figure for name, plot in PLOT_FUNCTIONS.items() if (figure := plot(result))}


def render_figure(figure: "Figure", image_format: str) -> bytes:
    """An SVG keeps text as text, so the viewer's fonts supply glyphs that Matplotlib lacks."""
    import matplotlib

    buffer, is_svg = io.BytesIO(), image_format == "svg"
    with (
        warnings.catch_warnings(),
        matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "0"}),
    ):
        if is_svg:
            warnings.filterwarnings(
                "ignore", "Glyph .* missing|Matplotlib currently does not support"
            )
        metadata = {"Date": None} if is_svg else None
        figure.savefig(buffer, format=image_format, dpi=300, metadata=metadata)
    return buffer.getvalue()

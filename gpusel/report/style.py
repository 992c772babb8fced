"""The figures' shared sizes, colour-blind-safe palette and text escaping."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

BLUE, ORANGE, GREY = "#0072B2", "#D55E00", "#666666"
PALETTE = (BLUE, "#E69F00", "#009E73", "#CC79A7", "#56B4E9", ORANGE, "#000000")
"""Okabe and Ito's, without the yellow, which has too little contrast on white."""
LINE_STYLES = ("-", "--", ":", "-.")
HALF_WIDTH, FULL_WIDTH = 4.6, 9.4
"""In inches."""


def create_figure(width: float, height: float) -> tuple["Figure", "Axes"]:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(width, height), layout="constrained")
    axes = figure.add_subplot()
    axes.spines[["top", "right"]].set_visible(False)
    axes.tick_params(labelsize=9)
    return figure, axes


def add_top_legend(figure: "Figure") -> None:
    figure.legend(loc="outside upper center", ncols=2, fontsize=9, frameon=False)


def format_label(name: object, max_length: int = 24) -> str:
    """Truncates a gene or class name, and escapes control characters and Matplotlib's mathtext."""
    text = "".join(
        character if character.isprintable() else "\N{REPLACEMENT CHARACTER}"
        for character in str(name)
    )
    return (text if len(text) <= max_length else text[: max_length - 1] + "…").replace("$", r"\$")


def get_line_style(index: int) -> dict[str, Any]:
    return {
        "color": PALETTE[index % len(PALETTE)],
        "linestyle": LINE_STYLES[index % len(LINE_STYLES)],
    }

"""Figures of the panel and its search. Each function returns None if the run has no data for it."""

from itertools import islice
from typing import TYPE_CHECKING

import numpy as np

from gpusel.report.style import (
    BLUE,
    FULL_WIDTH,
    GREY,
    HALF_WIDTH,
    ORANGE,
    add_top_legend,
    create_figure,
    format_label,
)
from gpusel.results.result import Result

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MAX_FREQUENCY_BARS = 20


def plot_heatmap(result: Result) -> "Figure":
    y, class_names = np.array(result.samples["classes"]), list(result.data["classes"])
    genes = list(result.samples["values"])
    values = np.array(list(result.samples["values"].values()))
    deviations = np.maximum(values.std(axis=1, keepdims=True), 1e-9)
    z_scores = (values - values.mean(axis=1, keepdims=True)) / deviations
    class_sizes = np.bincount(y)
    means = np.array([z_scores[:, y == label].mean(axis=1) for label in range(len(class_names))])
    gene_order = np.lexsort((-means.max(axis=0), means.argmax(axis=0)))
    classes = list(zip(class_names, class_sizes, strict=True))
    # The axis is about 110 characters wide, and each class has a proportional part of it.
    is_rotated = any(len(name[:24]) + 6 > 110 * size / len(y) for name, size in classes)
    figure, axes = create_figure(FULL_WIDTH, max(2, 0.9 + 0.22 * len(genes)) + 0.8 * is_rotated)
    image = axes.imshow(
        z_scores[gene_order][:, np.argsort(y, kind="stable")],
        cmap="RdBu_r",
        vmin=-2.5,
        vmax=2.5,
        aspect="auto",
        interpolation="none",
    )
    for boundary in class_sizes.cumsum()[:-1]:
        axes.axvline(boundary - 0.5, color="black", linewidth=1.5)
    axes.set_xticks(
        class_sizes.cumsum() - class_sizes / 2 - 0.5,
        [f"{format_label(name)} ({size:,})" for name, size in classes],
        rotation=35 if is_rotated else 0,
        ha="right" if is_rotated else "center",
    )
    axes.set_yticks(range(len(genes)), [format_label(genes[index]) for index in gene_order])
    figure.colorbar(image, label="z-score", pad=0.01, aspect=4 + len(genes))
    return figure


def plot_gene_frequency(result: Result) -> "Figure | None":
    if not result.estimate and len(result.runs) == 1:
        return None
    frequencies = result.estimate["gene_frequency"] if result.estimate else result.gene_frequency
    genes, panel_genes = list(islice(frequencies, MAX_FREQUENCY_BARS)), result.genes
    figure, axes = create_figure(HALF_WIDTH, max(3.2, 1 + 0.16 * len(genes)))
    for is_in_panel, label, colour in (
        (True, "In the panel", BLUE),
        (False, "Not in the panel", "#BBBBBB"),
    ):
        if rows := [row for row, gene in enumerate(genes) if (gene in panel_genes) == is_in_panel]:
            percentages = [100 * frequencies[genes[row]] for row in rows]
            axes.barh(rows, percentages, color=colour, label=label)
    axes.set_yticks(range(len(genes)), list(map(format_label, genes)), fontsize=8)
    unit = "outer folds" if result.estimate else "runs"
    axes.set(xlim=(0, 100), ylim=(len(genes) - 0.4, -0.6))
    axes.set(xlabel=f"Selection frequency (% of {unit})")
    add_top_legend(figure)
    return figure


def plot_convergence(result: Result) -> "Figure | None":
    if not (histories := [np.array(run.history) for run in result.runs if run.history]):
        return None
    figure, axes = create_figure(HALF_WIDTH, 3.2)
    for history in histories:
        axes.plot(
            *history.T,
            color=BLUE,
            alpha=len(histories) ** -0.4,
            drawstyle="steps-post",
            marker=".",
            markevery=[-1],
        )
    axes.locator_params(axis="x", integer=True)
    axes.set(xlabel="Generation", ylabel="Best fitness (lower is better)")
    return figure


def plot_variant_curve(result: Result) -> "Figure | None":
    """Accuracy against panel size or theta, whichever has more values. The other is the panel's."""
    curve = result.curve
    if len(curve) == 1:
        return None
    best_variant = next(variant for variant in result.variants if result.panel in variant.runs)
    if len({point["theta"] for point in curve}) > len({point["n_genes"] for point in curve}):
        x_key, points = "theta", [p for p in curve if p["n_genes"] == best_variant.n_genes]
    else:
        x_key, points = "n_genes", [p for p in curve if p["theta"] == best_variant.theta]
    figure, axes = create_figure(HALF_WIDTH, 3.2)
    x_values = [point[x_key] for point in points]
    search_scores = [100 * point["mean"] for point in points]
    axes.plot(x_values, search_scores, "x--", color=ORANGE, label="Mean search score")
    if result.estimate:
        held_out_scores = [100 * point["held_out"]["accuracy"] for point in points]
        axes.plot(x_values, held_out_scores, "o-", color=BLUE, label="Held out")
    axes.locator_params(axis="x", integer=x_key == "n_genes")
    axes.grid(axis="y", color=GREY, alpha=0.2)
    axes.set(xlabel="Genes" if x_key == "n_genes" else "Theta", ylabel="Accuracy (%)")
    add_top_legend(figure)
    return figure

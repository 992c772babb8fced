"""Figures of the held-out estimate. Each function returns None if the run has no data for it."""

from typing import TYPE_CHECKING, Any

import numpy as np

from gpusel.models.problems import list_class_pairs
from gpusel.report.style import (
    BLUE,
    FULL_WIDTH,
    GREY,
    HALF_WIDTH,
    ORANGE,
    add_top_legend,
    create_figure,
    format_label,
    get_line_style,
)
from gpusel.results.result import Result
from gpusel_kernels.intrinsics import Array

if TYPE_CHECKING:
    from matplotlib.figure import Figure

BASELINE_LABELS = {
    "f_test": "F-test's best genes",
    "all_genes": "All genes",
    "majority": "Majority class",
}
MAX_LABELLED_CLASSES = 12
"""The limit on ROC curves in one figure, and on classes in an annotated confusion matrix."""


def plot_estimate(result: Result) -> "Figure | None":
    if not (estimate := result.estimate):
        return None
    figure, axes = create_figure(FULL_WIDTH, 2.3)
    rows = {"This method's panel": estimate}
    rows |= {label: estimate["baselines"][key] for key, label in BASELINE_LABELS.items()}
    for index, row in enumerate(rows.values()):
        colour, score = GREY if index else BLUE, 100 * row["balanced_accuracy"]
        axes.plot(100 * np.array(row["interval"]), [index] * 2, color=colour, linewidth=2)
        axes.plot(score, index, "o", color=colour, clip_on=False)
        axes.text(102, index, f"{score:.1f}%", va="center", color=colour)
    search_score = 100 * result.panel.search_scores["balanced_accuracy"]
    axes.plot(search_score, len(rows), "x", color=ORANGE, markeredgewidth=2, clip_on=False)
    axes.text(102, len(rows), f"{search_score:.1f}%", va="center", color=ORANGE)
    axes.axvline(chance := 100 * estimate["chance"], color=GREY, linestyle=":")
    axes.text(chance, -0.65, "chance", ha="center", color=GREY, fontsize=9)
    axes.set_yticks(range(len(rows) + 1), [*rows, "Search score (not an estimate)"])
    axes.set(xlim=(0, 100), ylim=(len(rows) + 0.5, -0.5), xlabel="Balanced accuracy (%)")
    return figure


def plot_accuracy_by_size(result: Result) -> "Figure | None":
    if not result.estimate:
        return None
    figure, axes = create_figure(HALF_WIDTH, 3.2)
    table = 100 * result.by_size
    axes.fill_between(table.index, table["low"], table["high"], color=BLUE, alpha=0.15, linewidth=0)
    axes.plot(
        table.index, table["balanced_accuracy"], "o-", color=BLUE, markersize=4, clip_on=False
    )
    axes.axhline(100 * result.estimate["chance"], color=GREY, linestyle=":")
    axes.set(xticks=table.index[:: 1 + len(table) // 13], ylim=(0, 100))
    axes.set(xlabel="Genes", ylabel="Held-out balanced accuracy (%)")
    return figure


def plot_roc_curves(result: Result) -> "Figure | None":
    if not result.estimate or result.estimate["auc"] is None:
        return None
    class_names, false_positive_rates = list(result.data["classes"]), np.linspace(0, 1, 101)
    y = np.array(result.samples["classes"])
    curves = _compute_mean_roc_curves(
        result.estimate["splits"], y, len(class_names), false_positive_rates
    )
    first_label = 1 if len(class_names) == 2 else 0  # two classes' curves mirror each other
    labels = [label for label in curves if first_label <= label < MAX_LABELLED_CLASSES]
    figure, axes = create_figure(HALF_WIDTH, 3.6)
    lines = []
    for index, label in enumerate(labels):
        points = [0, *100 * false_positive_rates], [0, *100 * curves[label]]
        lines += axes.plot(*points, clip_on=False, **get_line_style(index))
    axes.plot([0, 100], [0, 100], color=GREY, linewidth=0.7)
    axes.legend(
        lines,
        [format_label(class_names[label]) for label in labels],
        loc="lower right",
        fontsize=8,
        title="Positive class",
        title_fontsize=8,
    )
    axes.set(xlim=(0, 100), ylim=(0, 100))
    axes.set(xlabel="False positive rate (%)", ylabel="True positive rate (%)")
    return figure


def _compute_mean_roc_curves(
    splits: list[dict[str, Any]], y: Array, class_count: int, false_positive_rates: Array
) -> dict[int, Array]:
    """Each class's true positive rates, averaged over the splits and the other classes."""
    curves: dict[int, list[Array]] = {}
    for split in splits:
        true_labels = y[split["held_out"]]
        for pair, decisions in zip(
            list_class_pairs(class_count), np.array(split["decisions"]), strict=True
        ):
            for (negative_label, positive_label), sign in (pair, 1), (pair[::-1], -1):
                positives = sign * decisions[true_labels == positive_label]
                negatives = sign * decisions[true_labels == negative_label]
                if len(positives) and len(negatives):
                    curve = _compute_roc_curve(positives, negatives, false_positive_rates)
                    curves.setdefault(positive_label, []).append(curve)
    return {label: np.mean(curves[label], axis=0) for label in sorted(curves)}


def _compute_roc_curve(positives: Array, negatives: Array, false_positive_rates: Array) -> Array:
    """The true positive rate at each false positive rate, from both classes' decision values."""
    descending_negatives = np.append(-np.sort(-negatives), -np.inf)
    thresholds = descending_negatives[(false_positive_rates * len(negatives)).astype(int)]
    true_positive_rates: Array = (positives > thresholds[:, None]).mean(axis=1)
    return true_positive_rates


def plot_confusion_matrix(result: Result) -> "Figure | None":
    if not result.estimate:
        return None
    counts = np.array(result.estimate["confusion"])
    names = [format_label(name, 20) for name in result.data["classes"]]
    figure, axes = create_figure(HALF_WIDTH, 3.6)
    fractions, is_compact = counts / counts.sum(axis=1, keepdims=True), len(names) > 5
    axes.imshow(fractions, cmap="Blues", vmin=0, vmax=1, aspect="auto", interpolation="none")
    if len(names) <= MAX_LABELLED_CLASSES:
        for (row, column), fraction in np.ndenumerate(fractions):
            count = counts[row, column]
            text = f"{100 * fraction:.0f}" if is_compact else f"{fraction:.0%}\n({count:,})"
            colour, font_size = "white" if fraction > 0.55 else "black", 7 if is_compact else 9
            axes.text(column, row, text, ha="center", va="center", color=colour, fontsize=font_size)
    rotation, alignment = (45, "right") if sum(map(len, names)) > 36 else (0, "center")
    axes.set_xticks(range(len(names)), names, rotation=rotation, ha=alignment)
    axes.set_yticks(range(len(names)), names)
    axes.set(xlabel="Predicted class", ylabel="True class")
    return figure


def plot_permutation_scores(result: Result) -> "Figure | None":
    if not (result.estimate and result.permutation_scores):
        return None
    figure, axes = create_figure(HALF_WIDTH, 3.2)
    scores = 100 * np.array(result.permutation_scores)
    axes.hist(scores, range(0, 101, 2), color=GREY, label="Permuted labels")
    observed_score = 100 * result.estimate["balanced_accuracy"]
    label = f"True labels, p = {result.p_value:.2g}"
    axes.axvline(observed_score, color=BLUE, linewidth=2, label=label, clip_on=False)
    axes.locator_params(axis="y", integer=True)
    axes.set(xlim=(0, 100), xlabel="Held-out balanced accuracy (%)", ylabel="Permutations")
    add_top_legend(figure)
    return figure

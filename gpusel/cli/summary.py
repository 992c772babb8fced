"""The summary that `gpusel run` prints."""

from collections.abc import Sequence
from itertools import islice
from typing import TYPE_CHECKING, Any

from gpusel.cli.terminal import print_line
from gpusel.errors import format_count

if TYPE_CHECKING:
    from gpusel.results.result import Result

MAX_LISTED_GENES = 30
MAX_SECTION_LINES = 20


def print_summary(result: "Result") -> None:
    data, genes = result.data, result.genes
    print_line(result.verdict)
    print_line()
    _print_section("Panel", f"{format_count(len(genes), 'gene')}: {_join_genes(genes)}")
    if result.estimate:
        _print_estimate(result.estimate, genes, list(data["classes"]))
    if result.test:
        _print_section("Test cohort", *format_cohort_scores(result.test))
    _print_section(
        "Search score",
        f"{result.search_score:.1%} on the {data['folds_used']} folds that selected the panel.",
        "This is not an estimate of accuracy on new samples, which is usually lower.",
    )
    _print_searches(result)
    classes = ", ".join(f"{name} {count}" for name, count in data["classes"].items())
    pool = format_count(data["genes_searched"], "gene")
    if result.pool:
        pool += f", the best of {data['genes']:,} by {result.settings['filter']}"
    _print_section("Data", f"{data['samples']:,} samples ({classes}) x {pool}")
    _print_section("Device", f"{result.device['name']} ({result.device['description']})")
    _print_section("Time", f"{result.timings['seconds']:.1f} s")
    _print_section("Saved in", str(result.folder))


def format_cohort_scores(scores: dict[str, Any]) -> list[str]:
    """One line of overall metrics, then one line for each class."""
    balanced_accuracy = "not every class is present"
    if scores["balanced_accuracy"] is not None:
        balanced_accuracy = f"balanced accuracy {scores['balanced_accuracy']:.1%}"
    sample_count = format_count(scores["samples"], "sample")
    return [
        f"{sample_count}: {balanced_accuracy}, {_format_accuracy_and_auc(scores)}",
        *(
            f"{name}: recall {scores['recall'][name]:.1%} (95% interval {low:.1%} to {high:.1%})"
            for name, (low, high) in scores["recall_intervals"].items()
        ),
    ]


def _print_estimate(estimate: dict[str, Any], genes: list[str], classes: list[str]) -> None:
    folds = f"{estimate['folds']} folds x {estimate['repeats']}"
    _print_section("Held out", f"{_format_accuracy_and_auc(estimate)}, in {folds}")
    recalls = (f"{name} {recall:.1%}" for name, recall in estimate["recall"].items())
    _print_section("Recall", ", ".join(recalls))
    confusion_lines = (
        f"{true_class} predicted as "
        + ", ".join(f"{name} {count:,}" for name, count in zip(classes, row, strict=True) if count)
        for true_class, row in zip(classes, estimate["confusion"], strict=True)
    )
    _print_section("Confusion", *confusion_lines)
    baselines = {key: scores["balanced_accuracy"] for key, scores in estimate["baselines"].items()}
    template = "majority class {majority:.1%}, F-test {f_test:.1%}, all genes {all_genes:.1%}"
    _print_section("Baselines", template.format_map(baselines))
    sizes = (f"{point['genes']}: {point['balanced_accuracy']:.0%}" for point in estimate["by_size"])
    _print_section("By size", ", ".join(sizes))
    frequencies = sorted(
        ((estimate["gene_frequency"].get(gene, 0), gene) for gene in genes), reverse=True
    )
    _print_section(
        "Stability",
        f"{estimate['stability']:.2f}, where 1 is the same genes in every outer fold",
        _join_genes([f"{gene} {frequency:.0%}" for frequency, gene in frequencies[:10]]),
    )


def _print_searches(result: "Result") -> None:
    if len(result.runs) > 1:
        scores, frequencies = result.run_scores, islice(result.gene_frequency.items(), 8)
        size = f"{scores['mean_genes']:.1f} genes on average"
        _print_section(
            "Runs", f"{len(result.runs):,}: search score {_format_run_scores(scores)}; {size}"
        )
        _print_section(
            "Most selected", ", ".join(f"{gene} {frequency:.0%}" for gene, frequency in frequencies)
        )
    if len(front := result.front) > 1:
        points = (
            f"{search.search_scores['accuracy']:.1%} with {len(search.genes):,}" for search in front
        )
        _print_section("Pareto front", "search score " + ", ".join(points))
    if len(result.variants) > 1:
        _print_section("Curve", *map(_format_curve_point, result.curve))
    if best_panels := result.panel.details.get("best_panels"):
        metric = result.settings["metric"].replace("margin_loss", "exp(-margin loss)")
        lines = (f"{panel['score']:.1%}  {_join_genes(panel['genes'])}" for panel in best_panels)
        _print_section("Best panels", f"by search {metric}:", *lines)


def _format_accuracy_and_auc(scores: dict[str, Any]) -> str:
    auc = "" if scores["auc"] is None else f", AUC {scores['auc']:.3f}"
    return f"accuracy {scores['accuracy']:.1%}{auc}"


def _format_curve_point(point: dict[str, Any]) -> str:
    size = "any size" if point["n_genes"] is None else format_count(point["n_genes"], "gene")
    theta = "" if point["theta"] is None else f", theta {point['theta']:g}"
    held_out = (
        f"held out {point['held_out']['balanced_accuracy']:.1%}; " if point["held_out"] else ""
    )
    return f"{size}{theta}: {held_out}search score {_format_run_scores(point)}"


def _format_run_scores(scores: dict[str, Any]) -> str:
    if scores["deviation"] is None:
        return f"{scores['best']:.1%}"
    return "best {best:.1%}, mean {mean:.1%}, SD {deviation:.1%}".format_map(scores)


def _join_genes(genes: Sequence[str]) -> str:
    suffix = " and more" if len(genes) > MAX_LISTED_GENES else ""
    return ", ".join(genes[:MAX_LISTED_GENES]) + suffix


def _print_section(heading: str, *lines: str) -> None:
    if len(lines) > MAX_SECTION_LINES:
        lines = (*lines[:MAX_SECTION_LINES], "The rest is in result.json.")
    for index, line in enumerate(lines):
        print_line(f"{'' if index else heading:14}{line}")

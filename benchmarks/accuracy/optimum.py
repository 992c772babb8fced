"""How often each metaheuristic reaches the exhaustive optimum of a 40-gene pool."""

import argparse
from dataclasses import dataclass
from functools import partial

import gpusel
from benchmarks.datasets import DATA_HELP, load_datasets
from benchmarks.tables import Row, print_table

METHODS = ("gpso", "ga", "bpso", "sc-ipso")


@dataclass(frozen=True)
class OptimumComparison:
    """`success_rates` has the fraction of each method's runs that reach `optimal_score`."""

    optimal_score: float
    optimal_panel_count: int
    success_rates: dict[str, float]


def compare_with_optimum(data: gpusel.Dataset, size: int, run_count: int) -> OptimumComparison:
    """Every method uses the linear SVM, with the same pool and folds."""
    run_search = partial(
        gpusel.run, data, n_genes=size, pool=40, filter="f-test", classifier="svm", outer_folds=0
    )
    best_panels = run_search(method="exhaustive", top=1000).panel.details["best_panels"]
    best_scores = [panel["score"] for panel in best_panels]
    optimal_score, success_rates = best_scores[0], {}
    for method in METHODS:
        runs = run_search(method=method, runs=run_count).runs
        scores = [run.search_scores["accuracy"] for run in runs]
        assert max(scores) <= optimal_score, f"{method} exceeded the exhaustive optimum"
        success_rates[method] = scores.count(optimal_score) / run_count
    return OptimumComparison(optimal_score, best_scores.count(optimal_score), success_rates)


def format_row(name: str, comparison: OptimumComparison) -> Row:
    rates = (f"{rate:.0%}" for rate in comparison.success_rates.values())
    return name, f"{comparison.optimal_score:.1%}", comparison.optimal_panel_count, *rates


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", nargs="+", help=DATA_HELP)
    parser.add_argument("--genes", type=int, default=4)
    parser.add_argument("--runs", type=int, default=100)
    options = parser.parse_args()
    print_table(
        ["Data", "Optimum", "Optimal panels", *METHODS],
        (
            format_row(name, compare_with_optimum(data, options.genes, options.runs))
            for name, data in load_datasets(options.data).items()
        ),
    )


if __name__ == "__main__":
    main()

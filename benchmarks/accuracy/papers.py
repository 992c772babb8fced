"""Reproduces Alba's Tables II and III and Han's Tables 2 to 10, with the published figures.

The directory contains NAME.csv.xz or NAME.csv for any of leukemia, breast, colon, lung_gordon,
prostate, srbct, brain and lymphoma. NAME.split.csv, with the columns sample and split, marks the
original study's `test` samples.
"""

import argparse
import csv
import warnings
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, StandardScaler

import gpusel
from benchmarks.accuracy import published
from benchmarks.tables import Row, print_table
from gpusel_kernels.intrinsics import Array

Datasets: TypeAlias = dict[str, gpusel.Dataset]
Results: TypeAlias = dict[str, gpusel.Result]
ALBA_RUN_COUNT = 10
MAX_RESCORED_RUNS = 100


def print_section(title: str, header: str, rows: Iterable[Row]) -> None:
    print(f"### {title}\n")
    print_table(header.split(" | "), rows)


def format_percent(fraction: float) -> str:
    return f"{100 * fraction:.2f}"


def estimate_held_out_accuracy(data: gpusel.Dataset, **options: Any) -> str:
    """One run's accuracy, which the papers report, and its balanced accuracy."""
    estimate = gpusel.run(data, **options).estimate
    assert estimate is not None
    return f"{100 * estimate['accuracy']:.1f} / {100 * estimate['balanced_accuracy']:.1f}"


def read_test_mask(path: Path, data: gpusel.Dataset) -> Array | None:
    if not path.exists():
        return None
    with path.open(newline="", encoding="utf-8") as file:
        test_samples = [row["sample"] for row in csv.DictReader(file) if row["split"] == "test"]
    return np.isin(data.samples, test_samples)


def rescore_panels(
    data: gpusel.Dataset,
    masks: Array,
    classifier: str,
    seed_count: int,
    test_mask: Array | None = None,
) -> Array:
    """Each panel's mean accuracy over the seeds, in 5 folds or on the samples of `test_mask`."""
    training_mask = np.ones(len(data.X), bool) if test_mask is None else ~test_mask
    gene_indices = np.flatnonzero(masks.any(axis=0))
    values, masks = data.X[:, gene_indices], masks[:, gene_indices]
    scaler = MinMaxScaler((-1, 1)) if classifier == "elm" else StandardScaler()
    preprocessor = make_pipeline(SimpleImputer(strategy="median"), scaler)
    X = preprocessor.fit(values[training_mask]).transform(values)
    cv = 5 if test_mask is None else [(training_mask, test_mask)]
    scores = [
        gpusel.SubsetScorer(X, data.y, classifier=classifier, cv=cv, random_state=seed).score(masks)
        for seed in range(seed_count)
    ]
    mean_scores: Array = np.mean(scores, axis=0)
    return mean_scores


def compare_alba_scores(datasets: Datasets) -> Iterator[Row]:
    for (name, method), (best, mean, deviation) in published.ALBA_SCORES.items():
        if name not in datasets:
            continue
        result = gpusel.run(datasets[name], method=method, runs=ALBA_RUN_COUNT, outer_folds=0)
        scores = result.run_scores
        yield (
            *(name, method),
            *(best, f"{format_percent(scores['best'])} ({len(result.front[-1].genes)})"),
            *(mean, f"{format_percent(scores['mean'])} ({scores['mean_genes']:.1f})"),
            *(deviation, format_percent(scores["deviation"])),
            estimate_held_out_accuracy(datasets[name], method=method),
        )


def compare_han_panels(datasets: Datasets, directory: Path, seed_count: int) -> Iterator[Row]:
    for name, panels in published.HAN_PANELS.items():
        if name not in datasets:
            continue
        data = datasets[name]
        masks = np.array([np.isin(np.arange(len(data.genes)) + 1, genes) for genes, *_ in panels])
        elm_scores = rescore_panels(data, masks, "elm", seed_count)
        svm_scores = rescore_panels(data, masks, "svm", seed_count)
        test_cells = [""] * len(panels)
        if (test_mask := read_test_mask(directory / f"{name}.split.csv", data)) is not None:
            test_scores = rescore_panels(data, masks, "elm", seed_count, test_mask)
            test_cells = [format_percent(score) for score in test_scores]
        for index, (genes, published_score, published_test_score) in enumerate(panels):
            yield (
                *(name, ", ".join(map(str, genes)), f"{published_score:.2f}"),
                *(format_percent(elm_scores[index]), format_percent(svm_scores[index])),
                *(f"{published_test_score:.2f}", test_cells[index]),
            )


def compare_han_frequent_genes(datasets: Datasets, results: Results) -> Iterator[Row]:
    for name, result in results.items():
        published_genes = published.HAN_FREQUENT_GENES[name]
        gene_numbers = {gene: number for number, gene in enumerate(datasets[name].genes, 1)}
        frequent_genes = [gene_numbers[gene] for gene in list(result.gene_frequency)[:10]]
        pool = {gene_numbers[gene] for gene in result.pool or ()}
        yield (
            name,
            ", ".join(map(str, published_genes)),
            ", ".join(f"**{g}**" if g in published_genes else str(g) for g in frequent_genes),
            len(pool.intersection(published_genes)),
        )


def compare_han_scores(datasets: Datasets, results: Results, seed_count: int) -> Iterator[Row]:
    for name, result in results.items():
        data, (size, published_elm, published_svm) = datasets[name], published.HAN_SCORES[name]
        masks = np.array(
            [np.isin(data.genes, run.genes) for run in result.runs[:MAX_RESCORED_RUNS]]
        )
        yield (
            *(name, size, f"{published_elm:.2f}"),
            *(format_percent(result.run_scores[key]) for key in ("best", "mean")),
            format_percent(rescore_panels(data, masks, "elm", seed_count).mean()),
            f"{published_svm:.2f}",
            format_percent(rescore_panels(data, masks, "svm", seed_count).mean()),
            estimate_held_out_accuracy(data, method="sc-ipso", n_genes=size),
        )


def print_comparisons(datasets: Datasets, directory: Path, run_count: int, seed_count: int) -> None:
    print_section(
        "Alba, Tables II and III",
        "Data | Method | Best, published | Best | Mean, published | Mean | SD, published | SD "
        "| Held out",
        compare_alba_scores(datasets),
    )
    print_section(
        "Han, Table 2",
        "Data | Genes | 5 folds, published | ELM | SVM | Test, published | ELM on test",
        compare_han_panels(datasets, directory, seed_count),
    )
    results = {
        name: gpusel.run(
            datasets[name], method="sc-ipso", n_genes=size, runs=run_count, outer_folds=0
        )
        for name, (size, *_) in published.HAN_SCORES.items()
        if name in datasets
    }
    print_section(
        "Han, Tables 3 to 8",
        "Data | Published | Measured | Published genes in the IIC pool",
        compare_han_frequent_genes(datasets, results),
    )
    print_section(
        "Han, Tables 9 and 10",
        "Data | Genes | ELM, published | Best | Mean | ELM, other seeds | SVM, published "
        "| SVM | Held out",
        compare_han_scores(datasets, results, seed_count),
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("directory", type=Path)
    parser.add_argument("--runs", type=int, default=500, help="runs of SC-IPSO")
    parser.add_argument("--seeds", type=int, default=100, help="seeds for rescoring a panel")
    options = parser.parse_args()
    warnings.simplefilter("ignore", gpusel.Notice)
    names = {name for name, _ in published.ALBA_SCORES} | set(published.HAN_SCORES)
    datasets = {
        name: gpusel.read_dataset(min(paths))
        for name in sorted(names)
        if (paths := list(options.directory.glob(f"{name}.csv*")))
    }
    if not datasets:
        parser.error(f"{options.directory} contains none of the data sets.")
    print(f"Missing: {', '.join(sorted(names - datasets.keys())) or 'none'}\n")
    print_comparisons(datasets, options.directory, options.runs, options.seeds)


if __name__ == "__main__":
    main()

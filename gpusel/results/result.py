"""`Result`: the outcome of a run, as `result.json` stores it."""

from dataclasses import dataclass, field
from functools import cached_property
from itertools import zip_longest
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np

from gpusel.errors import InputError, format_names
from gpusel.evaluation.stability import compute_gene_frequencies
from gpusel.evaluation.statistics import compute_p_value
from gpusel.results.searches import (
    SearchRecord,
    find_pareto_front,
    summarize_search_scores,
)
from gpusel.selection.json_files import read_json
from gpusel.selection.predictor import Predictor, build_prediction_table
from gpusel.selection.search_grid import Variant, select_best_per_run, select_best_result

if TYPE_CHECKING:
    import pandas as pd

MIN_PERMUTATIONS = 19
"""With fewer, the p-value cannot reach 0.05."""


@dataclass(frozen=True)
class Result:
    """What `gpusel.run` returns. Its dicts are those of `result.json`.

    Attributes
    ----------
    estimate : dict or None
        The held-out `balanced_accuracy`, its `interval`, and the other outer-fold metrics.
    test : dict or None
        The metrics on an external cohort.
    permutation_scores : list of float
        The held-out balanced accuracy for each permutation of the labels.
    variants : list of Variant
        The searches on all samples, at each requested panel size and theta.
    substitutes : dict
        For each gene of the panel, the other genes that correlate most with it.
    descriptions : dict
        The data file's annotation of each gene of the panel.
    pool : dict or None
        The genes that the filter kept, with their scores, in descending order.
    samples : dict
        Their `names`, their `classes` as indices into `data["classes"]`, and the scaled `values` of
        the panel's genes.
    settings, data, device, versions, timings : dict
    notices : list of str
    predictor : Predictor
        Classifies new samples.
    folder : Path or None
        The output directory.
    """

    format_version: ClassVar[int] = 1

    estimate: dict[str, Any] | None
    test: dict[str, Any] | None
    permutation_scores: list[float]
    variants: list[Variant[SearchRecord]]
    substitutes: dict[str, dict[str, float]]
    descriptions: dict[str, str]
    pool: dict[str, float] | None
    samples: dict[str, Any]
    settings: dict[str, Any]
    data: dict[str, Any]
    device: dict[str, Any]
    versions: dict[str, str]
    timings: dict[str, float]
    notices: list[str]
    predictor: Predictor = field(compare=False)
    folder: Path | None = field(default=None, compare=False)

    def __repr__(self) -> str:
        return f"<Result: {self.verdict} Genes: {', '.join(self.genes[:30])}>"

    @classmethod
    def load(cls, folder: str | PathLike[str]) -> Self:
        """Loads a run from its output directory. A damaged file raises `InputError`."""
        from gpusel.results.result_schema import ResultFile

        directory = Path(folder).parent if Path(folder).is_file() else Path(folder)
        file = directory / "result.json"
        document = read_json(file, file.name, ResultFile, cls.format_version)
        result = cls(
            estimate=document["estimate"],
            test=document["test"],
            permutation_scores=document["permutation_scores"],
            variants=_parse_variants(document),
            substitutes=document["substitutes"],
            descriptions=document["descriptions"],
            pool=document["pool"],
            samples=document["samples"],
            settings=document["settings"],
            data=document["data"],
            device=document["device"],
            versions=document["versions"],
            timings=document["timings"],
            notices=document["notices"],
            predictor=Predictor.load(directory),
            folder=directory,
        )
        _check_panels_agree(result, document["genes"], file)
        return result

    def to_dict(self) -> dict[str, Any]:
        """The contents of `result.json`."""
        curve = self.curve
        if len(curve) > 1:
            for point, variant in zip(curve, self.variants, strict=True):
                point["runs"] = [search.to_dict() for search in variant.runs]
        return {
            "format_version": self.format_version,
            "verdict": self.verdict,
            "genes": self.genes,
            "better_than_chance": self.better_than_chance,
            "p_value": self.p_value,
            "search_score": self.search_score,
            "estimate": self.estimate,
            "test": self.test,
            "substitutes": self.substitutes,
            "settings": self.settings,
            "data": self.data,
            "device": self.device,
            "versions": self.versions,
            "timings": self.timings,
            "notices": self.notices,
            "samples": self.samples,
            "descriptions": self.descriptions,
            "pool": self.pool,
            "permutation_scores": self.permutation_scores,
            "run_scores": self.run_scores,
            "front": [
                {"genes": search.genes, "search_score": search.search_scores["accuracy"]}
                for search in self.front
            ],
            "gene_frequency": self.gene_frequency,
            "runs": [search.to_dict() for search in self.runs],
            "curve": curve,
        }

    @cached_property
    def runs(self) -> list[SearchRecord]:
        """Each run's best panel by fitness, over all sizes and thetas."""
        return select_best_per_run(self.variants)

    @property
    def panel(self) -> SearchRecord:
        return select_best_result(self.runs)

    @property
    def genes(self) -> list[str]:
        return self.panel.genes

    @property
    def search_score(self) -> float:
        """The panel's accuracy on the folds that selected it, which is optimistically biased."""
        return self.panel.search_scores["accuracy"]

    @property
    def p_value(self) -> float | None:
        if not (self.estimate and self.permutation_scores):
            return None
        return compute_p_value(self.estimate["balanced_accuracy"], self.permutation_scores)

    @property
    def better_than_chance(self) -> bool | None:
        """Whether p <= 0.05 or, with too few permutations, the interval is above chance."""
        if self.estimate is None:
            return None
        if self.p_value is not None and len(self.permutation_scores) >= MIN_PERMUTATIONS:
            return self.p_value <= 0.05
        return bool(self.estimate["interval"][0] > self.estimate["chance"])

    @property
    def verdict(self) -> str:
        if self.estimate is None:
            return "No held-out estimate was made, so nothing is known of accuracy on new samples."
        low, high = self.estimate["interval"]
        evidence = (
            f"held-out balanced accuracy is {self.estimate['balanced_accuracy']:.1%} "
            f"(95% interval {low:.1%} to {high:.1%}; chance is {self.estimate['chance']:.0%}"
            + ("" if self.p_value is None else f"; p = {self.p_value:.2g}")
        )
        return f"{'Better' if self.better_than_chance else 'No better'} than chance: {evidence})."

    @property
    def run_scores(self) -> dict[str, Any]:
        """The `best`, `mean` and `deviation` of the runs' search scores, and their `mean_genes`."""
        return summarize_search_scores(self.runs)

    @property
    def gene_frequency(self) -> dict[str, float]:
        """The fraction of runs that selected each gene, in descending order."""
        return compute_gene_frequencies([search.genes for search in self.runs])

    @property
    def front(self) -> list[SearchRecord]:
        """The Pareto front of panel size against search score, in ascending size."""
        return find_pareto_front(search for variant in self.variants for search in variant.runs)

    @property
    def curve(self) -> list[dict[str, Any]]:
        """At each `n_genes` and `theta`: `run_scores`, and the `held_out` estimate."""
        estimates = self.estimate["by_variant"] if self.estimate else []
        return [
            {"n_genes": variant.n_genes, "theta": variant.theta, "held_out": estimate}
            | summarize_search_scores(variant.runs)
            for variant, estimate in zip_longest(self.variants, estimates)
        ]

    @property
    def gene_table(self) -> "pd.DataFrame":
        """`genes.csv`: the panel, each gene's selection frequency, and its substitutes."""
        run_frequencies = self.gene_frequency
        fold_frequencies = self.estimate["gene_frequency"] if self.estimate else None
        rows = [
            {
                "gene": gene,
                "share_of_outer_folds": (
                    np.nan if fold_frequencies is None else fold_frequencies.get(gene, 0.0)
                ),
                "share_of_runs": run_frequencies[gene],
                "substitutes": "; ".join(
                    f"{name} ({correlation:.2f})"
                    for name, correlation in self.substitutes[gene].items()
                ),
                "description": self.descriptions.get(gene, ""),
            }
            for gene in self.genes
        ]
        return _build_data_frame(rows)

    @property
    def predictions(self) -> "pd.DataFrame":
        """`predictions.csv`: each sample's out-of-fold prediction in each repeat."""
        splits, classes = (self.estimate or {}).get("splits", []), self.predictor.classes
        sample_indices, predicted_labels = (
            np.array([index for split in splits for index in split[key]], int)
            for key in ("held_out", "predicted")
        )
        pair_count = len(classes) * (len(classes) - 1) // 2
        decisions = np.hstack(
            [np.empty((pair_count, 0)), *(split["decisions"] for split in splits)]
        )
        sample_names = [self.samples["names"][index] for index in sample_indices]
        table = build_prediction_table(sample_names, classes, predicted_labels, decisions)
        table.insert(2, "class", classes[np.array(self.samples["classes"])[sample_indices]])
        for column_index, key in enumerate(("repeat", "fold"), 3):
            values = [split[key] for split in splits for _ in split["held_out"]]
            table.insert(column_index, key, values)
        return table.iloc[np.lexsort((sample_indices, table["repeat"]))].reset_index(drop=True)

    @property
    def confusion(self) -> "pd.DataFrame":
        """The held-out confusion matrix over all repeats, with a row for each true class."""
        names = list(self.data["classes"])
        counts = (self.estimate or {}).get("confusion")
        table = _build_data_frame(counts, index=names, columns=names)
        return table.rename_axis(index="class", columns="predicted")

    @property
    def baselines(self) -> "pd.DataFrame":
        """The held-out metrics of the panel and of each baseline, on the same folds."""
        rows = {"panel": self.estimate, **self.estimate["baselines"]} if self.estimate else {}
        return _build_estimate_table(rows)

    @property
    def by_size(self) -> "pd.DataFrame":
        """The held-out metrics of the best 1, 2, 3 ... genes of each outer fold's panel."""
        rows = {point["genes"]: point for point in (self.estimate or {}).get("by_size", [])}
        return _build_estimate_table(rows).rename_axis("genes")


def _parse_variants(document: dict[str, Any]) -> list[Variant[SearchRecord]]:
    return [
        Variant(
            point["n_genes"],
            point["theta"],
            [SearchRecord.from_dict(entry) for entry in point.get("runs", document["runs"])],
        )
        for point in document["curve"]
    ]


def _check_panels_agree(result: Result, stored_genes: list[str], file: Path) -> None:
    """The panel is stored three times: in `genes`, as the best of `runs`, and in `panel.json`."""
    if stored_genes != result.genes:
        raise InputError(
            f"{file} is damaged: genes: expected the best panel of runs, "
            f"{format_names(result.genes)}, got {format_names(stored_genes)}."
        )
    prefix = f"{file} and {file.with_name('panel.json')} are damaged, or are from different runs"
    predictor, classes = result.predictor, result.data["classes"]
    if set(predictor.genes) != set(stored_genes):
        raise InputError(
            f"{prefix}: their genes are {format_names(stored_genes)} and "
            f"{format_names(predictor.genes)}."
        )
    if len(predictor.classes) != len(classes):
        raise InputError(
            f"{prefix}: their classes are {format_names(classes)} and "
            f"{format_names(predictor.classes)}."
        )


def _build_data_frame(*arguments: Any, **options: Any) -> "pd.DataFrame":
    import pandas as pd

    return pd.DataFrame(*arguments, **options)


def _build_estimate_table(estimates: dict[Any, dict[str, Any]]) -> "pd.DataFrame":
    rows = [
        (estimate["balanced_accuracy"], *estimate["interval"], estimate["accuracy"])
        for estimate in estimates.values()
    ]
    columns = ["balanced_accuracy", "low", "high", "accuracy"]
    return _build_data_frame(rows, index=list(estimates), columns=columns)

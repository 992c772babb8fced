"""Builds a `Result` from a finished study. Gene indices become names here."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from gpusel.compute.devices import Device
from gpusel.evaluation.nested_cv import NestedResults
from gpusel.evaluation.resampling import OuterSplit
from gpusel.results.estimate import summarize_outer_splits
from gpusel.results.result import Result
from gpusel.results.searches import SearchRecord
from gpusel.search import ALGORITHMS
from gpusel.search.base import SearchResult
from gpusel.selection.pipeline import SelectionPipeline
from gpusel.selection.predictor import Predictor
from gpusel.selection.search_grid import Variant, report_unreached_thetas

MAX_HEATMAP_GENES = 50


def build_result(
    pipeline: SelectionPipeline,
    splits: Sequence[OuterSplit],
    nested: NestedResults,
    device: Device,
    versions: dict[str, str],
) -> Result:
    """Its `timings`, `notices` and `test` are left for the caller."""
    data, settings, dataset = pipeline.data, pipeline.settings, pipeline.data.dataset
    variants = pipeline.grid.group_results(nested.selection.results)
    report_unreached_thetas(variants)
    gene_indices = np.array(nested.selection.choose_panels(pipeline.grid)[0])
    predictor, names = Predictor.fit(data, gene_indices, settings), dataset.genes
    scaled = predictor.scaling.transform(data.read_transformed(gene_indices))[:MAX_HEATMAP_GENES]
    pool = nested.selection.pool
    return Result(
        estimate=summarize_outer_splits(data, splits, nested.fold_predictions) if splits else None,
        test=None,
        permutation_scores=nested.permutation_scores,
        variants=[
            Variant(v.n_genes, v.theta, [_build_search_record(pipeline, run) for run in v.runs])
            for v in variants
        ],
        substitutes={
            gene: {names[index]: correlation for index, correlation in pairs}
            for gene, pairs in zip(predictor.genes, nested.substitutes, strict=True)
        },
        descriptions={
            gene: text for gene in predictor.genes if (text := dataset.descriptions.get(gene))
        },
        pool=None if pool is None else {names[index]: score for index, score in pool},
        predictor=predictor,
        samples={
            "names": dataset.samples,
            "classes": data.outcome.values.tolist(),
            "values": dict(zip(predictor.genes, scaled.round(3).tolist(), strict=False)),
        },
        settings=settings.to_json_dict(),
        data=_describe_data(pipeline),
        device={"name": device.name, "description": device.description},
        versions=versions,
        timings={},
        notices=[],
    )


def _build_search_record(pipeline: SelectionPipeline, result: SearchResult) -> SearchRecord:
    algorithm, data = ALGORITHMS[pipeline.settings.search.method], pipeline.data
    return SearchRecord(
        genes=data.get_gene_names(result.genes),
        search_scores=result.search_scores,
        fitness=result.fitness,
        subsets_scored=result.subsets_scored,
        details=algorithm.resolve_gene_names(result.details, data.dataset.genes),
        history=result.history,
    )


def _describe_data(pipeline: SelectionPipeline) -> dict[str, Any]:
    data, dataset, outcome = pipeline.data, pipeline.data.dataset, pipeline.data.outcome
    class_sizes = np.bincount(outcome.values).tolist()
    return {
        "source": dataset.source,
        "sha256": dataset.sha256,
        "content_sha256": dataset.compute_checksum(),
        "samples": dataset.sample_count,
        "genes": dataset.gene_count,
        "classes": dict(zip(map(str, outcome.class_names), class_sizes, strict=True)),
        "groups": None if data.groups is None else int(data.groups.max() + 1),
        "labels": dataset.origin.labels,
        "grouping": dataset.origin.groups,
        "transform": data.transform,
        "genes_searched": pipeline.plan.pool_size,
        "folds_used": pipeline.plan.fold_count,
    }

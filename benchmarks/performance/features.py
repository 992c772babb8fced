"""Times each feature through each interface, on one thread, against a peer or a lower bound.

Inputs are synthetic: SAMPLESxGENES[xCLASSES], and a final "c" for sparse counts. A peer
marked * is timed on 500 genes and one repeat, and its time is extrapolated.
"""

import argparse
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache, partial
from threading import Event, Thread
from typing import Any

import numpy as np
import pandas as pd
import psutil
from sklearn import metrics
from sklearn.feature_selection import RFE, SelectKBest
from sklearn.impute import SimpleImputer
from sklearn.model_selection import RepeatedStratifiedKFold, cross_val_predict, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import QuantileTransformer, StandardScaler
from sklearn.svm import SVC
from threadpoolctl import threadpool_limits

import gpusel
from benchmarks.datasets import load_dataset
from benchmarks.tables import Row, print_table
from gpusel.benchmarking.comparison import build_benchmark_problem, draw_random_masks, time_call
from gpusel.benchmarking.peers import predict_with_gram_libsvm, predict_with_pinv_elm
from gpusel.report.figures import render_figure
from gpusel.report.page import render_html
from gpusel.report.style import create_figure
from gpusel.search import ALGORITHMS

SINGLE_CORE_OPTIONS: dict[str, Any] = {"device": "cpu", "jobs": 1}
SCORED_SUBSET_SIZE = 7
PEER_GENE_COUNT = 500
PEER_METRICS = {
    "accuracy": metrics.accuracy_score,
    "balanced_accuracy": metrics.balanced_accuracy_score,
    "mcc": metrics.matthews_corrcoef,
    "auc": metrics.roc_auc_score,
    "margin_loss": metrics.hinge_loss,
}
load_cached_dataset = cache(load_dataset)


@dataclass(frozen=True)
class Case:
    """`run_gpusel` does `work_ratio` times as much work as `run_peer`."""

    feature: str
    shape: str
    run_gpusel: Callable[[], Any]
    peer_name: str
    run_peer: Callable[[], Any]
    work_ratio: float = 1


def build_scoring_case(shape: str, metric: str = "accuracy", **model_options: Any) -> Case:
    classifier = model_options.get("classifier", "svm")
    problem = build_benchmark_problem(load_cached_dataset(shape), classifier)
    X, y, splits = problem.X, problem.y, problem.splits
    subset_count = max(16, 400_000 // len(y) // len(np.unique(y)))
    masks = draw_random_masks(subset_count, problem.gene_count, SCORED_SUBSET_SIZE)
    scorer = gpusel.SubsetScorer(X, y, cv=splits, device="cpu", n_jobs=1, **model_options)
    scorer.score(masks[:1])  # compiles the kernels
    model_name = ", ".join(model_options.values()) or "svm"
    feature = f"`SubsetScorer`, {subset_count:,} subsets: {model_name}, {metric}"
    build_case = partial(Case, feature, shape, partial(scorer.score, masks, metric))
    subsets = np.array([np.flatnonzero(mask) for mask in masks[:2]])
    if classifier == "elm":
        subsets = np.tile(subsets, (max(1, 2000 // len(y)), 1))
        run_peer = partial(predict_with_pinv_elm, X, y, subsets, splits)
        return build_case("`batched_pinv_elm`", run_peer, subset_count / len(subsets))

    def score_with_svc() -> list[float]:
        svc = SVC(kernel=model_options.get("kernel", "linear"))
        return [
            PEER_METRICS[metric](y, cross_val_predict(svc, X[:, subset], y, cv=splits))
            for subset in subsets
        ]

    return build_case("`cross_val_predict`", score_with_svc, subset_count / len(subsets))


def build_search_case(shape: str, method: str, classifier: str) -> Case:
    """The peer's time is scaled to as many subsets, all of the final panel's size."""
    data = load_cached_dataset(shape)
    problem = build_benchmark_problem(data, classifier)
    options: dict[str, Any] = {"n_genes": 2, "pool": 200} if method == "exhaustive" else {}
    options |= SINGLE_CORE_OPTIONS | {"method": method, "classifier": classifier, "outer_folds": 0}
    run_search = partial(gpusel.run, data, **options)
    panel = run_search().panel
    masks = draw_random_masks(20, problem.gene_count, len(panel.genes))
    X, y, subsets = problem.X, problem.y, np.array([np.flatnonzero(mask) for mask in masks])

    def run_peer() -> Any:
        if classifier == "elm":
            return predict_with_pinv_elm(X, y, subsets, problem.splits)
        return [predict_with_gram_libsvm(X, y, subset, problem.splits) for subset in subsets]

    peer_name = "`batched_pinv_elm`" if classifier == "elm" else "`gram_libsvm`"
    return Case(
        f"`run`, search only: {method}, {classifier}",
        shape,
        run_search,
        f"{peer_name}, as many subsets",
        run_peer,
        panel.subsets_scored / len(subsets),
    )


def create_quantile_transformer(sample_count: int) -> QuantileTransformer:
    quantile_count = min(sample_count // 2, 1000)
    return QuantileTransformer(n_quantiles=quantile_count, output_distribution="normal")


def build_study_cases(shape: str) -> Iterator[Case]:
    data = load_cached_dataset(shape)
    X, y, X_peer = data.X, data.y, data.X[:, :PEER_GENE_COUNT]
    svc = SVC(kernel="linear", C=0.1, class_weight="balanced")
    peer = make_pipeline(create_quantile_transformer(len(X)), SelectKBest(k=10), svc)
    for container, values in ("an array", X), ("a DataFrame", pd.DataFrame(np.asfortranarray(X))):
        yield Case(
            f"`run`, default, on {container}",
            shape,
            partial(gpusel.run, values, y, **SINGLE_CORE_OPTIONS),
            "Rank-normal, F-test and `SVC` in 5 x 4 folds*",
            partial(cross_val_score, peer, X_peer, y, cv=RepeatedStratifiedKFold(n_repeats=1)),
            4 * X.shape[1] / X_peer.shape[1],
        )


def build_preprocessing_cases(shape: str) -> Iterator[Case]:
    """A search of one subset, whose time is mostly validation and preprocessing."""
    data = load_cached_dataset(shape)
    options: dict[str, Any] = {"method": "gpso", "n_genes": 1, "particles": 1, "generations": 1}
    options |= SINGLE_CORE_OPTIONS | {"outer_folds": 0}
    z_scaler = make_pipeline(SimpleImputer(strategy="median"), StandardScaler())
    rank_scaler = create_quantile_transformer(len(data.X))
    for scaling, peer_name, peer, X_peer in (
        ("z-score", "`SimpleImputer`, `StandardScaler`", z_scaler, data.X),
        ("rank-normal", "`QuantileTransformer`*", rank_scaler, data.X[:, :PEER_GENE_COUNT]),
    ):
        yield Case(
            f"`run`, one subset: {scaling}",
            shape,
            partial(gpusel.run, data, scaling=scaling, **options),
            peer_name,
            partial(peer.fit_transform, X_peer),
            data.X.shape[1] / X_peer.shape[1],
        )


def build_selector_cases(shape: str) -> Iterator[Case]:
    data = load_cached_dataset(shape)
    X, y = data.X, data.y
    selector = gpusel.GeneSelector(device="cpu", n_jobs=1).fit(X, y)
    rfe = RFE(SVC(kernel="linear"), n_features_to_select=10, step=0.1)
    peer = make_pipeline(StandardScaler(), rfe).fit(X, y)
    for method, peer_name, arguments in (
        ("fit", "`RFE` in 10 steps", (X, y)),
        ("predict", "`RFE.predict`", (X,)),
    ):
        yield Case(
            f"`GeneSelector.{method}`",
            shape,
            partial(getattr(selector, method), *arguments),
            peer_name,
            partial(getattr(peer, method), *arguments),
        )


def build_report_case(shape: str) -> Case:
    result = gpusel.run(load_cached_dataset(shape), outer_repeats=1, **SINGLE_CORE_OPTIONS)
    return Case(
        "The report",
        shape,
        partial(render_html, result),
        "As many empty figures",
        lambda: render_figure(create_figure(5, 3)[0], "svg"),
        len(gpusel.figures(result)),
    )


def build_cases(small_shape: str, typical_shape: str, large_shapes: list[str]) -> Iterator[Case]:
    yield from (build_scoring_case(typical_shape, metric) for metric in PEER_METRICS)
    multiclass_shapes = f"{typical_shape}x5", f"{typical_shape}x10"
    for shape in (small_shape, typical_shape, *multiclass_shapes, *large_shapes):
        if shape != typical_shape:
            yield build_scoring_case(shape)
        yield build_scoring_case(shape, kernel="rbf")
        yield build_scoring_case(shape, classifier="elm")
    for method in ALGORITHMS:
        yield build_search_case(typical_shape, method, "svm")
        yield build_search_case(typical_shape, method, "elm")
    for shape in (small_shape, typical_shape, *large_shapes):
        yield from build_study_cases(shape)
        yield from build_preprocessing_cases(shape)
    for shape in (small_shape, typical_shape):
        yield from build_selector_cases(shape)
        yield build_report_case(shape)


def measure_call(function: Callable[[], Any]) -> tuple[float, float]:
    """The minimum seconds of up to three calls, and the peak growth of resident memory in MiB."""
    process, is_finished = psutil.Process(), Event()
    resident_bytes = [process.memory_info().rss]

    def poll_memory() -> None:
        while not is_finished.wait(0.02):
            resident_bytes.append(process.memory_info().rss)

    (poller := Thread(target=poll_memory)).start()
    try:
        durations = [time_call(function)[0]]
        if durations[0] < 2:
            durations += [time_call(function)[0] for _ in range(2)]
    finally:
        is_finished.set()
        poller.join()
    return min(durations), (max(resident_bytes) - resident_bytes[0]) / 2**20


def measure_case(case: Case) -> Row:
    seconds, peak_mib = measure_call(case.run_gpusel)
    speedup = measure_call(case.run_peer)[0] * case.work_ratio / seconds
    figures = f"{seconds:.3g}", f"{peak_mib:,.0f}", f"{float(f'{speedup:.2g}'):g}x"
    return case.feature, case.shape, *figures, case.peer_name


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--small", default="30x500")
    parser.add_argument("--typical", default="100x10000")
    parser.add_argument("--large", nargs="*", default=["2000x2000", "500x10000c"])
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    with threadpool_limits(1):
        print_table(
            ["Feature", "Input", "Seconds", "MiB", "Speedup", "Peer or lower bound"],
            map(measure_case, build_cases(options.small, options.typical, options.large)),
        )


if __name__ == "__main__":
    main()

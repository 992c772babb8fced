"""10-fold evaluations per second by batch size, on the CPU and on a GPU if there is one."""

import argparse
import json
from collections.abc import Iterator
from functools import partial
from itertools import groupby
from pathlib import Path
from statistics import median
from typing import Any, TypeAlias

import numpy as np

import gpusel
from benchmarks.datasets import load_dataset
from gpusel.benchmarking.comparison import build_benchmark_problem, draw_random_masks, time_call
from gpusel.compute.devices import choose_device
from gpusel.config.settings import ComputeSettings
from gpusel.report.style import create_figure, get_line_style
from gpusel_kernels.intrinsics import Array

Record: TypeAlias = dict[str, Any]

MAX_CALL_SECONDS = 0.5
MAX_SEARCH_SECONDS = 3.0
"""A device gets no larger batch after a call that exceeds its limit."""
AGREEMENT_SUBSET_COUNT = 1024


def measure_scoring(
    data: gpusel.Dataset, device_names: list[str], max_batch_size: int
) -> Iterator[Record]:
    """`device_names` starts with "cpu"."""
    problem = build_benchmark_problem(data)
    scorers = [gpusel.SubsetScorer(problem.X, problem.y, device=name) for name in device_names]
    for size, divisor in (4, 1), (12, 4), (30, 16), (problem.gene_count // 2, 64):
        masks = draw_random_masks(max(max_batch_size // divisor, 1), problem.gene_count, size)
        labels = [scorer.predict(masks[:AGREEMENT_SUBSET_COUNT]) for scorer in scorers]
        for scorer, predicted_labels in zip(scorers, labels, strict=True):
            agreement = float(np.mean(predicted_labels == labels[0]))
            case = {"device": scorer.device.name, "genes": size, "agreement": agreement}
            inputs = {"host": masks}
            if scorer.device.name == "cuda":
                inputs["gpu"] = scorer.device.get_backend().upload(masks)
            for location, input_masks in inputs.items():
                for record in measure_batch_sizes(scorer, input_masks):
                    yield case | {"mask_location": location} | record


def measure_batch_sizes(scorer: gpusel.SubsetScorer, masks: Array) -> Iterator[Record]:
    for batch_size in sorted({min(4**power, len(masks)) for power in range(2, 12)}):
        # `score` returns a host array, so the time includes the device's work.
        seconds = median(time_call(partial(scorer.score, masks[:batch_size]))[0] for _ in range(3))
        yield {"batch": batch_size, "per_second": round(batch_size / seconds)}
        if seconds > MAX_CALL_SECONDS:
            return


def measure_searches(
    data: gpusel.Dataset, device_name: str, max_run_count: int
) -> Iterator[Record]:
    run_search = partial(gpusel.run, data, method="gpso", outer_folds=0, device=device_name)
    run_search(runs=min(max_run_count, 10))  # compiles the kernels
    for run_count in (count for count in (1, 10, 100, 1000) if count <= max_run_count):
        result = run_search(runs=run_count)
        yield {
            "device": device_name,
            "runs": run_count,
            "seconds": result.timings["seconds"],
            "mean_search_score": result.run_scores["mean"],
        }
        if result.timings["seconds"] > MAX_SEARCH_SECONDS:
            return


def plot_throughput(records: list[Record], path: Path) -> None:
    figure, axes = create_figure(6.5, 3.4)
    curves = groupby(records, lambda row: (row["device"], row["genes"], row["mask_location"]))
    for index, ((device_name, size, location), points) in enumerate(curves):
        label = f"{device_name}, {size:,} genes" + ", masks on the GPU" * (location == "gpu")
        coordinates = np.transpose([(point["batch"], point["per_second"]) for point in points])
        axes.loglog(*coordinates, marker="o", markersize=3, label=label, **get_line_style(index))
    axes.set(xlabel="Subsets per call", ylabel="10-fold evaluations per second")
    figure.legend(loc="outside right upper", fontsize=8, frameon=False)
    figure.savefig(path, dpi=110)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", nargs="?", default="62x2000", help="a file, or a synthetic shape")
    parser.add_argument("--batch", type=int, default=4**9, help="the maximum batch size")
    parser.add_argument("--runs", type=int, default=1000, help="the maximum number of searches")
    parser.add_argument("--plot", type=Path, help="an image file for the scoring rates")
    options = parser.parse_args()
    data = load_dataset(options.data)
    devices = [choose_device(ComputeSettings(device=option)) for option in ("cpu", "auto")]
    descriptions = {device.name: device.description for device in devices}
    print(json.dumps({"data": data.source} | descriptions))
    scoring_records = []
    for record in measure_scoring(data, list(descriptions), options.batch):
        scoring_records.append(record)
        print(json.dumps(record), flush=True)
    if options.plot:
        plot_throughput(scoring_records, options.plot)
    for device_name in descriptions if options.runs else ():
        for record in measure_searches(data, device_name, options.runs):
            print(json.dumps(record), flush=True)


if __name__ == "__main__":
    main()

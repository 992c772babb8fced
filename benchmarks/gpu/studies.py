"""Times complete studies through `gpusel.run`, on the GPU and on all the CPU's cores."""

import argparse
import warnings
from functools import partial
from typing import Any

import gpusel
from benchmarks.datasets import load_dataset
from benchmarks.gpu.rows import print_row, report_errors
from gpusel.benchmarking.comparison import time_call

SEARCH_ONLY = {"outer_folds": 0}
STUDIES: dict[str, tuple[dict[str, Any], dict[str, Any]]] = {
    "gpso_runs": ({"method": "gpso", "runs": 1000} | SEARCH_ONLY, {"runs": 32}),
    "all_pairs": ({"method": "exhaustive", "n_genes": 2} | SEARCH_ONLY, {"pool": 50}),
    "default": ({}, {}),
    "permutations": ({"permutations": 1000}, {"permutations": 1}),
}
"""Each study's options, and those that shorten it to a warm-up that loads the same kernels."""


def measure_study(name: str, data: gpusel.Dataset, is_timed: bool) -> dict[str, Any]:
    (options, warm_up), row = STUDIES[name], {"study": name, "data": data.source}
    results: dict[str, Any] = {}
    for device in ("cuda", "cpu"):
        run = partial(gpusel.run, data, device=device, **options)
        results[f"{device}_warm_up_seconds"] = round(time_call(partial(run, **warm_up))[0], 3)
        if is_timed:
            seconds, result = time_call(run)
            results[f"{device}_seconds"] = round(seconds, 3)
            results[f"{device}_mean_search_score"] = round(result.run_scores["mean"], 4)
    return row | results


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", nargs="?", default="62x2000", help="a file, or a synthetic shape")
    parser.add_argument("search_data", nargs="?", default="72x7129", help="for the gpso runs")
    parser.add_argument("--warm-up", action="store_true", help="only fill the compilers' caches")
    options = parser.parse_args()
    warnings.simplefilter("ignore", gpusel.Notice)
    for name in STUDIES:
        data = load_dataset(options.search_data if name == "gpso_runs" else options.data)
        with report_errors(name):
            print_row(measure_study(name, data, not options.warm_up))


if __name__ == "__main__":
    main()

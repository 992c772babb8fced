"""Times `read_dataset` on a large CSV file in both orientations, against `pandas.read_csv`.

Each read runs in a new process, whose peak memory includes Python and the libraries.
"""

import argparse
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import numpy as np


class Measurement(NamedTuple):
    cpu_seconds: float
    wall_seconds: float
    peak_bytes: float


def write_csv(path: Path, genes_in: str, sample_count: int, gene_count: int, digits: int) -> None:
    samples = [f"s{index}" for index in range(sample_count)]
    genes = [f"ENSG{index:011}" for index in range(gene_count)]
    labels = [("tumour", "normal")[index % 2] for index in range(sample_count)]
    rng = np.random.default_rng(0)
    # Sampling preformatted strings is much faster than formatting each value.
    cells = np.array([f"{value:.{digits}g}" for value in rng.normal(8, 2, 100_000)], object)
    with path.open("w") as file:
        if genes_in == "rows":
            print("gene", *samples, sep=",", file=file)
            print("class", *labels, sep=",", file=file)
            prefixes, width = genes, sample_count
        else:
            print("sample", "class", *genes, sep=",", file=file)
            prefixes = [",".join(pair) for pair in zip(samples, labels, strict=True)]
            width = gene_count
        for prefix in prefixes:
            print(prefix, ",".join(rng.choice(cells, width)), sep=",", file=file)


def measure_read(reader: str, path: Path) -> Measurement:
    import pandas as pd

    from gpusel import read_dataset

    cpu_start, wall_start = time.process_time(), time.perf_counter()
    if reader == "pandas":
        pd.read_csv(path, index_col=0, skiprows=[1])  # the labels would make each column text
    else:
        read_dataset(path)
    peak_bytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    peak_bytes *= 1 if sys.platform == "darwin" else 1024
    return Measurement(
        time.process_time() - cpu_start, time.perf_counter() - wall_start, peak_bytes
    )


def measure_in_subprocess(reader: str, path: Path, repeat_count: int) -> Measurement:
    """Returns the minimum of each quantity, since other load on the machine only increases it."""
    command = [sys.executable, "-m", __spec__.name, "--read", reader, str(path)]
    runs = [map(float, subprocess.check_output(command).split()) for _ in range(repeat_count)]
    return Measurement(*(min(values) for values in zip(*runs, strict=True)))


def format_measurement(result: Measurement, baseline: Measurement, matrix_bytes: int) -> str:
    return (
        f"{result.wall_seconds:.1f} s ({result.wall_seconds / baseline.wall_seconds:.2f}x) "
        f"| {result.cpu_seconds:.1f} s ({result.cpu_seconds / baseline.cpu_seconds:.2f}x) "
        f"| {result.peak_bytes / 1e6:,.0f} MB ({result.peak_bytes / matrix_bytes:.1f}x the matrix)"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--samples", type=int, default=500)
    parser.add_argument("--genes", type=int, default=60_000)
    parser.add_argument("--digits", type=int, default=6, help="significant digits of each value")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--read", nargs=2, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.read:
        print(*measure_read(options.read[0], Path(options.read[1])))
        return
    matrix_bytes, baseline = 8 * options.samples * options.genes, None
    print("| Reader | Genes in | File | Time | CPU time | Peak memory |")
    print("| --- | --- | --: | --: | --: | --: |")
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory) / "data.csv"
        for genes_in, readers in ("rows", ["pandas", "gpusel"]), ("columns", ["gpusel"]):
            write_csv(path, genes_in, options.samples, options.genes, options.digits)
            for reader in readers:
                result = measure_in_subprocess(reader, path, options.repeats)
                baseline = baseline or result
                print(
                    f"| {reader} | {genes_in} | {path.stat().st_size / 1e6:,.0f} MB "
                    f"| {format_measurement(result, baseline, matrix_bytes)} |",
                    flush=True,
                )


if __name__ == "__main__":
    main()

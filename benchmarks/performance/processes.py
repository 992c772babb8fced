"""Measurements that need subprocesses: start-up time, peak memory by size, and Dask's speedup."""

import argparse
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from statistics import median

import gpusel
from benchmarks.datasets import load_dataset
from benchmarks.tables import Row, print_table
from gpusel.benchmarking.comparison import time_call

STUDY_SCRIPT = """
import sys, gpusel
from benchmarks.datasets import load_dataset
_, source, permutations, out = sys.argv
gpusel.run(load_dataset(source), permutations=int(permutations), out=out, device="cpu", jobs=2)
"""


def measure_python_process(*arguments: str, **environment: str) -> tuple[float, float]:
    """The elapsed seconds, and the peak resident memory in GiB."""

    def run_process() -> float:
        command, null = [sys.executable, *arguments], subprocess.DEVNULL
        process = subprocess.Popen(command, env=os.environ | environment, stdout=null, stderr=null)
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = status
        if status:
            raise subprocess.CalledProcessError(status, command)
        return usage.ru_maxrss / 2**20

    return time_call(run_process)


def measure_start_up() -> Iterator[Row]:
    commands = {
        'python -c "import typer, rich.console"': ("-c", "import typer, rich.console"),
        "gpusel --help": ("-m", "gpusel", "--help"),
        "gpusel run --help": ("-m", "gpusel", "run", "--help"),
    }
    for name, arguments in commands.items():
        seconds = median(measure_python_process(*arguments)[0] for _ in range(9))
        yield f"`{name}`", f"{seconds:.3f}"
    with tempfile.TemporaryDirectory() as directory:
        caches = {"NUMBA_CACHE_DIR": directory, "MPLCONFIGDIR": directory}
        for ordinal in ("first", "second"):
            seconds, _ = measure_python_process(
                "-m", "gpusel", "run", "example", "--out", f"{directory}/{ordinal}", **caches
            )
            yield f"`gpusel run example`, the {ordinal} time", f"{seconds:.1f}"
        for command in ("inspect example", "predict RUN example", "report RUN"):
            words = [f"{directory}/first" if word == "RUN" else word for word in command.split()]
            seconds, _ = measure_python_process("-m", "gpusel", *words)
            yield f"`gpusel {command}`", f"{seconds:.1f}"


def measure_study(specification: str) -> Row:
    """`specification` is DATA[:PERMUTATIONS]."""
    source, _, permutation_count = specification.partition(":")
    permutation_count = permutation_count or "0"
    with tempfile.TemporaryDirectory() as directory:
        seconds, peak_gib = measure_python_process(
            "-c", STUDY_SCRIPT, source, permutation_count, directory
        )
    return Path(source).name, permutation_count, f"{seconds:.1f}", f"{peak_gib:.2f}"


def measure_dask_scaling(data: gpusel.Dataset, permutation_count: int) -> Iterator[Row]:
    from distributed import Client

    for worker_count in (1, 2):
        with Client(
            n_workers=worker_count, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
        ) as client:
            gpusel.run(data, scheduler=client, device="cpu")  # imports the workers' libraries
            result = gpusel.run(
                data, scheduler=client, device="cpu", permutations=permutation_count
            )
        yield worker_count, f"{result.timings['seconds']:.1f}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--start-up", action="store_true")
    parser.add_argument("--sizes", nargs="+", metavar="DATA[:PERMUTATIONS]")
    parser.add_argument("--dask", metavar="DATA")
    parser.add_argument("--permutations", type=int, default=50, help="for --dask")
    options = parser.parse_args()
    if options.start_up:
        print_table(["Command", "Seconds"], measure_start_up())
    if options.sizes:
        header = ["Data", "Permutations", "Seconds", "Peak GiB"]
        print_table(header, map(measure_study, options.sizes))
    if options.dask:
        rows = measure_dask_scaling(load_dataset(options.dask), options.permutations)
        print_table(["Dask workers", "Seconds"], rows)


if __name__ == "__main__":
    main()

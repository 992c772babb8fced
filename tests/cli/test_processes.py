"""Behaviour that needs a new process: imports, signals and the compilation cache."""

import json
import shutil
import sys

import pandas as pd
import pytest

import gpusel
from tests.helpers.subprocesses import ROOT, parse_imported_packages, run_python
from tests.helpers.synthetic import make_planted_pair


def test_help_loads_no_numerical_library():
    packages = parse_imported_packages(
        run_python("-X", "importtime", "-m", "gpusel", "run", "--help")
    )
    assert "typer" in packages
    assert not packages & {"numpy", "numba", "sklearn", "cupy"}


def test_run_without_jit_matches_the_compiled_run(tmp_path):
    X, y = make_planted_pair(30, 100)
    data_path = tmp_path / "data.csv"
    pd.DataFrame(X).assign(label=y).to_csv(data_path)
    options = ("--generations", 6, "--particles", 10, "--folds", 3, "--out", tmp_path)
    options += ("--outer-folds", 2, "--outer-repeats", 1)
    process = run_python(
        "-X",
        "importtime",
        "-m",
        "gpusel",
        "run",
        data_path,
        *options,
        variables={"GPUSEL_NO_JIT": "1"},
    )
    assert "uncompiled NumPy" in process.stdout
    assert "numba" not in parse_imported_packages(process)
    compiled = gpusel.run(data_path, generations=6, particles=10, folds=3, device="cpu")
    assert json.loads((tmp_path / "result.json").read_text())["genes"] == compiled.genes


BLOCKING_KERNEL_SCRIPT = """
import ctypes, os, signal, sys
from gpusel.cli import main
from gpusel.scoring.batch_scorer import BatchScorer

def block_in_c(*_, **__):
    signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
    os.kill(os.getpid(), signal.SIGINT)
    ctypes.CDLL(None).sleep(600)

BatchScorer.score = block_in_c
signal.signal(signal.SIGINT, signal.default_int_handler)
main()
"""


@pytest.mark.skipif(sys.platform != "linux", reason="uses Linux's signals and C library")
def test_ctrl_c_does_not_wait_for_a_kernel(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    run_python(
        "-c",
        BLOCKING_KERNEL_SCRIPT,
        "run",
        "example",
        "--device",
        "cpu",
        "--jobs",
        1,
        expected_status=130,
    )
    assert not list(tmp_path.glob("gpusel-runs/*"))


COUNT_BITS_SCRIPT = """
import numpy as np
from gpusel_kernels.population.resize import resize_masks
from gpusel_kernels.backends.buckets import SCALAR
from gpusel_kernels.backends.numba import NumbaBackend

ones, sizes = np.ones(1, np.int32), np.zeros(1, np.int32)
mask, word = np.array([[7]], np.uint64), np.array([64], np.uint64)
kernel = NumbaBackend().compile_kernel(resize_masks, SCALAR, ())
kernel(0, 1, 1, mask, word, ones, 9 * ones, 0 * mask, word, sizes, 1, 1, np.uint64(0))
print(sizes[0], len(kernel.stats.cache_hits))
"""


@pytest.fixture
def kernels_copy(tmp_path, monkeypatch):
    monkeypatch.delenv("NUMBA_CACHE_DIR", raising=False)
    ignore = shutil.ignore_patterns("__pycache__")
    return shutil.copytree(
        ROOT / "kernels" / "gpusel_kernels", tmp_path / "gpusel_kernels", ignore=ignore
    )


def test_compiled_code_is_cached_until_any_kernel_file_changes(kernels_copy):
    def get_size_and_cache_hits():
        return run_python(
            "-B", "-c", COUNT_BITS_SCRIPT, python_path=[kernels_copy.parent]
        ).stdout.split()

    assert get_size_and_cache_hits() == ["3", "0"]
    assert get_size_and_cache_hits() == ["3", "1"]
    helper_file = kernels_copy / "numerics" / "bits.py"
    helper_file.write_text(helper_file.read_text().replace("size = 0", "size = 1"))
    assert get_size_and_cache_hits() == ["4", "0"]


@pytest.mark.skipif(sys.platform != "linux", reason="sets the user's cache as Linux does")
@pytest.mark.parametrize(
    ("cache_directory", "expected_hits"), [("home", "1"), ("gpusel_kernels/py.typed", "0")]
)
def test_read_only_install_uses_the_user_cache_or_none(
    kernels_copy, cache_directory, expected_hits
):
    # A file with the cache directory's name prevents even root from creating it.
    (kernels_copy / "population" / "__pycache__").touch()
    variables = {"XDG_CACHE_HOME": str(kernels_copy.parent / cache_directory)}
    for _ in range(2):
        process = run_python(
            "-c", COUNT_BITS_SCRIPT, python_path=[kernels_copy.parent], variables=variables
        )
    assert process.stdout.split() == ["3", expected_hits]

"""CuPy's and Numba's caches on full and unwritable disks, each in a fresh process."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

ROOT = Path(__file__).parents[2]
pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="uses Linux's limits and mounts")

COMPILE_CUDA = """
from gpusel_kernels.backends.cupy_import import import_cupy

compiler = import_cupy().cuda.compiler
# Without a driver, CuPy can neither query the architecture nor load a module.
compiler._get_arch_for_options_for_nvrtc = lambda arch: ("-arch=sm_90", "cubin")
programs, compile_program = [], compiler._NVRTCProgram.compile
compiler._NVRTCProgram.compile = lambda self, *args: (
    programs.append(self.src) or compile_program(self, *args)
)
source = 'extern "C" __global__ void fill(int* x) { *x = 1; }'
code = compiler._compile_module_with_cache(source, arch="90", to_ltoir=True)
print(len(code) > 0, "compiled" if source in programs else "cached")
"""

COMPILE_NUMBA = """
import numba
from gpusel_kernels.backends.numba_cache import compile_with_optional_cache
from functools import partial

def double(x):
    return 2 * x

def triple(x):
    return 3 * x

kernel = compile_with_optional_cache(numba.njit, double)
ufunc = compile_with_optional_cache(partial(numba.vectorize, ["int64(int64)"]), triple)
print(kernel(2), kernel(0.25), ufunc(2), len(kernel.stats.cache_hits))
"""

LIMIT_FILE_SIZE = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, ({0}, {0}))\n"


@pytest.fixture
def run_script(tmp_path):
    def run_source(source, command_prefix=(), **variables):
        script = tmp_path / "script.py"  # Numba caches only functions that have a file
        script.write_text(source)
        environment = {
            name: value for name, value in os.environ.items() if not name.startswith("CUPY_CACHE")
        }
        environment |= {name: str(value) for name, value in variables.items()}
        environment["PYTHONPATH"] = os.pathsep.join(
            filter(None, [str(ROOT), str(ROOT / "kernels"), environment.get("PYTHONPATH")])
        )
        command = [*command_prefix, sys.executable, "-B", script]
        process = subprocess.run(command, env=environment, capture_output=True, text=True)
        assert process.returncode == 0, process.stderr
        return process.stdout.split()

    return run_source


@pytest.fixture(params=["ENOSPC", "EFBIG"])
def run_on_full_disk(request, run_script, tmp_path):
    """Both caches and the temporary directory accept a few bytes. Also lists their files."""
    disk = tmp_path / "disk"
    disk.mkdir()
    variables = dict.fromkeys(["CUPY_CACHE_DIR", "NUMBA_CACHE_DIR", "TMPDIR"], disk)
    list_files = (
        f"import pathlib; files = pathlib.Path({str(disk)!r}).rglob('*')\n"
        "print(*(file.name for file in files if file.is_file() and file.name != 'filler'))"
    )
    if request.param == "EFBIG":  # needs no privilege
        limit = LIMIT_FILE_SIZE.format(16)
        return lambda source: run_script(limit + source + list_files, **variables)
    mount = 'mount -t tmpfs -o size=4k tmpfs "$0" && exec "$@"'
    prefix = ["env", "unshare", "--map-root-user", "--mount", "sh", "-c", mount, disk]
    if subprocess.run([*prefix, "true"], capture_output=True).returncode:
        pytest.skip("needs a mount namespace")
    # `tempfile` caches its directory at first use, and would skip a full one.
    fill = f"import tempfile; tempfile.gettempdir(); open('{disk}/filler', 'w').write('x' * 4096)\n"
    return lambda source: run_script(fill + source + list_files, prefix, **variables)


@pytest.fixture
def unwritable_directory(tmp_path):
    """Its parent is a file, so even root cannot create it."""
    (tmp_path / "file").touch()
    return tmp_path / "file" / "directory"


def test_cupy_caches_kernels_in_a_writable_home(require, run_script, tmp_path):
    require("cuda-tools")
    assert run_script(COMPILE_CUDA, HOME=tmp_path) == ["True", "compiled"]
    assert run_script(COMPILE_CUDA, HOME=tmp_path) == ["True", "cached"]
    assert [file.suffix for file in (tmp_path / ".cupy/kernel_cache").iterdir()] == [".ltoir"]


@pytest.mark.parametrize("variable", ["HOME", "CUPY_CACHE_DIR"])
def test_cupy_compiles_without_a_cache_directory(
    require, run_script, unwritable_directory, variable
):
    require("cuda-tools")
    assert run_script(COMPILE_CUDA, **{variable: unwritable_directory}) == ["True", "compiled"]
    assert not list((ROOT / "kernels").rglob("*.ltoir"))


def test_cupy_compiles_on_a_full_disk(require, run_on_full_disk):
    require("cuda-tools")
    assert run_on_full_disk(COMPILE_CUDA) == ["True", "compiled"]


def test_cupy_treats_an_unreadable_entry_as_a_miss(require, run_script, tmp_path):
    require("cuda-tools")
    run_script(COMPILE_CUDA, CUPY_CACHE_DIR=tmp_path / "cache")
    (entry,) = (tmp_path / "cache").iterdir()
    entry.unlink()
    entry.mkdir()
    assert run_script(COMPILE_CUDA, CUPY_CACHE_DIR=tmp_path / "cache") == ["True", "compiled"]


@pytest.mark.parametrize("function", ["open_cuda_device", "import_cuml_svc"])
def test_device_checks_import_cupy_in_an_unwritable_home(
    require, run_script, unwritable_directory, function
):
    require("cuda-tools")
    source = f"""
import contextlib, sys
from gpusel.compute import devices
from gpusel import errors
with contextlib.suppress(errors.DeviceError):
    devices.{function}()
print("cupy" in sys.modules)
"""
    assert run_script(source, HOME=unwritable_directory) == ["True"]


def test_h5ad_is_read_in_an_unwritable_home(require, run_script, unwritable_directory, tmp_path):
    require("cuda-tools")
    anndata = pytest.importorskip("anndata")
    file = tmp_path / "data.h5ad"
    anndata.AnnData(np.arange(24.0).reshape(4, 6)).write_h5ad(file)
    source = f"import gpusel; print(*gpusel.read_dataset({str(file)!r}).X.shape)"
    assert run_script(source, HOME=unwritable_directory) == ["4", "6"]


def test_numba_compiles_on_a_full_disk(run_on_full_disk):
    assert run_on_full_disk(COMPILE_NUMBA)[:4] == ["4", "0.5", "6", "0"]


def test_numba_index_never_references_a_stale_data_file(run_script, tmp_path):
    cache = tmp_path / "cache"
    swapped = COMPILE_NUMBA.replace("kernel(2), kernel(0.25)", "kernel(0.25), kernel(2)")
    # The edit resets the index but keeps the data files. The limit allows an index but no data.
    source = "import os\nif 'FULL' in os.environ: " + LIMIT_FILE_SIZE.format(3000)
    assert run_script(source + COMPILE_NUMBA, NUMBA_CACHE_DIR=cache) == ["4", "0.5", "6", "0"]
    assert run_script(source + swapped, NUMBA_CACHE_DIR=cache, FULL=1) == ["0.5", "4", "6", "0"]
    assert not list(cache.rglob("*double*.nbi"))

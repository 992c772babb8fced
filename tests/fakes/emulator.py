"""Compiles generated CUDA C++ for the host with g++, and runs it thread by thread."""

import ctypes
import re
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np

from gpusel.compute import devices
from gpusel_kernels.backends import cuda, cuda_compiler
from tests.fakes import arrays, cuml_svm
from tests.fakes.arrays import DeviceArray, FakeCupy, unwrap_arrays, wrap_array


@dataclass(frozen=True)
class RawKernel:
    """Fakes `cupy.RawKernel`."""

    source: str
    name: str
    options: tuple = ()

    def compile(self):
        """g++ compiles the kernel when it first runs."""

    def __call__(self, grid, block, arguments, shared_mem=0):
        assert grid[0] > 0
        arrays.launches.append(self.name)
        run_kernel(self, grid[0], block[0], shared_mem, arguments)


@cache
def build_library(source, name, argument_count):
    source = re.sub(r"#include .cupy/.*", "", source)
    dynamic_shared = r"extern __align__\(16\) __shared__ (\w+) (\w+)\[\]"
    source = re.sub(dynamic_shared, r"\1* \2 = (\1*)dynamic_shared", source)
    entry = f"""
        extern "C" const char* run(int blocks, int threads, int shared, void** argument_pointers) {{
          static void** arguments;
          arguments = argument_pointers;
          fibers::body = [] {{
            fibers::call({name}, arguments, std::make_index_sequence<{argument_count}>());
          }};
          return fibers::launch(blocks, threads, shared);
        }}"""
    header = Path(__file__).with_name("cuda.hpp")
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory, "kernel.so")
        flags = ["-std=c++17", "-O1", "-shared", "-fPIC", "-U_FORTIFY_SOURCE", "-Wl,-Bsymbolic"]
        command = ["g++", *flags, "-include", header, "-x", "c++", "-", "-o", path]
        process = subprocess.run(command, input=source + entry, text=True, capture_output=True)
        assert process.returncode == 0, process.stderr[:3000]
        library = ctypes.CDLL(str(path))
    library.run.restype = ctypes.c_char_p
    return library


def run_kernel(kernel, block_count, block_size, shared_bytes, arguments):
    """Tests replace this to observe or to alter launches."""
    assert all(isinstance(value, DeviceArray | np.generic) for value in arguments)
    packed = [
        np.array([value.host.ctypes.data, *value.shape, *value.strides], np.intp)
        if isinstance(value, DeviceArray)
        else np.array([value])
        for value in arguments
    ]
    pointers = (ctypes.c_void_p * len(packed))(*(array.ctypes.data for array in packed))
    library = build_library(kernel.source, kernel.name, len(arguments))
    fault = library.run(block_count, block_size, shared_bytes, pointers)
    assert fault is None, f"{kernel.name}: {fault.decode()}"


def vectorize(function):
    """Fakes `cupy.vectorize`, by a kernel that calls its device function on a table's columns."""
    operand_count = function.__code__.co_argcount
    source, name = cuda_compiler.transpile_elementwise(function, operand_count)
    operands = ", ".join(f"table._slicing({row})[i]" for row in range(1, operand_count + 1))
    source += f"""
        extern "C" __global__ void apply(CArray<unsigned long long, 2, true, false> table, int n) {{
          for (int i = 0; i < n; i++) table._slicing(0)[i] = {name}({operands});
        }}"""
    kernel = RawKernel(cuda_compiler.HEADERS + source, "apply", cuda_compiler.OPTIONS)

    def apply_elementwise(*operands):
        assert all(operand.dtype == np.uint64 for operand in operands)
        rows = np.broadcast_arrays(np.uint64(0), *unwrap_arrays(operands))
        table = np.array(rows).reshape(len(rows), -1)
        kernel((1,), (1,), (wrap_array(table), np.int32(table.shape[1])))
        return wrap_array(table[0].reshape(rows[0].shape))

    return apply_elementwise


BACKEND_CACHES = {
    "_kernels": {},
    "_compile_elementwise": cache(cuda._compile_elementwise.__wrapped__),
}
"""Separate from the real caches, which a GPU in the same process would fill."""


def install_fakes(monkeypatch):
    """Makes device="cuda" use the real backend over the fakes."""
    monkeypatch.setattr(cuda, "cupy", FakeCupy(RawKernel, vectorize))
    for name, fake_cache in BACKEND_CACHES.items():
        monkeypatch.setattr(cuda, name, fake_cache)
    monkeypatch.setitem(sys.modules, "cuml.svm", cuml_svm)
    monkeypatch.setattr(devices, "open_cuda_device", lambda: devices.Device("cuda", "emulated"))

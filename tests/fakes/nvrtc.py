"""Compiles a kernel's CUDA C++ as CuPy would, for an architecture that need not be present."""

import re
import tempfile
from dataclasses import dataclass
from pathlib import Path

import cupy
from cuda.bindings import nvrtc
from cuda.pathfinder import find_nvidia_header_directory

PCH_DIRECTORY = tempfile.TemporaryDirectory()
"""Precompiled headers halve the time of a small kernel."""


@dataclass(frozen=True)
class Binary:
    cubin: bytes
    register_count: int
    stack_bytes: int
    spill_bytes: int
    static_shared_bytes: int


def compile_kernel(kernel, architecture):
    include = Path(cupy.__file__).parent / "_core" / "include"
    libraries = [include / "cupy" / "_cccl" / name for name in ("libcudacxx", "cub", "thrust")]
    paths = [include, *libraries, find_nvidia_header_directory("cudart")]
    options = [*kernel.options, "-ftz=true", "--device-as-default-execution-space", "--no-cache"]
    options += [f"-arch={architecture}", "--ptxas-options=-v", *(f"-I{path}" for path in paths)]
    options += ["--pch", f"--pch-dir={PCH_DIRECTORY.name}"]
    _, program = nvrtc.nvrtcCreateProgram(kernel.source.encode(), b"kernel.cu", 0, [], [])
    (status,) = nvrtc.nvrtcCompileProgram(program, len(options), [*map(str.encode, options)])
    log = bytes(nvrtc.nvrtcGetProgramLogSize(program)[1])
    nvrtc.nvrtcGetProgramLog(program, log)
    assert status == nvrtc.nvrtcResult.NVRTC_SUCCESS, log.decode()
    cubin = bytes(nvrtc.nvrtcGetCUBINSize(program)[1])
    nvrtc.nvrtcGetCUBIN(program, cubin)
    nvrtc.nvrtcDestroyProgram(program)

    def find_max(pattern):
        return max(map(int, re.findall(pattern, log.decode())))

    return Binary(
        cubin,
        register_count=find_max(r"Used (\d+) registers"),
        stack_bytes=find_max(r"(\d+) bytes stack frame"),
        spill_bytes=find_max(r"(\d+) bytes spill"),
        static_shared_bytes=find_max(r"(\d+) bytes smem") if b"bytes smem" in log else 0,
    )

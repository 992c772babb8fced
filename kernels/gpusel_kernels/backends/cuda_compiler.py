"""Transpiles kernels with `cupyx.jit`, and adds what it lacks: thread-local arrays, forced
unrolling, CUDA expressions and launch bounds. Every private name of CuPy's is in this module."""

import inspect
import tempfile
import warnings
from collections.abc import Sequence
from contextlib import suppress
from functools import wraps
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from cupy.cuda import compiler
from cupy.cuda._compiler_cache import DiskKernelCacheBackend
from cupyx import jit
from cupyx.jit import _builtin_funcs, _compile, _cuda_types, _interface, _internal_types

from gpusel_kernels.backends import Kernel

MAX_FUNCTIONS = 500
"""In one kernel. CuPy's own limit of 100 is too low for the solvers."""
HEADERS = "#include <cupy/carray.cuh>\n#include <cupy/math_constants.h>\n"
OPTIONS = ("--std=c++17", "-DCUPY_JIT_MODE", "-DNDEBUG")


class ArgumentType(NamedTuple):
    """A scalar has no dimensions."""

    dtype: np.dtype[Any]
    dimension_count: int = 0
    is_contiguous: bool = True

    def to_ctype(self) -> Any:
        if self.dimension_count == 0:
            return _cuda_types.Scalar(self.dtype)
        # Always 64-bit indices: an array may pass 2 GiB, and then needs no second kernel.
        return _cuda_types.CArray(self.dtype, self.dimension_count, self.is_contiguous, False)


class Expression(_internal_types.BuiltinFunc):  # type: ignore[misc]
    """CUDA C++ such as "fmax({}, {})". Without a `result_type`, it has its first argument's."""

    def __init__(self, template: str, result_type: type | None = None) -> None:
        self._template, self._result_type = template, result_type

    def __call__(self, *arguments: Any) -> Any:
        raise RuntimeError(f"{self._template} can be called only in a kernel.")

    def call(self, environment: Any, *arguments: Any) -> Any:
        values = [_internal_types.Data.init(argument, environment) for argument in arguments]
        code = self._template.format(*(value.code for value in values))
        ctype = _cuda_types.Scalar(self._result_type) if self._result_type else values[0].ctype
        return _internal_types.Data(code, ctype)


class _LocalArrayType(_cuda_types.SharedMem):  # type: ignore[misc]
    def declvar(self, name: str, initializer: None) -> str:
        return f"{self.child_type} {name}[{self._size}]"


class _LocalArray(_internal_types.BuiltinFunc):  # type: ignore[misc]
    def __init__(self, dtype: type, size: int) -> None:
        self._element_type, self._size = _cuda_types.Scalar(dtype), size

    def call(self, environment: Any, *arguments: Any) -> Any:
        name = environment.get_fresh_variable_name(prefix="_local")
        variable = _internal_types.Data(name, _LocalArrayType(self._element_type, self._size))
        environment.decls[name] = environment.locals[name] = variable
        return _internal_types.Data(name, _cuda_types.Ptr(self._element_type))


class _Range(_builtin_funcs.RangeFunc):  # type: ignore[misc]
    """A step that is not a literal must be positive."""

    def __init__(self, is_unrolled: bool, split: int) -> None:
        self._is_unrolled, self._split = is_unrolled, split

    def call(self, environment: Any, *arguments: Any) -> Any:
        loop = super().call(environment, *arguments)
        loop.step_is_positive = loop.step_is_positive is not False
        if self._split > 1:
            start = f"({loop.start.code} + (int)(threadIdx.x % {self._split}))"
            loop.start = _internal_types.Data(start, loop.start.ctype)
            loop.step = _internal_types.Data(str(self._split), _cuda_types.int32)
            loop.unroll = 1
        elif self._is_unrolled:
            loop.unroll = True  # which takes effect once inlining has made the bounds constant
        return loop


def make_local_array(dtype: type, size: int) -> Any:
    """A function that declares a thread-local array in its caller, whatever its arguments.

    The array stays in registers if every index is a constant once the loops are unrolled.
    """
    return _LocalArray(dtype, size)


def make_range(*, is_unrolled: bool, split: int = 1) -> Any:
    """A `range` whose iterations are divided among `split` adjacent threads."""
    return _Range(is_unrolled, split)


def make_device_function(function: Kernel) -> Any:
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "cupyx.jit.rawkernel is experimental")
        return jit.rawkernel(device=True)(function)


def transpile_kernel(
    kernel: Kernel, argument_types: Sequence[ArgumentType], block_size: int
) -> str:
    """CUDA C++ that defines a kernel of the same name, and needs HEADERS. It needs no GPU."""
    jit._n_functions_upperlimit = max(jit._n_functions_upperlimit, MAX_FUNCTIONS)
    attributes = ['extern "C"', "__global__", f"__launch_bounds__({block_size}, 1)"]
    ctypes = [argument_type.to_ctype() for argument_type in argument_types]
    source: str = _compile.transpile(kernel, attributes, "cuda", ctypes, _cuda_types.void).code
    return source.replace("\n__device__ ", "\n__device__ __forceinline__ ")


def transpile_elementwise(function: Kernel, operand_count: int) -> tuple[str, str]:
    """The source and name of the device function that `cupy.vectorize` makes for uint64."""
    wrapper = _interface._CudaFunction(function, "numpy", device=True)
    result = wrapper._emit_code_from_types([_cuda_types.uint64] * operand_count)
    if result.return_type != _cuda_types.uint64:
        raise TypeError(f"{function.__name__} returns {result.return_type}, not uint64.")
    return result.code, result.func_name


class BestEffortKernelCache(DiskKernelCacheBackend):  # type: ignore[misc]
    """CuPy's disk cache, in which a failed read is a miss and a failed write is skipped."""

    def load(self, name: str) -> Any:
        with suppress(OSError):
            return super().load(name)
        return None

    def save(self, name: str, cubin: bytes, source: str) -> None:
        with suppress(OSError):
            super().save(name, cubin, source)

    def _write_encoded(self, name: str, data: bytes) -> None:
        # The base class leaves its partial file on the disk when a write fails.
        with tempfile.TemporaryDirectory(dir=self._cache_dir) as directory:
            temporary_file = Path(directory, name)
            temporary_file.write_bytes(data)
            temporary_file.replace(Path(self._cache_dir, name))


def tolerate_disk_errors() -> None:
    """Lets CuPy compile when its cache or the temporary directory is full or read-only."""
    kernel_cache = compiler._kernel_cache_backend
    if type(kernel_cache) is DiskKernelCacheBackend:  # an application's own backend stays
        with suppress(OSError):  # the directory has gone since CuPy's import
            compiler._set_kernel_cache_backend(BestEffortKernelCache(kernel_cache._cache_dir))
    compile_source = compiler._compile_using_nvrtc_no_warning

    @wraps(compile_source)
    def compile_with_fallback(*args: Any, **kwargs: Any) -> Any:
        try:
            return compile_source(*args, **kwargs)
        except OSError:  # CuPy writes the source to a temporary file, which NVRTC does not need
            arguments = inspect.signature(compile_source).bind(*args, **kwargs).arguments
            return compile_source(**arguments | {"cache_in_memory": True})

    compiler._compile_using_nvrtc_no_warning = compile_with_fallback

"""gpusel extends `cupyx.jit` through private names, which a CuPy release may change."""

import ast
import inspect
from importlib import import_module
from operator import attrgetter
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
COMPILER_PATH = ROOT / "kernels" / "gpusel_kernels" / "backends" / "cuda_compiler.py"
PRIVATE_NAMES = {
    "cupyx.jit": {"_n_functions_upperlimit": None},
    "cupyx.jit._builtin_funcs": {"RangeFunc.call": "self env args unroll"},
    "cupyx.jit._compile": {
        "transpile": "func attributes mode in_types ret_type",
        "Environment.get_fresh_variable_name": "self prefix suffix",
        "Result.code": None,
    },
    "cupyx.jit._cuda_types": {
        "CArray": "dtype ndim is_c_contiguous index_32_bits",
        "Ptr": "child_type",
        "Scalar": "dtype",
        "SharedMem": "child_type size alignment",
        "SharedMem.declvar": "self x init",
        **dict.fromkeys(["int32", "uint64", "void"]),
    },
    "cupyx.jit._interface": {
        "_CudaFunction": "func mode device inline",
        "_CudaFunction._emit_code_from_types": "self in_types ret_type",
    },
    "cupyx.jit._internal_types": {
        "BuiltinFunc.call": "self env args kwargs",
        "Data": "code ctype",
        "Data.init": "x env",
        "Range": "start stop step ctype step_is_positive unroll",
    },
    "cupy.cuda.compiler": {
        "_set_kernel_cache_backend": "backend",
        **dict.fromkeys(["_kernel_cache_backend._cache_dir", "_compile_using_nvrtc_no_warning"]),
    },
    "cupy.cuda._compiler_cache": {"DiskKernelCacheBackend._write_encoded": "self name data"},
}
"""The parameters of each name that `cuda_compiler.py` relies on, if it is called."""


@pytest.mark.parametrize("module", PRIVATE_NAMES)
def test_cupy_still_has_the_private_names(require, module):
    require("cuda-tools")
    version = import_module("cupy").__version__
    for name, expected in PRIVATE_NAMES[module].items():
        message = f"CuPy {version} changed {module}.{name}. Adapt {COMPILER_PATH.name} to it."
        try:
            value = attrgetter(name)(import_module(module))
        except (ImportError, AttributeError):
            pytest.fail(message)
        assert not expected or " ".join(inspect.signature(value).parameters) == expected, message


def list_dotted_names(path):
    for node in ast.walk(ast.parse(path.read_text("utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)
        elif isinstance(node, ast.Attribute):
            yield ast.unparse(node)


def is_private_to_cupy(dotted_name):
    root, *parts = dotted_name.split(".")
    is_private = any(part.startswith("_") and not part.startswith("__") for part in parts)
    return root in ("cupy", "cupyx", "jit") and is_private


def test_only_one_module_uses_private_names():
    paths = (
        path
        for name in ("gpusel", "kernels", "benchmarks")
        for path in ROOT.glob(f"{name}/**/*.py")
    )
    matching_paths = [
        path for path in paths if any(map(is_private_to_cupy, list_dotted_names(path)))
    ]
    assert matching_paths == [COMPILER_PATH]

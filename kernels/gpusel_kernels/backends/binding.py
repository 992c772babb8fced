"""Makes a backend's copy of a kernel, with that backend's intrinsics and constants."""

import zlib
from collections.abc import Callable, Mapping
from functools import cache
from pathlib import Path
from types import FunctionType
from typing import Any

from gpusel_kernels import intrinsics
from gpusel_kernels.backends import Kernel


@cache
def compute_source_checksum() -> str:
    """Of the whole package. It keys the compiled code that is kept on disk."""
    files = sorted(Path(intrinsics.__file__).parent.rglob("*.py"))
    return f"{zlib.crc32(b''.join(file.read_bytes() for file in files)):08x}"


def list_functions(namespace: Mapping[str, Any]) -> dict[str, Kernel]:
    """The public functions that a module defines, given its `vars`."""
    return {
        name: value
        for name, value in namespace.items()
        if isinstance(value, FunctionType)
        and value.__module__ == namespace["__name__"]
        and not name.startswith("_")
    }


INTRINSIC_NAMES = frozenset(list_functions(vars(intrinsics)))


def bind(
    kernel: Kernel,
    implementations: Mapping[str, Any],
    constants: Mapping[str, Any],
    compile_helper: Callable[[Kernel], Any],
) -> Kernel:
    """An uncompiled copy of `kernel` that calls compiled copies of its helpers.

    `implementations` replace intrinsics, or the builtin `range`. Names that match nothing raise
    NameError, since the kernel would otherwise run with the NumPy meaning unnoticed.
    """
    if stale := implementations.keys() - INTRINSIC_NAMES - {"range"}:
        raise NameError(f"gpusel_kernels.intrinsics has no function {', '.join(sorted(stale))}.")
    functions: list[Any] = [
        kernel,
        *(f for f in implementations.values() if isinstance(f, FunctionType)),
    ]
    if stale := set(constants).difference(vars(intrinsics), *(f.__globals__ for f in functions)):
        raise NameError(f"{kernel.__name__} has no constant {', '.join(sorted(stale))}.")
    helpers: dict[Kernel, Any] = {}

    def copy_function(function: Kernel) -> Kernel:
        scope = function.__globals__ | dict(constants)
        scope["range"] = implementations.get("range", range)
        for name in function.__code__.co_names:
            if name not in scope or name == function.__name__:  # an attribute, as in np.where
                continue
            value = scope[name]
            if isinstance(value, FunctionType) and value.__module__ == intrinsics.__name__:
                value = scope[name] = implementations.get(value.__name__, value)
            if isinstance(value, FunctionType) and value.__module__.startswith("gpusel_kernels."):
                if value not in helpers:
                    helpers[value] = compile_helper(copy_function(value))
                scope[name] = helpers[value]
        return FunctionType(function.__code__, scope)

    return copy_function(kernel)

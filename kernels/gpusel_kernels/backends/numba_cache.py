"""Numba's disk cache, made optional: a full or read-only disk only costs a compilation."""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from numba.core.caching import FunctionCache

from gpusel_kernels.backends import Kernel


class BestEffortFunctionCache(FunctionCache):  # type: ignore[misc]
    """A failed read is a miss, and a failed write is skipped."""

    def load_overload(self, signature: Any, target_context: Any) -> Any:
        with suppress(OSError):
            return super().load_overload(signature, target_context)
        return None

    def save_overload(self, signature: Any, compile_result: Any) -> None:
        try:
            super().save_overload(signature, compile_result)
        except OSError:
            # Numba writes the index first, so it may now name an older file with other code.
            with suppress(OSError):
                Path(self._cache_file._index_path).unlink()


def compile_with_optional_cache(
    decorator: Callable[..., Callable[[Kernel], Kernel]], function: Kernel
) -> Kernel:
    """Applies `numba.njit` or `numba.vectorize` to `function`, with `cache=True` if possible."""
    try:
        compiled = decorator(cache=True)(function)
        if hasattr(compiled, "_cache"):  # `njit` compiles and saves later, at each new signature
            compiled._cache = BestEffortFunctionCache(function)
    except (RuntimeError, OSError):  # no writable cache directory, or `vectorize` failed to save
        return decorator(cache=False)(function)
    return compiled

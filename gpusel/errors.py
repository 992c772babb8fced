"""The exceptions that users can act on, and notices of automatic adjustments."""

import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar


class GpuselError(Exception):
    """The command prints these without a traceback, and exits with status 2."""


class InputError(GpuselError, ValueError):
    """The data or the settings cannot be used."""


class DeviceError(GpuselError, RuntimeError):
    """The requested device cannot be used."""


class ClusterError(GpuselError, RuntimeError):
    """A Dask cluster cannot be reached or used."""


class ConvergenceError(GpuselError, ArithmeticError):
    """No solver could fit one of the subsets."""


class Notice(UserWarning):
    """Something was imputed, dropped or adjusted."""


_recorded_notices: ContextVar[list[str] | None] = ContextVar("notices", default=None)
_is_suppressed: ContextVar[bool] = ContextVar("notices_suppressed", default=False)


def emit_notice(message: str) -> None:
    if _is_suppressed.get():
        return
    if (notices := _recorded_notices.get()) is not None:
        notices.append(message)
    warnings.warn(message, Notice, stacklevel=3)


@contextmanager
def record_notices() -> Iterator[list[str]]:
    notices: list[str] = []
    token = _recorded_notices.set(notices)
    try:
        yield notices
    finally:
        _recorded_notices.reset(token)


@contextmanager
def suppress_notices() -> Iterator[None]:
    """For work on a subset of the data, whose notices would duplicate those of the full data."""
    token = _is_suppressed.set(True)
    try:
        yield
    finally:
        _is_suppressed.reset(token)


def format_names(names: Iterable[object], max_count: int = 5) -> str:
    """Quotes the first `max_count` names for a message, and counts the others."""
    quoted = [repr(str(name)[:60]) for name in names]
    suffix = f" and {len(quoted) - max_count:,} more" if len(quoted) > max_count else ""
    return ", ".join(quoted[:max_count]) + suffix


def format_count(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"

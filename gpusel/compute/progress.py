"""The callback through which a running batch reports progress and is cancelled."""

from collections.abc import Callable
from typing import TypeAlias

ProgressCallback: TypeAlias = Callable[[float], None]
"""Called with the completed fraction of a batch, from 0 to 1. It may raise to cancel the batch."""


def ignore_progress(fraction: float) -> None:
    pass


def scale_progress(report: ProgressCallback, start: float, stop: float) -> ProgressCallback:
    """The callback of a stage that spans the fractions `start` to `stop` of `report`'s work."""
    return lambda fraction: report(start + (stop - start) * fraction)

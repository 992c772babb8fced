"""gpusel: gene selection by swarm search, with batched cross-validation on a GPU or the CPU."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from gpusel.version import __version__ as __version__

# Loaded on first use, so that the command starts without the numerical libraries.
_DEFINING_MODULES = {
    "ClusterError": "errors",
    "ConvergenceError": "errors",
    "Dataset": "datasets.dataset",
    "DeviceError": "errors",
    "GpuselError": "errors",
    "InputError": "errors",
    "Notice": "errors",
    "Result": "results.result",
    "SubsetScorer": "scoring.subset_scorer",
    "GeneSelector": "selection.selector",
    "Predictor": "selection.predictor",
    "figures": "report.figures",
    "predict": "api",
    "read_dataset": "readers",
    "run": "api",
    "score_panel": "api",
}
__all__ = [
    "ClusterError",
    "ConvergenceError",
    "Dataset",
    "DeviceError",
    "GeneSelector",
    "GpuselError",
    "InputError",
    "Notice",
    "Predictor",
    "Result",
    "SubsetScorer",
    "figures",
    "predict",
    "read_dataset",
    "run",
    "score_panel",
]

if TYPE_CHECKING:
    from gpusel.api import predict, run, score_panel
    from gpusel.datasets.dataset import Dataset
    from gpusel.errors import (
        ClusterError,
        ConvergenceError,
        DeviceError,
        GpuselError,
        InputError,
        Notice,
    )
    from gpusel.readers import read_dataset
    from gpusel.report.figures import figures
    from gpusel.results.result import Result
    from gpusel.scoring.subset_scorer import SubsetScorer
    from gpusel.selection.predictor import Predictor
    from gpusel.selection.selector import GeneSelector


def __getattr__(name: str) -> Any:
    if name not in _DEFINING_MODULES:
        raise AttributeError(f"module 'gpusel' has no attribute {name!r}")
    return getattr(import_module(f"gpusel.{_DEFINING_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]

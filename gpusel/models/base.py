"""What a model implements: engines that cross-validate subsets, and a final fit."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

from gpusel.config.settings import ModelSettings
from gpusel.models.fitted import FittedEstimator, PairwiseClassifier
from gpusel.models.problems import ProblemBatch
from gpusel_kernels.backends import Backend
from gpusel_kernels.intrinsics import Array
from gpusel_kernels.svm.cross_validation import DeferredCheck

FitFunction: TypeAlias = Callable[
    [Array, Array, Array, Array, ModelSettings, int], PairwiseClassifier | FittedEstimator
]
"""Has the signature of `registry.fit_classifier`."""


class FoldPredictions(NamedTuple):
    """Predictions for the test rows of all folds, on the device.

    Attributes
    ----------
    decisions : float32 (tasks, subsets, class pairs, test positions)
    labels : int8 (tasks, subsets, test positions) or None
        None if the labels follow from a vote of the class pairs.
    """

    decisions: Array
    labels: Array | None = None


@dataclass(eq=False)
class Engine(ABC):
    """Cross-validates one model. Task `t` scores subsets on problem `problem_indices[t]`."""

    problems: ProblemBatch
    problem_indices: Array
    model_settings: ModelSettings
    backend: Backend
    seed: int

    @abstractmethod
    def predict_folds(
        self, masks: Array, evaluation_mask: Array, check: DeferredCheck | None
    ) -> FoldPredictions:
        """For uint64 `masks` (tasks, subsets, words) and bool `evaluation_mask` (tasks, subsets).

        An engine that needs a host wait to detect a failed fit may defer that wait to `check`.
        """


@dataclass(frozen=True)
class Model:
    """`engines` maps each value of the `engine` option to its implementation."""

    fit: FitFunction
    engines: Mapping[str, type[Engine]]

"""`GeneSelector`: the selection pipeline as a scikit-learn estimator."""

import secrets
from numbers import Integral
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.feature_selection import SelectorMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from gpusel.compute.arrays import is_on_gpu
from gpusel.compute.devices import limit_blas_threads
from gpusel.compute.progress import ignore_progress
from gpusel.config.settings import Settings
from gpusel.datasets.dataset import Dataset
from gpusel.execution.factory import create_executor
from gpusel.execution.stages import StageRunner
from gpusel.models.problems import list_class_pairs
from gpusel.selection.pipeline import SelectionPipeline
from gpusel.selection.predictor import Predictor
from gpusel.selection.search_grid import select_best_per_run, select_best_result
from gpusel.selection.select_panels import select_panels
from gpusel.selection.selection_data import SelectionData
from gpusel_kernels.intrinsics import Array


def _copy_if_on_gpu(array: Any) -> Any:
    return array.get() if is_on_gpu(array) else array


def _get_column_names(X: Any) -> list[str] | None:
    """scikit-learn keeps only names that are text, and Entrez ids are numbers."""
    return [str(name) for name in X.columns] if hasattr(X, "columns") else None


class GeneSelector(ClassifierMixin, SelectorMixin, BaseEstimator):  # type: ignore[misc]
    """Selects a few genes from raw values, and classifies samples by them.

    It makes no held-out estimate: cross-validate it, or use `gpusel.run`.

    Parameters
    ----------
    method : {"consensus", "gpso", "ga", "sc-ipso", "bpso", "exhaustive"}
    classifier : {"svm", "elm"}, a scikit-learn classifier or None
        None is the method's default.
    n_genes, max_genes : int, optional
        The exact or the maximum panel size.
    options : dict, optional
        Any other settings of `gpusel.run`, such as `{"pool": 200, "C": 1}`.
    check_scale : bool
        Whether `predict` rejects samples on a different scale from the training data.
    device : {"auto", "cpu", "cuda"}
        "auto" uses a GPU if the estimated CPU time exceeds the GPU's start-up time.
    n_jobs : int
        CPU threads; -1 is all cores.
    random_state : int, RandomState or None

    Attributes
    ----------
    support_ : bool array of shape (genes,)
    search_score_ : float
        The panel's accuracy on the folds that selected it. It overstates future accuracy.
    predictor_ : Predictor
    classes_, n_features_in_, feature_names_in_

    Examples
    --------
    >>> import gpusel
    >>> data = gpusel.read_dataset("example")
    >>> GeneSelector(n_genes=3).fit(data.X, data.y).transform(data.X).shape
    (38, 3)
    """

    def __init__(
        self,
        method: str = "consensus",
        classifier: Any = None,
        n_genes: int | None = None,
        max_genes: int | None = None,
        options: dict[str, Any] | None = None,
        *,
        check_scale: bool = True,
        device: str = "auto",
        n_jobs: int | None = -1,
        random_state: Any = 0,
    ) -> None:
        self.method = method
        self.classifier = classifier
        self.n_genes = n_genes
        self.max_genes = max_genes
        self.options = options
        self.check_scale = check_scale
        self.device = device
        self.n_jobs = n_jobs
        self.random_state = random_state

    def fit(self, X: Any, y: Any, groups: Any = None) -> Self:
        """`X` is (samples, genes). Samples of one of the `groups` stay in one fold."""
        self._gene_names = _get_column_names(X)
        X, y = validate_data(
            self,
            _copy_if_on_gpu(X),
            _copy_if_on_gpu(y),
            ensure_all_finite="allow-nan",
            ensure_min_samples=2,
        )
        check_classification_targets(y)
        settings = self._build_settings()
        settings.report_unused_settings()
        dataset = Dataset(X, y, groups, self._gene_names)
        data = SelectionData(dataset, settings.panel, settings.preprocessing)
        with limit_blas_threads():
            pipeline = SelectionPipeline(data, settings)
            plan = pipeline.plan
            with create_executor(
                pipeline,
                settings.compute,
                settings.model,
                plan.cpu_seconds,
                gpu_bytes=plan.min_device_bytes,
            ) as executor:
                runner = StageRunner(executor)
                (selection,) = select_panels(pipeline, [data.all_samples], runner, ignore_progress)
            variants = pipeline.grid.group_results(selection.results)
            panel = select_best_result(select_best_per_run(variants))
            self.predictor_ = Predictor.fit(data, np.array(panel.genes), settings)
        self.classes_ = data.outcome.class_names
        self.support_ = np.isin(np.arange(dataset.gene_count), panel.genes)
        self.search_score_ = panel.search_scores["accuracy"]
        return self

    def transform(self, X: Any) -> Any:
        """The panel's columns of `X`, unchanged."""
        return super().transform(_copy_if_on_gpu(X))

    def predict(self, X: Any) -> Array:
        _, predicted_labels = self._compute_decisions(X)
        labels: Array = self.classes_[predicted_labels]
        return labels

    def decision_function(self, X: Any) -> Array:
        """(samples,), positive for the second class; or with more classes, (samples, classes).

        Those are each class's mean decision value, squashed into (-1, 1), plus 2 for the label.
        """
        decisions, predicted_labels = self._compute_decisions(X)
        if (class_count := len(self.classes_)) == 2:
            return np.asarray(decisions[0])
        first, second = np.eye(class_count)[np.transpose(list_class_pairs(class_count))]
        means = decisions.T @ (second - first) / (class_count - 1)
        values: Array = means / (1 + np.abs(means)) + 2 * np.eye(class_count)[predicted_labels]
        return values

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags

    def _get_support_mask(self) -> Array:
        check_is_fitted(self)
        return self.support_

    def _build_settings(self) -> Settings:
        seed = self.random_state
        if seed is None:
            seed = secrets.randbits(32)
        elif not isinstance(seed, Integral) and hasattr(seed, "randint"):
            seed = seed.randint(2**31)
        options = {
            name: vars(self)[name]
            for name in ("method", "classifier", "n_genes", "max_genes", "device")
        }
        options |= {"seed": seed, "jobs": self.n_jobs or 1, "outer_folds": 0}
        return Settings.from_options(**options | (self.options or {}))

    def _compute_decisions(self, X: Any) -> tuple[Array, Array]:
        check_is_fitted(self)
        names = _get_column_names(X) or self._gene_names
        X = validate_data(self, _copy_if_on_gpu(X), ensure_all_finite="allow-nan", reset=False)
        return self.predictor_.compute_decisions(
            Dataset(X, genes=names), check_scale=self.check_scale
        )

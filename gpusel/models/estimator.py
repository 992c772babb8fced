"""Any scikit-learn classifier, cloned for each fit."""

from collections.abc import Iterable

import numpy as np

from gpusel.config.settings import ModelSettings
from gpusel.models.base import FoldPredictions
from gpusel.models.fitted import FittedEstimator
from gpusel.models.global_rng import is_thread_safe, isolate_global_generators
from gpusel.models.library import Fold, LibraryEngine
from gpusel_kernels.intrinsics import Array


class LibraryEstimator(LibraryEngine):
    predicts_labels = True

    def predict_fold(self, fold: Fold, subsets: list[Array]) -> FoldPredictions:
        class_names, results = self.problems.class_names, []
        training_names = class_names[fold.labels[fold.training_indices]]
        for genes in subsets:
            X = fold.values[:, genes]
            classifier = _fit_clone(
                X[fold.training_indices], training_names, self.model_settings, self.seed
            )
            results.append(classifier.classify_samples(X[fold.test_indices], class_names))
        return FoldPredictions(*map(np.array, zip(*results, strict=True)))

    def _map_folds(self, folds: list[Fold], subsets: list[Array]) -> Iterable[FoldPredictions]:
        if is_thread_safe(self.model_settings.classifier):
            return super()._map_folds(folds, subsets)
        return [self.predict_fold(fold, subsets) for fold in folds]  # threads would only contend


def fit_estimator(
    values: Array,
    labels: Array,
    class_names: Array,
    gene_indices: Array,
    model_settings: ModelSettings,
    seed: int,
) -> FittedEstimator:
    return _fit_clone(values, class_names[labels], model_settings, seed)


def _fit_clone(X: Array, y: Array, model_settings: ModelSettings, seed: int) -> FittedEstimator:
    """Sets every `random_state` parameter that is None to `seed`."""
    from sklearn.base import clone

    estimator = clone(model_settings.classifier)
    unset_names = (name for name, value in estimator.get_params().items() if value is None)
    estimator.set_params(**{name: seed for name in unset_names if name.endswith("random_state")})
    with isolate_global_generators(estimator, seed):
        return FittedEstimator(estimator.fit(X, y), seed)

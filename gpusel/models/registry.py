"""The models, by `ModelSettings.kind`."""

from gpusel.config.settings import ModelSettings
from gpusel.models.base import Model
from gpusel.models.elm.library import LibraryElm, fit_elm
from gpusel.models.elm.native import NativeElm
from gpusel.models.estimator import LibraryEstimator, fit_estimator
from gpusel.models.fitted import FittedEstimator, PairwiseClassifier
from gpusel.models.svm.library import LibrarySvm, fit_svm
from gpusel.models.svm.native import NativeSvm
from gpusel_kernels.intrinsics import Array

MODELS: dict[str, Model] = {
    "svm": Model(fit_svm, {"native": NativeSvm, "library": LibrarySvm}),
    "elm": Model(fit_elm, {"native": NativeElm, "library": LibraryElm}),
    "estimator": Model(fit_estimator, {"library": LibraryEstimator}),
}


def fit_classifier(
    values: Array,
    labels: Array,
    class_names: Array,
    gene_indices: Array,
    model_settings: ModelSettings,
    seed: int,
) -> PairwiseClassifier | FittedEstimator:
    """Fits the final classifier on all samples, on the host.

    Parameters
    ----------
    values : float64 (samples, genes)
        Preprocessed expression values.
    labels : int (samples,)
        Indices into `class_names`.
    gene_indices : int (genes,)
        Each gene's column in the data set, which determines its input weights in an ELM.
    """
    fit = MODELS[model_settings.kind].fit
    return fit(values, labels, class_names, gene_indices, model_settings, seed)

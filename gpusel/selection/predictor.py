"""`Predictor`: a panel with its fitted preprocessing and classifier, as `panel.json` stores it."""

from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass
from os import PathLike
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from gpusel.config.settings import Settings
from gpusel.datasets.dataset import Dataset, convert_to_dataset
from gpusel.errors import InputError, emit_notice, format_count, format_names
from gpusel.models.fitted import FittedEstimator, PairwiseClassifier
from gpusel.models.problems import list_class_pairs
from gpusel.models.registry import fit_classifier
from gpusel.preprocessing.panel_scaling import PanelScaling, impute_missing
from gpusel.preprocessing.transforms import MIN_LIBRARY_GENE_COUNT, Libraries, transform_values
from gpusel.selection.json_files import read_json
from gpusel.selection.scale_check import MIN_SAMPLES_FOR_SPREAD, ReferenceDistribution
from gpusel.selection.selection_data import SelectionData
from gpusel_kernels.intrinsics import Array

if TYPE_CHECKING:
    import pandas as pd

FORMAT_VERSION = 1
MAX_BACKGROUND_GENES = 100


@dataclass(frozen=True, eq=False)
class Predictions:
    """A panel's predictions for the samples of `dataset`.

    Attributes
    ----------
    decisions : (class pairs, samples)
    labels : (samples,)
        Indices into `classes`.
    """

    dataset: Dataset
    classes: Array
    decisions: Array
    labels: Array

    def to_table(self) -> "pd.DataFrame":
        sample_names = self.dataset.samples
        return build_prediction_table(sample_names, self.classes, self.labels, self.decisions)


@dataclass(frozen=True, eq=False)
class Predictor:
    """Classifies new samples. A run fits one, and `load` reads it from the output directory.

    Attributes
    ----------
    genes : list of str
    classes : array
    library_genes : list of str or None
        The genes that are summed for the library size, if `transform` is "log-cpm".
    background_genes : list of str
        Genes outside the panel, which make the scale check more sensitive if a cohort has them.
    numbering : [int, int] or None
        The first name and the gene count, if the training genes were named by consecutive integers.
    """

    genes: list[str]
    classes: Array
    transform: str
    library_genes: list[str] | None
    scaling_kind: str
    scaling: PanelScaling
    scale: ReferenceDistribution
    background_genes: list[str]
    background: ReferenceDistribution | None
    numbering: list[int] | None
    model: PairwiseClassifier | FittedEstimator | None

    @classmethod
    def fit(cls, data: SelectionData, gene_indices: Array, settings: Settings) -> Self:
        """Fits the genes in the ascending `gene_indices` on all samples."""
        labels, class_names = data.outcome.values, data.outcome.class_names
        values, scaling_kind = data.read_transformed(gene_indices), settings.preprocessing.scaling
        scaling, scaled = PanelScaling.fit_transform(values, scaling_kind)
        seed = settings.validation.seed
        other_indices = np.setdiff1d(data.candidate_indices, gene_indices)
        other_indices = other_indices[:: -(-len(other_indices) // MAX_BACKGROUND_GENES) or 1]
        background = data.read_transformed(other_indices)
        is_complete = ~np.isnan(background).any(axis=1)
        uses_library_sizes = data.transform == "log-cpm"
        return cls(
            genes=data.get_gene_names(gene_indices),
            classes=class_names,
            transform=data.transform,
            library_genes=data.get_gene_names(data.candidate_indices)
            if uses_library_sizes
            else None,
            scaling_kind=scaling_kind,
            scaling=scaling,
            scale=ReferenceDistribution.fit(impute_missing(values, scaling.fill), labels),
            background_genes=data.get_gene_names(other_indices[is_complete]),
            background=ReferenceDistribution.fit(background[is_complete], labels)
            if is_complete.sum() >= MIN_LIBRARY_GENE_COUNT
            else None,
            numbering=_detect_numbering(data.dataset.genes),
            model=fit_classifier(scaled.T, labels, class_names, gene_indices, settings.model, seed),
        )

    @classmethod
    def load(cls, path: str | PathLike[str]) -> Self:
        """Loads `panel.json`, given its path or directory. A damaged file raises `InputError`."""
        from gpusel.selection.panel_schema import PanelFile

        document = read_json(path, "panel.json", PanelFile, FORMAT_VERSION)
        background, model = document["background"], document["model"]
        return cls(
            genes=document["genes"],
            classes=np.array(document["classes"]),
            transform=document["transform"],
            library_genes=document["library_genes"],
            scaling_kind=document["scaling_kind"],
            scaling=_parse_scaling(document["scaling"]),
            scale=ReferenceDistribution.from_dict(document["scale"]),
            background_genes=document["background_genes"],
            background=ReferenceDistribution.from_dict(background) if background else None,
            numbering=document["numbering"],
            model=_parse_model(model) if model else None,
        )

    def to_dict(self) -> dict[str, Any]:
        """The contents of `panel.json`. `model` is None for a scikit-learn classifier."""
        model = self.model
        return {
            "format_version": FORMAT_VERSION,
            "genes": self.genes,
            "classes": self.classes,
            "transform": self.transform,
            "library_genes": self.library_genes,
            "scaling_kind": self.scaling_kind,
            "scaling": _serialize_scaling(self.scaling),
            "scale": self.scale.to_dict(),
            "background_genes": self.background_genes,
            "background": self.background.to_dict() if self.background else None,
            "numbering": self.numbering,
            "model": _serialize_model(model) if isinstance(model, PairwiseClassifier) else None,
        }

    def predict(
        self, data: Any, *, rescale: bool = False, check_scale: bool = True
    ) -> "pd.DataFrame":
        """The columns `sample` and `predicted`, then a decision value for each pair of classes.

        Parameters
        ----------
        data : Dataset, DataFrame or array
            Raw values. Genes are matched by name.
        rescale : bool
            Fits each gene's scaling on these samples instead of the training samples. That suits a
            cohort from another platform, if it has similar class proportions.
        check_scale : bool
            Whether to reject a cohort whose scale differs from the training data's.
        """
        return self.classify(data, rescale=rescale, check_scale=check_scale).to_table()

    def classify(
        self, data: Any, *, rescale: bool = False, check_scale: bool = True
    ) -> Predictions:
        """As `predict`, but returns arrays."""
        if hasattr(data, "select_dtypes"):  # a DataFrame may have labels and other text columns
            required_genes = {*self.genes, *(self.library_genes or ())}
            text_columns = data.select_dtypes(exclude="number").columns
            data = data.drop(
                columns=[name for name in text_columns if str(name) not in required_genes]
            )
        dataset = convert_to_dataset(data)
        decisions, labels = self.compute_decisions(
            dataset, rescale=rescale, check_scale=check_scale
        )
        return Predictions(dataset, self.classes, decisions, labels)

    def compute_decisions(
        self, data: Dataset, *, rescale: bool = False, check_scale: bool = True
    ) -> tuple[Array, Array]:
        """Decision values (class pairs, samples), and each predicted label's index in `classes`."""
        if self.model is None:
            raise InputError(
                "The model in panel.json is null, because the file cannot store a scikit-learn "
                "classifier. Predict with the Result in Python, or with GeneSelector."
            )
        data = self._align_numbered_genes(data)
        library_sizes = self._compute_library_sizes(data)
        values = transform_values(self._extract_panel_values(data), self.transform, library_sizes)
        if rescale:
            if len(data.X) < MIN_SAMPLES_FOR_SPREAD:
                raise InputError(
                    f"`rescale` needs at least {MIN_SAMPLES_FOR_SPREAD} samples, got {len(data.X)}."
                )
            emit_notice(
                "Genes were scaled within the cohort, which assumes the training data's class "
                "proportions."
            )
            scaled = PanelScaling.fit_transform(values, self.scaling_kind)[1]
        else:
            if check_scale:
                self._check_scale(impute_missing(values, self.scaling.fill), data, library_sizes)
            scaled = self.scaling.transform(values)
        return self.model.classify_samples(scaled.T, self.classes)

    def _align_numbered_genes(self, data: Dataset) -> Dataset:
        """An array's genes are numbered from 1, and those of DataFrame(array) from 0."""
        numbering = self.numbering and _detect_numbering(data.genes)
        if not (self.numbering and numbering and numbering[1] == self.numbering[1]):
            return data
        renamed, (first_number, gene_count) = copy(data), self.numbering
        renamed.genes = _list_numbered_names(first_number, gene_count)
        return renamed

    def _compute_library_sizes(self, data: Dataset) -> Array:
        if self.library_genes is None:
            return np.ones(len(data.X))
        hint = " Counts per million need every gene of the training data."
        libraries = Libraries.measure(data, data.get_gene_indices(self.library_genes, hint))
        libraries.check_counts(data.samples)
        return libraries.sizes

    def _extract_panel_values(self, data: Dataset) -> Array:
        """Raw values of shape (genes, samples), in which NaN marks a missing value."""
        values: Array = data.X[:, data.get_gene_indices(self.genes)].T
        missing_mask = np.isnan(values)
        if empty_samples := _select_names(data.samples, missing_mask.all(axis=0)):
            raise InputError(
                "These samples have no value for any of the panel's genes: "
                f"{format_names(empty_samples)}."
            )
        empty_genes = _select_names(self.genes, missing_mask.all(axis=1))
        if empty_genes and len(data.X) >= MIN_SAMPLES_FOR_SPREAD:
            raise InputError(
                f"These genes of the panel are empty in every sample: {format_names(empty_genes)}."
            )
        if missing_count := int(missing_mask.sum()):
            emit_notice(
                f"Imputed {format_count(missing_count, 'missing value')} of the panel with the "
                "gene's median."
            )
        return values

    def _check_scale(self, panel_values: Array, data: Dataset, library_sizes: Array) -> None:
        comparisons = [(self.scale, panel_values)]
        if self.background and set(self.background_genes) <= set(data.genes):
            raw_values = data.X[:, data.get_gene_indices(self.background_genes)].T
            background_values = transform_values(raw_values, self.transform, library_sizes)
            medians = np.median(self.background.quantiles, axis=1)
            comparisons.append((self.background, impute_missing(background_values, medians)))
        for reference, values in comparisons:
            if mismatch := reference.describe_mismatch(values):
                raise InputError(
                    f"{data.source or 'The cohort'} is on a different scale from the panel: "
                    f"{mismatch}. Normalise it as the training data were, or pass `rescale=True` "
                    "to scale each gene within the cohort. To skip this check, pass "
                    "`check_scale=False` to predict."
                )
        masks = [reference.find_outlier_samples(values) for reference, values in comparisons]
        if outliers := _select_names(data.samples, np.any(masks, axis=0)):
            emit_notice(
                "The values lie outside the training samples' range in "
                f"{format_count(len(outliers), 'sample')}, whose predictions are unreliable: "
                f"{format_names(outliers)}."
            )


def build_prediction_table(
    sample_names: Sequence[str], classes: Array, predicted_labels: Array, decisions: Array
) -> "pd.DataFrame":
    """A decision value in the column "B vs A" is positive for B."""
    import pandas as pd

    pair_names = [
        f"{classes[second]} vs {classes[first]}" for first, second in list_class_pairs(len(classes))
    ]
    columns = {"sample": sample_names, "predicted": classes[predicted_labels]}
    return pd.DataFrame(columns | dict(zip(pair_names, decisions, strict=True)))


def _select_names(names: list[str], mask: Any) -> list[str]:
    return [names[index] for index in np.flatnonzero(mask)]


def _list_numbered_names(first_number: int, count: int) -> list[str]:
    return [str(number) for number in range(first_number, first_number + count)]


def _detect_numbering(genes: list[str]) -> list[int] | None:
    if genes[0] in ("0", "1") and genes == _list_numbered_names(int(genes[0]), len(genes)):
        return [int(genes[0]), len(genes)]
    return None


def _parse_optional_array(values: list[Any] | None) -> Array | None:
    return None if values is None else np.array(values, float)


def _parse_scaling(entry: dict[str, Any]) -> PanelScaling:
    return PanelScaling(
        fill=np.array(entry["fill"], float),
        centre=np.array(entry["centre"], float),
        spread=np.array(entry["spread"], float),
        knots=_parse_optional_array(entry["knots"]),
    )


def _serialize_scaling(scaling: PanelScaling) -> dict[str, Any]:
    return {
        "fill": scaling.fill,
        "centre": scaling.centre,
        "spread": scaling.spread,
        "knots": scaling.knots,
    }


def _parse_model(entry: dict[str, Any]) -> PairwiseClassifier:
    return PairwiseClassifier(
        kind=entry["kind"],
        weights=np.array(entry["weights"], float),
        bias=np.array(entry["bias"], float),
        basis=_parse_optional_array(entry["basis"]),
        offsets=_parse_optional_array(entry["offsets"]),
        gamma=entry["gamma"],
    )


def _serialize_model(model: PairwiseClassifier) -> dict[str, Any]:
    return {
        "kind": model.kind,
        "weights": model.weights,
        "bias": model.bias,
        "basis": model.basis,
        "offsets": model.offsets,
        "gamma": model.gamma,
    }

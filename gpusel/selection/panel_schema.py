"""The schema of `panel.json`, format 1."""

from typing import Annotated, Literal

from pydantic import AfterValidator, Field

from gpusel.config.settings import ScalingName
from gpusel.selection.scale_check import QUANTILE_LEVELS
from gpusel.selection.schema import (
    Count,
    FileSchema,
    Fraction,
    GeneNames,
    NonNegative,
    PositiveCount,
    Schema,
    Transform,
    check_field,
    check_length,
    check_shape,
    check_unique,
    count_class_pairs,
)


def _check_presence(value: object, is_expected: bool, field: str, context: str) -> None:
    expected = "a value" if is_expected else "null"
    check_field((value is not None) == is_expected, field, f"expected {expected} with {context}")


class ScalingSchema(Schema):
    fill: list[float]
    centre: list[float]
    spread: list[NonNegative]
    knots: list[list[float]] | None

    def check_consistency(self, kind: str, gene_count: int, sample_count: int) -> None:
        for key, values in ("fill", self.fill), ("centre", self.centre), ("spread", self.spread):
            check_length(values, gene_count, f"scaling.{key}", "entry of genes")
        _check_presence(
            self.knots, kind == "rank-normal", "scaling.knots", f"scaling_kind {kind!r}"
        )
        if self.knots is not None:
            units = "entry of genes", "sample in scale.samples"
            check_shape(self.knots, (gene_count, sample_count), "scaling.knots", units)
            for index, row in enumerate(self.knots):
                check_field(
                    row == sorted(row), f"scaling.knots[{index}]", "expected ascending values"
                )


class DistributionSchema(Schema):
    quantiles: list[list[float]]
    deviation: list[NonNegative]
    least_deviation: list[NonNegative]
    heights: Annotated[list[Fraction], Field(min_length=2, max_length=2)]
    samples: PositiveCount

    def check_consistency(self, field: str, gene_count: int, genes_field: str) -> None:
        unit, shape = f"entry of {genes_field}", (gene_count, len(QUANTILE_LEVELS))
        check_shape(self.quantiles, shape, f"{field}.quantiles", (unit, "quantile level"))
        check_length(self.deviation, gene_count, f"{field}.deviation", unit)
        check_length(self.least_deviation, gene_count, f"{field}.least_deviation", unit)


class ModelSchema(Schema):
    kind: Literal["linear", "rbf", "elm"]
    weights: list[list[float]]
    bias: list[float]
    basis: Annotated[list[list[float]], Field(min_length=1)] | None
    offsets: list[float] | None
    gamma: Annotated[float, Field(gt=0)] | None

    def check_consistency(self, gene_count: int, class_count: int) -> None:
        context = f"model.kind {self.kind!r}"
        _check_presence(self.basis, self.kind != "linear", "model.basis", context)
        _check_presence(self.offsets, self.kind == "elm", "model.offsets", context)
        _check_presence(self.gamma, self.kind == "rbf", "model.gamma", context)
        feature_count, feature_unit = gene_count, "entry of genes"
        if self.basis is not None:
            feature_count, feature_unit = len(self.basis), "row of model.basis"
            units = feature_unit, "entry of genes"
            check_shape(self.basis, (feature_count, gene_count), "model.basis", units)
        if self.offsets is not None:
            check_length(self.offsets, feature_count, "model.offsets", feature_unit)
        pair_count, units = count_class_pairs(class_count), ("pair of classes", feature_unit)
        check_shape(self.weights, (pair_count, feature_count), "model.weights", units)
        check_length(self.bias, pair_count, "model.bias", "pair of classes")


class PanelFile(FileSchema):
    genes: GeneNames
    classes: Annotated[
        list[str | bool | int | float], Field(min_length=2), AfterValidator(check_unique)
    ]
    transform: Transform
    library_genes: GeneNames | None
    scaling_kind: ScalingName
    scaling: ScalingSchema
    scale: DistributionSchema
    background_genes: Annotated[list[str], AfterValidator(check_unique)]
    background: DistributionSchema | None
    numbering: Annotated[list[Count], Field(min_length=2, max_length=2)] | None
    model: ModelSchema | None

    def check_consistency(self) -> None:
        gene_count = len(self.genes)
        text_flags = {isinstance(label, str) for label in self.classes}
        check_field(len(text_flags) == 1, "classes", "expected only text or only numbers")
        context = f"transform {self.transform!r}"
        _check_presence(self.library_genes, self.transform == "log-cpm", "library_genes", context)
        self.scaling.check_consistency(self.scaling_kind, gene_count, self.scale.samples)
        self.scale.check_consistency("scale", gene_count, "genes")
        if self.background:
            background_count = len(self.background_genes)
            self.background.check_consistency("background", background_count, "background_genes")
        if self.numbering:
            is_valid = self.numbering[0] <= 1 and self.numbering[1] >= gene_count
            reason = f"expected [0 or 1, the training data's gene count], got {self.numbering}"
            check_field(is_valid, "numbering", reason)
        if self.model:
            self.model.check_consistency(gene_count, len(self.classes))

"""The schema of `result.json`, format 1."""

from collections import Counter
from collections.abc import Collection, Sized
from typing import Annotated, Literal, TypeAlias

from pydantic import AfterValidator, Field

from gpusel.errors import format_names
from gpusel.results.settings_schema import SettingsSchema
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
    check_indices,
    check_length,
    check_shape,
    check_unique,
    count_class_pairs,
)

Interval: TypeAlias = Annotated[list[Fraction], Field(min_length=2, max_length=2)]


def _check_keys(actual: Collection[str], expected: Collection[str], field: str, noun: str) -> None:
    reason = f"expected the {noun} {format_names(expected)}, got {format_names(actual) or 'none'}"
    check_field(set(actual) == set(expected), field, reason)


class SearchScoresSchema(Schema):
    accuracy: Fraction
    balanced_accuracy: Fraction
    mcc: float
    auc: Fraction
    margin_loss: float


class ScoredPanelSchema(Schema):
    genes: GeneNames
    score: float


class DetailsSchema(Schema):
    """Each method writes only its own keys."""

    votes: dict[str, NonNegative] = Field(default_factory=dict)
    theta: float = 0.0
    second_pool: dict[str, float] = Field(default_factory=dict)
    third_pool: list[str] = Field(default_factory=list)
    best_panels: list[ScoredPanelSchema] = Field(default_factory=list)


class SearchSchema(Schema):
    genes: GeneNames
    search_scores: SearchScoresSchema
    fitness: float
    subsets_scored: Count
    details: DetailsSchema
    history: list[Annotated[list[float], Field(min_length=2, max_length=2)]]


class HeldOutScoresSchema(Schema):
    balanced_accuracy: Fraction
    interval: Interval
    accuracy: Fraction


class SizeScoresSchema(HeldOutScoresSchema):
    genes: PositiveCount


class BaselinesSchema(Schema):
    majority: HeldOutScoresSchema
    f_test: HeldOutScoresSchema
    all_genes: HeldOutScoresSchema


class SplitSchema(Schema):
    repeat: PositiveCount
    fold: PositiveCount
    genes: GeneNames
    held_out: Annotated[list[Count], AfterValidator(check_unique)]
    predicted: list[Count]
    decisions: list[list[float]]

    def check_consistency(self, field: str, sample_count: int, class_count: int) -> None:
        check_indices(self.held_out, sample_count, f"{field}.held_out", "sample")
        check_indices(self.predicted, class_count, f"{field}.predicted", "class")
        check_length(self.predicted, len(self.held_out), f"{field}.predicted", "entry of held_out")
        shape = count_class_pairs(class_count), len(self.held_out)
        units = "pair of classes", "entry of held_out"
        check_shape(self.decisions, shape, f"{field}.decisions", units)


class ClassificationSchema(Schema):
    """The keys that `estimate` and `test` share."""

    accuracy: Fraction
    recall: dict[str, Fraction]
    confusion: list[list[Count]]
    auc: Fraction | None

    def check_classes(self, field: str, classes: list[str]) -> None:
        shape = len(classes), len(classes)
        check_shape(self.confusion, shape, f"{field}.confusion", ("class", "class"))
        observed = [name for name, row in zip(classes, self.confusion, strict=True) if any(row)]
        _check_keys(self.recall, observed, f"{field}.recall", "classes")


class EstimateSchema(ClassificationSchema):
    balanced_accuracy: Fraction
    interval: Interval
    chance: Fraction
    folds: PositiveCount
    repeats: PositiveCount
    baselines: BaselinesSchema
    by_size: Annotated[list[SizeScoresSchema], Field(min_length=1)]
    by_variant: list[HeldOutScoresSchema]
    stability: float
    gene_frequency: Annotated[dict[str, Fraction], Field(min_length=1)]
    splits: Annotated[list[SplitSchema], Field(min_length=1)]

    def check_consistency(self, classes: list[str], sample_count: int, variant_count: int) -> None:
        self.check_classes("estimate", classes)
        check_length(self.by_variant, variant_count, "estimate.by_variant", "entry of curve")
        for index, split in enumerate(self.splits):
            split.check_consistency(f"estimate.splits[{index}]", sample_count, len(classes))
        expected_count = sum(map(sum, self.confusion))
        held_out_count = sum(len(split.held_out) for split in self.splits)
        reason = f"expected {expected_count:,} predictions, as in estimate.confusion"
        check_field(
            held_out_count == expected_count, "estimate.splits", f"{reason}, got {held_out_count:,}"
        )


class ExternalCohortSchema(ClassificationSchema):
    samples: PositiveCount
    balanced_accuracy: Fraction | None
    recall_intervals: dict[str, Interval]
    rescaled: bool | int  # `rescale` is stored as it was passed

    def check_consistency(self, classes: list[str]) -> None:
        self.check_classes("test", classes)
        _check_keys(self.recall_intervals, self.recall, "test.recall_intervals", "classes")


class DataSchema(Schema):
    source: str | None
    sha256: str | None
    content_sha256: str
    samples: PositiveCount
    genes: PositiveCount
    classes: Annotated[dict[str, PositiveCount], Field(min_length=2)]
    groups: PositiveCount | None
    labels: str | None
    grouping: str | None
    transform: Transform
    genes_searched: PositiveCount
    folds_used: PositiveCount


class SamplesSchema(Schema):
    names: list[str]
    classes: list[Count]
    values: Annotated[dict[str, list[float]], Field(min_length=1)]

    def check_consistency(self, data: DataSchema) -> None:
        columns: dict[str, Sized] = {"names": self.names, "classes": self.classes}
        columns |= {f"values.{gene}": values for gene, values in self.values.items()}
        for key, column in columns.items():
            check_length(column, data.samples, f"samples.{key}", "sample in data.samples")
        counts, expected = Counter(self.classes), list(data.classes.values())
        reason = f"expected sizes that sum to data.samples ({data.samples:,}), got {expected}"
        check_field(sum(expected) == data.samples, "data.classes", reason)
        check_indices(self.classes, len(expected), "samples.classes", "class")
        actual = [counts[label] for label in range(len(expected))]
        reason = f"expected the class sizes {expected} of data.classes, got {actual}"
        check_field(actual == expected, "samples.classes", reason)


class DeviceSchema(Schema):
    name: Literal["cpu", "cuda"]
    description: str


class VersionsSchema(Schema):
    gpusel: str
    python: str
    numpy: str
    numba: str
    sklearn: str
    cupy: str = ""


class TimingsSchema(Schema):
    seconds: NonNegative


class RunScoresSchema(Schema):
    best: Fraction
    mean: Fraction
    deviation: NonNegative | None
    mean_genes: NonNegative


class FrontPointSchema(Schema):
    genes: GeneNames
    search_score: Fraction


class CurvePointSchema(RunScoresSchema):
    """`runs` is omitted from a curve of one point, whose runs are the top-level ones."""

    n_genes: PositiveCount | None
    theta: Fraction | None
    held_out: HeldOutScoresSchema | None
    runs: list[SearchSchema] = Field(default_factory=list)


class ResultFile(FileSchema):
    verdict: str
    genes: GeneNames
    better_than_chance: bool | None
    p_value: Fraction | None
    search_score: Fraction
    estimate: EstimateSchema | None
    test: ExternalCohortSchema | None
    substitutes: dict[str, dict[str, float]]
    settings: SettingsSchema
    data: DataSchema
    device: DeviceSchema
    versions: VersionsSchema
    timings: TimingsSchema
    notices: list[str]
    samples: SamplesSchema
    descriptions: dict[str, str | float]
    pool: dict[str, float] | None
    permutation_scores: list[Fraction]
    run_scores: RunScoresSchema
    front: list[FrontPointSchema]
    gene_frequency: dict[str, Fraction]
    runs: Annotated[list[SearchSchema], Field(min_length=1)]
    curve: Annotated[list[CurvePointSchema], Field(min_length=1)]

    def check_consistency(self) -> None:
        classes, settings = list(self.data.classes), self.settings
        self.samples.check_consistency(self.data)
        _check_keys(self.substitutes, self.genes, "substitutes", "genes")
        reason = f"expected null if and only if settings.outer_folds ({settings.outer_folds}) is 0"
        check_field((self.estimate is None) == (settings.outer_folds == 0), "estimate", reason)
        unit = "permutation in settings.permutations"
        check_length(self.permutation_scores, settings.permutations, "permutation_scores", unit)
        if self.estimate:
            self.estimate.check_consistency(classes, self.data.samples, len(self.curve))
        if self.test:
            self.test.check_consistency(classes)
        for index, point in enumerate(self.curve):
            if len(self.curve) > 1 or "runs" in point.model_fields_set:
                check_length(point.runs, len(self.runs), f"curve[{index}].runs", "entry of runs")

"""Every setting, declared once for the command, the Python functions and `result.json`.

This module imports no numerical library, so that `gpusel --help` starts quickly.
"""

from dataclasses import dataclass, fields
from numbers import Real
from typing import (
    Any,
    Literal,
    Protocol,
    Self,
    TypeAlias,
    TypeVar,
    get_type_hints,
    runtime_checkable,
)

from gpusel.config.groups import SettingsGroup, declare_setting
from gpusel.errors import InputError, emit_notice, format_names

T = TypeVar("T")

MethodName: TypeAlias = Literal["consensus", "gpso", "ga", "sc-ipso", "bpso", "exhaustive"]
MetricName: TypeAlias = Literal["accuracy", "balanced_accuracy", "auc", "margin_loss"]
ScalingName: TypeAlias = Literal["z-score", "rank-normal", "range"]
FilterName: TypeAlias = Literal["f-test", "iic"]

BINARY_METHODS = ("gpso", "ga", "bpso")
POPULATION_METHODS = ("consensus", *BINARY_METHODS, "sc-ipso")
MUTATING_METHODS = ("consensus", "gpso", "ga")
GEOMETRIC_METHODS = ("consensus", "gpso")

DEFAULT_OVERRIDES: dict[str, dict[str, Any]] = {
    "consensus": {
        "scaling": "rank-normal",
        "C": 0.1,
        "class_weight": "balanced",
        "folds": 5,
        "metric": "margin_loss",
        "particles": 20,
        "generations": 30,
        "mutation": "add-drop-swap",
        "mutation_rate": 0.5,
    },
    "sc-ipso": {
        "classifier": "elm",
        "particles": 60,
        "generations": 20,
        "pool": 200,
        "filter": "iic",
        "acceleration": 1.49445,
    },
    "elm": {"folds": 5, "scaling": "range"},
}
"""The defaults that a method or classifier overrides, by its name."""


@runtime_checkable
class Estimator(Protocol):
    """A scikit-learn classifier."""

    def get_params(self) -> dict[str, Any]: ...
    def fit(self, X: Any, y: Any) -> Any: ...
    def predict(self, X: Any) -> Any: ...


def _is_positive(value: object) -> bool:
    return isinstance(value, Real) and 1e-12 <= float(value) <= 1e12


@dataclass(frozen=True, kw_only=True)
class ModelSettings(SettingsGroup):
    """Classifier"""

    classifier: Literal["svm", "elm"] | Estimator = declare_setting(
        "svm", "The classifier: a support vector machine or an extreme learning machine."
    )
    kernel: Literal["linear", "rbf"] = declare_setting(
        "linear", "The SVM's kernel.", used_by=("svm",)
    )
    C: float = declare_setting(
        1.0,
        "The SVM's penalty on margin violations.",
        minimum=1e-12,
        maximum=1e12,
        used_by=("svm",),
    )
    gamma: float | str = declare_setting(
        "scale", "The RBF kernel's gamma: a number, or 'scale'.", used_by=("svm",)
    )
    hidden: int | None = declare_setting(
        None,
        "The ELM's hidden units. The default is 20, or half the training samples if fewer.",
        minimum=1,
        maximum=1000,
        used_by=("elm",),
    )
    class_weight: dict[Any, float] | str | None = declare_setting(
        None,
        "'balanced' weights each class by the inverse of its size; or 'none'.",
        used_by=("svm", "elm"),
    )

    @property
    def kind(self) -> str:
        return self.classifier if isinstance(self.classifier, str) else "estimator"

    def __post_init__(self) -> None:
        super().__post_init__()
        classifier: Any = self.classifier
        if classifier not in ("svm", "elm") and (
            isinstance(classifier, type) or not isinstance(classifier, Estimator)
        ):
            raise InputError(
                "`classifier` must be 'svm', 'elm' or, from Python, an instance of a scikit-learn "
                f"classifier, got {classifier!r}."
            )
        if self.gamma != "scale":
            if not _is_positive(self.gamma):
                raise InputError(
                    f"`gamma` must be 'scale' or a positive number, got {self.gamma!r}."
                )
            self._set_field("gamma", float(self.gamma))
        weights = self.class_weight
        if isinstance(weights, dict) and all(map(_is_positive, weights.values())):
            self._set_field("class_weight", {name: float(value) for name, value in weights.items()})
        elif weights not in (None, "none", "balanced"):
            raise InputError(
                "`class_weight` must be 'balanced', 'none' or, from Python, a dict of each class's "
                f"positive weight, got {weights!r}."
            )


@dataclass(frozen=True, kw_only=True)
class CrossValidationSettings(SettingsGroup):
    """Cross-validation"""

    folds: int = declare_setting(
        10, "Folds of the cross-validation that scores a subset.", minimum=2
    )
    seed: int = declare_setting(
        0, "Seeds the folds and every other random draw.", minimum=0, maximum=2**32 - 1
    )


@dataclass(frozen=True, kw_only=True)
class ComputeSettings(SettingsGroup):
    """Hardware"""

    device: Literal["auto", "cpu", "cuda"] = declare_setting(
        "auto", "'auto' uses a GPU if the estimated CPU time exceeds the GPU's start-up time."
    )
    engine: Literal["native", "library"] = declare_setting(
        "native", "'library' fits with scikit-learn and NumPy, or cuML and CuPy. It is far slower."
    )
    jobs: int = declare_setting(
        -1, "CPU threads: -1 is all cores, and -2 all but one.", maximum=4096
    )
    max_memory: float | None = declare_setting(
        None, "The host memory limit in GiB. The default is the available memory.", minimum=0.1
    )
    worker_timeout: float | None = declare_setting(
        None,
        "Seconds to wait while a Dask cluster has no workers. The default is a day for the first "
        "worker, and 10 minutes after the last one leaves.",
        minimum=0,
        maximum=10**9,
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.jobs == 0:
            raise InputError("`jobs` cannot be 0. Pass a number of threads, or -1 for all cores.")


@dataclass(frozen=True, kw_only=True)
class SearchSettings(SettingsGroup):
    """Search"""

    method: MethodName = declare_setting(
        "consensus", "consensus is designed for held-out accuracy. The others follow their papers."
    )
    runs: int = declare_setting(
        1,
        "Independent searches; the best panel is kept.",
        minimum=1,
        maximum=100_000,
        used_by=POPULATION_METHODS,
    )
    metric: MetricName = declare_setting("accuracy", "The metric that the search optimises.")


@dataclass(frozen=True, kw_only=True)
class StudySettings(SettingsGroup):
    """Held-out estimate"""

    outer_folds: int = declare_setting(
        5,
        "Outer folds of nested cross-validation. 0 runs only the search.",
        minimum=0,
        maximum=1000,
    )
    outer_repeats: int = declare_setting(
        4, "Repeats of the outer cross-validation.", minimum=1, maximum=1000
    )
    permutations: int = declare_setting(
        0, "Label permutations, for the p-value of the estimate.", minimum=0, maximum=1_000_000
    )

    @property
    def training_set_count(self) -> int:
        """The number of training sets: all samples, and each outer fold of each permutation."""
        return 1 + self.outer_folds * self.outer_repeats * (1 + self.permutations)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.outer_folds == 1:
            raise InputError(
                "`outer_folds` must be at least 2, or 0 to run only the search, got 1."
            )
        if self.permutations and not self.outer_folds:
            raise InputError(
                "`permutations` tests the held-out estimate, so `outer_folds` cannot be 0."
            )


@dataclass(frozen=True, kw_only=True)
class PreprocessingSettings(SettingsGroup):
    """Preprocessing"""

    transform: Literal["auto", "none", "log", "log-cpm"] = declare_setting(
        "auto", "'auto' is log-cpm for RNA-seq counts, and otherwise none."
    )
    scaling: ScalingName = declare_setting(
        "z-score", "The per-gene scaling. 'range' maps to [-1, 1]."
    )


@dataclass(frozen=True, kw_only=True)
class PanelSettings(SettingsGroup):
    """Panel"""

    n_genes: int | None = declare_setting(None, "The exact panel size.", minimum=1)
    max_genes: int | None = declare_setting(
        None,
        "The maximum panel size. For consensus it is 10 unless a size is set.",
        minimum=1,
    )
    sizes: tuple[int, ...] = declare_setting(
        (), "Search at each of these panel sizes, as 2-10 or 3,5,8.", minimum=1
    )
    include: tuple[str, ...] = declare_setting((), "Genes that every panel must contain, as A,B,C.")
    exclude: tuple[str, ...] = declare_setting((), "Genes that no panel may contain, as A,B,C.")
    pool: int | None = declare_setting(
        None, "Search only this many genes, the top-ranked by --filter.", minimum=1
    )
    filter: FilterName = declare_setting("f-test", "The statistic that ranks the genes for --pool.")

    def __post_init__(self) -> None:
        super().__post_init__()
        if sum(map(bool, (self.n_genes, self.max_genes, self.sizes))) > 1:
            raise InputError("Pass only one of `n_genes`, `max_genes` and `sizes`.")
        if conflicting_genes := [gene for gene in self.include if gene in self.exclude]:
            raise InputError(
                f"Both `include` and `exclude` name {format_names(conflicting_genes)}."
            )
        limits = {
            "n_genes": self.n_genes,
            "max_genes": self.max_genes,
            "sizes": min(self.sizes, default=None),
            "pool": self.pool,
        }
        for name, limit in limits.items():
            if limit and len(self.include) > limit:
                raise InputError(
                    f"`include` names {len(self.include)} genes, but `{name}` allows {limit}."
                )


@dataclass(frozen=True, kw_only=True)
class SwarmSettings(SettingsGroup):
    """Swarm"""

    particles: int = declare_setting(
        40,
        "The swarm size, or the GA's population size.",
        minimum=1,
        maximum=10_000,
        used_by=POPULATION_METHODS,
    )
    generations: int = declare_setting(
        100, "Iterations of the search.", minimum=1, maximum=1_000_000, used_by=POPULATION_METHODS
    )
    size_weight: float = declare_setting(
        0.25,
        "The weight of the panel size in the fitness. The score's is 1 minus this.",
        minimum=0,
        maximum=0.99,
        used_by=BINARY_METHODS,
    )
    start_genes: int = declare_setting(
        4, "N: particles start with N, 2N, 3N or half the genes.", minimum=1, used_by=("gpso", "ga")
    )
    mutation: Literal["flip", "add-drop-swap"] = declare_setting(
        "flip",
        "'flip' changes any one bit, so it nearly always adds a gene.",
        used_by=MUTATING_METHODS,
    )
    mutation_rate: float = declare_setting(
        0.1,
        "The probability that a particle mutates.",
        minimum=0,
        maximum=1,
        used_by=MUTATING_METHODS,
    )
    neighbourhood: int = declare_setting(
        20, "Particles in a ring neighbourhood.", minimum=1, used_by=GEOMETRIC_METHODS
    )
    inertia: float = declare_setting(
        0.33,
        "The fraction of bits from the particle's current position.",
        minimum=0,
        maximum=1,
        used_by=GEOMETRIC_METHODS,
    )
    social: float = declare_setting(
        0.33,
        "The fraction of bits from the neighbourhood best. The rest are from the personal best.",
        minimum=0,
        maximum=1,
        used_by=GEOMETRIC_METHODS,
    )
    crossover_rate: float = declare_setting(
        0.9,
        "The crossover probability for a pair of parents.",
        minimum=0,
        maximum=1,
        used_by=("ga",),
    )
    tournament: int = declare_setting(
        2, "The tournament size in parent selection.", minimum=1, maximum=100, used_by=("ga",)
    )
    elites: int = declare_setting(
        1, "The number of best individuals that survive unchanged.", minimum=0, used_by=("ga",)
    )
    acceleration: float = declare_setting(
        2.0,
        "The cognitive and social coefficients, c1 and c2.",
        minimum=0,
        maximum=16,
        used_by=("bpso", "sc-ipso"),
    )
    max_velocity: float = declare_setting(
        6.0, "The limit on a bit's velocity, in log odds.", minimum=0, maximum=16, used_by=("bpso",)
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.inertia + self.social > 1 + 1e-9:
            raise InputError(
                "`inertia` + `social` must be at most 1, "
                f"got `inertia={self.inertia:g}` and `social={self.social:g}`."
            )
        if self.elites > self.particles:
            raise InputError(
                "`elites` must be at most `particles`, "
                f"got `elites={self.elites}` and `particles={self.particles}`."
            )


@dataclass(frozen=True, kw_only=True)
class ConsensusSettings(SettingsGroup):
    """Consensus"""

    resamples: int = declare_setting(
        200,
        "Half-size subsamples for forward selection, which vote for genes.",
        minimum=1,
        maximum=10_000,
        used_by=("consensus",),
    )


def _declare_sc_ipso_setting(default: T, help_text: str, minimum: float, maximum: float) -> T:
    return declare_setting(
        default, help_text, minimum=minimum, maximum=maximum, used_by=("sc-ipso",)
    )


@dataclass(frozen=True, kw_only=True)
class ScIpsoSettings(SettingsGroup):
    """SC-IPSO"""

    subsets: int = _declare_sc_ipso_setting(
        2000, "Random subsets that score the pool's genes.", 1, 1_000_000
    )
    theta_quantile: float = _declare_sc_ipso_setting(
        0.9, "Subsets below this score quantile are dropped.", 0, 1
    )
    theta: tuple[float, ...] = _declare_sc_ipso_setting(
        (), "A score threshold instead. Several, as 0.8,0.9 or 0.7-0.9:0.05, give a curve.", 0, 1
    )
    final_pool: int = _declare_sc_ipso_setting(
        40, "The number of top-scoring genes that the swarm searches.", 1, 10**6
    )
    first_inertia: float = _declare_sc_ipso_setting(0.9, "The initial inertia weight.", 0, 2)
    last_inertia: float = _declare_sc_ipso_setting(0.4, "The final inertia weight.", 0, 2)
    temperature: float = _declare_sc_ipso_setting(
        1.0,
        "The initial Metropolis temperature, in misclassified samples. It decays to 1%.",
        0,
        1e6,
    )
    patience: int = _declare_sc_ipso_setting(
        3, "Generations without improvement before half the particles restart.", 1, 10**6
    )


@dataclass(frozen=True, kw_only=True)
class ExhaustiveSettings(SettingsGroup):
    """Exhaustive search"""

    top: int = declare_setting(
        10, "The number of best panels to list.", minimum=1, maximum=10_000, used_by=("exhaustive",)
    )
    max_subsets: int = declare_setting(
        10**9,
        "The maximum number of panels to enumerate.",
        minimum=1,
        maximum=10**15,
        used_by=("exhaustive",),
    )


@dataclass(frozen=True, kw_only=True)
class Settings:
    """Every setting of a run. Names are unique across the groups, so options are a flat dict."""

    search: SearchSettings = SearchSettings()
    study: StudySettings = StudySettings()
    panel: PanelSettings = PanelSettings()
    preprocessing: PreprocessingSettings = PreprocessingSettings()
    swarm: SwarmSettings = SwarmSettings()
    consensus: ConsensusSettings = ConsensusSettings()
    sc_ipso: ScIpsoSettings = ScIpsoSettings()
    exhaustive: ExhaustiveSettings = ExhaustiveSettings()
    model: ModelSettings = ModelSettings()
    validation: CrossValidationSettings = CrossValidationSettings()
    compute: ComputeSettings = ComputeSettings()

    @classmethod
    def from_options(cls, **options: Any) -> Self:
        """None selects the default of a setting that some method or classifier overrides."""
        options = _apply_default_overrides(options)
        if isinstance(options.get("classifier"), Estimator):
            options["engine"] = "library"
        groups: dict[str, Any] = {}
        for group_name, group in GROUP_TYPES.items():
            names = [setting.name for setting in fields(group) if setting.name in options]
            groups[group_name] = group(**{name: options.pop(name) for name in names})
        if options:
            raise InputError(
                f"Unknown setting {format_names(options)}. "
                f"The settings are: {', '.join(SETTING_FIELDS)}."
            )
        return cls(**groups)

    def to_options(self) -> dict[str, Any]:
        """The inverse of `from_options`."""
        return {
            setting.name: getattr(getattr(self, group_name), setting.name)
            for group_name, group in GROUP_TYPES.items()
            for setting in fields(group)
        }

    def to_json_dict(self) -> dict[str, Any]:
        """The options in JSON types, as `settings` in `result.json`."""
        options = {
            name: list(value) if isinstance(value, tuple) else value
            for name, value in self.to_options().items()
            if not (name == "worker_timeout" and value is None)  # an optional key in format 1
        }
        if isinstance(weights := options["class_weight"], dict):
            options["class_weight"] = {str(name): weight for name, weight in weights.items()}
        return options | {"classifier": " ".join(str(options["classifier"]).split())}

    def report_unused_settings(self) -> None:
        """Emits a notice for each non-default setting that the method and classifier ignore."""
        if self.panel.filter != PanelSettings.filter and not self.panel.pool:
            emit_notice("`filter` has no effect without `pool`.")
        overrides = DEFAULT_OVERRIDES.get(self.search.method, {})
        for name, value in self.to_options().items():
            setting = SETTING_FIELDS[name]
            is_used = _is_used(name, self.search.method, self.model.kind)
            if not is_used and value != overrides.get(name, setting.default):
                used_by = ", ".join(setting.metadata["used_by"])
                emit_notice(f"`{name}` has no effect here: it is for {used_by}.")


GROUP_TYPES: dict[str, type[SettingsGroup]] = get_type_hints(Settings)
SETTING_FIELDS = {
    setting.name: setting for group in GROUP_TYPES.values() for setting in fields(group)
}
SCORING_GROUPS = (PreprocessingSettings, ModelSettings, CrossValidationSettings, ComputeSettings)
"""The groups that apply to cross-validating a given panel."""


def get_default_overrides(name: str) -> dict[str, Any]:
    """The default of the setting `name` for each method or classifier that overrides it."""
    return {
        component: defaults[name]
        for component, defaults in DEFAULT_OVERRIDES.items()
        if name in defaults
    }


def select_used_options(options: dict[str, Any]) -> dict[str, Any]:
    """The stored options that their method and classifier use."""
    method, classifier = options["method"], options["classifier"]
    return {name: value for name, value in options.items() if _is_used(name, method, classifier)}


def _is_used(name: str, method: str, classifier: str) -> bool:
    """True for an unknown name, which a later release may have stored."""
    used_by = SETTING_FIELDS[name].metadata["used_by"] if name in SETTING_FIELDS else ()
    return not used_by or method in used_by or classifier in used_by


def _apply_default_overrides(options: dict[str, Any]) -> dict[str, Any]:
    """Explicit options take precedence, then the classifier's defaults, then the method's."""
    explicit_options = {
        name: value
        for name, value in options.items()
        if value is not None or not get_default_overrides(name)
    }
    method = str(explicit_options.get("method", SearchSettings.method))
    method_defaults = DEFAULT_OVERRIDES.get(method, {})
    classifier = str((method_defaults | explicit_options).get("classifier"))
    return method_defaults | DEFAULT_OVERRIDES.get(classifier, {}) | explicit_options

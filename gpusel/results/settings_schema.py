"""The schema of `settings` in `result.json`, format 1.

It checks types, not ranges, so that tightening an option's range cannot reject a stored run. An
option that a later release adds needs a default here.
"""

from typing import Literal

from gpusel.config.settings import FilterName, MethodName, MetricName, ScalingName
from gpusel.selection.schema import Schema, Transform


class SettingsSchema(Schema):
    method: MethodName
    runs: int
    metric: MetricName
    outer_folds: int
    outer_repeats: int
    permutations: int
    n_genes: int | None
    max_genes: int | None
    sizes: list[int]
    include: list[str]
    exclude: list[str]
    pool: int | None
    filter: FilterName
    transform: Literal["auto", Transform]
    scaling: ScalingName
    particles: int
    generations: int
    size_weight: float
    start_genes: int
    mutation: str
    mutation_rate: float
    neighbourhood: int
    inertia: float
    social: float
    crossover_rate: float
    tournament: int
    elites: int
    acceleration: float
    max_velocity: float
    resamples: int
    subsets: int
    theta_quantile: float
    theta: list[float]
    final_pool: int
    first_inertia: float
    last_inertia: float
    temperature: float
    patience: int
    top: int
    max_subsets: int
    classifier: str
    kernel: Literal["linear", "rbf"]
    C: float
    gamma: float | Literal["scale"]
    hidden: int | None
    class_weight: dict[str, float] | Literal["balanced", "none"] | None
    folds: int
    seed: int
    device: str
    engine: str
    jobs: int
    max_memory: float | None
    worker_timeout: float | None = None

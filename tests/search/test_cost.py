import numpy as np
import pytest

from gpusel.config.settings import Settings, StudySettings
from gpusel.search.cost import (
    estimate_evaluation_seconds,
    estimate_search_seconds,
    estimate_study_seconds,
)
from gpusel.selection.search_grid import SearchGrid


def estimate_training_seconds(**options):
    """The searches on one training set with the shape of the colon data."""
    settings = Settings.from_options(**options)
    shapes = SearchGrid(settings, 2000).count_shapes(
        gene_count=settings.panel.pool or 2000,
        sample_count=62,
        class_count=2,
        fold_count=settings.validation.folds,
    )
    return sum(count * estimate_search_seconds(shape, settings) for shape, count in shapes.items())


def is_within_factor_of_two(estimate, measurement):
    return abs(np.log2(estimate / measurement)) < 1.1


# The measurements in this file are those of docs/performance.md.
@pytest.mark.parametrize(
    ("sample_count", "class_count", "fold_count", "subset_size", "options", "microseconds"),
    [
        (62, 2, 10, 4, {}, 9),
        (62, 2, 10, 30, {}, 91),
        (62, 2, 10, 1000, {}, 258),
        (181, 2, 10, 12, {}, 91),
        (181, 2, 10, 6266, {}, 1763),
        (83, 4, 10, 12, {}, 121),
        (2000, 2, 10, 4, {}, 510),
        (2000, 2, 10, 1000, {}, 53_215),
        (100, 10, 10, 7, {}, 360),
        (100, 2, 10, 7, {"kernel": "rbf"}, 130),
        (2000, 2, 10, 7, {"kernel": "rbf"}, 36_000),
        (62, 2, 5, 1, {"classifier": "elm"}, 54.3),
        (62, 2, 5, 7, {"classifier": "elm"}, 3.2),
        (2000, 2, 10, 7, {"classifier": "elm"}, 97),
        (62, 2, 5, 7, {"classifier": "elm", "engine": "library"}, 272),
        (62, 2, 10, 4, {"engine": "library"}, 15_400),
    ],
)
def test_evaluation_estimate_matches_measurements(
    sample_count, class_count, fold_count, subset_size, options, microseconds
):
    settings = Settings.from_options(method="gpso", **options)
    seconds = estimate_evaluation_seconds(
        sample_count, class_count, fold_count, subset_size, settings
    )
    assert is_within_factor_of_two(seconds, microseconds * 1e-6)


@pytest.mark.parametrize(
    ("options", "seconds"),
    [
        ({"method": "gpso", "runs": 100}, 10.93),
        ({"method": "ga"}, 0.0834),
        ({"method": "sc-ipso", "runs": 500, "n_genes": 3}, 2 * 2.67),
        ({"method": "exhaustive", "n_genes": 2, "outer_folds": 0}, 1_999_000 / 140_526),
    ],
)
def test_search_estimate_matches_measurements(options, seconds):
    assert is_within_factor_of_two(estimate_training_seconds(**options), seconds)


def test_estimate_sums_over_runs_and_sizes():
    single_estimates = [estimate_training_seconds(method="gpso", n_genes=size) for size in (2, 30)]
    total_estimate = estimate_training_seconds(method="gpso", sizes=(2, 30), runs=3)
    assert total_estimate == pytest.approx(3 * sum(single_estimates))
    assert single_estimates[1] > 5 * single_estimates[0]


def test_study_estimate_counts_outer_folds_and_permutations():
    assert estimate_study_seconds(2, StudySettings(outer_folds=0)) == 2
    assert estimate_study_seconds(2, StudySettings()) == pytest.approx(2 + 20 * 1.6)
    assert estimate_study_seconds(2, StudySettings(permutations=9)) == pytest.approx(2 + 200 * 1.6)

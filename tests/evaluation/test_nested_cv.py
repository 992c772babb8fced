import numpy as np
import pandas as pd
import pytest
from sklearn.feature_selection import SelectKBest
from sklearn.metrics import balanced_accuracy_score, confusion_matrix, roc_auc_score
from sklearn.model_selection import RepeatedStratifiedKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

import gpusel
from gpusel import Dataset, InputError, Notice
from gpusel.search import ALGORITHMS
from tests.helpers.studies import SHORT_SEARCH, TOP_THREE_GENES
from tests.helpers.synthetic import make_classification, make_counts

pytestmark = pytest.mark.filterwarnings("ignore::gpusel.Notice")


@pytest.mark.parametrize("method", ALGORITHMS)
@pytest.mark.parametrize("data_kind", ["continuous", "counts"])
def test_a_folds_model_depends_only_on_its_training_samples(method, data_kind):
    X, y = make_classification(gene_count=60, signal=0.4)
    if data_kind == "counts":
        X = make_counts(np.where(y, 3, 1), y, 2, gene_count=60).astype(float)
    X[::7, 5:9] = np.nan
    options = SHORT_SEARCH | {"method": method, "n_genes": 3, "pool": 20}
    split = gpusel.run(X, y, **options).estimate["splits"][0]
    _, *perturbed_rows = held_out = split["held_out"]
    perturbed = X.copy()
    perturbed[perturbed_rows] = 1e3 * np.random.default_rng(0).random((len(perturbed_rows), 60))
    perturbed_split = gpusel.run(perturbed, y, **options).estimate["splits"][0]
    assert (perturbed_split["held_out"], perturbed_split["genes"]) == (held_out, split["genes"])
    assert perturbed_split["decisions"][0][0] == pytest.approx(split["decisions"][0][0], abs=2e-3)

    training_rows = np.setdiff1d(range(len(y)), held_out)
    training_result = gpusel.run(X[training_rows], y[training_rows], **options | {"outer_folds": 0})
    assert training_result.genes == split["genes"]
    decisions, _ = training_result.predictor.compute_decisions(
        Dataset(X[held_out]), check_scale=False
    )
    np.testing.assert_allclose(decisions, split["decisions"], atol=0.02)


@pytest.mark.parametrize("class_sizes", [(30, 20), (20, 15, 15)])
def test_the_estimate_and_baselines_match_scikit_learn(class_sizes):
    X, y = make_classification(class_sizes, gene_count=80, signal=0.3)
    result = gpusel.run(X, y, seed=3, **TOP_THREE_GENES)
    splits = list(RepeatedStratifiedKFold(n_splits=5, n_repeats=4, random_state=3).split(X, y))
    true_labels = np.concatenate([y[test] for _, test in splits])

    def fit_models(gene_count):
        svc = SVC(kernel="linear", tol=1e-6)
        model = make_pipeline(StandardScaler(), SelectKBest(k=gene_count), svc)
        return ((model.fit(X[training], y[training]), test) for training, test in splits)

    panel_labels, all_gene_labels = (
        np.concatenate([model.predict(X[test]) for model, test in fit_models(gene_count)])
        for gene_count in (3, "all")
    )
    baseline_labels = panel_labels, true_labels * 0, panel_labels, all_gene_labels
    scores = [balanced_accuracy_score(true_labels, labels) for labels in baseline_labels]
    assert result.baselines["balanced_accuracy"].tolist() == pytest.approx(scores)
    assert result.by_size["balanced_accuracy"][3] == pytest.approx(scores[0])
    assert result.estimate["accuracy"] == pytest.approx(np.mean(panel_labels == true_labels))
    np.testing.assert_array_equal(result.confusion, confusion_matrix(true_labels, panel_labels))
    table = result.predictions
    assert table["sample"].tolist() == [str(index + 1) for index in range(50)] * 4
    np.testing.assert_array_equal(pd.crosstab(table["class"], table["predicted"]), result.confusion)
    if len(class_sizes) == 2:
        aucs = [
            roc_auc_score(y[test], model.decision_function(X[test]))
            for model, test in fit_models(3)
        ]
        assert result.estimate["auc"] == pytest.approx(np.mean(aucs))


def test_a_permutations_score_is_the_estimate_on_the_permuted_labels():
    X, y = make_classification(gene_count=30)
    options = TOP_THREE_GENES | {"outer_repeats": 2}
    scores = gpusel.run(X, y, seed=3, permutations=2, **options).permutation_scores
    for permutation, score in enumerate(scores, 1):
        rng = np.random.default_rng([3, permutation])
        permuted, seed = rng.permutation(y), int(rng.integers(2**32))
        estimate = gpusel.run(X, permuted, seed=seed, **options).estimate
        assert score == estimate["balanced_accuracy"]


def test_the_curve_by_size_starts_with_the_strongest_gene():
    X, y = make_classification((30, 30), gene_count=3, signal=0)
    X[:, 2] += 10 * y
    result = gpusel.run(X, y, **TOP_THREE_GENES | {"outer_repeats": 1})
    assert result.by_size["balanced_accuracy"][1] == 1


def test_permutations_decide_the_verdict():
    signal_result, noise_result = (
        gpusel.run(*make_classification(signal=signal), permutations=19, **SHORT_SEARCH)
        for signal in (1, 0)
    )
    assert (signal_result.p_value, signal_result.better_than_chance) == (0.05, True)
    assert noise_result.p_value > 0.05
    assert noise_result.verdict.startswith("No better than chance")
    assert np.mean(signal_result.permutation_scores) == pytest.approx(0.5, abs=0.06)


def test_replicates_of_noise_score_at_chance_only_with_groups():
    rng, patients = np.random.default_rng(0), np.arange(120) // 3
    X = rng.normal(size=(40, 500))[patients] + 0.05 * rng.normal(size=(120, 500))
    ungrouped, grouped = (gpusel.run(X, patients % 2, groups) for groups in (None, patients))
    assert ungrouped.estimate["balanced_accuracy"] > 0.85
    assert not grouped.better_than_chance
    assert grouped.estimate["balanced_accuracy"] == pytest.approx(0.5, abs=0.15)
    for split in grouped.estimate["splits"]:
        assert set(np.bincount(patients[split["held_out"]])) <= {0, 3}


def test_identical_repeats_count_once():
    groups = np.repeat(np.arange(10), np.arange(1, 11))
    X = np.random.default_rng(0).normal(size=(55, 30))
    assert gpusel.run(X, groups % 2, groups=groups).estimate["repeats"] == 1


def test_each_size_gets_the_estimate_of_a_run_at_that_size():
    options = SHORT_SEARCH | {"method": "sc-ipso"}
    curve = gpusel.run(*make_classification(), sizes=(2, 4), **options).curve
    estimate = gpusel.run(*make_classification(), n_genes=4, **options).estimate
    assert curve[1]["held_out"].items() <= estimate.items()


def test_a_forced_gene_is_kept_in_the_fold_where_it_is_constant():
    X, y = make_classification(gene_count=8, signal=2)
    X[:, 0] = np.arange(40) == 0
    estimate = gpusel.run(X, y, include="1", n_genes=3, **SHORT_SEARCH).estimate
    (split,) = (split for split in estimate["splits"] if 0 in split["held_out"])
    assert (split["genes"][0], len(split["genes"])) == ("1", 3)
    assert split["predicted"] == y[split["held_out"]].tolist()


def test_small_classes_get_fewer_outer_folds_or_an_error():
    with pytest.warns(Notice, match="so 3 outer folds"):
        assert gpusel.run(*make_classification((20, 3)), **SHORT_SEARCH).estimate["folds"] == 3
    with pytest.raises(InputError, match=r"Class '1' has 2 samples.*`outer_folds=0`"):
        gpusel.run(*make_classification((20, 2)))


def test_substitutes_are_the_most_correlated_other_genes():
    X, y = make_classification(gene_count=8, signal=0)
    X[:, 1:5] = X[:, [0]] * [1, -4, 2, 3] + X[:, 1:5] / 2
    result = gpusel.run(X, y, include=["1", "8"], n_genes=2, scaling="z-score", outer_folds=0)
    correlations = np.corrcoef(X.T)[0].round(3)
    assert result.substitutes == {"1": {str(n + 1): correlations[n] for n in (2, 4, 3)}, "8": {}}
    assert list(result.substitutes["1"]) == ["3", "5", "4"]


@pytest.mark.parametrize(
    ("name", "is_better"), [("colon", True), ("leukemia", True), ("lymphoma", False)]
)
def test_verdicts_on_the_papers_data(paper_data, name, is_better):
    assert gpusel.run(paper_data / f"{name}.csv.xz").better_than_chance == is_better

import numpy as np
import pytest
from sklearn.feature_selection import f_classif
from sklearn.preprocessing import StandardScaler

import gpusel
from gpusel import Dataset, InputError, Notice
from tests.helpers.synthetic import make_classification, make_planted_pair

SHORT_GPSO = {"particles": 10, "generations": 4, "folds": 2, "method": "gpso", "outer_folds": 0}
DATA = Dataset(*make_classification(gene_count=70))


@pytest.mark.heavy
def test_add_drop_swap_finds_planted_genes(device):
    result = gpusel.run(
        Dataset(*make_planted_pair()),
        method="gpso",
        runs=5,
        mutation="add-drop-swap",
        outer_folds=0,
        device=device,
    )
    assert (result.genes, result.search_score) == (["8", "42"], 1.0)


def test_subset_scorer_reproduces_the_search_score(device):
    result = gpusel.run(DATA, seed=4, device=device, **SHORT_GPSO)
    scorer = gpusel.SubsetScorer(
        StandardScaler().fit_transform(DATA.X), DATA.y, cv=2, random_state=4, device=device
    )
    assert scorer.score([np.isin(DATA.genes, result.genes)]) == result.search_score


@pytest.mark.parametrize("metric", ["accuracy", "balanced_accuracy", "auc"])
def test_the_fitness_uses_the_chosen_metric(metric):
    panel = gpusel.run(Dataset(*make_classification(signal=0.1)), metric=metric, **SHORT_GPSO).panel
    assert panel.fitness == pytest.approx(75 / panel.search_scores[metric] + len(panel.genes) / 4)


def test_groups_keep_replicates_from_inflating_the_score():
    rng = np.random.default_rng(0)
    X, y = np.tile(rng.normal(size=(30, 200)), (2, 1)), np.arange(60) % 2
    genes = Dataset(X).genes
    assert gpusel.score_panel(Dataset(X, y), genes)["accuracy"] > 0.85
    assert gpusel.score_panel(Dataset(X, y, groups=np.arange(60) % 30), genes)["accuracy"] < 0.7


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"n_genes": 71}, "only 70 genes"),
        ({"n_genes": 2, "max_genes": 3}, "only one of"),
        ({"max_genes": 0}, "at least 1"),
        ({"max_genes": 1, "include": ["1", "2"]}, "`include` names 2 genes"),
        ({"include": "TP53"}, "no gene named 'TP53'"),
        ({"include": "1", "exclude": "1"}, "Both `include` and `exclude`"),
        ({"exclude": DATA.genes}, "No candidate gene remains"),
        ({"outer_folds": 1}, "at least 2, or 0"),
        ({"outer_folds": 0, "permutations": 5}, "cannot be 0"),
        ({"runs": 1.5}, "an integer"),
        ({"inertia": 0.9}, "at most 1"),
        ({"sizes": "9-2"}, "must increase"),
        ({"sizes": "2..9"}, "FIRST-LAST"),
        ({"sizes": "1.5"}, "an integer"),
        ({"sizes": "1-99999999"}, "must increase in 1 to 1,000 steps"),
        ({"theta": "0.7-0.9"}, "FIRST-LAST:STEP"),
        ({"theta": 90}, "from 0 to 1"),
        ({"pool": 3, "n_genes": 4}, "Raise `pool`"),
        ({"pool": 1, "include": ["1", "2"]}, "`pool` allows 1"),
        ({"method": "exhaustive"}, "needs a panel size"),
        ({"classifier": "knn"}, "`classifier` must be"),
        ({"swarm_size": 9}, "Unknown setting 'swarm_size'"),
    ],
)
def test_invalid_settings_error_names_the_cause(options, message):
    with pytest.raises(InputError, match=message):
        gpusel.run(DATA, **options)


def test_a_setting_of_another_method_gets_a_notice():
    with pytest.warns(Notice, match="`theta` has no effect here: it is for sc-ipso"):
        gpusel.run(DATA, theta=0.8, **SHORT_GPSO)


def test_a_pool_keeps_the_filters_best_and_the_forced_genes():
    ranked = [DATA.genes[index] for index in np.argsort(-f_classif(DATA.X, DATA.y)[0])]
    result = gpusel.run(DATA, pool=6, include=ranked[-1], n_genes=6, **SHORT_GPSO)
    assert list(result.pool) == [*ranked[:5], ranked[-1]]
    assert set(result.genes) == set(result.pool)


def test_a_grid_of_sizes_and_thetas_matches_separate_runs():
    options = SHORT_GPSO | {"method": "sc-ipso", "runs": 3, "subsets": 200}
    result = gpusel.run(DATA, sizes="2-4", theta="0.5-0.6:0.1", **options)
    grid = [(size, theta) for size in (2, 3, 4) for theta in (0.5, 0.6)]
    assert [(point["n_genes"], point["theta"]) for point in result.curve] == grid
    for (size, theta), variant, point in zip(grid, result.variants, result.curve, strict=True):
        separate_run = gpusel.run(DATA, n_genes=size, theta=theta, **options)
        assert variant.runs == separate_run.runs
        assert separate_run.run_scores.items() <= point.items()
    assert result.search_score == max(point["best"] for point in result.curve)


def test_a_convergence_error_names_the_subset():
    data = Dataset(np.exp(9 * DATA.X[:, :2]), DATA.y, genes=["TP53", "MYC"])
    with pytest.raises(gpusel.ConvergenceError, match=r"'TP53', 'MYC'.*gamma"):
        gpusel.run(data, n_genes=2, method="gpso", kernel="rbf", gamma=1e12)


@pytest.mark.parametrize(
    ("name", "min_score", "max_score"), [("colon", 0.93, 0.97), ("leukemia", 0.985, 1)]
)
def test_gpso_search_scores_on_the_papers_data(paper_data, name, min_score, max_score):
    result = gpusel.run(paper_data / f"{name}.csv.xz", method="gpso", outer_folds=0, runs=30)
    assert min_score <= result.run_scores["mean"] <= max_score


@pytest.mark.parametrize(("name", "size", "min_score"), [("leukemia", 3, 1), ("srbct", 6, 0.98)])
def test_sc_ipso_search_scores_on_the_papers_data(paper_data, name, size, min_score):
    path = paper_data / f"{name}.csv.xz"
    result = gpusel.run(path, method="sc-ipso", n_genes=size, runs=10, outer_folds=0)
    assert result.search_score >= min_score

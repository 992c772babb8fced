import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks

import gpusel
from gpusel import GeneSelector
from tests.helpers.synthetic import make_classification, make_planted_pair

pytestmark = pytest.mark.filterwarnings("ignore::gpusel.Notice")


@parametrize_with_checks([GeneSelector()])
def test_passes_scikit_learns_estimator_checks(estimator, check):
    check(estimator)


def test_selects_the_same_genes_as_run_and_keeps_their_names():
    X, y = make_classification()
    table, groups = pd.DataFrame(X).add_prefix("g"), np.arange(40) // 2
    selector = GeneSelector(max_genes=4, random_state=3, options={"pool": 50}).fit(table, y, groups)
    result = gpusel.run(table, y, groups=groups, max_genes=4, seed=3, pool=50, outer_folds=0)
    selector = pickle.loads(pickle.dumps(selector)).set_output(transform="pandas")
    pd.testing.assert_frame_equal(selector.transform(table), table[result.genes])
    assert selector.search_score_ == result.search_score
    assert selector.predict(table).tolist() == result.predictor.predict(table)["predicted"].tolist()


def test_genes_with_numbers_for_names_are_matched_by_name():
    X, y = make_classification(gene_count=9)
    table = pd.DataFrame(X, columns=range(10, 100, 10))
    selector = GeneSelector(n_genes=3, options={"include": "20"}).fit(table, y)
    assert selector.support_[1]
    np.testing.assert_array_equal(
        selector.decision_function(table.iloc[:, ::-1]), selector.decision_function(X)
    )


def test_works_in_a_pipeline_and_a_grid_search():
    steps = make_pipeline(GeneSelector(), LogisticRegression())
    search = GridSearchCV(steps, {"geneselector__n_genes": [1, 2]}, cv=3).fit(
        *make_planted_pair(90)
    )
    assert search.best_estimator_[0].get_support(indices=True).tolist() == [7, 41]


def test_accepts_device_arrays(backend, device):
    X, y = make_classification((8, 8), gene_count=6)
    options = {"n_genes": 2, "device": "cpu"}
    device_arrays = backend.upload(X), backend.upload(y)
    expected = GeneSelector(**options).fit(X, y)
    selector = GeneSelector(**options).fit(*device_arrays)
    np.testing.assert_array_equal(selector.predict(device_arrays[0]), expected.predict(X))
    np.testing.assert_array_equal(selector.transform(device_arrays[0]), expected.transform(X))
    assert (
        gpusel.run(*device_arrays, outer_folds=0, **options).search_score == expected.search_score_
    )

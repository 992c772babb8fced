import numpy as np
import pandas as pd
import pytest
from sklearn.impute import SimpleImputer

import gpusel
from gpusel import Dataset, InputError, Notice
from tests.helpers.studies import SHORT_SEARCH
from tests.helpers.synthetic import make_classification


def test_missing_values_are_imputed_and_constant_genes_dropped():
    X, y = make_classification(gene_count=5)
    table, options = pd.DataFrame(X, columns=list("abcde")), {"method": "gpso", "folds": 2}
    table.iloc[::7, 1], table["c"], table["d"] = np.nan, 0.1, np.nan
    with pytest.warns(Notice):
        result = gpusel.run(Dataset(table, y), n_genes=3, outer_folds=0, **options)
    assert result.notices == [
        "Dropped 2 constant or empty genes: 'c', 'd'.",
        "Imputed 6 missing values with the gene's median.",
    ]
    imputed = Dataset(SimpleImputer(strategy="median").fit_transform(table[["a", "b", "e"]]), y)
    expected = gpusel.score_panel(imputed, ["1", "2", "3"], **options)
    assert (result.genes, result.panel.search_scores) == (["a", "b", "e"], pytest.approx(expected))


@pytest.mark.parametrize(
    ("cells", "options", "message"),
    [
        (np.s_[3], {}, "no values at all: '4'"),
        (np.s_[:, 1], {"include": "2"}, "cannot be in a panel: '2'"),
        (np.s_[0, 0], {"transform": "log-cpm"}, "have negative values"),
    ],
)
def test_unusable_values_are_rejected(cells, options, message):
    X, y = make_classification(gene_count=5)
    X[cells] = np.nan
    with pytest.raises(InputError, match=message):
        gpusel.run(X, y, **options)


def test_a_copy_of_the_labels_is_excluded():
    X, y = make_classification(signal=0)
    X[:, 4] = 7 - y
    with pytest.warns(Notice, match="Excluded '5', whose values duplicate the labels"):
        assert "5" not in gpusel.run(X, y, outer_folds=0).genes


def test_a_data_frames_label_column_is_not_a_gene():
    X, y = make_classification(gene_count=5, signal=0)
    table = pd.DataFrame(X, columns=list("abcde")).assign(outcome=y)
    by_name, by_column = (
        gpusel.run(table, labels, **SHORT_SEARCH) for labels in ("outcome", table["outcome"])
    )
    assert by_name.estimate == by_column.estimate
    assert by_name.data["genes"] == 5
    assert set(by_name.gene_table["gene"]) <= set("abcde")
    with pytest.raises(InputError, match="different orders"):
        gpusel.run(table[list("abcde")], table["outcome"][::-1])

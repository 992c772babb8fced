import numpy as np
import pandas as pd
import pytest
from sklearn.naive_bayes import GaussianNB
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

import gpusel
from gpusel import Dataset, InputError, Notice, Result
from tests.helpers.synthetic import make_classification, make_counts


def make_train_test_tables(class_sizes=(40, 30)):
    X, y = make_classification(class_sizes, gene_count=30, signal=0.8)
    table = pd.DataFrame(50 + 10 * X, columns=[f"g{index}" for index in range(30)])
    return table[:45], y[:45], table[45:], y[45:]


def run_search(output_directory, *data, **options):
    return gpusel.run(*data, out=output_directory, outer_folds=0, **{"n_genes": 4} | options)


@pytest.fixture(scope="module")
def run_directory(tmp_path_factory):
    """A run on the training samples of `make_train_test_tables()`."""
    return run_search(tmp_path_factory.mktemp("run"), *make_train_test_tables()[:2]).folder


@pytest.mark.parametrize("class_sizes", [(40, 30), (25, 25, 20)])
@pytest.mark.parametrize("kernel", ["linear", "rbf"])
def test_saved_svm_agrees_with_scikit_learn(tmp_path, class_sizes, kernel):
    X_train, y, X_test, _ = make_train_test_tables(class_sizes)
    genes = run_search(tmp_path, X_train, y, method="gpso", generations=2, kernel=kernel).genes
    scaler = StandardScaler().fit(X_train[genes])
    reference_svm = SVC(kernel=kernel, tol=1e-6, decision_function_shape="ovo")
    reference_svm.fit(scaler.transform(X_train[genes]), y)
    table, scaled = gpusel.predict(tmp_path, X_test[genes[::-1]]), scaler.transform(X_test[genes])
    np.testing.assert_array_equal(table["predicted"], reference_svm.predict(scaled))
    expected = reference_svm.decision_function(scaled).reshape(len(X_test), -1) * (
        1 if len(class_sizes) == 2 else -1
    )
    np.testing.assert_allclose(table.iloc[:, 2:], expected, atol=0.01)
    assert table.columns[:3].tolist() == ["sample", "predicted", "1 vs 0"]


@pytest.mark.parametrize("options", [{}, {"method": "sc-ipso"}, {"transform": "log"}])
def test_loaded_panel_predicts_identically_for_any_batch_size(tmp_path, options):
    X_train, y, X_test, y_test = make_train_test_tables()
    result = run_search(tmp_path, X_train, y, **options)
    table = gpusel.predict(tmp_path / "panel.json", X_test)
    pd.testing.assert_frame_equal(table, result.predictor.predict(X_test))
    pd.testing.assert_frame_equal(table[:1], result.predictor.predict(X_test[:1]))
    assert np.mean(table["predicted"] == y_test) > 0.75
    assert Result.load(tmp_path) == result


def test_missing_genes_are_reported_and_missing_values_imputed(run_directory):
    X_train, _, X_test, _ = make_train_test_tables()
    gene, *_ = Result.load(run_directory).genes
    with pytest.raises(InputError, match=f"no gene named '{gene}'"):
        gpusel.predict(run_directory, X_test.drop(columns=gene))
    with pytest.raises(InputError, match=f"empty in every sample: '{gene}'"):
        gpusel.predict(run_directory, X_test.assign(**{gene: np.nan}))
    with pytest.warns(Notice, match="Imputed 2 missing values"):
        imputed = gpusel.predict(run_directory, X_test[:2].assign(**{gene: np.nan}))
    filled = X_test[:2].assign(**{gene: X_train[gene].median()})
    pd.testing.assert_frame_equal(imputed, gpusel.predict(run_directory, filled))


def test_counts_require_all_library_genes_and_allow_any_library_size(tmp_path):
    y = np.arange(60) % 2
    X = pd.DataFrame(make_counts(np.where(np.arange(60) < 40, 1, 20), y, 4, gene_count=200))
    with pytest.warns(Notice, match="counts"):
        run_search(tmp_path, X[:40], y[:40], n_genes=3)
    assert (gpusel.predict(tmp_path, X[40:].iloc[:, ::-1])["predicted"] == y[40:]).all()
    with pytest.raises(InputError, match=r"named '199'.*need every gene"):
        gpusel.predict(tmp_path, X[40:].iloc[:, :-1])


@pytest.mark.parametrize("distort", [lambda X: 10 * X, np.log2, lambda X: 50 + X / 100])
def test_different_scale_is_rejected_unless_rescaled(run_directory, distort):
    _, _, X_test, y_test = make_train_test_tables()
    with pytest.raises(InputError, match=r"different scale.*`rescale=True`"):
        gpusel.predict(run_directory, distort(X_test))
    with pytest.warns(Notice, match="within the cohort"):
        table = gpusel.predict(run_directory, distort(X_test), rescale=True)
    assert np.mean(table["predicted"] == y_test) > 0.75
    assert len(gpusel.predict(run_directory, distort(X_test), check_scale=False)) == len(X_test)


def test_single_class_cohort_is_accepted_and_outlier_sample_is_reported(run_directory):
    _, _, X_test, y_test = make_train_test_tables()
    assert np.mean(gpusel.predict(run_directory, X_test[y_test == 1])["predicted"]) > 0.7
    with pytest.warns(Notice, match="1 sample, whose predictions are unreliable: '45'"):
        gpusel.predict(run_directory, X_test.mul(np.where(X_test.index == 45, 10, 1), axis=0))


def test_external_cohort_is_scored_and_must_be_disjoint(tmp_path):
    X_train, y, X_test, y_test = make_train_test_tables()
    result = run_search(None, X_train, y, test=Dataset(X_test, y_test))
    predicted_labels = result.predictor.predict(X_test)["predicted"]
    assert result.test["accuracy"] == np.mean(predicted_labels == y_test)
    assert result.test["recall_intervals"]["1"][0] < result.test["recall"]["1"]
    for test, message in [
        (Dataset(X_train[:9], y[:9]), "contains samples of the training data"),
        (Dataset(X_test, y_test + 1), "has the labels '2'"),
        (Dataset(X_test), "no labels"),
        (
            Dataset(X_test, y_test, groups=range(44, 69)),
            "shares groups with the training data: '44'",
        ),
        (Dataset(X_test * 10, y_test), "not scored.*different scale.*saved in"),
    ]:
        with pytest.raises(InputError, match=message):
            run_search(tmp_path, X_train, y, groups=range(45), test=test)
    assert Result.load(tmp_path).test is None
    with pytest.warns(Notice, match="not scored"):
        assert run_search(None, X_train, y, test=Dataset(X_test * 10, y_test)).genes == result.genes
    labelled_tables = X_train.assign(c=y), X_test.assign(c=y_test * 1.0)
    assert run_search(None, labelled_tables[0], "c", test=labelled_tables[1]).test == result.test


@pytest.mark.parametrize("factor", [1 / 4, 4])
@pytest.mark.parametrize("sample_count", [5, 30])
def test_skewed_values_on_a_different_scale_are_rejected(factor, sample_count):
    X, y = make_classification((50, 50), gene_count=200, signal=0.5)
    predictor = run_search(None, np.exp(X[:70]), y[:70]).predictor
    assert len(predictor.predict(np.exp(X[70:][:sample_count]))) == sample_count
    with pytest.raises(InputError, match="different scale"):
        predictor.predict(factor * np.exp(X[70:][:sample_count]))


def test_batches_of_sparse_controls_pass_the_scale_check():
    rng, y = np.random.default_rng(0), np.arange(600) % 2
    X = rng.lognormal(size=(600, 8)) * (rng.random((600, 8)) < np.where(y, 0.9, 0.05)[:, None])
    predictor = run_search(None, X[:100], y[:100]).predictor
    predicted_labels = [predictor.predict(batch)["predicted"] for batch in np.split(X[100::2], 25)]
    assert np.mean(predicted_labels) < 0.1


def test_numbered_genes_are_matched_by_position_and_annotations_ignored():
    X_train, y, X_test, _ = make_train_test_tables()
    predictor = run_search(None, X_train.to_numpy(), y).predictor
    frame = pd.DataFrame(X_test.to_numpy()).assign(note="text")
    assert (
        predictor.predict(frame)
        .iloc[:, 1:]
        .equals(predictor.predict(X_test.to_numpy()).iloc[:, 1:])
    )


def test_scikit_learn_classifier_predicts_in_memory_only(tmp_path):
    X_train, y, X_test, y_test = make_train_test_tables()
    result = run_search(tmp_path, X_train, y, classifier=GaussianNB(), generations=1, particles=2)
    assert np.mean(result.predictor.predict(X_test)["predicted"] == y_test) > 0.75
    with pytest.raises(InputError, match="cannot store"):
        gpusel.predict(tmp_path, X_test)


def load_paper_split(paper_data, name):
    data = gpusel.read_dataset(paper_data / f"{name}.csv.xz")
    is_test = (
        pd.read_csv(paper_data / f"{name}.split.csv", index_col=0)["split"][data.samples] == "test"
    )
    return data.X[~is_test], data.y[~is_test], data.X[is_test], data.y[is_test]


def test_leukemia_test_set_is_classified_accurately(paper_data, tmp_path):
    X_train, y, X_test, y_test = load_paper_split(paper_data, "leukemia")
    correct_counts = []
    for seed in range(10):
        run_search(tmp_path, X_train, y, seed=seed, n_genes=None, overwrite=True)
        correct_counts.append((gpusel.predict(tmp_path, X_test)["predicted"] == y_test).sum())
    assert np.median(correct_counts) >= 29


def test_prostate_test_set_fails_the_scale_check(paper_data):
    X_train, y, X_test, _ = load_paper_split(paper_data, "prostate")
    with pytest.raises(InputError, match="different scale"):
        run_search(None, X_train, y, n_genes=None).predictor.predict(X_test)

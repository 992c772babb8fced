import multiprocessing
import random
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import GradientBoostingClassifier, RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, StratifiedKFold
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC, LinearSVC

import gpusel
from gpusel.models.global_rng import is_thread_safe, isolate_global_generators
from gpusel.scoring.batch_scorer import CALL_BYTES
from tests.helpers.synthetic import draw_mixed_masks, make_classification

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")


class RandomProjection(ClassifierMixin, BaseEstimator):
    """Draws from both global generators in `fit` and in prediction, releasing the GIL between."""

    def fit(self, X, y):
        self.classes_ = np.unique(y)
        self.weights_ = np.array([self._draw_value() for _ in range(X.shape[1])])
        return self

    def decision_function(self, X):
        return X @ self.weights_ + self._draw_value()

    def predict(self, X):
        return self.classes_[(self.decision_function(X) > 0).astype(int)]

    def _draw_value(self):
        time.sleep(1e-4)
        return np.random.normal() + random.gauss()  # noqa: NPY002


GLOBAL_RNG_CLASSIFIERS = {
    "LinearSVC": LinearSVC(dual=True),
    "liblinear": LogisticRegression(solver="liblinear", dual=True, C=100),
    "splitter": CalibratedClassifierCV(GaussianNB(), cv=StratifiedKFold(2, shuffle=True)),
    "custom": RandomProjection(),
}


@pytest.mark.parametrize("name", GLOBAL_RNG_CLASSIFIERS)
def test_decisions_do_not_depend_on_the_thread_count(name, monkeypatch):
    classifier = GLOBAL_RNG_CLASSIFIERS[name]
    X, y = make_classification((150, 150), signal=0.1)
    masks = draw_mixed_masks(150, (5,), 6)
    monkeypatch.setitem(CALL_BYTES, "cpu", 1)  # one subset in each batch
    serial, parallel = (
        gpusel.SubsetScorer(X, y, classifier=classifier, cv=2, n_jobs=jobs).decision_function(masks)
        for jobs in (1, 4)
    )
    np.testing.assert_array_equal(parallel, serial)


def test_study_and_final_classifier_do_not_depend_on_jobs():
    X, y = make_classification()
    options = {"method": "gpso", "runs": 3, "particles": 3, "generations": 2, "max_genes": 3}
    serial, parallel = (
        gpusel.run(
            X, y, classifier=RandomProjection(), folds=2, outer_folds=0, jobs=jobs, **options
        )
        for jobs in (1, 3)
    )
    assert parallel.runs == serial.runs
    assert parallel.predictor.predict(X).equals(serial.predictor.predict(X))


def test_seed_changes_the_global_draws():
    X, y = make_classification()
    splits, masks = list(StratifiedKFold(2).split(X, y)), draw_mixed_masks(150, (2,))
    first, second = (
        gpusel.SubsetScorer(X, y, classifier=RandomProjection(), cv=splits, random_state=seed)
        for seed in (0, 1)
    )
    assert (first.decision_function(masks) != second.decision_function(masks)).all()


def test_global_states_are_restored_after_an_exception():
    def get_states():
        return np.random.get_state(), random.getstate()  # noqa: NPY002

    expected = get_states()
    with pytest.raises(RuntimeError), isolate_global_generators(LinearSVC(), seed=1):
        raise RuntimeError
    np.testing.assert_equal(get_states(), expected)


@pytest.mark.parametrize(
    ("classifier", "expected"),
    [
        (make_pipeline(StandardScaler(), "passthrough", SVC()), True),
        (RandomForestClassifier(), True),
        (make_pipeline(StandardScaler(), LinearSVC()), False),
        (GradientBoostingClassifier(init=LogisticRegression(solver="liblinear")), False),
        (GridSearchCV(LogisticRegression(), {"solver": ["liblinear"]}), False),
        (KNeighborsClassifier(weights=np.exp), False),
        (type("GaussianNB", (GaussianNB,), {"__module__": __name__})(), False),
    ],
)
def test_only_known_components_are_thread_safe(classifier, expected):
    assert is_thread_safe(classifier) == expected


@pytest.mark.skipif("probability" not in SVC().get_params(), reason="needs SVC's probability")
def test_libsvm_with_probabilities_is_not_thread_safe():
    # Its race is too short to reproduce: each inner fit reseeds the generator.
    assert not is_thread_safe(SVC(probability=True))


def enter_isolation(classifier):
    with isolate_global_generators(classifier, seed=0):
        return True


def test_thread_safe_classifier_does_not_wait_for_the_lock():
    with ThreadPoolExecutor(1) as pool, isolate_global_generators(LinearSVC(), seed=0):
        assert pool.submit(enter_isolation, GaussianNB()).result(timeout=30)


@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="needs fork")
def test_forked_child_does_not_inherit_a_held_lock():
    child = multiprocessing.get_context("fork").Process(target=enter_isolation, args=[LinearSVC()])
    forking_thread = threading.Thread(target=child.start)
    with isolate_global_generators(LinearSVC(), seed=0):
        forking_thread.start()
        forking_thread.join()
    child.join(timeout=30)
    exit_code = child.exitcode
    child.kill()
    assert exit_code == 0

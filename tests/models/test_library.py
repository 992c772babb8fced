import inspect
import json
import sys

import numpy as np
import pytest
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import cross_val_predict
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

import gpusel
from gpusel import DeviceError, InputError, SubsetScorer
from gpusel.compute.devices import Device
from gpusel.config.settings import ModelSettings
from gpusel.models.svm.library import create_svc
from tests.helpers.synthetic import draw_mixed_masks, make_classification

MODELS = [
    {},
    {"kernel": "rbf", "C": 3},
    {"class_weight": "balanced"},
    {"classifier": "elm"},
]


@pytest.mark.parametrize("class_sizes", [(40, 24), (25, 20, 15)])
@pytest.mark.parametrize("model", MODELS)
def test_engines_agree_on_labels(class_sizes, model):
    X, y = make_classification(class_sizes)
    masks = draw_mixed_masks(150, (2, 4, 12, 100), 8)
    native, library = (
        SubsetScorer(X / 3, y, cv=4, engine=engine, device="cpu", **model).predict(masks)
        for engine in ("native", "library")
    )
    assert np.mean(native == library) >= 0.999


@pytest.mark.parametrize("model", MODELS)
def test_emulated_cuda_libraries_agree_with_the_cpu(emulated_gpu, model):
    assert_cuda_matches_cpu(model)


@pytest.mark.gpu
@pytest.mark.parametrize("model", MODELS)
def test_cuda_libraries_agree_with_the_cpu(require, model):
    require("gpu")
    if "classifier" not in model:
        require("cuml")
    assert_cuda_matches_cpu(model)


def assert_cuda_matches_cpu(model):
    X, y = make_classification((12, 10, 8))
    on_gpu, on_cpu = (
        SubsetScorer(X / 3, y, cv=3, engine="library", device=device, **model)
        for device in ("cuda", "cpu")
    )
    masks = draw_mixed_masks(150, (3, 40), 2)
    np.testing.assert_allclose(
        on_gpu.decision_function(masks), on_cpu.decision_function(masks), atol=0.01
    )


def test_adapter_and_fake_match_the_cuml_interface(require):
    require("cuml")
    import cuml

    from tests.fakes import cuml_svm

    svc = create_svc(ModelSettings(C=2, kernel="rbf"), np.tile([-1.0, 1], (3, 2)), cuda=True)
    assert type(svc) is cuml.svm.SVC
    assert (svc.C, svc.kernel, svc.gamma) == (2, "rbf", pytest.approx(0.25))
    for name in ("fit", "decision_function"):
        real, fake = (inspect.signature(getattr(cls, name)) for cls in (type(svc), cuml_svm.SVC))
        assert list(real.parameters) == list(fake.parameters)


def test_missing_cuml_error_has_the_install_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "cuml.svm", None)
    monkeypatch.setattr("gpusel.compute.devices.open_cuda_device", lambda: Device("cuda", ""))
    with pytest.raises(DeviceError, match=r"pip install .*cuda13-cuml"):
        SubsetScorer(*make_classification(), engine="library", device="cuda")
    assert SubsetScorer(*make_classification(), engine="library").device.name == "cpu"


@pytest.mark.parametrize("class_sizes", [(20, 14), (12, 11, 10)])
@pytest.mark.parametrize(
    "classifier",
    [
        KNeighborsClassifier(4),
        SVC(decision_function_shape="ovo", class_weight={"a": 3}),
        make_pipeline(StandardScaler(), LogisticRegression()),
    ],
)
def test_estimator_labels_match_cross_val_predict(classifier, class_sizes):
    X, codes = make_classification(class_sizes, signal=0.3)
    y, masks = np.array(list("abc"))[codes], draw_mixed_masks(150, (1, 5))
    scorer = SubsetScorer(X, y, classifier=classifier, cv=3)
    expected = [cross_val_predict(classifier, X[:, mask], y, cv=scorer.splits) for mask in masks]
    np.testing.assert_array_equal(scorer.predict(masks), expected)


def test_estimator_receives_rows_in_the_order_of_the_splits():
    calls = []

    class RecordingClassifier(GaussianNB):
        def fit(self, X, y):
            calls.append(X[:, 0].tolist())
            return super().fit(X, y)

        def predict(self, X):
            calls.append(X[:, 0].tolist())
            return super().predict(X)

    X, y = np.arange(6.0)[:, None], np.arange(6) % 2
    scorer = SubsetScorer(X, y, classifier=RecordingClassifier(), cv=[([5, 0, 3, 0], [4, 1])])
    scorer.score([[True]])
    assert calls == [[5, 0, 3, 0], [4, 1]]


def test_estimator_auc_uses_predict_proba():
    X, y = make_classification(gene_count=4, signal=0.3)
    scorer = SubsetScorer(X, y, classifier=KNeighborsClassifier(4), cv=3)
    probabilities = cross_val_predict(
        KNeighborsClassifier(4), X, y, cv=scorer.splits, method="predict_proba"
    )
    assert scorer.score(np.ones((1, 4), bool), "auc") == pytest.approx(
        roc_auc_score(y, probabilities[:, 1])
    )


def test_run_seeds_the_estimator_and_stores_its_repr(tmp_path):
    options = {
        "classifier": RandomForestClassifier(2),
        "particles": 4,
        "generations": 2,
        "folds": 2,
        "outer_folds": 2,
        "outer_repeats": 1,
    }
    result = gpusel.run(gpusel.Dataset(*make_classification()), out=tmp_path, **options)
    assert gpusel.run(gpusel.Dataset(*make_classification()), **options).runs == result.runs
    stored_settings = json.loads((tmp_path / "result.json").read_text())["settings"]
    assert stored_settings["classifier"] == "RandomForestClassifier(n_estimators=2)"
    assert stored_settings["engine"] == "library"


def test_invalid_estimators_are_rejected():
    X, y = make_classification()
    with pytest.raises(InputError, match="an instance"):
        SubsetScorer(X, y, classifier=SVC)
    with pytest.raises(InputError, match="not a classifier"):
        SubsetScorer(X, y, classifier=LinearRegression()).score(draw_mixed_masks(150, [3]))
    with pytest.raises(DeviceError, match="runs on the CPU"):
        SubsetScorer(X, y, classifier=SVC(), device="cuda")

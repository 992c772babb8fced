"""Fakes `cuml.svm`: LIBSVM behind the part of cuML's interface that gpusel uses."""

from sklearn import svm

from tests.fakes.arrays import unwrap_arrays, wrap_array


class SVC:
    def __init__(self, *, C, kernel, gamma, tol, cache_size, output_type):
        assert output_type == "cupy"
        self._svc = svm.SVC(C=C, kernel=kernel, gamma=gamma, tol=tol, random_state=0)

    def fit(self, X, y, sample_weight=None):
        self._svc.fit(*unwrap_arrays((X, y, sample_weight)))
        assert len(self._svc.classes_) == 2
        return self

    def decision_function(self, X):
        return wrap_array(self._svc.decision_function(unwrap_arrays(X)))

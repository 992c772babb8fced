"""Makes a scikit-learn estimator's use of process-global random generators reproducible.

liblinear and LIBSVM each seed one C++ generator at the start of a fit, and then draw from it
without the GIL. Any estimator may also draw from `numpy.random` or `random`, for example through
`KFold(shuffle=True)`. Concurrent fits would interleave their draws.
"""

import os
import random
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

THREAD_SAFE_CLASSES = frozenset(
    {
        "DecisionTreeClassifier",
        "ExtraTreesClassifier",
        "GaussianNB",
        "GradientBoostingClassifier",
        "KNeighborsClassifier",
        "LinearDiscriminantAnalysis",
        "LogisticRegression",
        "MinMaxScaler",
        "NearestCentroid",
        "NuSVC",
        "PCA",
        "Pipeline",
        "RandomForestClassifier",
        "RidgeClassifier",
        "RobustScaler",
        "SVC",
        "StandardScaler",
    }
)
"""scikit-learn's classes that draw only from their `random_state`, unless `solver` is "liblinear"
or `probability` is True. A list of unsafe classes would miss nested defaults and other packages."""

_lock = threading.RLock()


def _reset_lock() -> None:
    global _lock
    _lock = threading.RLock()


if hasattr(os, "register_at_fork"):  # the thread that holds the lock does not exist in a child
    os.register_at_fork(after_in_child=_reset_lock)


def is_thread_safe(estimator: Any) -> bool:
    """Whether `estimator` and all its components are known to use no global generator."""
    estimator_class = type(estimator)
    return (
        estimator_class.__module__.startswith("sklearn.")
        and estimator_class.__name__ in THREAD_SAFE_CLASSES
        and getattr(estimator, "solver", None) != "liblinear"
        and getattr(estimator, "probability", False) in (False, "deprecated")
        and all(map(is_thread_safe, _list_components(estimator)))
    )


def _list_components(estimator: Any) -> list[Any]:
    """The steps of a pipeline, and any parameter that is an estimator or a function."""
    parameters = estimator.get_params(deep=False)
    candidates = [*parameters.values(), *(step for _, step in parameters.get("steps", ()))]
    return [value for value in candidates if hasattr(value, "fit") or callable(value)]


@contextmanager
def isolate_global_generators(estimator: Any, seed: int) -> Iterator[None]:
    """Unless `estimator` is thread-safe, runs the block under a lock with seeded generators.

    The states of `numpy.random` and `random` are restored afterwards.
    """
    if is_thread_safe(estimator):
        yield
        return
    with _lock:
        numpy_state, python_state = np.random.get_state(legacy=False), random.getstate()  # noqa: NPY002
        np.random.seed(seed)  # noqa: NPY002
        random.seed(int(seed))
        try:
            yield
        finally:
            np.random.set_state(numpy_state)  # noqa: NPY002
            random.setstate(python_state)

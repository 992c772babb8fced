"""Builds a `ProblemBatch` and its scorer from host arrays."""

from typing import NamedTuple

import numpy as np
from sklearn.model_selection import StratifiedKFold

from gpusel.config.settings import ModelSettings
from gpusel.models.problems import ProblemBatch, get_value_dtype
from gpusel.scoring.batch_scorer import BatchScorer

LINEAR_SVM = ModelSettings()


class Problem(NamedTuple):
    X: np.ndarray
    y: np.ndarray
    splits: list


def make_problem(X, y, fold_count):
    return Problem(X, y, list(StratifiedKFold(fold_count).split(X, y)))


def build_batch(
    problems, backend, model_settings=LINEAR_SVM, engine="native", class_count=None, **options
):
    class_count = class_count or 1 + max(problem.y.max() for problem in problems)
    dtype = get_value_dtype(model_settings, engine)
    columns = zip(*problems, strict=True)
    return ProblemBatch.from_host(*columns, np.arange(class_count), backend, dtype=dtype, **options)


def build_scorer(
    problems, backend, model_settings=LINEAR_SVM, engine="native", class_count=None, **options
):
    batch = build_batch(problems, backend, model_settings, engine, class_count)
    return BatchScorer(batch, model_settings, backend, engine=engine, seed=0, **options)

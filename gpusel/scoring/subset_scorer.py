"""`SubsetScorer`: the batch engine, for one data set."""

import secrets
from collections.abc import Callable
from operator import attrgetter
from typing import Any

import numpy as np

from gpusel.compute.devices import choose_device
from gpusel.config.settings import Settings
from gpusel.datasets.splits import make_splits
from gpusel.datasets.validation import check_expression_matrix, encode_classes
from gpusel.errors import InputError, emit_notice
from gpusel.models.problems import ProblemBatch, get_value_dtype
from gpusel.scoring.batch_scorer import CALL_BYTES, BatchScorer
from gpusel.scoring.metrics import OutOfFold, get_metric
from gpusel.scoring.subsets import check_subsets, pack_subsets
from gpusel_kernels.intrinsics import Array

ELM_SATURATION_THRESHOLD = 30
"""A gene with a greater mean absolute value saturates the sigmoid at 0 or 1."""


class SubsetScorer:
    """Cross-validates a classifier on many gene subsets at once.

    The score of a subset that was chosen for its score is a search score. It does not estimate
    accuracy on new samples.

    Parameters
    ----------
    X : array or DataFrame of shape (samples, genes)
        Not preprocessed: impute and scale it first. The ELM expects values from -1 to 1.
    y : array of shape (samples,)
        Class labels. The SVM handles more than two classes by one-against-one voting.
    classifier : {"svm", "elm"} or a scikit-learn classifier
        A scikit-learn classifier runs on the CPU, in the library engine.
    kernel : {"linear", "rbf"}
    C : float
    gamma : "scale" or float
    class_weight : None, "balanced" or dict
        These four parameters have the same meaning as in scikit-learn's `SVC`.
    hidden : int, optional
        The ELM's hidden units: by default 20, or half the training samples if that is fewer.
    cv : int, scikit-learn splitter or list of (training, held-out) rows
        An integer gives shuffled, stratified folds, and fewer if a class is smaller than that.
    groups : array of shape (samples,), optional
        Samples of one group, such as a patient, stay in one fold.
    engine : {"native", "library"}
        gpusel's kernels, or third-party libraries: scikit-learn and NumPy, or cuML and CuPy.
    device : {"auto", "cpu", "cuda"}
        "auto" uses any working GPU, since the number of subsets is not known yet.
    n_jobs : int
        CPU threads; -1 is all cores.
    random_state : int or None
        Seeds the ELM's weights, and the folds when `cv` is an integer. None draws a random seed.

    Attributes
    ----------
    classes : array of shape (classes,)
    splits : list of (training, held-out) rows
    device : Device
        The device in use, with its `name` and `description`.

    Examples
    --------
    >>> import numpy as np
    >>> y = np.repeat(["normal", "tumour"], 20)
    >>> X = np.random.default_rng(0).normal(size=(40, 3))
    >>> X[y == "tumour", 0] += 10
    >>> SubsetScorer(X, y).score(np.array([[True, False, False], [True, True, True]]))
    array([1., 1.])
    """

    def __init__(
        self,
        X: Any,
        y: Any,
        *,
        classifier: Any = "svm",
        kernel: Any = "linear",
        C: float = 1.0,
        gamma: float | str = "scale",
        class_weight: dict[Any, float] | str | None = None,
        hidden: int | None = None,
        cv: Any = 10,
        groups: Any = None,
        engine: Any = "native",
        device: Any = "auto",
        n_jobs: int | None = -1,
        random_state: int | None = 0,
    ) -> None:
        seed = secrets.randbits(32) if random_state is None else random_state
        self._settings = settings = Settings.from_options(
            method="gpso",  # has no method-specific defaults for the model
            classifier=classifier,
            kernel=kernel,
            C=C,
            gamma=gamma,
            class_weight=class_weight,
            hidden=hidden,
            seed=seed,
            device=device,
            engine=engine,
            jobs=1 if n_jobs is None else n_jobs,
        )
        settings.report_unused_settings()
        self.device = choose_device(settings.compute, settings.model)
        values = check_expression_matrix(X, allow_missing=False)
        if classifier == "elm" and np.abs(values).mean(axis=0).max() > ELM_SATURATION_THRESHOLD:
            emit_notice(
                "`X` has values far outside -1 to 1, which saturate the ELM. Scale it first."
            )
        self.classes, labels = encode_classes(y, len(values))
        self.splits = make_splits(cv, self.classes, labels, groups, seed)
        self._sample_count, self._gene_count = values.shape
        self._problems = ProblemBatch.from_host(
            [values],
            [labels],
            [self.splits],
            self.classes,
            self.device.get_backend(),
            dtype=get_value_dtype(settings.model, settings.compute.engine),
        )
        self._scorers: dict[int, BatchScorer] = {}
        self._bytes_per_subset = self._get_scorer(self.device.threads).bytes_per_subset

    def score(self, masks: Any, metric: str = "accuracy") -> Array:
        """One score for each subset, from its out-of-fold predictions pooled over the folds.

        Parameters
        ----------
        masks : bool array of shape (subsets, genes), or integer array of shape (subsets, size)
            NumPy or CuPy. Integers are gene indices in any order, with -1 to pad a shorter subset;
            they are much faster to upload. Subsets may differ in size, but none may be empty.
        metric : {"accuracy", "balanced_accuracy", "mcc", "auc", "margin_loss"}
            Higher is better, except for "margin_loss".

        Returns
        -------
        array of shape (subsets,)
        """
        return self._evaluate_subsets(masks, get_metric(metric).compute)

    def predict(self, masks: Any) -> Array:
        """Out-of-fold labels, of shape (subsets, samples)."""
        positions = self._find_test_positions()
        labels = self._evaluate_subsets(masks, OutOfFold.compute_labels)[:, positions]
        return np.asarray(self.classes[labels])

    def decision_function(self, masks: Any) -> Array:
        """Out-of-fold decision values, signed as by `SVC(decision_function_shape="ovo")`.

        With two classes the shape is (subsets, samples), and a positive value favours the second.
        With more it is (subsets, samples, pairs), and a positive value favours a pair's first.
        For other classifiers than the SVM, a value is the difference of two classes' outputs.
        """
        positions = self._find_test_positions()
        values = self._evaluate_subsets(masks, attrgetter("decisions"))[:, :, positions]
        return values[:, 0] if len(self.classes) == 2 else -values.transpose(0, 2, 1)

    def _get_scorer(self, thread_count: int) -> BatchScorer:
        if thread_count not in self._scorers:
            self._scorers[thread_count] = BatchScorer(
                self._problems,
                self._settings.model,
                self.device.get_backend(thread_count),
                engine=self._settings.compute.engine,
                seed=self._settings.validation.seed,
            )
        return self._scorers[thread_count]

    def _find_test_positions(self) -> Array:
        """Each sample's position in the concatenated test rows."""
        test_indices = self._problems.folds.test_indices[0]
        positions = np.argsort(test_indices)
        if not np.array_equal(test_indices[positions], np.arange(self._sample_count)):
            raise InputError("Predictions need a `cv` that holds out each sample exactly once.")
        return positions

    def _evaluate_subsets(self, subsets: Any, compute: Callable[[OutOfFold], Array]) -> Array:
        """Applies `compute` to batches of subsets, and concatenates the results on the host."""
        subsets = check_subsets(subsets, self._gene_count, self.device.name)

        def evaluate_batch(rows: range, thread_count: int) -> Array:
            scorer = self._get_scorer(thread_count)
            masks = pack_subsets(subsets, rows, self._gene_count, scorer.backend)
            return scorer.backend.download(compute(scorer.predict_out_of_fold(masks[None]))[0])

        max_batch_size = max(1, CALL_BYTES[self.device.name] // self._bytes_per_subset)
        batches = self.device.split_batches(len(subsets), max_batch_size)
        return np.concatenate(self.device.map_batches(evaluate_batch, batches))

"""A labelled data set, with the genes that a panel may contain and their preprocessor."""

import numpy as np

from gpusel.config.settings import PanelSettings, PreprocessingSettings
from gpusel.datasets.dataset import Dataset
from gpusel.datasets.outcomes import ClassOutcome
from gpusel.datasets.training_sets import TrainingSet, TrainingSetBatch
from gpusel.datasets.validation import encode_column
from gpusel.errors import InputError, emit_notice, format_names
from gpusel.preprocessing.preprocessor import Preprocessor
from gpusel_kernels.intrinsics import Array

MIN_SAMPLES_FOR_LABEL_COPIES = 16
"""Among fewer samples, a gene with two values may match the labels by chance."""


class SelectionData:
    """Attributes
    ----------
    groups : int (samples,) or None
    candidate_indices, forced_indices : int, ascending
        The genes that a panel may contain, and those that it must.
    all_samples : TrainingSet
    transform : str
        The transform for all samples. It is chosen separately for each training set.
    """

    def __init__(
        self, dataset: Dataset, panel: PanelSettings, preprocessing: PreprocessingSettings
    ) -> None:
        if dataset.y is None:
            raise InputError(
                f"{dataset.source or 'The data set'} has no labels. Name their column 'class', "
                "pass its name as `target`, or give a sample sheet as `labels`."
            )
        self.dataset, sample_count = dataset, dataset.sample_count
        self.outcome = ClassOutcome.encode(dataset.y, sample_count)
        self.groups: Array | None = None
        if dataset.groups is not None:
            self.groups = encode_column(dataset.groups, sample_count, "groups")[1]
        self.forced_indices = dataset.get_sorted_gene_indices(panel.include)
        forced_mask, candidate_mask = np.zeros((2, dataset.gene_count), bool)
        forced_mask[self.forced_indices] = candidate_mask[:] = True
        candidate_mask[dataset.get_gene_indices(panel.exclude)] = False
        is_copy = find_label_copies(dataset.X, self.outcome.values) & candidate_mask & ~forced_mask
        if 0 < is_copy.sum() < candidate_mask.sum():
            names = format_names(self.get_gene_names(np.flatnonzero(is_copy)))
            emit_notice(f"Excluded {names}, whose values duplicate the labels.")
            candidate_mask &= ~is_copy
        self.candidate_indices = np.flatnonzero(candidate_mask)
        self.preprocessor = Preprocessor(dataset, candidate_mask, forced_mask, preprocessing)
        self.all_samples = TrainingSet.from_all_samples(self.outcome.values)
        self.transform = str(self.preprocessor.choose_transforms(self.stack_all_samples())[0])

    def stack_all_samples(self) -> TrainingSetBatch:
        return TrainingSetBatch.stack([self.all_samples])

    def get_gene_names(self, gene_indices: Array | list[int]) -> list[str]:
        return [self.dataset.genes[index] for index in gene_indices]

    def get_strata(self, training_sets: TrainingSetBatch) -> tuple[Array, Array | None]:
        """The training samples' strata and any groups, by position: (sets, positions)."""
        groups = None if self.groups is None else training_sets.take_training(self.groups)
        return self.outcome.get_strata(training_sets.training_outcomes), groups

    def read_transformed(self, gene_indices: Array) -> Array:
        """These genes in all samples, before imputation and scaling: (genes, samples)."""
        return self.preprocessor.read_transformed(gene_indices, self.transform)


def find_label_copies(X: Array, labels: Array) -> Array:
    """bool (genes,): the columns with one value for each class, such as a second label column.

    This validates the input, and so reads all samples. It can only remove a perfect predictor.
    """
    is_copy = np.zeros(X.shape[1], bool)
    if len(labels) >= MIN_SAMPLES_FOR_LABEL_COPIES:
        class_values = X[np.unique(labels, return_index=True)[1]]
        columns = np.flatnonzero((np.diff(np.sort(class_values, axis=0), axis=0) > 0).all(axis=0))
        for row, label in zip(X, labels, strict=True):
            columns = columns[row[columns] == class_values[label, columns]]
        is_copy[columns] = True
    return is_copy

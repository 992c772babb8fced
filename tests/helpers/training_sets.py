"""Training sets and their device arrays, for tests of single stages."""

import numpy as np

from gpusel.compute.padding import stack_padded
from gpusel.datasets.outcomes import HIDDEN
from gpusel.datasets.training_sets import TrainingSetBatch


def make_training_sets(row_masks, labels=0):
    row_masks = np.array(row_masks)
    return TrainingSetBatch(row_masks, np.where(row_masks, labels, HIDDEN))


def list_all_genes(set_count, gene_count, backend):
    return backend.upload(np.tile(np.arange(gene_count, dtype=np.int32), (set_count, 1)))


def upload_matrices(matrices, labels, backend):
    """Returns float32 (sets, genes, positions) on the device, and the padded labels."""
    values = stack_padded([matrix.T for matrix in matrices], np.float32)
    return backend.upload(values), stack_padded(labels, int, HIDDEN)

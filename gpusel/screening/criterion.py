"""The criterion of forward selection: the distance between classes, d' inv(C) d.

Here d is a *contrast* of the class means, and C is the within-class covariance with its
off-diagonal entries shrunk toward 0. High shrinkage favours strong, non-redundant genes. Low
shrinkage also finds a suppressor: a gene that is uninformative alone but cancels another's noise.
`gpusel_kernels.screening.criterion` combines the contrasts' distances into one score.
"""

import numpy as np

from gpusel_kernels.intrinsics import Array

SHRINKAGES = (0.1, 0.7)
"""The subsamples alternate between these values."""
MIN_VARIANCE_FRACTION = 0.01
"""Of the gene's total variance. A rare gene may be constant within the classes of a subsample."""


def build_contrasts(class_count: int) -> Array:
    """(classes, contrasts): each class against the mean of the others. Two classes need one."""
    weights = (np.eye(class_count) * class_count - 1) / max(class_count - 1, 1)
    return weights[:, :1] if class_count == 2 else weights

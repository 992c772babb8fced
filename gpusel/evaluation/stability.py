"""The stability of a selection across training sets."""

from collections import Counter
from collections.abc import Sequence

import numpy as np


def compute_gene_frequencies(panels: Sequence[Sequence[str]]) -> dict[str, float]:
    """The fraction of the panels that contain each gene, in descending order."""
    counts = Counter(gene for panel in panels for gene in panel)
    return {gene: count / len(panels) for gene, count in counts.most_common()}


def compute_stability(panels: Sequence[Sequence[str]], gene_count: int) -> float:
    """Nogueira, Sechidis and Brown, JMLR 2018: 1 for identical panels, and 0 for random ones."""
    frequencies = np.array(list(compute_gene_frequencies(panels).values()))
    correction = len(panels) / (len(panels) - 1)
    variance = correction * (frequencies * (1 - frequencies)).sum() / gene_count
    mean_frequency = frequencies.sum() / gene_count
    return float(1 - variance / (mean_frequency * (1 - mean_frequency))) if variance else 1.0

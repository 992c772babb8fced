"""Converts raw values to scaled ones: transform, low-count filter, imputation and scaling."""

from threading import Lock

import numpy as np

from gpusel.compute.progress import ProgressCallback, ignore_progress
from gpusel.config.settings import PreprocessingSettings
from gpusel.datasets.dataset import Dataset
from gpusel.datasets.training_sets import TrainingSetBatch
from gpusel.preprocessing.depth import detect_depth_differences, find_low_count_genes
from gpusel.preprocessing.scaler import ScaledValues, Scaler, ScalerState, list_gene_blocks
from gpusel.preprocessing.transforms import Libraries, transform_values
from gpusel_kernels.backends import Backend
from gpusel_kernels.intrinsics import Array


class PreprocessorState:
    """The preprocessing of a batch of training sets, each fitted on its training samples only.

    Attributes
    ----------
    genes : int32 (sets, all genes), on the device
        Each gene's index, or -1 if the set cannot use it: it is excluded, constant or low-count.
    """

    def __init__(self, scaler_state: ScalerState, genes: Array) -> None:
        self.genes, self._scaler_state = genes, scaler_state
        self.training_sets, self.backend = scaler_state.training_sets, scaler_state.backend
        self._all_values: dict[tuple[type, bool], ScaledValues] = {}

    def transform(self, gene_indices: Array, dtype: type, *, with_held_out: bool) -> ScaledValues:
        """Scales the genes in `gene_indices` (sets, slots), on the host and padded with -1."""
        genes = self.backend.upload(gene_indices.astype(np.int32))
        return self._scaler_state.transform(genes, dtype, with_held_out=with_held_out)

    def transform_all(self, dtype: type, *, with_held_out: bool) -> ScaledValues:
        """Scales `genes`. Screening and the baselines share the result."""
        if (key := (dtype, with_held_out)) not in self._all_values:
            self._all_values = {}  # one full matrix at a time
            scaled = self._scaler_state.transform(self.genes, dtype, with_held_out=with_held_out)
            self._all_values[key] = scaled
        return self._all_values[key]


class _DeviceCache:
    """One process's device arrays, by array module. A pickled copy starts empty."""

    def __init__(self) -> None:
        self.lock = Lock()
        self.matrices: dict[object, Array] = {}
        self.scalers: dict[tuple[str, object], Scaler] = {}

    def __reduce__(self) -> tuple[type, tuple[()]]:
        return _DeviceCache, ()


class Preprocessor:
    """Uploads and sorts the expression matrix once in each process, at its first `fit`.

    Parameters
    ----------
    candidate_mask : bool (genes,)
        The genes that a panel may contain, and that library sizes sum.
    forced_mask : bool (genes,)
        Those that no filter may remove.
    """

    def __init__(
        self,
        dataset: Dataset,
        candidate_mask: Array,
        forced_mask: Array,
        settings: PreprocessingSettings,
    ) -> None:
        self.dataset, self.settings = dataset, settings
        self.candidate_mask, self.forced_mask = candidate_mask, forced_mask
        self.libraries = Libraries.measure(dataset, np.flatnonzero(candidate_mask))
        self._cache = _DeviceCache()

    def choose_transforms(self, training_sets: TrainingSetBatch) -> Array:
        """The name of each set's transform. `fit` takes sets that agree on it."""
        if self.settings.transform != "auto":
            return np.full(len(training_sets), self.settings.transform)
        return np.where(self.libraries.detect_counts(training_sets.row_masks), "log-cpm", "none")

    def fit(
        self,
        training_sets: TrainingSetBatch,
        backend: Backend,
        report_progress: ProgressCallback = ignore_progress,
        screened_indices: Array | None = None,
    ) -> PreprocessorState:
        """Given `screened_indices`, which have passed the filters already, it fits only those."""
        xp, (transform,) = backend.xp, np.unique(self.choose_transforms(training_sets)).tolist()
        scaler = self._get_scaler(transform, backend)
        state = scaler.fit(training_sets, backend, report_progress, screened_indices)
        candidates, forced = backend.upload(self.candidate_mask), backend.upload(self.forced_mask)
        is_usable = candidates & state.find_varying_genes()
        if screened_indices is None:
            is_low = self.find_low_count_genes(training_sets, transform, backend)
            if is_low is not None:
                is_usable &= ~is_low
        is_usable |= forced
        is_usable |= candidates & ~is_usable.any(axis=1, keepdims=True)  # a search needs a gene
        genes = xp.where(is_usable, xp.arange(len(candidates), dtype=np.int32), np.int32(-1))
        return PreprocessorState(state, genes)

    def find_low_count_genes(
        self, training_sets: TrainingSetBatch, transform: str, backend: Backend
    ) -> Array | None:
        """bool (sets, genes) on the device, or None if no set's depth differs between classes."""
        sizes, labels = self.libraries.sizes, training_sets.outcomes
        if (
            transform != "log-cpm"
            or not (is_confounded := detect_depth_differences(sizes, labels)).any()
        ):
            return None
        counts = self._get_matrix(backend)
        is_low = backend.xp.zeros((len(labels), counts.shape[1]), bool)
        is_low[backend.upload(np.flatnonzero(is_confounded))] = find_low_count_genes(
            counts, self.candidate_mask, sizes, labels[is_confounded], backend
        )
        result: Array = is_low & backend.upload(self.candidate_mask & ~self.forced_mask)
        return result

    def read_transformed(self, gene_indices: Array | slice, transform: str) -> Array:
        """These genes' values before imputation and scaling, (genes, samples) on the host."""
        values = self.dataset.read_gene_block(gene_indices).T
        return transform_values(values, transform, self.libraries.sizes)

    def _get_matrix(self, backend: Backend) -> Array:
        """The raw values on the device. On the CPU they are not copied."""
        matrices = self._cache.matrices
        if (xp := backend.xp) not in matrices:
            X = self.dataset.read_gene_block(slice(None))
            matrices[xp] = backend.upload(X.T).T if X.flags.f_contiguous else backend.upload(X)
        return matrices[xp]

    def _get_scaler(self, transform: str, backend: Backend) -> Scaler:
        scalers = self._cache.scalers
        with self._cache.lock:
            if (key := (transform, backend.xp)) not in scalers:
                matrix = self._transform_matrix(transform, backend)
                scalers[key] = Scaler(matrix, self.settings.scaling, backend)
            return scalers[key]

    def _transform_matrix(self, transform: str, backend: Backend) -> Array:
        matrix = self._get_matrix(backend)
        if transform == "none":
            return matrix
        by_gene = backend.xp.empty(matrix.shape[::-1], np.float64)
        sizes = backend.upload(self.libraries.sizes)
        for block in list_gene_blocks(len(matrix), len(by_gene), backend):
            by_gene[block] = transform_values(matrix[:, block].T, transform, sizes, backend.xp)
        transformed: Array = by_gene.T
        return transformed

"""Random numbers on the device, keyed by search, generation, row and purpose."""

import numpy as np

from gpusel_kernels.backends import Backend
from gpusel_kernels.intrinsics import Array
from gpusel_kernels.numerics.rng import FIRST_FREE_COUNTER, derive_stream_key, draw_bits


class CounterBasedRng:
    """A stateless generator with one uint64 key for each search."""

    def __init__(self, keys: Array, backend: Backend) -> None:
        self._backend = backend
        self.keys = backend.upload(keys)

    def derive_stream_keys(self, generation: int, row_count: int) -> Array:
        """uint64 (searches, rows): the key of each row's draws in `generation`."""
        row_indices = self._backend.xp.arange(row_count, dtype=np.uint64)
        return self._backend.map_elements(
            derive_stream_key, self.keys[:, None], np.uint64(generation), row_indices
        )

    def draw_uniform(
        self, generation: int, purpose: int, row_count: int, column_count: int
    ) -> Array:
        """(searches, rows, columns) in [0, 1). A value does not depend on the two counts."""
        first_counter = np.uint64(int(FIRST_FREE_COUNTER) + (purpose << 32))
        counters = self._backend.xp.arange(column_count, dtype=np.uint64) + first_counter
        stream_keys = self.derive_stream_keys(generation, row_count)
        bits = self._backend.map_elements(draw_bits, stream_keys[:, :, None], counters)
        return (bits >> np.uint64(11)).astype(np.float64) * 2.0**-53

    def draw_integers(
        self, limit: Array | int, generation: int, purpose: int, row_count: int, column_count: int
    ) -> Array:
        """int32 (searches, rows, columns), from 0 to `limit` - 1."""
        draws = self.draw_uniform(generation, purpose, row_count, column_count)
        return (draws * limit).astype(np.int32)

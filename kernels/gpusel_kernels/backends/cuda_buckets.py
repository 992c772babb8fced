"""The buckets on CUDA. A problem takes the first one in its solver's table that holds it.

Every use of shared memory fits in the 48 KiB that all devices give a block. `benchmarks/gpu/`
times the alternatives.
"""

import numpy as np

from gpusel_kernels.backends.buckets import UNBOUNDED, WARP_SIZE, Bucket, Real, Solver, Storage

REGISTERS: Storage = "registers"
SHARED: Storage = "shared"
GLOBAL: Storage = "global"
MAX_FIXED_DUAL_ROWS = 128


def make_bucket(
    real: Real,
    max_rows: int,
    max_columns: int,
    team: int,
    row_storage: Storage,
    team_storage: Storage,
) -> Bucket:
    is_small_dual = (row_storage, team_storage) == (
        SHARED,
        GLOBAL,
    ) and max_rows <= MAX_FIXED_DUAL_ROWS
    return Bucket(
        real,
        team,
        width=max(team, WARP_SIZE),
        max_rows=max_rows,
        max_columns=max_columns,
        row_storage=row_storage,
        team_storage=team_storage,
        is_split=team > 1 and team_storage != REGISTERS,
        has_fixed_rows=row_storage == REGISTERS or is_small_dual,
        has_fixed_columns=row_storage == REGISTERS,
    )


# Rows, columns, team, row storage, team storage.
Table = list[tuple[int, int, int, Storage, Storage]]

PRIMAL_FLOAT32: Table = [
    (40, 4, 4, REGISTERS, REGISTERS),
    (56, 4, 8, REGISTERS, REGISTERS),
    (80, 4, 8, REGISTERS, REGISTERS),
    (112, 4, 16, REGISTERS, REGISTERS),
    (160, 4, 16, REGISTERS, REGISTERS),
    (320, 4, 32, REGISTERS, REGISTERS),
    (40, 8, 8, REGISTERS, REGISTERS),
    (56, 8, 8, REGISTERS, REGISTERS),
    (80, 8, 16, REGISTERS, REGISTERS),
    (112, 8, 16, REGISTERS, REGISTERS),
    (224, 8, 32, REGISTERS, SHARED),
    (56, 12, 8, REGISTERS, SHARED),
    (80, 12, 16, REGISTERS, SHARED),
    (112, 12, 16, REGISTERS, SHARED),
    (224, 12, 32, REGISTERS, SHARED),
    (80, 16, 16, REGISTERS, SHARED),
    (160, 16, 32, REGISTERS, SHARED),
    (128, 48, 32, SHARED, SHARED),
    (320, 16, 32, SHARED, SHARED),
    (800, 4, 32, SHARED, SHARED),
    (1024, 96, 32, GLOBAL, SHARED),
    (UNBOUNDED, 96, 256, GLOBAL, SHARED),
    (UNBOUNDED, UNBOUNDED, 256, GLOBAL, GLOBAL),
]
PRIMAL_FLOAT64: Table = [
    (1024, 68, 32, GLOBAL, SHARED),
    (UNBOUNDED, UNBOUNDED, 256, GLOBAL, GLOBAL),
]
DUAL_FLOAT64: Table = [
    (256, UNBOUNDED, 32, SHARED, GLOBAL),
    (UNBOUNDED, UNBOUNDED, 256, GLOBAL, GLOBAL),
]
DUAL_FLOAT32: Table = [
    # A fixed size must be exactly the task's rows padded to a warp, so none may be skipped.
    *[(rows, UNBOUNDED, 32, SHARED, GLOBAL) for rows in range(32, MAX_FIXED_DUAL_ROWS + 1, 32)],
    *DUAL_FLOAT64,
]
ELM: Table = [
    (64, 20, 16, REGISTERS, SHARED),
    (128, 20, 32, REGISTERS, SHARED),
    (1024, 32, 32, GLOBAL, SHARED),
    (UNBOUNDED, UNBOUNDED, 32, GLOBAL, GLOBAL),
]
ELM_SVD: Table = [
    (128, 20, 32, SHARED, SHARED),
    (UNBOUNDED, UNBOUNDED, 32, GLOBAL, GLOBAL),
]
VECTOR: Table = [(UNBOUNDED, UNBOUNDED, 32, SHARED, GLOBAL)]

_TABLES: dict[tuple[Solver, Real], Table] = {
    ("primal", np.float32): PRIMAL_FLOAT32,
    ("primal", np.float64): PRIMAL_FLOAT64,
    ("dual", np.float32): DUAL_FLOAT32,
    ("dual", np.float64): DUAL_FLOAT64,
    ("vector", np.float32): VECTOR,
    ("vector", np.float64): VECTOR,
    ("elm", np.float64): ELM,
    ("elm_svd", np.float64): ELM_SVD,
}
BUCKETS = {
    (solver, real): [make_bucket(real, *entry) for entry in table]
    for (solver, real), table in _TABLES.items()
}


def select_bucket(solver: Solver, real: Real, row_count: int = 0, column_count: int = 0) -> Bucket:
    return next(
        bucket
        for bucket in BUCKETS[solver, real]
        if row_count <= bucket.max_rows and column_count <= bucket.max_columns
    )

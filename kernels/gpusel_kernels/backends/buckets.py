"""A bucket is a range of problem sizes, and how a solver is compiled for them."""

from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

import numpy as np

from gpusel_kernels.numerics.alignment import divide_up

Real: TypeAlias = type[np.floating[Any]]
Storage: TypeAlias = Literal["registers", "shared", "global"]
Solver: TypeAlias = Literal["primal", "dual", "elm", "elm_svd", "vector"]
"""A "vector" kernel uses all of a worker's lanes on one problem, whatever its size."""

UNBOUNDED = 2**30
WARP_SIZE = 32


@dataclass(frozen=True)
class Bucket:
    """Problems of up to `max_rows` x `max_columns`.

    Attributes
    ----------
    team, width : int
        Lanes for each problem, and in each worker.
    is_split : bool
        Whether a team's lanes share one copy of team storage.
    has_fixed_rows, has_fixed_columns : bool
        Whether the kernel is compiled for exactly `max_rows` or `max_columns`, and pads smaller
        problems. Row storage in registers needs both.
    """

    real: Real
    team: int
    width: int
    max_rows: int = UNBOUNDED
    max_columns: int = UNBOUNDED
    row_storage: Storage = "global"
    team_storage: Storage = "global"
    is_split: bool = False
    has_fixed_rows: bool = False
    has_fixed_columns: bool = False

    def get_rows_per_lane(self, row_count: int) -> int:
        return divide_up(self.max_rows if self.has_fixed_rows else row_count, self.team)

    def get_column_count(self, column_count: int) -> int:
        return self.max_columns if self.has_fixed_columns else column_count

    def count_team_elements(self, slot_count: int) -> int:
        return slot_count * (self.width // self.team if self.is_split else self.width)

    def get_constants(self) -> dict[str, Any]:
        """The values of the constants in `gpusel_kernels.intrinsics`."""
        return {
            "REAL": self.real,
            "EPSILON": float(np.finfo(self.real).eps),
            "WIDTH": self.width,
            "TEAM": self.team,
            "SPLIT": self.team if self.is_split else 1,
            "FIXED_ROWS": self.get_rows_per_lane(0),
            "FIXED_COLUMNS": self.get_column_count(0),
        }


SCALAR = Bucket(np.float32, team=1, width=1)

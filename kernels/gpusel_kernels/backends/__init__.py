"""Where kernels run: uncompiled on NumPy, on CPU vector units by Numba, or on CUDA by CuPy."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol, TypeAlias

from gpusel_kernels.backends.buckets import Bucket, Real, Solver
from gpusel_kernels.intrinsics import Array
from gpusel_kernels.numerics.alignment import divide_up

Kernel: TypeAlias = Callable[..., Any]


@dataclass(frozen=True)
class LaunchConfig:
    """The work of one launch of a kernel on lanes.

    Attributes
    ----------
    problem_count : int
        An upper bound on the problems, each of which takes a team.
    row_elements, team_elements : int
        The length of each worker's row storage and team storage.
    work_per_problem : int
        Roughly the vector operations on storage, which tells how many CPU threads are useful.
    flags : tuple of str
        Boolean constants of the kernel's module to compile as True.
    """

    bucket: Bucket
    problem_count: int
    row_elements: int = 0
    team_elements: int = 0
    work_per_problem: int = 0
    flags: tuple[str, ...] = ()

    @property
    def max_worker_count(self) -> int:
        return divide_up(self.problem_count * self.bucket.team, self.bucket.width)


class Launch(NamedTuple):
    """Runs `kernel(worker, worker_count, row_arena, team_arena, *arguments)` on lanes."""

    kernel: Kernel
    config: LaunchConfig
    arguments: tuple[Any, ...]


class Backend(Protocol):
    @property
    def xp(self) -> Any:
        """The array module: NumPy or CuPy."""

    @property
    def is_asynchronous(self) -> bool:
        """Whether a launch returns before it finishes, so that `download` has to wait."""

    @property
    def threads(self) -> int:
        """How many of the host's threads may work for it at once."""

    @property
    def gram_bytes(self) -> int:
        """The memory for Gram matrices that are built together. One matrix may exceed it."""

    @property
    def cache_bytes(self) -> int:
        """The size of arrays that a series of launches can reread at full speed."""

    def get_selection_tile_shape(self) -> tuple[int, int]:
        """The members in a block of forward selection, and the maximum subsamples in a problem."""

    def get_gram_tile_shape(self, real: Real) -> tuple[int, int]:
        """The rows of a Gram matrix's tile, and the columns that are multiplied at a time."""

    def select_bucket(
        self, solver: Solver, real: Real, row_count: int = 0, column_count: int = 0
    ) -> Bucket:
        """How to solve a problem of this size. It depends on the arguments and the device alone."""

    def allocate_counters(self, count: int) -> Array:
        """int32 zeros, which as a rule cost no launch."""

    def upload(self, array: Array) -> Array:
        """A contiguous array on the device."""

    def download(self, array: Any) -> Array:
        """An array on the host, once the device has finished it."""

    def map_elements(self, function: Kernel, *operands: Any) -> Array:
        """Applies a scalar function to uint64 operands that broadcast together."""

    def for_each(
        self, kernel: Kernel, item_count: int, *arguments: Any, cooperative: bool = False
    ) -> None:
        """Runs scalar code: `kernel(worker, worker_count, item_count, *arguments)`.

        A worker is one thread, or if `cooperative` as many as `get_thread_count` returns.
        """

    def launch(self, launches: Sequence[Launch]) -> None:
        """In order. CUDA first compiles those that are new, side by side."""

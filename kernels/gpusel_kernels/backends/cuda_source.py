"""Generates the CUDA C++ of a kernel for one bucket. It needs no GPU."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from gpusel_kernels.backends import Kernel, cuda_intrinsics
from gpusel_kernels.backends.binding import INTRINSIC_NAMES, bind, list_functions
from gpusel_kernels.backends.buckets import SCALAR, Bucket
from gpusel_kernels.backends.cuda_compiler import (
    OPTIONS,
    ArgumentType,
    make_device_function,
    make_local_array,
    make_range,
    transpile_kernel,
)

SCALAR_BLOCK_SIZE = 128


@dataclass(frozen=True)
class Variant:
    """All that decides a kernel's source, but for its arguments' types.

    Attributes
    ----------
    is_scalar : bool
        Scalar kernels round as the CPU does. Solvers fuse multiply-adds and approximate float32
        division, since they verify their solutions.
    register_slots : (int, int)
        The slots of row storage and of team storage that are in registers.
    """

    kernel: Kernel
    bucket: Bucket = SCALAR
    is_scalar: bool = True
    flags: tuple[str, ...] = ()
    register_slots: tuple[int, int] = (0, 0)
    has_warp_max: bool = False

    @property
    def block_size(self) -> int:
        return self.bucket.width if self.bucket.width > 1 else SCALAR_BLOCK_SIZE

    @property
    def options(self) -> tuple[str, ...]:
        return (*OPTIONS, "--fmad=false" if self.is_scalar else "--use_fast_math")


def bind_variant(variant: Variant) -> Kernel:
    bucket, constants = variant.bucket, variant.bucket.get_constants()
    is_unrolled = bucket.row_storage == "registers"
    implementations: dict[str, Any] = list_functions(vars(cuda_intrinsics))
    implementations |= cuda_intrinsics.EXPRESSIONS | {
        "range": make_range(is_unrolled=is_unrolled),
        "split_range": make_range(is_unrolled=is_unrolled, split=constants["SPLIT"]),
    }
    if missing := INTRINSIC_NAMES - implementations.keys():
        raise NameError(f"The CUDA backend does not implement {', '.join(sorted(missing))}.")
    getters = "get_row_storage", "get_team_storage"
    for name, slot_count in zip(getters, variant.register_slots, strict=True):
        if slot_count:
            implementations[name] = make_local_array(bucket.real, slot_count)
    constants |= dict.fromkeys(variant.flags, True) | {
        "ROW_STORAGE": bucket.row_storage,
        "TEAM_STORAGE": bucket.team_storage,
        "HAS_WARP_MAX": variant.has_warp_max,
    }
    return bind(variant.kernel, implementations, constants, make_device_function)


def generate_source(variant: Variant, argument_types: Sequence[ArgumentType]) -> str:
    kernel = bind_variant(variant)
    return transpile_kernel(kernel, argument_types, variant.block_size)

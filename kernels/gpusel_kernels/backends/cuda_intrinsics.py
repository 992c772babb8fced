"""`gpusel_kernels.intrinsics` on `cupyx.jit`, where a worker is a block and a lane is a thread.

These functions are transpiled, never called. Each thread sees a `Lanes` value as one number. A
team lies within a warp, or else is the whole block. The transpiler drops a branch that a constant
rules out, but not the code after it, so every branch here has its `else`.
"""

# ruff: noqa: RET505

from typing import Any

from cupy import exp, ldexp, log1p
from cupyx import jit
from numpy import float32, int32, int64

from gpusel_kernels.backends.buckets import WARP_SIZE
from gpusel_kernels.backends.cuda_compiler import Expression
from gpusel_kernels.intrinsics import REAL, SPLIT, TEAM, WIDTH

WARP_LEVELS = 5
ROW_STORAGE = TEAM_STORAGE = "global"
HAS_WARP_MAX = False
"""Whether the device reduces integers over a warp in one instruction, as from sm_80 on."""

_shuffle_xor = Expression("__shfl_xor_sync(0xffffffff, {}, {})")
_warp_any = Expression("(bool)__any_sync(0xffffffff, {})", bool)
_block_any = Expression("(bool)__syncthreads_or({})", bool)
_warp_max = Expression("__reduce_max_sync(0xffffffff, {})")
_float_to_bits = Expression("__float_as_int({})", int32)
_bits_to_float = Expression("__int_as_float({})", float32)
_atomic_increment = Expression("atomicAdd(&{}, 1)")

EXPRESSIONS = {
    "absolute": Expression("fabs({})"),
    "count_bits": Expression("__popcll({})", int32),
    "maximum": Expression("fmax({}, {})"),
    "minimum": Expression("fmin({}, {})"),
    "sqrt": Expression("sqrt({})"),
}


def get_worker_index(worker: Any) -> Any:
    if WIDTH == 1:
        return int32(jit.grid(1))
    else:
        return int32(jit.blockIdx.x)


def get_row_storage(arena: Any) -> Any:
    """For shared memory, `arena` is an offset."""
    if ROW_STORAGE == "shared":
        return jit.shared_memory(REAL, None, 16)
    else:
        return arena[jit.blockIdx.x]


def get_team_storage(arena: Any) -> Any:
    if TEAM_STORAGE == "shared":
        return jit.shared_memory(REAL, None, 16) + arena
    else:
        return arena[jit.blockIdx.x]


def get_first_lane() -> Any:
    return int32(jit.threadIdx.x & (WIDTH - 1))


def get_thread_count() -> Any:
    return WIDTH


def synchronize() -> None:
    if WIDTH > WARP_SIZE:
        jit.syncthreads()
    else:
        jit.syncwarp()


def sum_over_threads(value: Any) -> Any:
    for level in jit.range(WARP_LEVELS, unroll=True):
        value += _shuffle_xor(value, 1 << level)
    return value


def fetch_and_increment(counters: Any, index: Any) -> Any:
    return _atomic_increment(counters[index])


def softplus(value: Any) -> Any:
    return max(value, 0.0) + log1p(exp(min(value, -value)))


def get_item(array: Any, index: Any) -> Any:
    return array[index]


def set_item(array: Any, index: Any, value: Any) -> None:
    array[index] = value


def real(number: Any) -> Any:
    return REAL(number)


def to_index(value: Any) -> Any:
    return int32(value)


def to_scalar(value: Any) -> Any:
    return value


def _compute_address(slot: Any, offset: Any) -> Any:
    if ROW_STORAGE == "registers":
        return slot
    else:
        return int64(slot) * WIDTH + offset


def load(work: Any, slot: Any) -> Any:
    return REAL(work[_compute_address(slot, get_first_lane())])


def store(work: Any, slot: Any, value: Any) -> None:
    work[_compute_address(slot, get_first_lane())] = value


def get_element(work: Any, slot: Any, offset: Any) -> Any:
    return work[_compute_address(slot, offset)]


def set_element(work: Any, slot: Any, offset: Any, value: Any) -> None:
    work[_compute_address(slot, offset)] = value


def where(flag: Any, if_true: Any, if_false: Any) -> Any:
    return if_true if flag else if_false


def exp2(exponent: Any) -> Any:
    return ldexp(REAL(1), int32(exponent))


def any_lane(flag: Any) -> Any:
    if WIDTH > WARP_SIZE:
        return _block_any(flag)
    else:
        return _warp_any(flag)


def _sum_within_warp(value: Any, first_level: Any) -> Any:
    for level in jit.range(WARP_LEVELS, unroll=True):
        if level >= first_level and (1 << level) < TEAM:
            value += _shuffle_xor(value, 1 << level)
    return value


def _share_warp_results(value: Any) -> Any:
    """Returns shared memory that holds the values of each warp's first four threads."""
    results, lane = jit.shared_memory(REAL, 4 * WIDTH // WARP_SIZE), get_first_lane()
    jit.syncthreads()
    if lane % WARP_SIZE < 4:
        results[lane // WARP_SIZE * 4 + lane % 4] = value
    jit.syncthreads()
    return results


def _sum_over_warps(value: Any) -> Any:
    if TEAM > WARP_SIZE:
        results, value = _share_warp_results(value), REAL(0)
        for warp in jit.range(TEAM // WARP_SIZE, unroll=True):
            value += results[4 * warp + get_first_lane() % 4]
    return value


def reduce_sum(value: Any) -> Any:
    return _sum_over_warps(_sum_within_warp(value, 0))


def _order_bits(bits: Any) -> Any:
    """Maps a float32's bits to an integer of the same order, and back."""
    return bits ^ ((bits >> 31) & 0x7FFFFFFF)


def reduce_max(value: Any) -> Any:
    # A team's lanes agree even where some hold NaN, and so branch alike.
    if HAS_WARP_MAX and TEAM >= WARP_SIZE and float32 == REAL:
        value = _bits_to_float(_order_bits(_warp_max(_order_bits(_float_to_bits(value)))))
    else:
        for level in jit.range(WARP_LEVELS, unroll=True):
            if (1 << level) < TEAM:
                value = EXPRESSIONS["maximum"](value, _shuffle_xor(value, 1 << level))
    if TEAM > WARP_SIZE:
        results = _share_warp_results(value)
        for warp in jit.range(TEAM // WARP_SIZE, unroll=True):
            value = EXPRESSIONS["maximum"](value, results[4 * warp])
    return value


def _compute_team_address(slot: Any) -> Any:
    """Teams are interleaved, so that the lanes of a split loop reach distinct memory banks."""
    if TEAM_STORAGE == "registers":
        return slot
    elif SPLIT == 1:
        return slot * WIDTH + get_first_lane()
    else:
        return slot * (WIDTH // TEAM) + get_first_lane() // TEAM


def load_team(system: Any, slot: Any) -> Any:
    return system[_compute_team_address(slot)]


def store_team(system: Any, slot: Any, value: Any) -> None:
    system[_compute_team_address(slot)] = value


def _exchange_sums(first: Any, second: Any, bit: Any) -> Any:
    """Adds over two threads: the one without `bit` gets the sum of `first`, the other `second`."""
    has_bit = get_first_lane() & bit != 0
    return (second if has_bit else first) + _shuffle_xor(first if has_bit else second, bit)


def store_team_sums(system: Any, slot: Any, s0: Any, s1: Any, s2: Any, s3: Any) -> None:
    if SPLIT == 1:
        store_team(system, slot, reduce_sum(s0))
        store_team(system, slot + 1, reduce_sum(s1))
        store_team(system, slot + 2, reduce_sum(s2))
        store_team(system, slot + 3, reduce_sum(s3))
    else:  # a reduce-scatter, which leaves sum k in lane k with a third of the shuffles
        value = _exchange_sums(_exchange_sums(s0, s1, 1), _exchange_sums(s2, s3, 1), 2)
        value, member = _sum_over_warps(_sum_within_warp(value, 2)), get_first_lane() % TEAM
        if member < 4:
            store_team(system, slot + member, value)


def get_team_element(system: Any, slot: Any, lane: Any) -> Any:
    return load_team(system, slot)


def set_team_element(system: Any, slot: Any, lane: Any, value: Any) -> None:
    store_team(system, slot, value)


def reduce_split(value: Any) -> Any:
    if SPLIT > 1:
        value = reduce_sum(value)
    return value


def is_split_leader() -> Any:
    return get_first_lane() % SPLIT == 0


def synchronize_split() -> None:
    if SPLIT > 1:
        synchronize()

"""Counter-based random numbers: a draw depends on its key and counter, and on nothing else.

`draw_bits` is output number `counter` of SplitMix64 (Steele, Lea and Flood, OOPSLA 2014) seeded
with `key`. A draw can be the key of further draws.
"""

from numpy import uint64

from gpusel_kernels.numerics.bits import ONE

GOLDEN_GAMMA = uint64(0x9E3779B97F4A7C15)
MIX_A, MIX_B = uint64(0xBF58476D1CE4E5B9), uint64(0x94D049BB133111EB)
SHIFT_A, SHIFT_B, SHIFT_C = uint64(30), uint64(27), uint64(31)
HALF_BITS, LOW_HALF_MASK = uint64(32), uint64(0xFFFFFFFF)

# A row's stream gives counters below 2**32 to its columns, and these to its other choices.
MUTATION_COUNTER, RESIZE_COUNTER = uint64(1 << 32), uint64(2 << 32)
FIRST_FREE_COUNTER = uint64(3 << 32)
"""From here on, counters are for a caller's own choices."""


def draw_bits(key: uint64, counter: uint64) -> uint64:
    bits = key + GOLDEN_GAMMA * (counter + ONE)
    bits = (bits ^ (bits >> SHIFT_A)) * MIX_A
    bits = (bits ^ (bits >> SHIFT_B)) * MIX_B
    return bits ^ (bits >> SHIFT_C)


def derive_stream_key(key: uint64, generation: uint64, row: uint64) -> uint64:
    """The key of all that one row of a population draws in one generation."""
    return draw_bits(draw_bits(key, generation), row)


def scale_to_range(bits: uint64, limit: uint64) -> uint64:
    """A number from 0 to limit - 1, from the high half of a draw."""
    return ((bits >> HALF_BITS) * limit) >> HALF_BITS


def is_below_threshold(bits: uint64, threshold: uint64) -> bool:
    """A Bernoulli trial on the low half of a draw. `to_threshold` gives the threshold."""
    return (bits & LOW_HALF_MASK) < threshold  # type: ignore[return-value]


def to_threshold(probability: float) -> uint64:
    return uint64(round(probability * 2**32))

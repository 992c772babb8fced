"""Three-parent mask-based crossover (3PMBCX) and mutation, fused into one function of a word."""

from numpy import uint64

from gpusel_kernels.numerics.bits import BIT_MASK, ONE, WORD_SHIFT, ZERO, find_lowest_bit
from gpusel_kernels.numerics.rng import (
    MUTATION_COUNTER,
    draw_bits,
    is_below_threshold,
    scale_to_range,
)


def cross_and_mutate(
    first: uint64,
    second: uint64,
    third: uint64,
    forced: uint64,
    word_index: uint64,
    key: uint64,
    column_count: uint64,
    first_threshold: uint64,
    first_or_second_threshold: uint64,
    mutation_threshold: uint64,
) -> uint64:
    """Word `word_index` of the child of three masks of `column_count` bits.

    Each bit comes from one parent, so only those on which the parents differ need a draw. Then,
    with the mutation's probability, one bit of the whole mask flips unless it is `forced`. Every
    word repeats that draw, and the word that holds the bit applies it.
    """
    differing = (first ^ second) | (first ^ third)
    child = first & ~differing
    while differing != ZERO:
        position = uint64(find_lowest_bit(differing))
        bits = draw_bits(key, (word_index << WORD_SHIFT) | position)
        other = second if is_below_threshold(bits, first_or_second_threshold) else third
        parent = first if is_below_threshold(bits, first_threshold) else other
        child = child | (parent & (ONE << position))
        differing = differing ^ (ONE << position)
    bits = draw_bits(key, MUTATION_COUNTER)
    column = scale_to_range(bits, column_count)
    if is_below_threshold(bits, mutation_threshold) and (column >> WORD_SHIFT) == word_index:
        child = child ^ ((ONE << (column & BIT_MASK)) & ~forced)
    return child

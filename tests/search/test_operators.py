import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gpusel.compute.devices import Device
from gpusel.compute.masks import pack_masks
from gpusel.search.operators import Operators
from gpusel_kernels.numerics.rng import draw_bits
from tests.helpers.search import download_masks, make_space, stack_spaces


def upload_copies(backend, mask, particle_count):
    return backend.upload(pack_masks(np.tile(mask, (particle_count, 1)))[None])


def mutate_copies(backend, mask, mutation, mutation_rate):
    """The bool masks of 1,000 children whose parents all equal `mask`."""
    operators = Operators(make_space(len(mask), key=5), 1000, backend)
    parents = (upload_copies(backend, mask, 1000),) * 3
    children = operators.cross_parents(parents, (0.3, 0.3), 1, mutation, mutation_rate)
    return download_masks(backend, children.masks)[0, :, : len(mask)]


def test_draws_match_splitmix64(backend):
    # The first outputs of the reference generator from seed 0.
    counters = backend.upload(np.arange(3, dtype=np.uint64))
    draws = backend.download(backend.map_elements(draw_bits, np.uint64(0), counters))
    assert draws.tolist() == [0xE220A8397B1DCDAF, 0x6E789E6AA1B965F4, 0x06C45D188009454F]


@pytest.mark.parametrize(("parent_index", "weight"), [(0, 0.2), (1, 0.5), (2, 0.3)])
def test_parent_contributes_bits_in_proportion_to_weight(backend, parent_index, weight):
    is_common = np.arange(300) < 50
    parents = tuple(upload_copies(backend, is_common | (i == parent_index), 40) for i in range(3))
    children = Operators(make_space(300, key=5), 40, backend).cross_parents(parents, (0.2, 0.5), 1)
    masks = download_masks(backend, children.masks)[0]
    assert masks[:, :50].all()
    assert not masks[:, 300:].any()
    assert masks[:, 50:300].mean() == pytest.approx(weight, abs=0.02)
    assert len(np.unique(masks, axis=0)) == 40


def test_flip_mutation_changes_one_bit_at_mutation_rate(backend):
    mask = np.arange(100) % 2 == 0
    is_changed = mutate_copies(backend, mask, "flip", 0.3) != mask
    assert is_changed.sum(axis=1).max() == 1
    assert is_changed.sum() == pytest.approx(300, abs=45)
    assert is_changed.any(axis=0).sum() > 85


def test_add_drop_and_swap_are_equally_likely(backend):
    mask = np.arange(200) % 40 == 0
    children = mutate_copies(backend, mask, "add-drop-swap", 0.6)
    is_added, is_dropped = children & ~mask, mask & ~children
    outcome_counts = np.bincount(is_added.sum(axis=1) + 2 * is_dropped.sum(axis=1))
    np.testing.assert_allclose(outcome_counts, [400, 200, 200, 200], atol=45)
    assert is_dropped.sum(axis=0)[mask].min() > 50


@st.composite
def generate_space(draw):
    gene_count = draw(st.integers(1, 140))
    forced = draw(st.lists(st.integers(0, gene_count - 1), unique=True, max_size=3))
    min_size = draw(st.integers(max(1, len(forced)), gene_count))
    max_size = draw(st.integers(min_size, gene_count))
    key = draw(st.integers(0, 2**64 - 1))
    return make_space(gene_count, min_size, max_size, forced=forced, key=key)


def run_generations(backend, space):
    """The bool masks and the sizes of a random population and of two generations after it."""
    operators = Operators(space, 6, backend)
    free_sizes = np.tile([0, 1, 4, 20, 70, 500], (space.search_count, 1))
    populations = [operators.draw_population(free_sizes)]
    reversed_indices = 5 - backend.xp.arange(6)
    for generation, mutation in enumerate(("flip", "add-drop-swap"), 1):
        masks = populations[-1].masks
        parents = (masks, masks[:, reversed_indices], populations[0].masks)
        populations.append(
            operators.cross_parents(parents, (0.33, 0.33), generation, mutation, 0.5)
        )
    return [
        (download_masks(backend, population.masks), backend.download(population.sizes))
        for population in populations
    ]


@given(spaces=st.lists(generate_space(), min_size=1, max_size=3))
def test_masks_satisfy_constraints_and_match_single_searches_on_cpu(backend, spaces):
    generations = run_generations(backend, stack_spaces(spaces))
    for i, space in enumerate(spaces):
        expected_generations = run_generations(Device("cpu", "").get_backend(), space)
        gene_count = space.gene_counts[0]
        for (masks, sizes), (expected, _) in zip(generations, expected_generations, strict=True):
            np.testing.assert_array_equal(masks[i].sum(axis=1), sizes[i])
            assert space.min_sizes[0] <= sizes[i].min() <= sizes[i].max() <= space.max_sizes[0]
            assert masks[i][:, np.flatnonzero(space.forced_masks)].all()
            assert not masks[i, :, gene_count:].any()
            np.testing.assert_array_equal(masks[i, :, :gene_count], expected[0, :, :gene_count])

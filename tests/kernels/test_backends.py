import numpy as np
import pytest

from gpusel import SubsetScorer
from gpusel_kernels import intrinsics
from gpusel_kernels.backends import Launch, LaunchConfig
from gpusel_kernels.backends import numba as numba_backend
from gpusel_kernels.backends.binding import bind
from gpusel_kernels.backends.buckets import SCALAR, WARP_SIZE, Bucket
from gpusel_kernels.intrinsics import get_element, load, real, set_element, store
from gpusel_kernels.intrinsics import reduce_sum as aliased_sum
from gpusel_kernels.svm import interior_point
from tests.helpers.synthetic import assert_agrees_with_libsvm, draw_mixed_masks, make_classification


@pytest.mark.parametrize("column_count", range(1, 40))
def test_row_stride_is_not_a_multiple_of_four(column_count):
    assert interior_point.count_row_slots(1, column_count) % 4 != 0


@pytest.mark.parametrize(("width", "rows_per_lane"), [(8, 64), (16, 64), (8, 1)])
def test_either_vector_width_runs_on_any_processor(width, rows_per_lane, monkeypatch):
    monkeypatch.setattr(numba_backend, "ROWS_PER_LANE", rows_per_lane)
    monkeypatch.setattr(numba_backend, "get_vector_width", lambda: width)
    X, y = make_classification()
    assert_agrees_with_libsvm(
        SubsetScorer(X, y, cv=3, device="cpu"), X, y, draw_mixed_masks(150, (3, 20, 90))
    )


def sqrt(value):
    return "local"


def call_alias_and_shadowing_function(value):
    return aliased_sum(value), sqrt(value)


def test_bind_replaces_aliased_intrinsics_but_not_shadowing_functions():
    implementations = {"reduce_sum": lambda _: "replaced", "sqrt": lambda _: "replaced"}
    bound = bind(call_alias_and_shadowing_function, implementations, {}, lambda helper: helper)
    assert bound(1) == ("replaced", "local")


@pytest.mark.parametrize(
    ("implementations", "constants", "message"),
    [({"total": sum}, {}, "no function total"), ({}, {"LANES": 4}, "no constant LANES")],
)
def test_bind_rejects_an_unknown_name(implementations, constants, message):
    with pytest.raises(NameError, match=message):
        bind(call_alias_and_shadowing_function, implementations, constants, lambda helper: helper)


def test_missing_cuda_intrinsic_raises(require, monkeypatch):
    require("cuda-tools")
    from gpusel_kernels.backends import cuda_intrinsics, cuda_source

    monkeypatch.delattr(cuda_intrinsics, "synchronize")
    with pytest.raises(NameError, match="does not implement synchronize"):
        cuda_source.bind_variant(cuda_source.Variant(call_alias_and_shadowing_function))


def test_every_constant_of_a_bucket_is_an_intrinsic():
    assert SCALAR.get_constants().keys() == {name for name in vars(intrinsics) if name.isupper()}


def copy_within_array(worker, worker_count, row_arena, team_arena, array, slot):
    store(array, slot, real(7))
    store(array, 0, load(array, slot))
    set_element(array, slot + 1, 3, get_element(array, slot, 5) + 1)


def test_cuda_addresses_can_exceed_32_bits(emulated_gpu):
    from gpusel_kernels.backends.cuda import CudaBackend
    from tests.fakes.arrays import wrap_array

    array = np.zeros(2**31 + 2 * WARP_SIZE, np.float32)  # pages are allocated on first access
    config = LaunchConfig(Bucket(np.float32, WARP_SIZE, WARP_SIZE), problem_count=1)
    CudaBackend().launch(
        [Launch(copy_within_array, config, (wrap_array(array), 2**31 // WARP_SIZE))]
    )
    assert (array[0], array[2**31], array[2**31 + WARP_SIZE + 3]) == (7, 7, 8)


@pytest.mark.gpu
@pytest.mark.parametrize("kernel", ["linear", "rbf"])
def test_gram_matrix_can_exceed_2_to_the_31_elements(require, kernel):
    require("gpu")
    from sklearn.svm import SVC

    from gpusel_kernels.backends.cuda import get_free_memory

    if get_free_memory() < 30 << 30:
        pytest.skip("needs 30 GiB of GPU memory")
    X, y = make_classification((24_000, 24_000), gene_count=70, signal=0.2)
    training, test = np.arange(47_800, 48_000), np.arange(47_800)
    scorer = SubsetScorer(X, y, kernel=kernel, cv=[(training, test)], device="cuda")
    expected = SVC(kernel=kernel).fit(X[training], y[training]).score(X[test], y[test])
    assert scorer.score(np.ones((1, 70), bool))[0] == pytest.approx(expected, abs=1e-3)

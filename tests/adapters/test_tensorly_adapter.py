from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import tensorly
import torch
from adapter_cases import assert_close, random_array, random_arrays
from tensorly import tenalg
from tensorly.decomposition import parafac, tucker

from tensorops.adapters.tensorly import enable

TENSOR = random_array((3, 4, 5), complex)


def check_same(function, routed=True, tolerance=1e-11):
    expected = function()
    with enable() as handle:
        result = function()
    assert (handle.calls > 0) == routed
    assert_close(result, expected, tolerance)


def flattened(decomposition):
    first, factors = decomposition
    return np.concatenate([x.ravel() for x in (first, *factors)])


def test_tucker_decomposition():
    tensor = random_array((12, 10, 11, 6), float)
    check_same(lambda: flattened(tucker(tensor, (4, 3, 5, 2), n_iter_max=10, tol=0)), True, 1e-8)


@pytest.mark.parametrize("dtype", [float, complex])
def test_cp_decomposition(dtype):
    tensor = random_array((8, 7, 6, 5), dtype)
    options = {"n_iter_max": 10, "init": "random", "random_state": 0, "normalize_factors": True}
    check_same(lambda: flattened(parafac(tensor, 3, **options)), True, 1e-8)


@pytest.mark.parametrize("mode", [1, -2])
@pytest.mark.parametrize(
    ("shape", "transpose"), [((2, 4), False), ((4, 2), True), ((4,), False), ((4,), True)]
)
def test_mode_dot(shape, transpose, mode):
    check_same(lambda: tenalg.mode_dot(TENSOR, random_array(shape, complex), mode, transpose))


@pytest.mark.parametrize("transpose", [False, True])
@pytest.mark.parametrize(
    ("shapes", "options"),
    [
        ([(2, 3), (6, 4), (1, 5)], {}),
        ([(3,), (4,), (5,)], {}),
        ([(3,), (2, 4), (2, 5)], {"skip": 1}),
        ([(2, 5), (3,)], {"modes": [2, 0]}),
        ([(2, 5), (2, 3)], {"modes": [2, 0], "skip": 0}),
        ([(2, 4), (7, 2)], {"modes": [1, 1]}),
        ([(2, 5), (3,)], {"modes": [-1, 0]}),
    ],
)
def test_multi_mode_dot(shapes, options, transpose):
    factors = [x.T if transpose else x for x in random_arrays(shapes, complex, float)]
    check_same(lambda: tenalg.multi_mode_dot(TENSOR, factors, transpose=transpose, **options))


@pytest.mark.parametrize("mode", range(3))
@pytest.mark.parametrize("weights", [None, np.array([2, 1j])])
def test_mttkrp(weights, mode):
    factors = random_arrays([(3, 2), (4, 2), (5, 2)], complex)
    check_same(lambda: tenalg.unfolding_dot_khatri_rao(TENSOR, (weights, factors), mode))


def test_mttkrp_of_a_matrix_is_left_to_tensorly():
    cp = np.array([2.0, 3]), random_arrays([(4, 2), (5, 2)], float)
    check_same(lambda: tenalg.unfolding_dot_khatri_rao(TENSOR[0], cp, 0), routed=False)


def test_other_array_libraries_are_left_to_tensorly():
    tensor, matrix = torch.tensor(TENSOR), torch.tensor(TENSOR[0].T)
    with tensorly.backend_context("pytorch"):
        check_same(lambda: tenalg.multi_mode_dot(tensor, [matrix], [1]), routed=False)


def test_size_one_does_not_broadcast():
    with enable():
        with pytest.raises(ValueError, match="not aligned"):
            tenalg.mode_dot(TENSOR, np.ones((2, 1)), 0)
        with pytest.raises(ValueError, match="not aligned"):
            tenalg.unfolding_dot_khatri_rao(TENSOR, (None, [np.ones((1, 2))] * 3), 0)


def test_the_previous_backend_comes_back():
    with tenalg.backend_context("einsum"):
        with enable():
            assert tenalg.get_backend() == "tensorops"
        assert tenalg.get_backend() == "einsum"


def test_every_thread_follows_whichever_enables_or_disables():
    def work():
        tenalg.mode_dot(TENSOR, np.ones(3), 0)
        return tenalg.get_backend()

    with ThreadPoolExecutor(1) as worker:
        worker.submit(tenalg.set_backend, "einsum", local_threadsafe=True).result()
        with worker.submit(enable).result() as handle:
            assert work() == worker.submit(work).result() == "tensorops"
        assert (work(), worker.submit(work).result(), handle.calls) == ("core", "einsum", 2)


def test_the_backend_can_be_set_by_its_name():
    with enable() as handle:
        name = tenalg.get_backend()
        tenalg.set_backend(name)
        tenalg.mode_dot(TENSOR, np.ones(3), 0)
    assert tenalg.get_backend() == "core"
    with tenalg.backend_context(name):
        assert_close(tenalg.mode_dot(TENSOR, np.ones(3), 0), TENSOR.sum(0))
    assert handle.calls == 1

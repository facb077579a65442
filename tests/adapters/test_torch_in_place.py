import numpy as np
import pytest
import torch
from adapter_cases import assert_close, random_arrays
from torch.autograd import forward_ad, gradcheck, gradgradcheck

import tensorops
from tensorops.adapters import torch as adapter

MATMUL = ((0,), (1,))


def add(library, C, A, B, conj, alpha, beta):
    return library.tensoradd_(C, A[..., 0, 0], ([-1], [0]), conj, alpha, beta)


def trace(library, C, A, B, conj, alpha, beta):
    return library.tensortrace_(C, A, np.array([1, 0]), ((2,), (-1,)), conj, alpha, beta)


def contract(library, C, A, B, conj, alpha, beta):
    pA, pB = ((0,), (3, 1, 2)), ((0, 3, -2), (1,))
    return library.tensorcontract_(C, A, pA, conj, B, pB, not conj, ((1,), (0,)), alpha, beta)


OPERATIONS = [add, trace, contract]
SHAPES = [(2, 3), (3, 2, 2, 2), (2, 2, 2, 2), (), ()]  # C, A, B, α, β


def matmul_(C, A, B, alpha=1, beta=0):
    return adapter.tensorcontract_(C, A, MATMUL, False, B, MATMUL, False, (0, 1), alpha, beta)


def leaves(shapes, *dtypes):
    return [torch.tensor(x, requires_grad=True) for x in random_arrays(shapes, *dtypes)]


def check_derivatives(function, tensors):
    assert gradcheck(function, tensors, check_forward_ad=True)
    assert gradgradcheck(function, tensors, check_fwd_over_rev=True, fast_mode=True)


@pytest.mark.parametrize("conj", [False, True])
@pytest.mark.parametrize("lazy", ["", "C", "A", "CAB"])
@pytest.mark.parametrize("operation", OPERATIONS)
def test_values_are_written_in_place(operation, lazy, conj):
    C, A, B, alpha, beta = random_arrays(SHAPES, complex)
    tensors = [
        torch.tensor(x.conj()).conj() if name in lazy else torch.tensor(x)
        for name, x in zip("CAB", (C, A, B), strict=True)
    ]
    address = tensors[0].data_ptr()
    assert operation(adapter, *tensors, conj, torch.tensor(alpha), beta) is tensors[0]
    assert tensors[0].data_ptr() == address
    assert_close(tensors[0].resolve_conj(), operation(tensorops, C, A, B, conj, alpha, beta))


@pytest.mark.parametrize(
    ("dtypes", "conj"),
    [([float], False), ([complex], False), ([complex], True), ([complex, float], True),
     ([complex, complex, float, float, complex], False)],
)  # fmt: skip
@pytest.mark.parametrize("operation", OPERATIONS)
def test_derivatives_of_every_argument(operation, dtypes, conj):
    def function(C, A, B, alpha, beta):
        return operation(adapter, C.clone(), A, B, conj, alpha, beta)

    check_derivatives(function, leaves(SHAPES, *dtypes))


@pytest.mark.parametrize(("alpha", "beta"), [(1, 0), (0, 1), (0, 0), (2j, 0.5 - 1j)])
@pytest.mark.parametrize("view", [lambda x: x, lambda x: x.conj()])
def test_derivatives_through_a_view_with_constant_factors(alpha, beta, view):
    def function(buffer, A, B):
        buffer = buffer.clone()
        matmul_(view(buffer[1:, ::2].T), A, B, alpha, beta)
        return buffer

    check_derivatives(function, leaves([(3, 3), (2, 2), (2, 2)], complex))


@pytest.mark.parametrize("active", range(5))
def test_derivatives_of_one_argument(active):
    tensors = [x.detach() for x in leaves(SHAPES, float)]

    def function(x):
        C, A, B, alpha, beta = (x if i == active else y for i, y in enumerate(tensors))
        return contract(adapter, C.clone(), A, B, False, alpha, beta)

    assert gradcheck(function, tensors[active].clone().requires_grad_(), check_forward_ad=True)


def transposes_itself(X):
    adapter.tensoradd_(X[0], X[0], (1, 0), False, 2, 3)


def squares_itself(X):
    matmul_(X[0], X[0], X[0].T, X[0, 0, 0], X[0, 1, 1])


def fills_block_by_block(X):
    matmul_(X[1], X[0], X[0])
    matmul_(X[2], X[1], X[0], beta=1)


@pytest.mark.parametrize("program", [transposes_itself, squares_itself, fills_block_by_block])
def test_derivatives_when_inputs_share_the_output_buffer(program):
    def function(X):
        X = X.clone()
        program(X)
        return X

    check_derivatives(function, leaves([(3, 2, 2)], float))


@pytest.mark.parametrize("size", [2, 300])
@pytest.mark.parametrize("differentiated", [False, True])
def test_output_is_an_input(size, differentiated):
    M, W = random_arrays([(size, size)] * 2, float)
    C = torch.tensor(M, requires_grad=differentiated).clone()
    assert_close(matmul_(C, C, torch.tensor(W)).detach(), M @ W)


def test_gradient_of_a_tangent_when_the_output_is_an_input():
    def tangent(M, dM, beta):
        with forward_ad.dual_level():
            C = forward_ad.make_dual(M.clone(), dM.clone())
            return forward_ad.unpack_dual(matmul_(C, C, C, 1, beta)).tangent

    assert gradcheck(tangent, leaves([(2, 2), (2, 2), ()], float))


def test_factors_at_zero_have_gradients():
    alpha, beta = (torch.zeros((), requires_grad=True) for _ in range(2))
    C, A, B = torch.tensor([[5.0]]), torch.tensor([[1.0, 2]]), torch.tensor([[3.0], [4]])
    matmul_(C, A, B, alpha, beta).sum().backward()
    assert (C.item(), alpha.grad, beta.grad) == (0, 11, 5)


def test_a_factor_changed_later_leaves_the_gradient_alone():
    (A,) = leaves([(2,)], float)
    alpha = torch.tensor(3.0)
    C = adapter.tensoradd_(torch.full((2,), torch.nan, dtype=A.dtype), A, [0], False, alpha, 0)
    alpha.zero_()
    C.sum().backward()
    assert_close(C.detach(), 3 * A.detach())
    assert A.grad.tolist() == [3, 3]


@pytest.mark.parametrize("recording", [False, True])
def test_pytorch_learns_that_a_saved_tensor_changed(recording):
    x, saved = torch.ones(2, requires_grad=True), torch.ones(2)
    y = (x * saved).sum()
    adapter.tensoradd_(saved, torch.ones(2, requires_grad=recording), (0,))
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        y.backward()


def test_a_parameter_can_be_updated_without_recording():
    weight = torch.nn.Parameter(torch.ones(2))
    with torch.no_grad():
        assert adapter.tensoradd_(weight, torch.ones(2), (0,), alpha=-0.5) is weight
    assert weight.is_leaf and weight.requires_grad
    assert weight.tolist() == [0.5, 0.5]


def inference_tensor():
    with torch.inference_mode():
        return torch.ones(2)


@pytest.mark.parametrize(
    ("make", "error", "message"),
    [
        (lambda: torch.ones(2, requires_grad=True), RuntimeError, "leaf"),
        (lambda: torch.ones(4, requires_grad=True)[:2], RuntimeError, "leaf"),
        (lambda: torch.ones(2, 2, requires_grad=True).clone().unbind()[0], RuntimeError, "view"),
        (inference_tensor, RuntimeError, "inference"),
        (lambda: torch.ones(1).expand(2), ValueError, "overlaps itself"),
        (lambda: torch.ones(3), ValueError, "size 3"),
        (lambda: torch.ones(2, dtype=torch.int32), TypeError, "cannot be stored"),
        (lambda: torch.ones(2, dtype=torch.bfloat16), TypeError, "bfloat16"),
    ],
)
def test_a_refused_output_is_not_written(make, error, message):
    C = make()
    with pytest.raises(error, match=message):
        adapter.tensoradd_(C, torch.ones(2, requires_grad=True), (0,))
    assert (C == 1).all()


@pytest.mark.parametrize(
    ("change", "error", "message"),
    [
        ({"A": torch.ones(2, device="meta")}, TypeError, "A is on the device meta"),
        ({"A": np.ones(2)}, TypeError, "A must be a torch.Tensor"),
        ({"pA": (1,)}, ValueError, "out of range"),
        ({"conjA": (0,)}, TypeError, "conjA must be True or False"),
        ({"alpha": 1j}, TypeError, "alpha is complex"),
        ({"alpha": "2"}, TypeError, "alpha must be a number"),
        ({"alpha": np.ma.masked}, TypeError, "alpha is a masked array"),
        ({"beta": torch.ones(1)}, TypeError, "beta must be a scalar"),
    ],
)
def test_a_refused_argument_leaves_no_trace(change, error, message):
    C = torch.ones(2)
    with pytest.raises(error, match=message):
        adapter.tensoradd_(C, **{"A": torch.ones(2, requires_grad=True), "pA": (0,), **change})
    assert (C.tolist(), C._version, C.grad_fn) == ([1, 1], 0, None)


@pytest.mark.parametrize("transform", [torch.func.jacrev, torch.func.jacfwd, torch.vmap])
def test_functional_transforms_are_refused(transform):
    def function(x):
        return adapter.tensoradd_(torch.zeros_like(x), x, range(x.ndim))

    with pytest.raises(TypeError, match=r"torch\.func"):
        transform(function)(torch.ones(2, 2))


@pytest.mark.parametrize("dtype", [float, complex])
def test_second_derivatives_pass_through_a_constant_zero_factor(dtype):
    C, A, B, beta = leaves([(2, 2), (2, 2), (2, 2), ()], dtype)
    check_derivatives(lambda C, A, B: matmul_(C.clone(), A, B, beta=0), (C, A, B))
    check_derivatives(lambda C, A, B, b: matmul_(C.clone(), A, B, 0, b), (C, A, B, beta))


@pytest.mark.parametrize("view", [lambda x: x, lambda x: x[:]])
def test_a_refused_leaf_keeps_its_earlier_graphs(view):
    x = torch.ones(2, requires_grad=True)
    y = (x * x).sum()
    with pytest.raises(RuntimeError, match="leaf"):
        adapter.tensoradd_(view(x), torch.ones(2), (0,))
    y.backward()
    assert x.grad.tolist() == [2, 2]


def test_a_lazily_negated_output_is_written():
    def function(Z, A, alpha, beta):
        Z = Z.clone()
        C = Z.conj().imag
        assert C.is_neg()
        assert adapter.tensoradd_(C, A, (1, 0), False, alpha, beta) is C
        return Z

    tensors = Z, A, alpha, beta = leaves([(2, 2)], complex) + leaves([(2, 2), (), ()], float)
    expected = torch.complex(Z.real, beta * Z.imag - alpha * A.T)
    assert_close(function(*tensors).detach(), expected.detach().numpy())
    check_derivatives(function, tensors)


@pytest.mark.parametrize("recording", [False, True])
@pytest.mark.parametrize("view", [lambda x: x, lambda x: x.T, lambda x: x[0]])
def test_saved_tensors_are_copied_where_mutation_is_allowed(view, recording):
    x = torch.ones(2, 2, requires_grad=True)
    with torch.autograd.graph.allow_mutation_on_saved_tensors():
        b = x.clone()
        loss = (b * b).sum()
        with torch.set_grad_enabled(recording):
            C = view(b)
            adapter.tensoradd_(C, torch.full(C.shape, 10.0), range(C.ndim))
        loss.backward()
    assert b[0, 0] == 11 and (x.grad == 2).all()


def test_a_write_in_inference_mode_is_seen_too():
    x, saved = torch.ones(2, requires_grad=True), torch.ones(2)
    y = (x * saved).sum()
    with torch.inference_mode():
        assert adapter.tensoradd_(torch.ones(2), saved, (0,)).tolist() == [2, 2]
        adapter.tensoradd_(saved, saved, (0,))
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        y.backward()

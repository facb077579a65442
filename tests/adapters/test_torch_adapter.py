import functools

import numpy as np
import pytest
import torch
from adapter_cases import (
    ALL_CASES,
    GRADIENT_CASES,
    SUMMED_ELLIPSES,
    assert_close,
    expressions,
    random_array,
    random_arrays,
    reference_gradients,
    shapes_of,
)
from hypothesis import given, settings
from torch.autograd import gradcheck, gradgradcheck
from torch.fx.experimental.proxy_tensor import make_fx

from tensorops.adapters.torch import einsum, tensoradd_, tensordot
from tensorops.adapters.torch._memory import stored_values


def leaves(arrays):
    return [torch.tensor(array, requires_grad=True) for array in arrays]


def check_value_and_gradients(subscripts, operands):
    expected = np.einsum(subscripts, *operands)
    dy = random_array(expected.shape, expected.dtype, 9)
    tensors = leaves(operands)
    y = einsum(subscripts, *tensors)
    assert_close(y.detach(), expected)
    gradients = torch.autograd.grad(y, tensors, torch.tensor(dy))
    for ours, wanted in zip(gradients, reference_gradients(subscripts, operands, dy), strict=True):
        assert_close(ours, wanted)


@pytest.mark.parametrize(("subscripts", "shapes"), ALL_CASES)
def test_values_and_gradients_with_real_beside_complex(subscripts, shapes):
    check_value_and_gradients(subscripts, random_arrays(shapes, float, complex))


@settings(max_examples=150, deadline=None, derandomize=True)
@given(expressions())
def test_random_expressions(case):
    check_value_and_gradients(*case)


@pytest.mark.parametrize("dtypes", [[float], [complex], [float, complex]])
@pytest.mark.parametrize("subscripts", GRADIENT_CASES)
def test_first_and_second_derivatives(subscripts, dtypes):
    tensors = leaves(random_arrays(shapes_of(subscripts), *dtypes))
    function = functools.partial(einsum, subscripts)
    fast = len(tensors) > 3
    assert gradcheck(function, tensors, check_forward_ad=True, fast_mode=fast)
    assert gradgradcheck(function, tensors, check_fwd_over_rev=True, fast_mode=True)


def test_complex_gradient_follows_pytorch():
    z = torch.tensor(1 + 2j, requires_grad=True)
    einsum(",->", z, z.conj()).real.backward()
    assert z.grad == 2 + 4j


VIEWS = {
    "conjugated": lambda z: z.conj(),
    "adjoint": lambda z: z.mH,
    "negated": lambda z: z.conj().imag,
    "real part": lambda z: z.real,
    "strided": lambda z: z.repeat(2, 2)[::2, 1::2],
    "expanded": lambda z: z[0].conj().expand(3, 3),
}


@pytest.mark.parametrize("view", VIEWS.values(), ids=VIEWS)
def test_lazy_and_strided_views(view):
    a, b = leaves(random_arrays([(3, 3), (3, 2)], complex))
    assert_close(einsum("ij,jk", view(a), b).detach(), (view(a).to(b.dtype) @ b).detach())
    assert gradcheck(lambda a, b: einsum("ij,jk", view(a), b).conj(), (a, b), check_forward_ad=True)


def test_views_are_read_in_place():
    z = torch.ones(4, 6, dtype=torch.complex64, requires_grad=True)
    for view in (z, z.mH, z[1:, ::2], z.imag):
        assert stored_values(view).ctypes.data == view.data_ptr()


def test_cotangent_of_zeros_without_memory():
    (a,) = leaves(random_arrays([(2, 3)], float))
    einsum("ij,kj->ik", a, a).sgn().sum().backward()
    assert_close(a.grad, np.zeros((2, 3)))


@pytest.mark.parametrize(
    "transform",
    [
        torch.func.grad,
        torch.func.hessian,
        lambda f: lambda x: torch.func.vjp(f, x)[1](x[0, 0])[0],
        lambda f: torch.func.jacrev(torch.func.jacrev(f)),
        lambda f: torch.func.jacrev(torch.func.jacfwd(f)),
        lambda f: torch.func.jacfwd(torch.func.jacfwd(f)),
        lambda f: lambda x: torch.vmap(torch.func.grad(f), 2)(torch.stack([x, 2 * x], 2)),
        lambda f: torch.func.jacfwd(torch.func.jacfwd(torch.func.jacfwd(f))),
        lambda f: torch.func.jacfwd(torch.func.jacrev(torch.func.jacfwd(f))),
    ],
)
def test_transforms(transform):
    x, w = map(torch.tensor, random_arrays([(3, 3), (3, 2)], float))
    ours, theirs = (
        transform(lambda x, f=f: f("ij,jj,ik,ji->", x, x, w, x))(x) for f in (einsum, torch.einsum)
    )
    assert_close(ours, theirs)


@pytest.mark.filterwarnings("error:Dynamo")
def test_inside_torch_compile():
    def function(x):
        product = einsum("ij,jk,kl", x.sin(), x, x).cos()
        return tensoradd_(product.clone(), tensordot(x, x, 1), (1, 0)).exp().sum()

    (x,) = leaves(random_arrays([(3, 3)], float))
    ours = torch.compile(function, backend="aot_eager")(x)
    theirs = ((x.sin() @ x @ x).cos() + (x @ x).T).exp().sum()
    assert_close(ours.detach(), theirs.detach())
    assert_close(*torch.autograd.grad(ours, x), *torch.autograd.grad(theirs, x))


@pytest.mark.parametrize("tracer", [torch.jit.trace, torch.func.linearize])
@pytest.mark.parametrize(
    "function", [lambda x: einsum("i,i->i", x, x), lambda x: tensoradd_(x.clone(), x, (0,))]
)
def test_tracers_that_would_miss_the_kernels_are_refused(tracer, function):
    with pytest.raises(RuntimeError, match="cannot be traced"):
        tracer(function, torch.ones(2))


def test_a_traced_backward_pass_is_refused():
    _, pullback = torch.func.vjp(lambda x: einsum("i,i->", x, x), torch.ones(2))
    with pytest.raises(RuntimeError, match="cannot be traced"):
        make_fx(lambda dy: pullback(dy))(torch.ones(()))


def test_only_what_a_gradient_reads_is_kept():
    x = torch.ones(3, requires_grad=True)
    active, constant = x * 2, torch.arange(3.0)
    y = einsum("i,i->", active, constant)
    active.zero_()
    assert torch.autograd.grad(y, x, retain_graph=True)[0].tolist() == [0, 2, 4]
    constant.zero_()
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        y.backward()


@pytest.mark.parametrize(
    ("first", "second"),
    [
        (torch.float32, torch.float64), (torch.int64, torch.float32), (torch.int8, torch.uint8),
        (torch.float64, torch.complex64), (torch.bfloat16, torch.bfloat16),
        (torch.float16, torch.int32), (torch.bool, torch.bool), (torch.int32, torch.int32),
    ],
)  # fmt: skip
@pytest.mark.parametrize("subscripts", ["ij,ij->ij", "ij,ik->i", "ii,jk->jk"])
def test_promotion_follows_pytorch(subscripts, first, second):
    a, b = (torch.arange(4).reshape(2, 2).to(dtype) for dtype in (first, second))
    ours, theirs = einsum(subscripts, a, b), torch.einsum(subscripts, a, b)
    assert ours.dtype == theirs.dtype
    assert torch.equal(ours, theirs)


def test_other_spellings():
    a, b = map(torch.tensor, random_arrays([(2, 3), (3, 4)], float))
    assert_close(einsum("ij,jk", [a, b]), a @ b)
    assert_close(einsum(a, [..., 1], b, [1, 2], [2, ...], optimize=[(0, 1)]), (a @ b).T)


def test_operands_larger_than_a_tile():
    a, b = map(torch.tensor, random_arrays([(70, 50, 60), (60, 90, 70)], complex))
    assert_close(einsum("iak,kbi->ba", a.conj(), b), torch.einsum("iak,kbi->ba", a.conj(), b))


@pytest.mark.parametrize("axes", [0, 2, ([-1, 1], [0, 1]), torch.tensor([[0], [1]])])
def test_tensordot(axes):
    a, b = leaves(random_arrays([(3, 3, 3), (3, 3, 2)], complex))
    assert_close(tensordot(a, b, axes).detach(), torch.tensordot(a, b, axes).detach())
    assert gradcheck(functools.partial(tensordot, axes=axes), (a, b), fast_mode=True)


def test_a_gpu_tensor_is_refused():
    with torch._subclasses.FakeTensorMode():
        on_gpu = torch.empty(2, device="cuda")
    with pytest.raises(TypeError, match=r"operand 1 is on the device cuda.*\.cpu\(\)"):
        einsum("i,i", torch.ones(2), on_gpu)


def test_mistakes():
    a = torch.ones(2, 3)
    with pytest.raises(TypeError, match="b is on the device meta"):
        tensordot(a, a.to("meta"))
    with pytest.raises(TypeError, match="operand 0 is sparse"):
        einsum("ij->", a.to_sparse())
    with pytest.raises(TypeError, match=r"operand 1 must be a torch\.Tensor, not ndarray"):
        einsum("ij,j", a, np.ones(3))
    with pytest.raises(ValueError, match=r"label 'j' has size 3 .* size 2"):
        einsum("ij,jk", a, a)


@pytest.mark.parametrize(("subscripts", "shapes"), SUMMED_ELLIPSES)
def test_an_ellipsis_may_be_summed(subscripts, shapes):
    tensors = leaves(random_arrays(shapes, float))
    ours, theirs = einsum(subscripts, *tensors), torch.einsum(subscripts, *tensors)
    assert_close(ours.detach(), theirs.detach())
    assert gradcheck(functools.partial(einsum, subscripts), tensors, fast_mode=True)


@pytest.mark.parametrize("dtype", [torch.float64, torch.int32])
@pytest.mark.parametrize(
    ("first", "second", "dims"),
    [
        ((2, 3), (1, 4), 1),
        ((2, 1, 3), (4, 1), ([1, 2], [0, 1])),
        ((2, 1), (0, 3), 1),
        ((2, 3), (3, 2), torch.tensor([1])),
        ((2, 3), (3, 2), torch.tensor(0)),
    ],
)
def test_tensordot_takes_dims_and_stretches(first, second, dims, dtype):
    a, b = (torch.tensor(9 * x).to(dtype) for x in random_arrays([first, second], float))
    expected = torch.tensordot(a, b, dims=dims)
    assert_close(tensordot(a, b, dims=dims), expected)
    for out in (torch.empty(0, dtype=dtype), torch.empty_like(expected)):
        assert tensordot(a, b, dims, out) is out
        assert_close(out, expected)


def test_mistakes_in_tensordot():
    a, out = torch.ones(2, 3), torch.zeros(2, 2, dtype=torch.float64)
    with pytest.raises(TypeError, match="dims and axes are the same"):
        tensordot(a, a, 2, axes=2)
    with pytest.raises(ValueError, match=r"a axis 1 has size 3, .* b axis 0 of size 2"):
        tensordot(a, a, 1)
    with pytest.raises(TypeError, match=r"out has dtype torch\.float64"):
        tensordot(a, a.T, 1, out=out)
    assert not out.any()


def test_operands_and_results_can_still_be_resized():
    a, b, C = torch.ones(2, 2), torch.ones(2, 2), torch.ones(2, 2)
    for tensor in (a, b, einsum("ij,jk", a, a), tensordot(a, a), tensoradd_(C, b, (1, 0))):
        assert tensor.resize_(1000).shape == (1000,)


def test_subclasses_are_kept():
    class Tagged(torch.Tensor):
        pass

    x = torch.arange(3.0)
    for result in (
        einsum("i,i", [x, x.as_subclass(Tagged)]),
        tensordot(x.as_subclass(Tagged), x, 1),
    ):
        assert type(result) is Tagged and result.item() == 5


@pytest.mark.filterwarnings("ignore:The PyTorch API of MaskedTensors")
def test_a_mask_is_not_dropped():
    x = torch.arange(3.0)
    with pytest.raises(TypeError, match="A is a MaskedTensor"):
        tensoradd_(x, torch.masked.masked_tensor(x, x > 0), (0,))
    with pytest.raises(TypeError):
        einsum("i->", torch.masked.masked_tensor(x, x > 0))


@pytest.mark.parametrize(
    "function", [lambda x: einsum("ij,jk", x, x), lambda x: tensoradd_(x.clone(), x, (1, 0))]
)
def test_functionalize_is_refused(function):
    with pytest.raises(TypeError, match="functionalize"):
        torch.func.functionalize(function)(torch.ones(2, 2))

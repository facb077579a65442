import functools
import sys

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from adapter_cases import (
    ALL_CASES,
    GRADIENT_CASES,
    SUMMED_ELLIPSES,
    assert_close,
    expressions,
    random_array,
    random_arrays,
    reference_gradients,
    run_python,
    shapes_of,
)
from hypothesis import given, settings
from jax.test_util import check_grads

from tensorops.adapters import jax as adapter
from tensorops.adapters.jax import einsum, tensordot


@pytest.fixture(autouse=True, scope="module")
def double_precision():
    with jax.enable_x64(True):
        yield


def check_value_and_gradients(subscripts, operands):
    expected = np.einsum(subscripts, *operands)
    dy = random_array(expected.shape, expected.dtype, 9)

    @jax.jit
    def both(*operands):
        y, pullback = jax.vjp(functools.partial(einsum, subscripts), *operands)
        return y, pullback(jnp.asarray(dy.conj()))

    y, gradients = both(*operands)
    assert_close(y, expected)
    for ours, wanted in zip(gradients, reference_gradients(subscripts, operands, dy), strict=True):
        assert_close(ours, wanted.conj())


@pytest.mark.parametrize(("subscripts", "shapes"), ALL_CASES)
def test_values_and_gradients_with_real_beside_complex(subscripts, shapes):
    check_value_and_gradients(subscripts, random_arrays(shapes, float, complex))


@settings(max_examples=40, deadline=None, derandomize=True)
@given(expressions())
def test_random_expressions(case):
    check_value_and_gradients(*case)


@pytest.mark.parametrize("dtype", [float, complex])
@pytest.mark.parametrize("subscripts", GRADIENT_CASES)
def test_second_order_gradients(subscripts, dtype):
    operands = random_arrays(shapes_of(subscripts), dtype)
    check_grads(functools.partial(einsum, subscripts), operands, order=2, eps=1e-6)


def test_complex_gradient_follows_jax():
    gradient = jax.grad(lambda z: einsum(",->", z, z.conj()).real)(jnp.asarray(1 + 2j))
    assert gradient == 2 - 4j


def test_one_array_in_both_slots():
    u = jnp.asarray([[1.0], [2.0], [3.0]])
    assert_close(jax.grad(lambda x: einsum("ij,ij->", x, x))(u), 2 * u)


@pytest.mark.parametrize("axes", [(0, None, None), (None, 2, None), (1, 0, 2), (None, None, 1)])
def test_vmap_over_any_axes(axes):
    shapes = [(2, 3), (3, 3, 1), (4, 2)]
    shapes = [s if a is None else (*s[:a], 5, *s[a:]) for s, a in zip(shapes, axes, strict=True)]
    operands = random_arrays(shapes, float)
    ours, theirs = (
        jax.vmap(functools.partial(f, "ij,jjk,kl->li"), axes, 1)(*operands)
        for f in (einsum, jnp.einsum)
    )
    assert_close(ours, theirs)


def scanned(f):
    return jax.grad(
        lambda x: jax.lax.scan(lambda c, _: (c * jnp.tanh(f(c)), 0), x, length=3)[0].sum()
    )


@pytest.mark.parametrize(
    "transform",
    [
        jax.hessian,
        lambda f: jax.jit(jax.jacrev(jax.jacrev(f))),
        lambda f: lambda x: jax.jvp(jax.jit(f), (x,), (x.T,))[1],
        lambda f: lambda x: jax.jit(jax.vmap(jax.vmap(jax.grad(f))))(jnp.stack([x, 2 * x])[None]),
        lambda f: jax.grad(lambda x: jax.vmap(f)(jnp.stack([x, x.T])).sum()),
        lambda f: jax.grad(jax.checkpoint(f)),
        scanned,
    ],
)
def test_transformations_compose(transform):
    x, w = map(jnp.asarray, random_arrays([(3, 3), (3, 2)], float))
    ours, theirs = (
        transform(lambda x, f=f: f("ij,jj,ik,ji->", x, x, w, x))(x) for f in (einsum, jnp.einsum)
    )
    assert_close(ours, theirs)


def test_without_jit():
    a, b = random_arrays([(2, 3), (3, 4)], float)
    with jax.disable_jit():
        assert_close(einsum("ij,jk", a, b), a @ b)
        assert_close(jax.grad(lambda x: einsum("ij,jk->", x, b))(a), np.tile(b.sum(1), (2, 1)))


def test_gradients_share_intermediates():
    count = 12
    subscripts = ",".join(chr(97 + i) + chr(97 + (i + 1) % count) for i in range(count)) + "->"
    function = jax.value_and_grad(lambda operands: einsum(subscripts, *operands))
    program = jax.make_jaxpr(function)(random_arrays([(3, 3)] * count, float))
    assert str(program).count("tensorops_einsum") == 3 * (count - 1)
    assert "dot_general" not in str(program)


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("float32", "float64"), ("int32", "float32"), ("int64", "float16"), ("bool", "bool"),
        ("int8", "uint8"), ("float64", "complex64"), ("bfloat16", "bfloat16"),
        ("bfloat16", "float16"), ("bool", "complex64"),
    ],
)  # fmt: skip
def test_promotion_follows_jax(first, second):
    a, b = jnp.arange(6).reshape(2, 3).astype(first), jnp.arange(12).reshape(3, 4).astype(second)
    ours, theirs = einsum("ij,jk->i", a, b), jnp.einsum("ij,jk->i", a, b)
    assert ours.dtype == theirs.dtype
    assert (ours == theirs).all()


@pytest.mark.parametrize("other", [jnp.ones((), "float32"), jnp.ones((), "int32"), 3, 1j])
def test_python_scalars_are_weak(other):
    assert jax.typeof(einsum(",", 2.0, other)) == jax.typeof(jnp.einsum(",", 2.0, other))


def test_gradients_have_their_operands_dtypes():
    a, b, n = jnp.ones(3, "bfloat16"), jnp.arange(3.0), jnp.arange(3)
    da, db = jax.grad(lambda a, b: einsum("i,i,i->", a, b, n), (0, 1))(a, b)
    assert (da.dtype, da.tolist()) == (a.dtype, [0, 1, 4])
    assert_close(db, b)


def test_single_precision_mode():
    with jax.enable_x64(False):
        assert_close(einsum("i,i", np.ones(3), np.arange(3)), np.float32(3))


def test_interleaved_form_and_explicit_path():
    a, b, c = random_arrays([(2, 3), (3, 4), (4, 5)], float)
    assert_close(einsum(a, [0, 1], b, [1, 2], c, [2, 3], optimize=[(1, 2), (0, 1)]), a @ b @ c)


def test_operands_larger_than_a_tile():
    a, b = random_arrays([(70, 50, 60), (60, 90, 70)], float)
    assert_close(einsum("iak,kbi->ba", a, b), np.einsum("iak,kbi->ba", a, b, optimize=True))


@pytest.mark.parametrize("axes", [0, 1, 2, (0, 1), ([-1, 1], [0, 1]), ((), ())])
def test_tensordot(axes):
    a, b = random_arrays([(3, 3, 3), (3, 3, 2)], complex)
    assert_close(tensordot(a, b, axes), np.tensordot(a, b, axes))


def test_mistakes_are_reported_while_tracing():
    a = jnp.ones((2, 3))
    with pytest.raises(ValueError, match=r"label 'j' has size 3 .* size 2"):
        jax.eval_shape(functools.partial(einsum, "ij,jk"), a, a)
    with pytest.raises(ValueError, match="size 3"):
        tensordot(a, jnp.ones((1, 2)), 1)
    with pytest.raises(TypeError, match="operand 1 must be an array or a scalar, not list"):
        einsum("ij,j", a, [1, 2, 3])
    with pytest.raises(TypeError, match="not MaskedArray"):
        einsum("i->", np.ma.ones(2))
    with pytest.raises(TypeError, match="dtype int4"):
        einsum("i->", jnp.ones(2, "int4"))
    with pytest.raises(ValueError, match="memory limit"):
        einsum("ij->", a, optimize=("greedy", 4))


def test_other_devices_are_refused():
    traced = jax.jit(functools.partial(einsum, "ij->")).trace(jnp.ones((2, 3)))
    with pytest.raises(TypeError, match="CPU only"):
        traced.lower(lowering_platforms=("tpu",))


def test_kernels_work_on_jaxs_own_buffers():
    addresses = []

    def watch(frame, event, argument):
        if event == "call" and frame.f_code.co_qualname == "Operation.run":
            arrays = [frame.f_locals["out"], *frame.f_locals["operands"]]
            addresses.extend(array.ctypes.data for array in arrays)

    a, b = jnp.ones((4, 5)).block_until_ready(), jnp.ones((5, 6)).block_until_ready()
    sys.setprofile(watch)  # a small program on ready inputs runs on the calling thread
    try:
        y = einsum("ij,jk->ki", a, b).block_until_ready()
    finally:
        sys.setprofile(None)
    assert addresses == [x.unsafe_buffer_pointer() for x in (y, a, b)]


@pytest.mark.parametrize("axis_type", ["Auto", "Explicit"])
def test_sharded_arrays_and_shard_map(axis_type):
    run_python(f"""
        import jax
        jax.config.update("jax_num_cpu_devices", 2)
        import jax.numpy as jnp, numpy as np
        from jax.sharding import AxisType, PartitionSpec as P
        import tensorops
        from tensorops.adapters.jax import einsum, tensordot

        def results(f):
            product = lambda a, w: f("ij,jk->ik", a, w)
            mapped = jax.shard_map(product, in_specs=(P("x"), P()), out_specs=P("x"))
            losses = [lambda a, w, g=g: (g(a, w) ** 2).sum() for g in (product, mapped)]
            return [jax.jit(jax.value_and_grad(loss, (0, 1)))(a, w) for loss in losses]

        with jax.set_mesh(jax.make_mesh((2,), ("x",), (AxisType.{axis_type},))):
            a = jax.device_put(jnp.arange(12.0).reshape(4, 3), P("x"))
            w = jnp.arange(6.0).reshape(3, 2)
            jax.tree.map(np.testing.assert_allclose, results(einsum), results(jnp.einsum))
            assert tensorops.einsum("ij->", a) == 66
            if "{axis_type}" == "Explicit":
                theirs = jnp.einsum("ij,jk", a, w, out_sharding=P(None, "x"))
                for ours in (
                    einsum("ij,jk", a, w, out_sharding=P(None, "x")),
                    tensordot(a, w, 1, out_sharding=theirs.sharding),
                ):
                    assert ours.sharding == theirs.sharding and (ours == theirs).all()
    """)


def test_scalars_and_numpy_arrays_with_jit_disabled():
    with jax.disable_jit():
        assert einsum(",i,i->", 2.0, np.arange(3), jnp.ones(3)) == 6


@pytest.mark.parametrize(("subscripts", "shapes"), [*SUMMED_ELLIPSES, ("10,0+", [(2, 3), (3, 2)])])
def test_subscripts_that_numpy_lacks(subscripts, shapes):
    operands = random_arrays(shapes, float)
    assert_close(einsum(subscripts, *operands), jnp.einsum(subscripts, *operands))


def test_interleaved_labels_may_be_words():
    a, b = random_arrays([(2, 3), (3, 4)], float)
    arguments = a, ["up", "bond"], b, ["bond", "down"]
    assert_close(einsum(*arguments), jnp.einsum(*arguments))


@pytest.mark.parametrize(
    ("given", "preferred"),
    [
        ("int8", "int32"), ("bool", "int32"), ("bfloat16", "float32"), ("float32", "float64"),
        ("float32", "bfloat16"), ("float32", "complex64"), ("int8", "float32"),
    ],
)  # fmt: skip
def test_preferred_element_type(given, preferred):
    x = jnp.array([[1, 2], [3, 101]]).astype(given)
    expected = jnp.einsum("ij,jk", x, x, preferred_element_type=preferred)
    for ours in (
        einsum("ij,jk", x, x, preferred_element_type=preferred),
        tensordot(x, x, 1, preferred_element_type=preferred),
    ):
        assert ours.dtype == expected.dtype and (ours == expected).all()


@pytest.mark.parametrize(
    ("precision", "routed"),
    [
        ("highest", True),
        (jax.lax.Precision.HIGH, True),
        (("default", "float32"), True),
        ("F32_F32_F32", False),
    ],
)
def test_precision(precision, routed):
    x = jnp.arange(3, dtype="float32")
    for function in (
        lambda x: einsum("i,i", x, x, precision=precision, out=None),
        lambda x: tensordot(x, x, 1, precision=precision),
    ):
        assert_close(function(x), np.float32(5))
        assert ("tensorops_einsum" in str(jax.make_jaxpr(function)(x))) == routed


def test_other_keywords_of_jax():
    x = jnp.arange(3.0)
    assert einsum("i,i", x, x, _dot_general=lambda *a, **k: -jax.lax.dot_general(*a, **k)) == -5
    with pytest.raises(ValueError, match="Precision"):
        einsum("i,i", x, x, precision="utmost")
    with pytest.raises(NotImplementedError, match="out must be None"):
        einsum("i,i", x, x, out=x)


@pytest.mark.parametrize(
    "function",
    [
        lambda f, x, w: f.einsum("bi,ij,cj->bc", x, w, x),
        lambda f, x, w: f.einsum("bi,cj,ij->", x, x, w, optimize="optimal"),
        lambda f, x, w: f.einsum("bi,jk->k", x, w),
        lambda f, x, w: f.tensordot(x, x, (0, 0)),
        lambda f, x, w: jax.grad(lambda x: f.einsum("bi,ij,bj->", x, w, x))(x),
    ],
)
def test_symbolic_shapes(function):
    x = jax.ShapeDtypeStruct(jax.export.symbolic_shape("2*b, n"), float)
    w = jax.ShapeDtypeStruct(x.shape[1:] * 2, float)
    ours, theirs = (jax.eval_shape(functools.partial(function, f), x, w) for f in (adapter, jnp))
    assert ours == theirs

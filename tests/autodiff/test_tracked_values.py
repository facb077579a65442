"""What a tracked value offers: each operation acts as on plain arrays, with the right gradient."""

import copy
import operator

import numpy as np
import pytest
from gradient_checks import ROWS, check_gradients, draw, relaid, scalarize
from numpy.testing import assert_allclose, assert_array_equal

import tensorops as to

K = np.arange(1.0, 10.0).reshape(3, 3) / 4
DTYPES = [(float, float), (complex, complex), (float, complex), (complex, float)]

# fmt: off
EXPRESSIONS = [
    "x + y", "x - y[0]", "x[:, :1] * y[:1]", "x / y", "x[0, 0] / y", "x / y[:, 1:2]", "-x", "+x",
    "2 + x", "1j - x", "0.5j * x", "x * 0", "x / 3", "x / 2j", "3 / x", "K + x", "K * x", "K / x",
    "x / K", "x * [1, 2, 3]", "np.float64(2) * x", "x * np.array(2.0)", "x * x", "x * y[1, 2]",
    "x[0, 0] * y[1, 1] + x[0, 1]", "x @ y", "K @ x", "x[0] @ y", "x @ y[0]", "x[0] @ y[1]",
    "x[None] @ y[:, :, None]", "x ** 2", "x ** 0", "x ** -1", "(x + 5) ** 0.5", "(x + 5) ** K",
    "(x[0] + 5) ** (1j * K)", "abs(x)", "np.sqrt(x + 5)", "np.exp(x)", "np.log(x + 5)",
    "np.vdot(x, y)", "np.vdot(x.T, y.reshape(-1))", "np.vdot(K, x)", "np.linalg.norm(x)",
    "np.linalg.norm(x, 'fro')", "np.linalg.norm(x, 2, axis=1)", "np.linalg.norm(x[0, 0])",
    "np.linalg.norm(x, axis=0, keepdims=True)", "x.T", "x.transpose(1, 0)", "x.transpose((-1, 0))",
    "np.transpose(x[None], (1, 2, 0))", "x.reshape(9)", "x.reshape(1, -1, order='F')",
    "x.T.reshape(9)", "x[:, :2].reshape((2, 3))", "x.copy()", "copy.deepcopy(x)", "x.conj()",
    "np.conj(x)", "x.real", "x.imag + y.imag", "x[0, 1].real * y[1, 0].imag", "x[0, 0].conj()",
    "x.sum()", "x.sum(0)", "x.sum(axis=-1, keepdims=True)", "np.sum(x, (0, 1))", "x[::-1, 1:]",
    "x[..., None, 1]", "x[np.int64(1), -1]", "x[:0].sum() + y", "x[0, 0].reshape(1)", "sum(x)",
    "x if x[0, 0].real > 0 else y", "x * (y.real > 0)",
    "to.tensorcopy(x, (1, 0), True, y[0, 0])", "to.tensorcopy(K, (1, 0), alpha=y[0, 0])",
    "to.tensoradd(x, (1, 0), True, y, (0, 1), False, x[0, 0], 2)", "to.tensortrace(x, (), ROWS)",
    "to.tensorcontract(x, ROWS, True, y, ROWS, False, (1, 0), 2, backend='native')",
    "to.tensorproduct(x[0], ((0,), ()), False, y, ((), (0, 1)), True, (2, 0, 1))",
    "to.tensorscalar(x[0, 0, ...])", "to.tensordot(x, y, 1)", "to.tensordot(K, y)",
    "to.transpose(x)", "to.ncon([x, y, K], [[-2, 1], [1, 2], [2, -1]], [True, False, False])",
    "to.einsum('ij,jk', x, y)", "to.einsum('ii', x)", "to.einsum('ii->i', x)",
    "to.einsum('ij,jk->ij', x, y)", "to.einsum('ii,ij,jk,kl->l', x, y, x, K)",
    "to.einsum('...j,...j->...', x[:1], y)", "to.einsum('ij,ij->', x[:, :1], y)",
    "to.einsum(x, [0, 1], y, [1, 0])", "to.einsum('ij,->ji', x, y[0, 0], alpha=x[1, 1])",
    "to.einsum('ij->ji', x, conj=[True])", "to.einsum('ij->ji', x, alpha=1 + 0j)",
    "to.einsum('ij,jk->ik', x[:, :0], y[:0]) + x", "to.einsum('ij,jk', x, y, dtype=complex)",
    "to.einsum('ij,jk,kl->il', x, y, x, memory_limit=3, alpha=y[0, 0])",
    "to.einsum('ij,jk,kl', K, K, x, optimize=[(0, 1), (0, 1)], order='F')",
    "to.einsum('ij,jk,kl', x, y, x, workspace=to.Workspace())",
    "to.einsum_expression('ij,jk,ki', (3, 3), (3, 3), (3, 3))(x, y, x, alpha=2)",
    "x * to.OneElement(2.0, (0, 1), (3, 3))", "np.vdot(to.OneElement(2j, 1, 9), x)",
    "to.einsum('ij,jk,kl', x, to.OneElement(2.0, (0, 1), (3, 3)), y)",
    "to.tensorcontract(to.OneElement(2.0, (0, 1), (3, 3)), ROWS, False, y, ROWS, True, (0, 1))",
]
STATEMENTS = [
    "x += y", "x -= y[0]", "x *= y", "x /= y", "x /= y[0, 0]", "x /= np.linalg.norm(x)", "x *= x",
    "x *= 3", "x *= 0", "x /= 4", "x += 1", "x += x.T", "x[1:] += x[:-1]", "x *= x[0, 0, ...]",
    "x /= x[0, 0, ...]", "x **= 2", "x @= y", "x[0] = y[1]", "x[...] = x.T", "x[0, 0] = y[1, 1]",
    "x[1] = 5", "x[0] = y[None, :1]", "x[0, 0] += x[1, 1]", "x[0], x[1] = x[1], x[0]",
    "x[0, 0], x[1, 1] = x[1, 1], x[0, 0]", "x.real = y.real", "x.T[0] *= y[0]",
    "x.reshape(-1)[::4] = y[0]", "x.T.reshape(-1)[::4] = y[0]", "x.conj()[0] = y[0]",
    "s = x[0, 0]; t = s; s += y[0, 0]; x[1] = s * t", "s = x[0, 0, ...]; s += y[0, 0]",
    "s = to.tensorscalar(x[0, 0, ...]); x[...] = y; x *= s", "to.einsum('ii->i', x)[...] *= y[0]",
    "t = np.empty_like(x); t[0] = y[0]; x[1] *= t[0]", "np.multiply(y, y, out=x)",
    "t = np.zeros_like(y, shape=3, dtype=x.dtype); t += x[0]; t *= y[0]; x[2] = t",
    "to.einsum_(x, 'i->ii', y[0], beta=2)", "to.einsum_(x, 'i->ij', y[0], beta=y[0, 0])",
    "to.einsum_(x, (('AC', 'CB'), 'AB'), x, y, alpha=x[0, 0, ...], beta=x[1, 1, ...])",
    "to.einsum('ij,jk,kl', x, y, x, out=x, beta=0.5, memory_limit=3)",
    "to.tensorcopy_(x, y, (1, 0))",
    "to.tensoradd_(x, K, (1, 0), alpha=0 * y[0, 0], beta=0 * y[1, 1])",
    "to.tensorproduct_(x, y[0], ((0,), ()), False, x[1], ((), (0,)), True, (0, 1), 1, 1)",
    "to.ncon([x], [[-2, -1]])[0] = y[0]", "to.einsum_expression('ij->ji', (3, 3))(x)[0] = y[0]",
    "s = to.tensordot(x, y); t = s; s += y[0, 0]; x *= t",
    "x -= to.OneElement(2.0, (0, 1), (3, 3))", "x[...] = to.OneElement(2.0, (1,), (3,))",
    "to.einsum_(x, 'ij,jk->ik', to.OneElement(2.0, (0, 1), (3, 3)), x, beta=x[0, 0, ...])",
]
# fmt: on


def run(code, x, y):
    names = {"x": x, "y": y, "K": K, "ROWS": ROWS, "np": np, "to": to, "copy": copy}
    exec(code, names)
    return names


def pair(dtypes):
    rng = np.random.default_rng(3)
    return [draw(rng, (3, 3), dtype) for dtype in dtypes]


@pytest.mark.parametrize("expression", EXPRESSIONS)
def test_expression(expression):
    for dtypes in DTYPES:
        check_gradients(lambda x, y: scalarize(run(f"z = {expression}", x, y)["z"]), *pair(dtypes))


@pytest.mark.parametrize("statement", STATEMENTS)
def test_statement(statement):
    def f(x, y):
        before = scalarize(x * x)
        run(statement, x, y)
        return before + scalarize(x * y)

    for dtypes in DTYPES:
        if dtypes != (float, complex):
            check_gradients(f, *pair(dtypes))


@pytest.mark.parametrize("dtypes", [("f4", "f4"), ("f4", "c16"), ("c8", "f8"), (">f8", ">c16")])
def test_shapes_and_dtypes_are_those_of_plain_arrays(dtypes):
    arrays = pair(dtypes)
    for expression in EXPRESSIONS:
        expected = run(f"z = {expression}", *arrays)["z"]

        def f(x, y, expression=expression, expected=expected):
            z = run(f"z = {expression}", x, y)["z"]
            assert (z.shape, z.dtype.char) == (expected.shape, expected.dtype.char), expression
            return scalarize(z)

        wide = [x.astype(complex if x.dtype.kind == "c" else float) for x in arrays]
        exact = to.grad(lambda x, y, e=expression: scalarize(run(f"z = {e}", x, y)["z"]), (0, 1))
        for got, want, x in zip(to.grad(f, (0, 1))(*arrays), exact(*wide), arrays, strict=True):
            assert got.dtype == x.dtype
            assert_allclose(got, want, rtol=1e-3, atol=1e-4, err_msg=expression)


def test_a_python_scalar_does_not_widen():
    def f(s, t, x):
        assert ((2 * s) * x).dtype == np.float32
        assert (t * x).dtype == np.float64
        return (s * x).sum() + t

    got = to.grad(f, (0, 1))(2, np.float64(1), np.ones(3, np.float32))
    assert got == (3, 1)


def test_a_narrow_operand_does_not_cost_precision():
    narrow = np.full((), 0.1, np.float32)

    def f(x, s):
        x /= s
        return x**narrow

    p = float(narrow)
    assert_allclose(to.grad(f, (0, 1))(np.array(2.0), narrow.copy())[0], (2 / p) ** (p - 1), 1e-14)


@pytest.mark.parametrize("out", [None, "f4", "f8"])
def test_narrowing_casts(out):
    def f(z):
        target = out and np.zeros_like(z, out, shape=())
        options = {"dtype": "f4"} if out is None else {}
        return to.einsum("i,i", z, z, out=target, casting="unsafe", **options)

    expected = [2, 6] if out is None else [2 - 4j, 6]
    assert_array_equal(to.grad(f)(np.array([1 + 2j, 3])), expected)


def test_hessian_vector_product():
    rng = np.random.default_rng(0)
    x, v = draw(rng, 3), draw(rng, 3)

    def slope(x):
        parts = [to.einsum_grad("i,ij,j->", (x, K, x), 1.0, i) for i in (0, 2)]
        return np.vdot(v, parts[0] + parts[1])

    assert_allclose(to.grad(slope)(x), (K + K.T) @ v)

    def through_dy(x, y):
        return scalarize(to.einsum_grad("iik,kj,l->j", (x[..., None], y[:1], x[0]), y[1], 0))

    for dtypes in DTYPES:
        check_gradients(through_dy, *pair(dtypes))


def test_operations_above_one_tile():
    rng = np.random.default_rng(0)
    x, y = relaid(rng, 1 + rng.random((301, 701))), 1 + rng.random((301, 1))
    dx, dy = to.grad(lambda x, y: np.linalg.norm(np.log(x) / y), (0, 1))(x, y)
    z = np.log(x) / y
    assert_allclose(dx, z / np.linalg.norm(z) / y / x)
    assert_allclose(dy, -(z * z / y).sum(1, keepdims=True) / np.linalg.norm(z))


def test_kinks_at_zero_have_gradient_zero():
    for f in (lambda x: abs(x).sum(), np.linalg.norm, lambda x: (x**0 + x**2).sum().real):
        for dtype in (float, complex):
            assert_array_equal(to.grad(f)(np.zeros(2, dtype)), 0)


def test_queries_and_comparisons():
    def f(x):
        assert isinstance(x, to.Tracked)
        assert (x.shape, x.dtype, x.ndim, x.size, len(x)) == ((3, 3), float, 2, 9, 3)
        for name in ("lt", "le", "eq", "ne", "ge", "gt"):
            compare = getattr(operator, name)
            assert_array_equal(compare(x, 1), compare(K, 1))
            assert_array_equal(compare(K.T, x), compare(K.T, K))
        assert x[0, 0] and not 0 * x[0, 0]
        assert_array_equal(x.value, K)
        assert not x.value.flags.writeable
        assert "route" in to.explain("ij,jk", x, x)
        return (x * x.value).sum()

    assert_array_equal(to.grad(f)(K.copy()), K)


@pytest.mark.parametrize(
    ("statement", "error", "cure"),
    [
        ("np.arcsinh(x)", TypeError, "custom_vjp"),
        ("np.linalg.eig(x)", TypeError, "custom_vjp"),
        ("np.convolve(x[0], K[0])", TypeError, "custom_vjp"),
        ("np.add.reduce(x)", TypeError, "custom_vjp"),
        ("np.add(x, y, where=K > 1)", TypeError, "where="),
        ("np.linalg.norm(x, 2)", TypeError, "custom_vjp"),
        ("x.sort()", TypeError, "ndarray.sort .*custom_vjp"),
        ("x.flat", TypeError, "ndarray.flat .*x.value"),
        ("x // 2", TypeError, "floor_divide.*custom_vjp"),
        ("round(x[0, 0])", TypeError, "round.*x.value"),
        ("np.pad(x, 1, 'wrap')", TypeError, "mode='wrap'.*concatenate"),
        ("np.pad(x, 1, constant_values=y[0, 0])", TypeError, "x.value"),
        ("np.matmul(x, y, axes=[(0, 1)] * 3)", TypeError, "axes=.*custom_vjp"),
        ("np.concatenate([x, np.ma.array(K)])", TypeError, "masked"),
        ("np.sum(x, 0, out=K[0])", TypeError, "zeros_like"),
        ("np.copyto(K, x)", TypeError, "zeros_like"),
        ("np.copyto(x, 1j)", TypeError, "same_kind"),
        ("np.add(x, 1j, dtype=float)", TypeError, "same_kind"),
        ("x.astype(int)", TypeError, "x.value"),
        ("x[y[0]]", IndexError, "integers or booleans"),
        ("x[[0, 3]] = 1", IndexError, "out of bounds"),
        ("x[[0, 1]] = y", ValueError, "broadcast"),
        ("x[K > 1] = 1j", TypeError, "complex"),
        ("x.diagonal()[[0]] = 1", ValueError, "read-only"),
        ("x.fill(y[0])", ValueError, "scalar"),
        ("np.sum(y, 0, out=x)", ValueError, "cannot store"),
        ("np.dot(x[:, :1], y)", ValueError, "dot: cannot multiply"),
        ("np.linalg.multi_dot([x, y[:1], x])", ValueError, "cannot multiply"),
        ("np.linalg.matrix_power(x[:1], 2)", np.linalg.LinAlgError, "square"),
        ("float(x[0, 0])", TypeError, "x.value"),
        ("complex(x[0, 0])", TypeError, "x.value"),
        ("np.asarray(x)", TypeError, "x.value"),
        ("np.array([x[0, 0], 1])", TypeError, "x.value"),
        ("np.ma.array(K) * x", TypeError, "x.value"),
        ("x * np.ma.array(K)", TypeError, "masked"),
        ("K[...] = x", TypeError, "zeros_like"),
        ("K[0, 0] = x[0, 0]", TypeError, "zeros_like"),
        ("K[0, 0] = x[0, 0, ...]", TypeError, "zeros_like"),
        ("K += x", TypeError, "zeros_like"),
        ("to.tensorcopy_(K, x, (0, 1))", TypeError, "zeros_like"),
        ("to.einsum_(K, 'ij->ij', K, alpha=x[0, 0])", TypeError, "zeros_like"),
        ("to.einsum('ij,jk', x, to.OneElement(1, (0, 0), (3, 3)), out=K)", TypeError, "zeros_like"),
        ("to.tensoradd_(x[0, 0], 1.0, ())", TypeError, "snapshot"),
        ("to.einsum_vjp('ij->', x)", TypeError, "racked"),
        ("to.einsum_jvp('ij->', [x], [K])", TypeError, "racked"),
        ("to.tensoradd_vjp_(K, x, (0, 1))", TypeError, "tracked"),
        ("np.zeros_like(x, dtype=int)", TypeError, "float or complex"),
        ("x += 1j", TypeError, "complex"),
        ("x *= 1j * y", TypeError, "complex"),
        ("x[0] += y", ValueError, "broadcast"),
        ("x[:1] *= y", ValueError, "broadcast"),
        ("x[:1] = y", ValueError, "broadcast"),
        ("x.imag[0] = 1", ValueError, "read-only"),
        ("x.value[0] = 1", ValueError, "read-only"),
        ("x[:, :1] @ y", ValueError, "matmul"),
        ("x[3]", IndexError, "out of bounds"),
        ("to.einsum_(x, 'ij,jk->ik', x[:, :2], y)", ValueError, "label 'j'"),
        ("to.einsum('ij', x, beta=1)", ValueError, "no out"),
        ("to.tensoradd_(x, y[:2], (0, 1))", ValueError, "axis 0"),
        ("to.tensorproduct_(x, y, ROWS, False, y, ROWS, False, (0, 1))", ValueError, "empty"),
    ],
)
def test_a_refused_operation_names_the_cure_and_changes_nothing(statement, error, cure):
    def f(x, y):
        with pytest.raises(error, match=cure):
            run(statement, x, y)
        return (x * y).sum()

    before, (x, y) = K.copy(), pair((float, float))
    assert_array_equal(to.grad(f, (0, 1))(x, y), pair((float, float))[::-1])
    assert_array_equal(K, before)


@pytest.mark.parametrize(
    ("dtype", "scale"), [(float, 1e170), (float, 1e-170), (np.float32, 1e30), (complex, 1e170j)]
)
def test_dividing_in_place_by_a_huge_or_tiny_scalar(dtype, scale):
    def ratio(x):
        x /= x[0]
        return x[1].real

    gradient = to.grad(ratio)(np.array([scale, 2 * scale], dtype))
    assert_allclose(gradient * np.conj(scale), [-2, 1], rtol=1e-6)

"""Cases for every entry of the registry but the decompositions. See `rule_checks.Case`."""

from rule_checks import Case

UFUNCS = """positive negative conjugate absolute sign square reciprocal exp expm1 sin cos tan sinh
cosh tanh arctan"""

# fmt: off
ELEMENTWISE = [
    *(f"np.{name}(x)" for name in UFUNCS.split()),
    *(f"np.{name}(x + 5)" for name in ("sqrt", "log", "log1p", "log2", "log10")),
    *(f"np.{name}(x, y[0])" for name in ("add", "subtract", "multiply", "divide", "maximum")),
    "np.arcsin(x / 4)", "np.arccos(x / 4)", "np.angle(x)", "np.angle(x[0, 0], deg=True)",
    "np.power(x + 5, y)", "2 ** x", "(K + 2) ** x[0]", "x ** 3", "(x[0, 0] + 5) ** y[1, 1]",
    "(-2) ** (x + 0j) / 100", "np.minimum(x[:, :1], y)", "np.maximum(x, 0)", "np.minimum(K, x)",
    "np.clip(x, -0.5, 0.5)", "x.clip(y[0], y[1] + 1)", "x.clip(max=0.3)", "np.clip(x, 0, None)",
    "np.clip(K, x, 1)", "np.clip(x, -1, 1, out=y)", "x.clip(y, K, dtype=complex)", "1 / x[0, 0]",
    "K.clip(x, y + 1)", "np.sin(x, out=x)", "np.exp(x[0], out=y)", "np.add(x, y, dtype=complex)",
    "np.multiply(x.T, 2, order='C')", "np.cos(x, order='F')", "np.cos(x.T, order='A')",
    "np.add(x, x, x, casting='no')", "np.subtract(x, K, out=x)", "x *= x; x", "x /= x[0, 0]; x",
    "np.sign(x.real) * x", "s = np.sign(x.real); s += y.real; s", "np.where(M, x, y[0])",
    "np.where(x.real > 0, x, 0)", "np.where(M, 1j, x[0, 0])", "np.where(True, x[0, 0], y[0, 0])",
    "np.where(x * M, K, y)", "r = np.where(M, x, y); M[...] = ~M; r", "np.where(x * M)",
]
REAL_ELEMENTWISE = ["np.arctan2(x, y[0])", "np.arctan2(1, x)", "np.hypot(x, y)"]
PRODUCTS = [
    "np.matmul(x, y)", "np.vdot(x, y)", "t.T @ t.T.mT", "t.T[:, None] @ t[:, 0]",
    "t.T[:, None].swapaxes(0, 2) @ v[:2]", "np.matmul(x, x, out=x)",
    "np.einsum('ij,jk->ik', x, y, order='C')", "np.einsum('ii', x)", "np.einsum('ii->i', x)",
    "np.einsum(t, [0, 1, 2], v, [2], x, [1, 3], [3, 0], optimize=True, order='F')",
    "np.einsum('ij,jk->ik', x, x, out=x)", "np.tensordot(t, x, (1, 0))", "np.tensordot(x, y)",
    "np.tensordot(K, v, axes=0)", "np.dot(x, y)", "x.dot(t)", "np.dot(t, v)", "np.dot(v, w)",
    "np.dot(2, t)", "np.dot(x, y[0, 0])", "np.dot(x[0, 0], y[0, 0])", "np.dot(K, x)",
    "r = np.zeros_like(x, order='C'); np.dot(x, x, r)", "np.inner(t, t[0])", "np.inner(v, w)",
    "np.inner(t, v[0])", "np.outer(x, v)", "np.outer(v[0], [1, 2])", "np.outer(x[0], K[0], out=x)",
    "np.kron(x, y)", "np.kron(t, v)", "np.kron(K, t)", "np.kron(x[0, 0], y)", "np.kron(x.T, [[2]])",
    "np.kron(x[0, 0], y[0, 0])", "np.trace(x)", "t.trace(1, 1, 2)",
    "np.trace(t, -1, dtype=complex)", "np.linalg.multi_dot([x, y])",
    "np.linalg.multi_dot([x, K, y, t[0]])", "np.linalg.multi_dot([x[0], y, t[0], v])",
    "np.linalg.multi_dot([x, y, x[0]])",
    *(f"np.linalg.matrix_power(x / 2, {n})" for n in (0, 2, 3, 6)), "np.linalg.matrix_power(x, 1)",
    "np.linalg.matrix_power(t[..., :3], 2)", "np.dot(v, v, out=v[0, ...].copy())",
    "np.matmul(x, y, out=t[..., :3])",
]
SHAPES = [
    *(f"np.ravel(t, '{order}'), t[::-1].flatten('{order}')" for order in "CFAK"), "x[:, 0].ravel()",
    "x[0, 0].ravel()", "x[0, 0].flatten()", "t.reshape(6, 4)", "np.reshape(t, (4, -1), order='F')",
    "t.reshape(-1, order='A')", "x[0, 0].reshape(())", "np.squeeze(t[:1, :, :1])",
    "t[:1, :1].squeeze(1)", "x[0, 0].squeeze()", "x[:1, :1].squeeze()", "np.expand_dims(x, (0, 2))",
    "np.expand_dims(a=x[0, 0], axis=0)", "np.moveaxis(t, 0, -1)", "np.swapaxes(t, 0, 2)",
    "t.swapaxes(-1, 1)", "t.mT", "np.matrix_transpose(t)", "t.T", "np.transpose(t, (1, 2, 0))",
    "t.transpose(1, 0, 2)", "np.broadcast_to(v, (2, 3, 4))", "np.broadcast_to(x[0, 0], 5)",
    "np.sin(np.broadcast_to(v, (3, 4))) @ w", "np.broadcast_to(v, (3, 4))[[0, 2, 2], [1, 1, 3]]",
    "np.broadcast_to(v, (3, 4)).cumsum(0)", "np.broadcast_to(v, (3, 4)).ravel('K')",
    "b = np.broadcast_to(v, (3, 4)); r = b * b; v *= 2; r, b", "np.flip(t)", "np.flip(t, (0, 2))",
    "np.flip(x[0, 0])", "np.roll(t, 5)", "np.roll(t, (1, -1), (0, 2))", "np.roll(x[0, 0], 1)",
    "np.diag(v)", "np.diag(v, -2)", "np.diag(v, k=1)", "np.diag(t[0], 1)",
    "np.diagonal(t, 1, 2, 1)", "x.diagonal()", "np.triu(t)", "np.tril(x, -1)", "np.triu(v, k=1)",
    "np.pad(t, 1)", "np.pad(x, ((1, 0), (2, 3)), constant_values=7)",
    "np.pad(x, (0, 2), 'constant')", "np.split(t, 2, -1)", "np.split(v, [1, 1, 3])",
    "np.split(x, 3)[1][...] *= 2; x", "np.stack([x, K, y, x], 1)", "np.stack((x[0, 0], 2.0))",
    "np.stack(x, -1)", "np.stack(list(2 * x[::-1]), out=x)", "np.concatenate([x, K, y[:0], y[:1]])",
    "np.concatenate((t, t), axis=-1, dtype=complex)", "np.concatenate([x, v, 2], None)",
    "np.concatenate([-x[1:], K[:1]], 0, x)", "np.vstack([x, y[0]])", "np.hstack([x, y])",
    "np.hstack([v, 1, w[0]])", "np.block([[x, K], [y[:1, :2], v]])", "np.block([v, w[0], 3])",
    "np.block([[[x]], [[y]]])", "np.block([[t, t], [t, t]])", "np.block(x)", "x.astype(complex)",
    "x.astype(x.dtype, copy=False)", "np.astype(x, complex)", "t.astype(t.dtype, 'F')",
    "x[0, 0].astype(complex)", "x.astype(bool)", "x.conj()", "x.conjugate()", "x.real, x.imag",
    "np.real(x), np.imag(y)", "np.broadcast_to(x[0, 0], ())",
]
BUFFERS = [
    "np.zeros_like(t)", "r = np.empty_like(x, shape=2); r[:] = x[0, :2]; r", "np.ones_like(t)",
    "r = np.ones_like(x, complex, 'F'); r *= y; r", "np.ones_like(x, dtype=bool)",
    "np.full_like(t, 2)", "np.full_like(x, y[0], complex)", "np.full_like(x, x[0, 0], shape=2)",
    "x.fill(2); x", "x[1].fill(x[0, 0]); x", "np.copyto(x, x.T); x", "np.copyto(x, 3); x",
    "np.copyto(x, x[0] * 2, where=M); x", "np.copyto(dst=x, src=M, casting='safe'); x",
    "r = np.zeros((2, 3), x.dtype, like=x); r[1] = x[0]; r", "np.ones(3, like=x) * x",
    "r = np.empty((3, 3), complex, 'F', like=x); r[...] = y; r", "r = np.eye(3, like=x); r *= 2; r",
    "np.array([[x[0, 0], 1], [2j, y[1, 1]]], like=x)",
    "np.array([x[0], K[0], (1, 2, y[0, 0])], like=x)", "np.array(x, like=x)",
    "np.array(x, copy=None, ndmin=3, like=x)", "np.array(K, like=x)",
    "np.array([v, w], complex, ndmin=3, order='F', like=v)", "np.array(x[0, 0], like=x)",
    "np.array([[0, 1], [1, 0]], like=x) @ x[:2]", "np.concatenate([[v[1], 1], w])",
    "np.copy(t)", "t.copy()", "x[0, 0].copy()", "import copy; copy.copy(t), copy.deepcopy(x)",
]
INDEXING = [
    "x[1]", "x[0, 1]", "x[0, 1, ...]", "x[[0, 0, 2]]", "x[[2, -1], [1, 1]]",
    "x[:, [[0, 1], [1, 0]]]", "t[[0, 1, 0], :, [3, 3, -1]]", "t[..., None, [1, 1]]",
    "t[1, 1:, [0, 0]]", "x[M]", "x[:, M[0]]", "t[[1, 1, 0], M[0] | True]",
    "x[np.ix_([0, 2, 0], [1, 1])]", "x[[]]", "x[True]", "x[False]", "x[np.array(1)]",
    "x[np.array(1), 2]", "x[range(3), range(3)]", "v[np.argsort(v.real)]",
    "i = np.array([0, 1]); r = x[i]; i += 1; r", "r = x[M]; M[...] = True; r",
    "i = [0, 1]; r = x[i]; i[0] = 2; r", "np.take(x, [0, 8, -1])",
    "t.take([[1, 1], [0, 2]], axis=1)", "np.take(x, 4)", "np.take(x, 1, 0)",
    "np.take(v, [5, -6], mode='wrap')", "np.take(t, [5, -6], -1, mode='clip')",
    "np.take(x, [2, 2, 0], 1, out=x)", "x[0, 0].take([0, 0])", "x[0] = x[1]; x",
    "x[[0, 2]] = x[:2]; x", "x[[0, 0, 1]] = x * x; x", "x[M] = 0; x", "x[M] = x[0, 0]; x",
    "x[M] *= x.T[M]; x", "x[[0, 0]] += x[1]; x", "x[:, [1, -2]] = K[:, :2]; x",
    "t[[0, 1, 0], :, [3, 3, -1]] = t[0, :, :3] ** 2; t",
    "x[np.ix_([0, 0], [1, 1])] = x[1:, 1:].T; x", "r = x * x; x[[1], [2]] = 5; r",
    "i = np.array([0, 1]); x[i] = 2 * x[2]; i += 1; x",
    "r = np.zeros_like(x); r[M] = x[M]; M[...] = True; r", "x.T[::-1][M] = x[:1, 0] ** 2; x",
    "i = np.array(1); r = x[[0, 1], i:]; i += 1; r",
    "x[0] = [x[1, 1], 2, x[0, 0]]; x", "x[[]] = 1; x", "x.real[M] = x.imag[M]; x",
]
REDUCTIONS = [
    *(
        form.format(name)
        for name in ("sum", "mean", "prod", "max", "min")
        for form in (
            "np.{}(t)", "t.{}(1)", "t.{}(axis=(0, -1), keepdims=True)", "np.{}(x, 0, out=x[1])",
            "x[0, 0].{}()", "x.{}(())", "np.{}(K, 1, out=x[0])",
        )
    ),
    "np.amax(x, 1)", "np.amin(x)", "x.sum(0, complex, initial=2, where=M)", "x.mean(1, where=M)",
    "x.prod(1, complex, None, True, 2, M)", "x.max(0, initial=0.5, where=M)", "x[:0].prod(0)",
    "x[:0].min(0, initial=1)", "t.mean(2, complex)", "(x * M).prod(0)", "np.cumsum(t)",
    "t.cumsum(1)", "np.cumsum(x, -1, out=x)", "x[0, 0].cumsum()", "v.cumsum(dtype=complex)",
    "i = np.array(1); r = t.cumsum(i); i += 1; r",
    "np.linalg.norm(t)", "np.linalg.norm(t, 'fro', (2, 0))", "np.linalg.norm(x * M[0], axis=0)",
    *(
        f"np.linalg.norm(v, {order}), np.linalg.norm(t, {order}, 1, True)"
        for order in (None, 0, 1, 2, 3, 0.5, -1, -2.5, "np.inf", "-np.inf")
    ),
]
QUERIES = [
    "np.shape(x), np.ndim(x), np.size(x), np.iscomplexobj(x), np.isrealobj(x)",
    "x.nbytes, x.itemsize", "np.result_type(x, 1j).char",
    "np.equal(x, y), np.not_equal(x, K), np.less(x, 0)",
    "np.less_equal(x, y), np.greater(K, x), np.greater_equal(x, y[0], out=M)",
    "np.isfinite(x), np.isnan(x), np.isinf(x[0, 0])",
    "np.isclose(x, b=y, atol=1), np.allclose(K, x)",
    "np.argmax(x), np.argmin(x, 1), np.argsort(x, axis=0), np.count_nonzero(x * M, axis=0)",
    "x.argmax(axis=0, keepdims=True), x.argmin(), x.argsort(kind='stable')",
    "f'{x[0, 0]:.3f} {x[0, 1, ...]:8.1e} {x[0]}'",
]
# fmt: on

CASES = [
    *map(Case, ELEMENTWISE + PRODUCTS + SHAPES + BUFFERS + INDEXING + REDUCTIONS + QUERIES),
    *(Case(code, real_only=True) for code in REAL_ELEMENTWISE),
]

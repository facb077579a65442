"""Hold a piece of NumPy code to its plain results, and its derivatives to differences."""

import ast
import functools
from dataclasses import dataclass, field

import numpy as np
from gradient_checks import draw, pairing, scalarize
from numpy.testing import assert_array_equal

import tensorops as to

K = np.cos(np.arange(9.0) ** 2).reshape(3, 3)
SHAPES = {"x": (3, 3), "y": (3, 3), "t": (2, 3, 4), "v": (4,), "w": (4,)}


@dataclass(frozen=True)
class Case:
    """Statements on random arrays, the last of which is the result: an array, or a tuple of them.

    The arrays are those of `shapes` and SHAPES that the code names. It also sees `np`, `to`, a
    constant 3 × 3 `K`, and a mask `M` of that shape.
    """

    code: str
    shapes: dict = field(default_factory=dict)
    real_only: bool = False

    @functools.cached_property
    def parts(self):
        tree = ast.parse(self.code)
        used = {node.id for node in ast.walk(tree) if isinstance(node, ast.Name)}
        shapes = {name: shape for name, shape in (SHAPES | self.shapes).items() if name in used}
        *statements, last = tree.body
        body = compile(ast.Module(statements, []), "<case>", "exec")
        return shapes, body, compile(ast.Expression(last.value), "<case>", "eval")

    def inputs(self, rng, dtypes):
        """The dtypes are used in turn."""
        shapes = self.parts[0].values()
        return [draw(rng, shape, dtypes[i % len(dtypes)]) for i, shape in enumerate(shapes)]

    def __call__(self, *arrays):
        """The results, and then the inputs as the code left them."""
        shapes, body, last = self.parts
        names = dict(zip(shapes, arrays, strict=True), np=np, to=to, K=K.copy(), M=K > 0)
        exec(body, names)
        result = eval(last, names)
        return [*(result if isinstance(result, (tuple, list)) else [result]), *arrays]


def data_of(x):
    return x.value if isinstance(x, to.Tracked) else np.asarray(x)


def layout_of(array):
    """What decides whether a reshape is a view."""
    steps = zip(array.shape, array.strides, strict=True)
    return [stride for size, stride in steps if size > 1 and array.size]


def describe(results):
    """All that later code could see of these values, apart from their elements."""
    arrays = [data_of(x) for x in results]
    tracked = [isinstance(x, to.Tracked) for x in results]
    pairs = list(zip(results, tracked, strict=True))
    is_array = [not x._is_scalar if flag else isinstance(x, np.ndarray) for x, flag in pairs]
    return {
        "forms": [(x.shape, x.dtype) for x in arrays],
        "is_array": is_array,
        "layouts": [layout_of(x) for x in arrays],
        "is_writable": [
            (x._array if flag else x).flags.writeable
            for (x, flag), kept in zip(pairs, is_array, strict=True)
            if kept
        ],
        "sharing": [
            (i, j)
            for i, a in enumerate(arrays)
            for j, b in enumerate(arrays[:i])
            if is_array[i] and is_array[j] and np.shares_memory(a, b)
        ],
    }


def check_same_as_plain(f, make_arrays, tolerance=1e-11):
    """`f` gives a list of values, and `make_arrays` the same arguments afresh each time."""
    expected = f(*make_arrays())

    def on_tape(*arrays):
        results = f(*arrays)
        found, wanted = describe(results), describe(expected)
        assert found == wanted, {k: (v, wanted[k]) for k, v in found.items() if v != wanted[k]}
        for got, want in zip(results, expected, strict=True):
            want = np.asarray(want)
            if want.dtype.kind in "fc":
                error = np.abs(data_of(got) - want).max(initial=0)
                assert error <= tolerance * np.abs(want).max(initial=1), (got, want)
            else:
                assert_array_equal(got, want)
        return 0.0

    arrays = make_arrays()
    to.grad(on_tape, range(len(arrays)))(*arrays)


def check_derivatives(f, arrays, rng):
    """Both modes, and all four ways to a second derivative, along random directions."""
    every = tuple(range(len(arrays)))
    u, v = (tuple(draw(rng, x.shape, x.dtype) for x in arrays) for _ in "uv")

    def loss(*xs):
        results = [r for r in f(*[x.copy() for x in xs]) if data_of(r).dtype.kind in "fc"]
        # The square makes the cotangents depend on the inputs too.
        return sum(scalarize(r + 0.25 * r * r) for r in results)

    def along(direction, gradients):
        return sum(map(pairing, direction, gradients))

    def difference(g, direction, step=1e-6):
        ahead, behind = (
            g(*[np.asarray(x + sign * step * d) for x, d in zip(arrays, direction, strict=True)])
            for sign in (1, -1)
        )
        return (ahead - behind) / (2 * step)

    def reverse(g, direction):
        return lambda *xs: along(direction, to.grad(g, every)(*xs))

    def forward(g, direction):
        return lambda *xs: to.jvp(g, xs, direction)[1]

    noise = 1e-8 * (1 + abs(loss(*arrays)))
    slope, curvature = difference(loss, u), difference(reverse(loss, u), v)
    for inner in (reverse, forward):
        got = inner(loss, u)(*arrays)
        assert abs(got - slope) <= noise + 1e-6 * abs(slope), (inner.__name__, got, slope)
        for outer in (reverse, forward):
            got, name = outer(inner(loss, u), v)(*arrays), f"{outer.__name__} of {inner.__name__}"
            assert abs(got - curvature) <= noise + 1e-5 * abs(curvature), (name, got, curvature)

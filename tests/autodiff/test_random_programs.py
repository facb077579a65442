"""Seeded programs that overwrite and alias their buffers, against forward mode in plain NumPy."""

import numpy as np
import pytest
from gradient_checks import ROWS, draw, pairing, relaid
from numpy.testing import assert_allclose

import tensorops as to

SIDE = 4


class Reference:
    """A value is (array, tangent), laid out alike. Every right-hand side is a fresh copy."""

    def view(self, x, function):
        return function(x[0]), function(x[1])

    def data(self, x):
        return x[0]

    def constant(self, value):
        return np.asarray(value), np.zeros(np.shape(value))

    def new(self, _like, dtype):
        return np.zeros((SIDE, SIDE), dtype), np.zeros((SIDE, SIDE), dtype)

    def snapshot(self, x):
        return x[0][0, 0], x[1][0, 0]

    def reshape(self, x, shape):
        value, tangent = self.view(x, lambda a: a.reshape(shape))
        assert np.shares_memory(value, x[0]) == np.shares_memory(tangent, x[1])
        return value, tangent

    def update(self, _how, C, spec, inputs, conj, alpha, beta):
        inputs = [self.view(x, np.conj) if c else x for x, c in zip(inputs, conj, strict=True)]
        values = [x[0] for x in inputs]

        def product(arrays):
            if spec.endswith("->ii"):
                return np.diag(np.einsum(spec[:-1], *arrays))
            return np.einsum(spec, *arrays)

        change = sum(product([*values[:i], x[1], *values[i + 1 :]]) for i, x in enumerate(inputs))
        value = beta[0] * C[0] + alpha[0] * product(values)
        C[1][...] = beta[0] * C[1] + beta[1] * C[0] + alpha[0] * change + alpha[1] * product(values)
        C[0][...] = value

    def operate(self, name, C, X):
        (c, dc), (x, dx) = C, X
        size = np.sqrt(1 + abs(x) ** 2)
        dsize = (np.conj(x) * dx).real / size
        value, tangent = {
            "=": (x, dx),
            "+=": (c + x, dc + dx),
            "-=": (c - x, dc - dx),
            "*=": (c * x, dc * x + c * dx),
            "/=": (c / size, dc / size - c * dsize / size**2),
            "exp": (np.exp(-size), -dsize * np.exp(-size)),
            "custom": (np.sin(x), np.cos(x) * dx),
        }[name]
        c[...], dc[...] = np.array(value), np.array(tangent)


sine = to.custom_vjp(lambda x: (np.sin(x), lambda dy: (dy * np.cos(x).conj(),)))


class Taped:
    def view(self, x, function):
        return function(x)

    def data(self, x):
        return x

    def constant(self, value):
        return value

    def new(self, like, dtype):
        return np.zeros_like(like, dtype, "C", shape=(SIDE, SIDE))

    def snapshot(self, x):
        return x[0, 0]

    def reshape(self, x, shape):
        return x.reshape(shape)

    def update(self, how, C, spec, inputs, conj, alpha, beta):
        if how and spec == "ik,kj->ij":
            A, B = inputs
            to.tensorcontract_(C, A, ROWS, conj[0], B, ROWS, conj[1], (0, 1), alpha, beta)
        elif how and spec == "ji->ij":
            to.tensoradd_(C, inputs[0], (1, 0), conj[0], alpha, beta)
        elif how and spec == "ii->":
            to.tensortrace_(C, inputs[0], (), ROWS, conj[0], alpha, beta)
        else:
            to.einsum_(C, spec, *inputs, conj=conj, alpha=alpha, beta=beta)

    def operate(self, name, C, X):
        if name == "+=":
            C += X
        elif name == "-=":
            C[...] -= X
        elif name == "*=":
            C *= X
        elif name == "/=":
            C /= np.sqrt(1 + abs(X) ** 2)
        elif name == "exp":
            np.exp(-np.sqrt(1 + (X.conj() * X).real), out=C)
        else:
            C[...] = sine(X) if name == "custom" else X


class Program:
    """Its choices depend on the seed and on dtypes alone, so both machines make the same ones."""

    SPECS = ("ik,kj->ij", "ik,kj->ij", "ji->ij", "ii->", "ij,ji->ij", "ij->ii", "ik,kl,jl->ij")

    def __init__(self, machine, seed, buffers, constants):
        self.on, self.rng = machine, np.random.default_rng(seed)
        self.buffers, self.constants = list(buffers), constants
        self.scalars = []

    def pick(self, items):
        return items[self.rng.integers(len(items))]

    def is_complex(self, x):
        return np.iscomplexobj(self.on.data(x))

    def block(self, pool, n, real=False):
        x = self.pick(pool)
        if self.is_complex(x) and (real or self.rng.random() < 0.15):
            part = self.pick(["real", "imag"])
            x = self.on.view(x, lambda a: getattr(a, part))
        if n <= 2 and self.rng.random() < 0.3:
            x = self.on.reshape(x, self.pick([(2, 8), (8, 2)]))
        for _ in range(2):
            length = len(self.on.data(x))
            step = self.pick([1, 1, 2]) if 2 * n <= length else 1
            at = self.rng.integers(length - (n - 1) * step)
            cut, turn = slice(at, at + (n - 1) * step + 1, step), self.pick([1, 1, 1, -1])
            x = self.on.view(x, lambda a, cut=cut, turn=turn: a[cut][::turn].T)
        return self.on.view(x, lambda a: a.T) if self.rng.random() < 0.3 else x

    def factor(self, pool, real):
        choice = self.rng.integers(8)
        if choice == 0:  # a live view, which may be a part of the target
            return self.on.view(self.block(pool, 1, real), lambda a: a[0, 0, ...])
        if choice == 1 and self.scalars and pool is not self.constants:
            return self.pick(self.scalars)
        return self.on.constant(self.pick([0, 0, 1, 1, -0.5, 0.25 if real else 0.5j]))

    def step(self):
        n, choice = self.pick([1, 2, 2, 3, SIDE, SIDE]), self.rng.random()
        everything = self.buffers + self.constants
        if choice < 0.06:
            self.buffers.append(self.on.new(self.buffers[0], self.pick([float, complex])))
        elif choice < 0.12:
            self.scalars.append(self.on.snapshot(self.block(self.buffers, 1, True)))
        elif choice < 0.25:
            self.update(self.block(self.constants, n), self.constants, n)
        elif choice < 0.7:
            self.update(self.block(self.buffers, n), everything, n)
        else:
            C = self.block(self.buffers, n)
            X = self.block(everything, n, not self.is_complex(C))
            if self.rng.random() < 0.2:
                X = self.on.snapshot(X)
            self.on.operate(self.pick(["=", "+=", "-=", "*=", "/=", "exp", "custom"]), C, X)

    def update(self, C, pool, n):
        spec, real = self.pick(self.SPECS), not self.is_complex(C)
        if spec == "ii->":
            C = self.on.view(C, lambda a: a[0, 0, ...])
        inputs = [self.block(pool, n, real) for _ in spec.split(",")]
        conj = [self.pick([False, True]) for _ in inputs]
        alpha, beta = self.factor(pool, real), self.factor(pool, real)
        self.on.update(self.pick([False, True]), C, spec, inputs, conj, alpha, beta)

    def run(self):
        for _ in range(self.rng.integers(1, 25)):
            self.step()


def check_program(seed):
    def lay_out(arrays, layout):
        rng = np.random.default_rng([seed, layout])
        return [x.copy() if rng.integers(2) else relaid(rng, x) for x in arrays]

    rng = np.random.default_rng([seed, 0])
    dtypes = [float, complex, rng.choice([float, complex])]
    values, directions, weights, constants, earlier = (
        [0.4 * draw(rng, (SIDE, SIDE), dtype) for dtype in dtypes] for _ in range(5)
    )
    pairs = list(zip(lay_out(values, 1), lay_out(directions, 1), strict=True))
    fixed = list(zip(lay_out(constants, 2), lay_out([0 * x for x in constants], 2), strict=True))
    Program(Reference(), seed, pairs, fixed).run()
    expected = sum(pairing(w, tangent) for w, (_, tangent) in zip(weights, pairs, strict=True))

    arrays, plain, mode = lay_out(values, 1), lay_out(constants, 2), seed % 4

    def f(*buffers):
        Program(Taped(), seed, buffers, plain).run()
        return sum(map(pairing, weights, buffers)) if mode else None

    check = seed % 5 > 0
    if mode == 3:
        gradients = to.grad(f, (0, 1, 2), check=check)(*arrays)
    else:
        start = (weights, earlier, [0 * x for x in earlier])[mode]
        shadows = lay_out(start, 3)
        to.autodiff(f, *map(to.Duplicated, arrays, shadows), check=check)
        gradients = [x - bool(mode) * x0 for x, x0 in zip(shadows, start, strict=True)]
    for got, (want, _) in zip(arrays + plain, pairs + fixed, strict=True):
        assert_allclose(got, want, rtol=1e-9, atol=1e-12, err_msg=f"seed {seed}")
    got = sum(map(pairing, gradients, directions))
    assert_allclose(got, expected, rtol=1e-8, atol=1e-10, err_msg=f"seed {seed}")


@pytest.mark.parametrize("batch", range(4))
def test_random_programs(batch):
    for seed in range(250 * batch, 250 * (batch + 1)):
        check_program(seed)

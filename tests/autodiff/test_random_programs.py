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

    def rotate(self, C, angle, axis):
        (c, dc), (t, dt) = C, angle
        U, dU = rotation(t, len(c)), rotation(t + np.pi / 2, len(c), 0) * dt
        spec = ("ik,kj->ij", "jk,ik->ij")[axis]
        dc[...] = np.einsum(spec, U, dc) + np.einsum(spec, dU, c)
        c[...] = np.einsum(spec, U, c)

    def segment(self, function):
        return function


def rotation(angle, n, rest=1):
    """In the plane of the first two axes."""
    plane, turn = np.diag(np.arange(n) < 2), np.zeros((n, n))
    turn[0, 1], turn[1, 0] = -1, 1
    return np.cos(angle) * plane + np.sin(angle) * turn + rest * (np.eye(n) - plane)


sine = to.custom_vjp(lambda x: (np.sin(x), lambda dy: (dy * np.cos(x).conj(),)))


class Taped:
    def __init__(self, sine=sine, checkpoint=lambda function: function):
        self.sine, self.segment = sine, checkpoint

    def rotate(self, C, angle, axis):
        to.apply_(C, rotation(angle, len(C)), axis, unitary=True)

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
            C[...] = self.sine(X) if name == "custom" else X


class Program:
    """Its choices depend on the seed and on dtypes alone, so both machines make the same ones."""

    SPECS = ("ik,kj->ij", "ik,kj->ij", "ji->ij", "ii->", "ij,ji->ij", "ij->ii", "ik,kl,jl->ij")

    def __init__(self, machine, seed, buffers, constants, scalars=()):
        self.on, self.rng = machine, np.random.default_rng(seed)
        self.buffers, self.constants = list(buffers), constants
        self.scalars = list(scalars)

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
        elif choice < 0.35:
            self.rotate(max(n, 2))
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

    def rotate(self, n):
        C = self.block(self.buffers, n)
        for _ in range(self.rng.integers(1, 4)):
            angle = self.pick([*self.scalars, self.on.constant(0.3)])
            self.on.rotate(C, angle, self.rng.integers(2))

    def run(self, depth=0):
        for _ in range(self.rng.integers(1, 6 if depth else 16)):
            if depth < 2 and self.rng.random() < 0.15:
                self.segment(depth + 1)
            else:
                self.step()

    def segment(self, depth):
        """A stretch that can be run again. It gets at the buffers through its closure."""
        seed, buffers = self.rng.integers(2**32), list(self.buffers)

        def stretch(scalars, constants):
            inner = Program(self.on, seed, buffers, constants, scalars)
            inner.run(depth)
            return inner.buffers, inner.scalars

        results = self.on.segment(stretch)(self.scalars, self.constants)
        self.buffers, self.scalars = map(list, results)


class Trial:
    """One program, and its values and tangents by the reference."""

    def __init__(self, seed):
        self.seed, rng = seed, np.random.default_rng([seed, 0])
        dtypes = [float, complex, rng.choice([float, complex])]
        self.values, self.directions, self.weights, self.constants, self.others = (
            [0.4 * draw(rng, (SIDE, SIDE), dtype) for dtype in dtypes] for _ in range(5)
        )
        self.finals, self.fixed = self.reference(self.values)
        self.slope = self.slope_of(self.finals)

    def lay_out(self, arrays, layout):
        rng = np.random.default_rng([self.seed, layout])
        return [x.copy() if rng.integers(2) else relaid(rng, x) for x in arrays]

    def reference(self, values):
        pairs, fixed = (
            list(zip(self.lay_out(x, layout), self.lay_out(dx, layout), strict=True))
            for x, dx, layout in (
                (values, self.directions, 1),
                (self.constants, [0 * x for x in self.constants], 2),
            )
        )
        Program(Reference(), self.seed, pairs, fixed).run()
        return pairs, fixed

    def slope_of(self, pairs):
        return sum(pairing(w, dx) for w, (_, dx) in zip(self.weights, pairs, strict=True))

    def start(self, machine):
        """The program, as a function that returns its buffers; and the arrays to give it."""
        self.arrays, self.plain = self.lay_out(self.values, 1), self.lay_out(self.constants, 2)

        def program(*buffers):
            Program(machine, self.seed, buffers, self.plain).run()
            return buffers

        return program, self.arrays

    def loss(self, buffers):
        return sum(map(pairing, self.weights, buffers))

    def check(self, got, expected, rtol=1e-8, atol=1e-10):
        """The arrays must also be as the program left them."""
        for array, (want, _) in zip(
            self.arrays + self.plain, self.finals + self.fixed, strict=True
        ):
            assert_allclose(array, want, rtol=1e-9, atol=1e-12, err_msg=f"seed {self.seed}")
        assert_allclose(got, expected, rtol=rtol, atol=atol, err_msg=f"seed {self.seed}")

    def check_gradients(self, gradients):
        self.check(sum(map(pairing, gradients, self.directions)), self.slope)


def check_reverse(seed, machine):
    trial, mode, check = Trial(seed), seed % 6, seed % 5 > 0
    program, arrays = trial.start(machine)

    def f(*buffers):
        program(*buffers)
        return trial.loss(buffers) if mode else None

    if mode == 3:
        trial.check_gradients(to.grad(f, (0, 1, 2), check=check)(*arrays))
    elif mode > 3:
        _, pullback = to.vjp(program, *arrays, check=check)
        pullback((trial.others[0], None, trial.others[2]))
        trial.check_gradients(pullback(trial.weights))
    else:
        start = (trial.weights, trial.others, [0 * x for x in trial.others])[mode]
        shadows = trial.lay_out(start, 3)
        to.autodiff(f, *map(to.Duplicated, arrays, shadows), check=check)
        trial.check_gradients([x - bool(mode) * x0 for x, x0 in zip(shadows, start, strict=True)])


@pytest.mark.parametrize("batch", range(4))
def test_reverse_mode(batch):
    for seed in range(200 * batch, 200 * (batch + 1)):
        check_reverse(seed, Taped())


@pytest.mark.parametrize("batch", range(2))
def test_nested_checkpoints(batch):
    for seed in range(200 * batch, 200 * (batch + 1)):
        check_reverse(seed, Taped(checkpoint=to.checkpoint))


def test_forward_mode():
    for seed in range(200):
        trial = Trial(seed)
        program, arrays = trial.start(Taped(np.sin, to.checkpoint))
        _, tangents = to.jvp(program, arrays, trial.lay_out(trial.directions, 3))
        trial.check(tangents, [tangent for _, tangent in trial.finals])


def forward_slope(f, directions):
    return lambda *x: to.jvp(f, x, directions)[1]


def reverse_slope(f, directions):
    return lambda *x: sum(map(pairing, to.grad(f, (0, 1, 2))(*x), directions))


@pytest.mark.parametrize("outer", [forward_slope, reverse_slope])
@pytest.mark.parametrize("inner", [forward_slope, reverse_slope])
def test_second_order(outer, inner):
    for seed in range(100):
        trial, step = Trial(seed), 1e-5
        program, arrays = trial.start(Taped(np.sin, to.checkpoint))
        slope = inner(lambda *x, trial=trial, f=program: trial.loss(f(*x)), trial.directions)
        ahead, behind = (
            trial.slope_of(trial.reference(moved)[0])
            for moved in (
                [x + t * v for x, v in zip(trial.values, trial.others, strict=True)]
                for t in (step, -step)
            )
        )
        got = outer(slope, trial.others)(*arrays)
        trial.check(got, (ahead - behind) / (2 * step), rtol=1e-5, atol=1e-7)

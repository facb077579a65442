"""Oracles and generators for the gradient tests."""

import numpy as np
from numpy.testing import assert_allclose

import tensorops as to

ROWS = ((0,), (1,))


def draw(rng, shape, dtype=float):
    values = np.array(rng.standard_normal(shape))
    if np.dtype(dtype).kind == "c":
        values = values + 1j * rng.standard_normal(shape)
    return np.array(values, dtype)


def relaid(rng, array):
    """The same values, with the axes in a random order in memory, some reversed or spaced out."""
    order = rng.permutation(array.ndim)
    steps = rng.choice([1, 1, -1, 2], array.ndim)
    memory = np.zeros(
        [array.shape[i] * abs(s) for i, s in zip(order, steps, strict=True)], array.dtype
    )
    view = memory[(*[slice(None, None, s) for s in steps], ...)].transpose(np.argsort(order))
    view[...] = array
    return view


def pairing(u, v):
    return np.vdot(u, v).real


def finite_difference(f, arrays, i, step=1e-6):
    """The gradient of `f` on plain arrays, which it may overwrite."""
    gradient = np.zeros_like(arrays[i])
    for index in np.ndindex(gradient.shape):
        for unit in (1, 1j) if np.iscomplexobj(gradient) else (1,):
            for sign in (1, -1):
                moved = [x.copy() for x in arrays]
                moved[i][index] += sign * step * unit
                gradient[index] += sign * unit * f(*moved) / (2 * step)
    return gradient


def check_gradients(f, *arrays):
    """`f` gives the same value and writes on a tape as off it, and the right gradients."""
    plain, tracked = [x.copy() for x in arrays], [x.copy() for x in arrays]
    value, gradients = to.value_and_grad(f, range(len(arrays)))(*tracked)
    assert_allclose(value, f(*plain), rtol=1e-12, atol=1e-12)
    for i, gradient in enumerate(gradients):
        assert_allclose(tracked[i], plain[i], rtol=1e-12, atol=1e-12)
        assert (gradient.shape, gradient.dtype) == (arrays[i].shape, arrays[i].dtype)
        assert_allclose(gradient, finite_difference(f, arrays, i), rtol=1e-5, atol=1e-6)


def scalarize(y):
    """A real number that depends differently on each part of each element."""
    weights = np.cos(np.arange(1.0, np.size(y) + 1)).reshape(np.shape(y))
    return (y * weights * (1 + 0.5j)).sum().real

"""`apply_`, and its gradient when gates are undone instead of copied."""

import numpy as np
import pytest
from allocations import peak_bytes
from gradient_checks import check_gradients, draw, relaid, scalarize
from numpy.testing import assert_allclose, assert_array_equal

import tensorops as to
from tensorops import apply_, grad

SWAP = np.array([[0.0, 1.0], [1.0, 0.0]])


def unitary(rng, side, dtype=complex):
    return np.linalg.qr(draw(rng, (side, side), dtype))[0]


def rotation(angle):
    return np.cos(angle) * np.eye(2) + 1j * np.sin(angle) * SWAP


@pytest.mark.parametrize(
    ("axes", "spec"),
    [(1, "xb,abc->axc"), (-1, "xc,abc->abx"), ((2, 0), "xyca,abc->ybx"), ([], ",abc->abc")],
)
def test_values_in_both_forms(axes, spec):
    rng = np.random.default_rng(0)
    C = draw(rng, (2, 3, 4), complex)
    extents = tuple(np.take(C.shape, np.array(axes, int).ravel()))
    U = draw(rng, extents * 2)
    for form in (U, U.reshape(int(np.prod(extents)), -1), U.tolist()):
        target = relaid(rng, C)
        assert apply_(target, form, axes) is target
        assert_allclose(target, np.einsum(spec, U, C))


def test_the_gradient_of_a_unitary_is_the_ordinary_one():
    def circuit(flag):
        def f(state, U, V):
            apply_(state, U, (2, 0), unitary=flag)
            early = np.vdot(state[0], state[1]).real
            apply_(state[1], V, 1, unitary=flag)
            apply_(state.reshape(4, 2), U, 0, unitary=flag)
            state *= 1j
            apply_(state, SWAP, 1, unitary=flag)
            loss = early + scalarize(state)
            apply_(state, V, 0, unitary=flag)
            apply_(state, V, 1, unitary=flag)
            return loss

        return f

    rng = np.random.default_rng(0)
    arrays = draw(rng, (2, 2, 2), complex), unitary(rng, 4), unitary(rng, 2, float)
    check_gradients(circuit(False), *arrays)
    results, directions = [], [draw(rng, x.shape, x.dtype) for x in arrays]
    for flag in (True, False):
        copies, gradient = [x.copy() for x in arrays * 2], grad(circuit(flag), (0, 1, 2))
        second = to.jvp(gradient, copies[3:], directions)[1]
        results.append([*gradient(*copies[:3]), *second, copies[0]])
    for undone, copied in zip(*results, strict=True):
        assert_allclose(undone, copied, atol=1e-12)
    assert_array_equal(results[0][-1], results[1][-1])  # undoing leaves no trace in the state


@pytest.mark.parametrize("controlled", [False, True])
def test_memory_does_not_grow_with_depth(controlled):
    def f(angles):
        state = np.zeros_like(angles, complex, shape=(2,) * 16)
        state[(0,) * 16] = 1
        for i, angle in enumerate(angles):
            target = state[1] if controlled and i % 2 else state
            apply_(target, rotation(angle), i % 15, unitary=True)
            apply_(state, SWAP, 0, unitary=True)
        return np.vdot(state[0], state[0]).real

    assert peak_bytes(lambda: grad(f)(np.linspace(0, 1, 60))) < 4 * 16 * 2**16


def test_small_states_in_a_large_buffer_and_a_gate_inside_its_target():
    def f(angles):
        states = np.zeros_like(angles, complex, shape=(40, 2))
        states[:, 0] = 1
        for row in (0, 1, 0, 0, 1):
            apply_(states[row], rotation(angles[row]), 0, unitary=True)
        states[2:4] = rotation(angles[0])
        apply_(states[2:4], states[2:4], 1, unitary=True)
        return scalarize(states)

    check_gradients(f, np.array([0.3, 0.5]))


def test_a_state_changed_through_numpy_is_an_error():
    def f(angle):
        state = np.ones(2, complex) * angle
        view = apply_(state, rotation(angle), 0, unitary=True).value
        view.flags.writeable = True
        view[0] = 5
        return apply_(state, SWAP, 0, unitary=True).sum().real

    with pytest.raises(RuntimeError, match="was changed"):
        grad(f)(0.3)


def test_rounding_is_that_of_the_gate():
    U = unitary(np.random.default_rng(0), 16)
    apply_(np.ones(16, np.complex64), U.astype(np.complex64), 0, unitary=True)
    with pytest.raises(ValueError, match="not unitary"):
        apply_(np.ones(16, complex), U * (1 + 1e-9), 0, unitary=True)
    half = unitary(np.random.default_rng(0), 2, float).astype(np.float16)
    apply_(np.ones(2), half, 0, unitary=True)
    with pytest.raises(ValueError, match="not unitary"):
        apply_(np.ones(2), half * np.float16(1.01), 0, unitary=True)


def test_a_nan_in_a_state_that_nothing_uses_stays_out_of_the_gradient():
    def f(angle):
        states = np.array([[1, 0j], [np.nan, 0]], like=angle)
        for _ in range(2):
            apply_(states, rotation(angle), 1, unitary=True)
        return states[0, 0].real

    assert_allclose(grad(f)(0.3), -2 * np.sin(0.6))


@pytest.mark.parametrize(
    ("U", "axes", "error", "message"),
    [
        (np.eye(3), 0, ValueError, r"shape \(3, 3\)"),
        (np.eye(2), 2, ValueError, "out of bounds"),
        (np.eye(4), (0, -2), ValueError, "repeated"),
        (np.eye(2), 0.5, TypeError, "integer"),
        (2 * np.eye(2), 0, ValueError, "not unitary"),
        (np.full((2, 2), np.nan), 0, ValueError, "not unitary"),
        (1j * np.eye(2), 0, TypeError, "complex"),
    ],
)
def test_bad_arguments(U, axes, error, message):
    C = np.ones((2, 2))
    with pytest.raises(error, match=message):
        apply_(C, U, axes, unitary=True)
    assert_array_equal(C, 1)

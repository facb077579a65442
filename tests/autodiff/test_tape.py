"""Whole programs: arguments, what the tape copies, and the changes that it detects."""

import contextlib
import itertools
import threading
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from allocations import peak_bytes
from gradient_checks import check_gradients, draw, finite_difference, relaid, scalarize
from numpy.testing import assert_allclose, assert_array_equal

import tensorops as to
from tensorops import Active, Duplicated, autodiff, grad
from tensorops._ext.tape import checksum


def duplicated(*arrays):
    return [Duplicated(x, np.zeros_like(x)) for x in arrays]


def square(x):
    return (x * x).sum()


def test_the_program_of_three_contractions():
    def f(a, b, c, d, t1, t2, y):
        to.einsum_(t1, "ac,cb->ab", a, b)
        to.einsum_(t2, "ac,cb->ab", c, d)
        to.einsum_(y, "ab,ab->", t1, t2)
        return to.tensorscalar(y)

    a, b, c, d = draw(np.random.default_rng(0), (4, 3, 3))
    arrays = [a, b, c, d, np.full((3, 3), np.nan), np.full((3, 3), np.nan), np.array(np.nan)]
    shadows = [np.ones_like(x) for x in arrays]
    result = autodiff(f, *map(Duplicated, arrays, shadows))
    assert_allclose([result.value, arrays[-1]], np.vdot(a @ b, c @ d))
    assert (result.grads, result.cached_bytes) == ((), 0)
    gradients = [c @ d @ b.T, a.T @ c @ d, a @ b @ d.T, c.T @ a @ b, 0, 0, 0]
    for shadow, gradient in zip(shadows, gradients, strict=True):
        assert_allclose(shadow, 1 + gradient)


@pytest.mark.parametrize(("spec", "seed"), [("i,i->", 2.0), ("i,i->i", [1.0, 2.0])])
def test_shadows_carry_cotangents_when_nothing_is_returned(spec, seed):
    def f(y, u, v):
        to.einsum_(y, spec, u, v)

    u, v, dy = np.array([1.0, 2.0]), np.array([3.0, 4.0]), np.array(seed)
    du, dv = np.ones(2), np.zeros(2)
    result = autodiff(f, *map(Duplicated, (np.empty_like(dy), u, v), (dy, du, dv)))
    assert result.value is None
    assert_array_equal([du, dv], [1 + seed * v, seed * u])
    assert_array_equal(dy, 0)


def test_known_pitfalls():
    U, M = np.array([[1.0], [2.0], [3.0]]), np.array([[1.0, 2.0], [3.0, 4.0]])
    assert_array_equal(grad(lambda x: to.einsum("ii->", x))(M), np.eye(2))
    assert_array_equal(grad(lambda x: to.einsum("ij,ij->", x, x))(U), 2 * U)
    assert grad(lambda a: to.einsum("i,i", [1.0, 2.0], [3.0, 4.0], alpha=a))(0.0) == 11
    assert grad(lambda z: (z * z.conj()).real)(1 + 2j) == 2 + 4j

    def rescale(C, beta):
        return to.tensoradd_(C, np.ones((2, 2)), (0, 1), beta=beta).sum()

    assert autodiff(rescale, *duplicated(M), Active(0)).grads == (10,)


def test_active_scalars_come_in_argument_order():
    result = autodiff(lambda a, k, b: (k * a * b).real, Active(2.0), 10, Active(3 + 1j))
    assert (result.value, result.grads) == (60, (30, 20))
    assert np.isrealobj(result.grads[0]) and np.iscomplexobj(result.grads[1])


def test_constants_are_passed_as_they_are_and_lists_may_hold_duplicated():
    cyclic, pairs = [], duplicated(np.ones(2), np.ones(2))
    cyclic.append(cyclic)
    result = autodiff(lambda xs, c: (c is cyclic) * np.vdot(*xs), pairs, cyclic)
    assert (result.value, pairs[0].dx.tolist()) == (2, [1, 1])


def test_lists_keywords_and_unused_arguments():
    def f(xs, unused, scale=1):
        xs.reverse()
        return scale * (xs[0][1] * xs[0][0] * xs[1]).sum()

    arguments = [np.array([1.0, 2.0]), (np.array(3.0), 4.0)], np.ones(2)
    value, (unused, (dx, (dy, dz))) = to.value_and_grad(f, (-1, 0))(*arguments, scale=2)
    assert (value, dy, dz) == (72, 24, 18)
    assert isinstance(dy, np.ndarray) and isinstance(dz, float)
    assert_array_equal([dx, unused], [[24, 24], [0, 0]])
    assert_array_equal(grad(lambda x: 1.5)(np.ones(2)), 0)


@pytest.mark.parametrize("seed", range(20))
def test_reshaped_views_with_any_layout_of_array_and_shadow(seed):
    rng = np.random.default_rng(seed)
    values, shadow = draw(rng, (4, 3, 1)), relaid(rng, np.zeros((4, 3, 1)))

    def embedded(values):
        x = np.zeros((4, 4, 1))[:: -1 if seed % 2 else 1, :3]
        x[...] = values
        return x

    def g(x):
        flat = x[:, ::2].reshape(-1)
        flat *= x.T.reshape(-1)[:8]
        return scalarize(x.reshape(6, 2, order="F") ** 2)

    autodiff(g, Duplicated(embedded(values), shadow))
    assert_allclose(shadow, finite_difference(lambda v: g(embedded(v)), [values], 0), atol=1e-6)
    assert_allclose(grad(g)(embedded(values)), shadow)


def test_a_broadcast_argument_gets_a_gradient_for_each_element():
    x = np.broadcast_to(2.0, (2, 3))
    weights = np.arange(6.0)
    assert_array_equal(grad(lambda x: square(x.reshape(6) * weights))(x).ravel(), 4 * weights**2)


def cached(f, *arrays):
    check_gradients(f, *arrays)
    return autodiff(f, *duplicated(*arrays)).cached_bytes


def then(write, read=square):
    def f(x):
        y = read(x)
        write(x)
        return y

    return f


def clear(*indices):
    def write(x):
        for index in indices:
            x[index] = 0

    return write


@pytest.mark.parametrize(
    ("f", "elements"),
    [
        (then(clear()), 0),
        (then(clear(...), np.sum), 0),
        (then(clear(...), lambda x: to.einsum("ij,ij", x, np.ones((6, 6)))), 0),
        (then(clear(...), lambda x: to.einsum("ij,ij", x, x, alpha=0)), 0),
        (then(clear(np.s_[:, 1::2]), lambda x: square(x[:, ::2])), 0),
        (then(clear(..., ...)), 36),
        (then(clear(...), lambda x: square(x) + (x * x.T).sum() + square(x[0])), 36),
        (then(clear(...), lambda x: square(x[:, 0])), 6),
        (then(clear(1)), 6),
        (then(clear(1, 1, (1, 2), 2, 1)), 12),
        (then(clear(np.s_[:2, :2], np.s_[:2, :2])), 4),
        (then(clear((0, 0), ...), lambda x: square(x[0])), 7),
    ],
)
def test_what_is_copied(f, elements):
    assert cached(f, draw(np.random.default_rng(0), (6, 6))) == 8 * elements


def test_overwriting_one_block_of_a_large_buffer():
    x = np.ones((1000, 1000))
    (argument,) = duplicated(x)
    f, results = then(clear(np.s_[10:20, 10:20]), lambda x: np.vdot(x, x)), []
    assert peak_bytes(lambda: results.append(autodiff(f, argument))) < x.nbytes / 20
    assert results[0].cached_bytes == 800
    assert_array_equal(argument.dx, 2)
    assert x.sum() == x.size - 100


def test_accumulation_keeps_no_temporaries():
    def f(x):
        total = np.zeros_like(x)
        for i in range(50):
            total += i * x
        return total.sum()

    x = np.ones(100_000)
    assert peak_bytes(lambda: grad(f)(x)) < 4 * x.nbytes


def test_long_programs_and_long_chains_of_views():
    def f(x):
        total = 0
        for _ in range(20_000):
            total, x = total + x[0] * x[1], x[1:]
        return total

    assert_array_equal(grad(f)(np.ones(20_001))[1:-1], 2)


@pytest.mark.parametrize("check", [True, False])
@pytest.mark.parametrize(
    "write",
    [
        lambda c: to.tensorcopy_(c, np.full(3, 5.0), (0,)),
        lambda c: to.tensoradd_(c[1:2], [1.0], (0,), alpha=0, beta=0),
        lambda c: to.einsum("i,i,i->i", c, c, c, out=c),
        lambda c: to.einsum("i,i->i", c, c, out=c, dtype="f4", casting="unsafe"),
        lambda c: to.einsum_(c, "i->i", to.OneElement(1.0, 0, 3), beta=2),
        lambda c: to.tensorcopy_(np.frombuffer(c.data, np.int8), np.zeros(24, np.int8), (0,)),
        lambda c: to.tensoradd_pullback_(c, None, c, c, (0,), False, 1, 0),
    ],
)
def test_a_plain_array_written_through_tensorops_is_covered(write, check):
    c = np.array([1.0, 2.0, 3.0])
    assert_array_equal(grad(then(lambda _: write(c), c.__matmul__), check=check)(c + 0), [1, 2, 3])
    x = np.array([1.0, 2.0, 3.0])
    assert_array_equal(grad(then(lambda _: write(x)), check=check)(x), [2, 4, 6])
    assert x.tolist() != [1, 2, 3]


def swap(c):
    c[[0, -1]] = c[[-1, 0]]


def flip_two_signs(c):
    c[:2] *= -1


def move_an_amount(c):
    c[0] += 1
    c[1] -= 1


def nudge(c):
    c[-1] += 1 if c.dtype.kind == "i" else np.spacing(c[-1].real)


@pytest.mark.parametrize("change", [swap, flip_two_signs, move_an_amount, nudge])
@pytest.mark.parametrize("dtype", ["f8", "f4", "c16", "c8", "i2"])
@pytest.mark.parametrize(("size", "step"), [(3, 1), (1003, 1), (100, -3)])
def test_a_needed_value_changed_through_numpy(change, dtype, size, step):
    c = np.arange(1, size + 1).astype(dtype)[::step]
    x, dx = np.ones(len(c)), np.ones(len(c))
    with pytest.raises(RuntimeError, match="through tensorops"):
        autodiff(then(lambda _: change(c), lambda x: (c @ x).real + x.sum()), Duplicated(x, dx))
    assert_array_equal(dx, 1)


@pytest.mark.parametrize("afterwards", [clear(), clear(...), clear(0), clear(1)])
def test_a_later_write_through_tensorops_does_not_hide_a_change(afterwards):
    c = np.ones(4)

    def write(_):
        c[1] = 5
        afterwards(Through(c))

    with pytest.raises(RuntimeError, match="through NumPy"):
        grad(then(write, c.__matmul__))(np.ones(4))


class Through:
    """Assignment by tensorops."""

    def __init__(self, array):
        self.array = array

    def __setitem__(self, index, value):
        to.einsum_(self.array[..., None][index].reshape(-1), "->i", float(value))


@pytest.mark.parametrize("dtype", ["f2", "f4", "f8", "c8", "G"])
def test_checksums_of_parts_add_up_in_any_layout(dtype):
    rng = np.random.default_rng(0)
    for _ in range(20):
        x = relaid(rng, draw(rng, (3, 5, 71), dtype))
        splits = [list(x), [x[..., ::2], x[..., 1::2]], [x.T[::-1]]]
        for parts in splits + [[x.real, x.imag]] * (x.dtype.kind == "c"):
            assert sum(map(checksum, parts)) % 2**64 == checksum(x) != 0


@pytest.mark.parametrize("shape", [(1_000_003,), (3, 200_001), (1009, 1013)])
def test_the_checksum_of_an_array_that_threads_share_is_that_of_its_small_parts(shape):
    x = np.random.default_rng(0).random(shape)[..., 1:]
    parts = [part for row in np.atleast_2d(x) for part in np.array_split(row, 1 + row.size // 4000)]
    assert sum(map(checksum, parts)) % 2**64 == checksum(x) == checksum(x.T[::-1])


def test_every_swap_and_every_pair_of_sign_flips_changes_the_checksum():
    x = np.arange(1.0, 81.0)
    found = {checksum(x)}
    for i, j in itertools.combinations(range(80), 2):
        for values in (x[[j, i]], -x[[i, j]]):
            x[[i, j]] = values
            found.add(checksum(x))
            x[[i, j]] = i + 1, j + 1
    assert len(found) == 1 + 80 * 79


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_changes_at_one_place_in_several_blocks_do_not_cancel(dtype):
    x = np.ones((12, 512), dtype)
    found = set()
    for column in itertools.product([1, -1], repeat=12):
        x[:, 7] = column
        found.add(checksum(x))
    assert len(found) == 2**12


@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize("values", [(1, -1), (0, 1), (0.0, -0.0), (1, 2)])
@pytest.mark.parametrize("step", [1, 8, 32])
def test_changes_at_even_steps_in_one_block_do_not_cancel(dtype, values, step):
    x = np.ones(12 * step, dtype)
    found = set()
    for pattern in itertools.product(values, repeat=12):
        x[::step] = pattern
        found.add(checksum(x, True))
    assert len(found) == 2**12


def test_a_change_that_is_undone_is_still_found():
    c = np.ones(2)

    def f(x):
        y = c @ x
        c[0] = 2
        y += c @ x
        c[0] = 1
        return y

    with pytest.raises(RuntimeError, match="through NumPy"):
        grad(f)(np.ones(2))


def test_a_temporary_changed_through_its_value():
    def f(x):
        t = x + 1
        y, view = square(t), t[1:].value
        view.flags.writeable = True
        view[0] = 9
        return y

    with pytest.raises(RuntimeError, match="through NumPy"):
        grad(f)(np.ones(3))


def test_changes_that_do_no_harm_are_allowed():
    c, x = np.ones(2), np.ones(2)

    def f(t):
        c @ t  # the result does not depend on this
        y = (t + c).sum()
        c[...], x[...] = 5, 7
        return y

    assert_array_equal(grad(f)(x), 1)


def test_check_false_skips_the_checksum():
    c = np.ones(2)
    assert_array_equal(grad(then(lambda _: c.fill(5), c.__matmul__), check=False)(c + 0), 5)


@pytest.mark.parametrize("wrap", [lambda x: x, Through])
@pytest.mark.parametrize("read", [np.sum, lambda x: x[0], lambda x: None])
def test_an_argument_changed_through_an_alias_and_then_used(wrap, read):
    x = np.ones(20)

    def f(t):
        wrap(x)[0] = 5
        return read(t)

    with pytest.raises(RuntimeError, match="tracked argument"):
        autodiff(f, *duplicated(x))


def test_a_tracked_value_dies_with_its_tape():
    kept = []
    grad(lambda x: kept.append(x) or x.sum())(np.ones(2))
    (x,) = kept
    for use in (np.sum, np.asarray, np.zeros_like, lambda x: x[0], lambda x: x.value, abs):
        with pytest.raises(RuntimeError, match="after its tape ended"):
            use(x)
    for f in (lambda y: (x * y).sum(), lambda y: to.einsum("i,i", y, x), lambda y: x):
        with pytest.raises(RuntimeError, match="after its tape ended"):
            grad(f)(np.ones(2))


def test_an_exception_leaves_no_state_behind():
    c, (argument,), kept = [np.ones(4)], duplicated(np.ones(4)), []
    reference = weakref.ref(c[0])

    def f(x):
        kept.append(x * c.pop() * x)
        x[0] = 5
        raise KeyError

    with contextlib.suppress(KeyError):
        autodiff(f, argument)
    assert reference() is None
    assert_array_equal([argument.x, argument.dx], [[5, 1, 1, 1], [0, 0, 0, 0]])
    assert_array_equal(grad(square)(argument.x), 2 * argument.x)


def test_a_write_that_fails_part_way_spoils_the_tape():
    def f(x):
        with np.errstate(over="raise"), contextlib.suppress(FloatingPointError):
            x *= 1e300
        return x.sum()

    with pytest.raises(RuntimeError, match="failed part way"):
        grad(f)(np.array([1.0, 1e300]))


def test_tapes_in_different_threads_are_independent():
    barrier, shared = threading.Barrier(4, timeout=30), np.arange(3.0)

    def work(k):
        c = np.full(3, float(k))

        def f(x):
            y = (c * shared) @ x + c @ x
            barrier.wait()
            Through(c)[...] = 0
            barrier.wait()
            return y

        return grad(f)(np.ones(3))

    with ThreadPoolExecutor(4) as pool:
        assert_array_equal(list(pool.map(work, range(4))), np.outer(range(4), shared + 1))
        with pytest.raises(RuntimeError, match="outside the thread"):
            grad(lambda x: pool.submit(square, x).result())(shared)
        with pytest.raises(RuntimeError, match="another thread"):
            write = Through(shared).__setitem__
            grad(then(lambda _: pool.submit(write, 0, 9).result(), shared.__matmul__))(np.ones(3))


def test_arguments_may_not_overlap():
    x, dx, other = np.ones(4), np.zeros(4), np.zeros(4)
    for arguments in [
        (Duplicated(x, x),),
        (Duplicated(x, dx), Duplicated(x[::-1], other)),
        (Duplicated(x, dx), Duplicated(other, dx)),
        (Duplicated(x, dx), x[3:]),
        ([1, {"a": x}], Duplicated(x, dx)),
        (Duplicated(x, dx), dx),
    ]:
        with pytest.raises(ValueError, match="overlaps"):
            autodiff(pytest.fail, *arguments)
    with pytest.raises(ValueError, match=r"argument 0\[1\] overlaps argument 0\[0\]"):
        grad(pytest.fail)([x, x])
    with pytest.raises(ValueError, match="reads a shadow"):
        autodiff(lambda t: t @ dx, Duplicated(x, dx))
    autodiff(np.vdot, Duplicated(x[::2], dx[::2]), Duplicated(x[1::2], dx[1::2]))
    assert_array_equal(dx, 1)


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda x: Duplicated(x, np.zeros(3)), ValueError, r"shape \(3,\)"),
        (lambda x: Duplicated(x, np.zeros(2, "f4")), TypeError, "float32"),
        (lambda x: Duplicated(x, np.broadcast_to(0.0, 2)), ValueError, "read-only"),
        (lambda x: Duplicated([1.0, 2.0], x), TypeError, "must be an ndarray"),
        (lambda x: Active(x), TypeError, "Duplicated"),
        (lambda x: grad(square)(x.astype(int)), TypeError, "astype"),
        (lambda x: grad(square, 1)(x), ValueError, "argnums"),
        (lambda x: grad(square, (0, -1))(x), ValueError, "twice"),
        (lambda x: grad(lambda t: t)(x), ValueError, r"array of shape \(2,\)"),
        (lambda x: autodiff(lambda t: t[:1], *duplicated(x)), ValueError, "real scalar"),
        (lambda x: grad(lambda t: 1j * t[0])(x), TypeError, "complex"),
        (lambda x: grad(lambda t: (t[0], t[1]))(x), TypeError, "tuple"),
        (lambda x: grad(lambda t: None)(x), TypeError, "None"),
        (lambda x: grad(clear(0))(np.broadcast_to(x, 2)), ValueError, "read-only"),
    ],
)
def test_bad_arguments_and_results(call, error, message):
    with pytest.raises(error, match=message):
        call(np.ones(2))

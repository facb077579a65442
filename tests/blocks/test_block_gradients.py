"""`einsum_blocks_` on tracked values, against the same function in NumPy's operations."""

import numpy as np
import pytest
from random_blocks import Call, integers, random_call

import tensorops as to
from tensorops._autodiff.trees import find_leaves, map_leaves
from tensorops._ext.core import cached_plans

PRODUCT = "ik,kj->ij"


def grouped(call):
    call.run()


def spelled_out(call):
    for C, value in zip(call.Cs, call.expected(), strict=True):
        C[...] = value


def leaves(tree):
    return [leaf for _, leaf in find_leaves((np.ndarray, np.generic), "", tree)]


def copied(tree):
    return map_leaves(lambda _, leaf: leaf.copy(), "", tree)


def loss(arrays):
    """Not linear, and different in each part of each element."""
    weighted = [X * np.cos(np.arange(X.size) + i).reshape(X.shape) for i, X in enumerate(arrays)]
    return sum((X * (X + 1 + 2j)).sum().real for X in weighted)


def directional(f, v):
    return lambda x: to.jvp(f, (x,), (v,))[1]


MODES = {
    "grad": lambda f, v: to.value_and_grad(f),
    "jvp": directional,
    "checkpoint": lambda f, v: to.grad(to.checkpoint(f)),
    "jvp of grad": lambda f, v: directional(to.grad(f), v),
    "grad of jvp": lambda f, v: to.grad(directional(f, v)),
    "jvp of jvp": lambda f, v: directional(directional(f, v), v),
    "grad of grad": lambda f, v: to.grad(lambda x: loss(flat(to.grad(f)(x)))),
    "grad of grad of checkpoint": lambda f, v: MODES["grad of grad"](to.checkpoint(f), v),
}


def flat(tree):
    return [y for x in tree for y in flat(x)] if isinstance(tree, list | tuple) else [tree]


def assert_same_derivatives(program, x, mode):
    """`program(update, x)` is a real scalar. The arguments must end the same too."""
    rng = np.random.default_rng(0)
    v = map_leaves(lambda _, leaf: integers(rng, leaf.shape, leaf.dtype), "", x)
    found = []
    for update in (grouped, spelled_out):
        own = copied(x)
        result = MODES[mode](lambda y, update=update: program(update, y), v)(own)
        found.append(leaves([result, own]))
    assert found[0]
    for ours, theirs in zip(*found, strict=True):
        assert ours.dtype == theirs.dtype
        np.testing.assert_allclose(ours, theirs, rtol=1e-9, atol=1e-7, equal_nan=False)


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("dtypes", ["ddd", "DDD", "DdD", "ggd"])
def test_random_tables(dtypes, mode):
    rng = np.random.default_rng([*dtypes.encode(), len(mode)])
    for _ in range(8 if mode in ("grad", "jvp") else 3):
        call = random_call(rng, dtypes, (1, 2, 3), rows=4)
        given = [
            call.Cs,
            call.As,
            call.Bs,
            [np.array(call.alpha)],
            [np.array(call.beta, dtypes[0])],
        ]
        tracked = [rng.random(len(blocks)) < 0.6 for blocks in given]
        used = rng.random(len(call.Cs)) < 0.8
        used[0] = True

        def program(update, x, call=call, given=given, tracked=tracked, used=used):
            Cs, As, Bs, (alpha,), (beta,) = [
                [y if flag else z for y, z, flag in zip(*each, strict=True)]
                for each in zip(x, given, tracked, strict=True)
            ]
            Cs = [np.array(C, like=x[0][0]) if isinstance(C, np.ndarray) else C for C in Cs]
            update(call._replace(Cs=Cs, As=As, Bs=Bs, alpha=alpha, beta=beta))
            return loss([C for C, flag in zip(Cs, used, strict=True) if flag])

        assert_same_derivatives(program, given, mode)


def overwrites_its_inputs(update, x):
    Ms, alpha = x[:3], x[3][0]
    for beta in (0, 0.5):
        table = [(0, 1, 2), (1, 0, 0), (1, 1, 1)]
        update(Call(Ms, PRODUCT, Ms, [M.T for M in Ms], table, alpha / 8, beta, (True, False)))
    return loss(Ms) / 100


def has_factors_among_its_outputs(update, x):
    update(
        Call(x[:2], PRODUCT, x[2:], x[1:], [(0, 0, 0), (1, 1, 1), (0, 1, 0)], x[0][1], x[1][0, 0])
    )
    return loss(x[:2])


def works_within_one_buffer(update, x):
    M = np.stack(x)
    for beta in (1, 0, 2):
        update(
            Call(
                [M[0], M[3].T],
                PRODUCT,
                [M[1], M[0]],
                [M[2], M[1]],
                [(0, 0, 0), (1, 1, 1)],
                0.5,
                beta,
            )
        )
    return loss([M[0], M[3, 1:]])


def names_one_input_in_many_ways(update, x):
    As = [x[0], x[0], x[0].T, np.broadcast_to(x[0][1], (3, 3)), x[0][::-1]]
    Cs = [np.empty_like(x[0]) for _ in range(2)]
    update(Call(Cs, PRODUCT, As, As, [(a % 2, a, 4 - a) for a in range(5)]))
    return loss(Cs)


def stretches_an_axis(update, x):
    Cs = [np.empty_like(x[0]), np.empty_like(x[0][:1])]
    As, Bs = [x[0][:1], x[1], x[2][:, :1]], [x[3], x[3][:1]]
    table = [(0, 0, 0), (0, 1, 1), (0, 2, 0), (1, 0, 1)]
    update(Call(Cs, "ij,ij->ij", As, Bs, table, x[3][0, 0]))
    return loss(Cs)


def reuses_its_buffers(update, x):
    Ts, constant = [np.empty_like(x[0]) for _ in range(2)], np.eye(3)[::-1].copy()
    for _ in range(2):
        update(Call(Ts, PRODUCT, x, [constant, x[3]], [(0, 0, 0), (1, 1, 1), (1, 0, 1)], 0.25))
        update(Call([constant], PRODUCT, [constant], [np.tri(3)], [(0, 0, 0)], 0.5))
        update(Call(x[:2], PRODUCT, Ts, [constant], [(0, 1, 0), (1, 0, 0)], 1, 0.5))
    update(Call([x[1], x[1][:0]], PRODUCT, [constant], [constant], [(0, 0, 0)]))
    return loss(x)


def writes_plain_and_tracked_blocks(update, x):
    plain, T = np.tri(3), np.zeros_like(x[0])
    update(Call([plain, T], PRODUCT, [plain, x[0]], [plain], [(0, 0, 0), (1, 1, 0)], 2, 1))
    return loss([T @ plain])


def has_a_list_of_factors(update, x):
    call = Call([x[0]], PRODUCT, x, x, [(0, 1, 2), (0, 2, 1), (0, 1, 1)], beta=1)
    factors = [x[3][0, 0], 2.0, x[3][1, 1] * 0]
    update(call._replace(alpha=factors if update is grouped else np.array(factors, like=x[0])))
    return loss([x[0]])


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize(
    "program",
    [
        overwrites_its_inputs, has_factors_among_its_outputs, works_within_one_buffer,
        names_one_input_in_many_ways, stretches_an_axis, reuses_its_buffers,
        writes_plain_and_tracked_blocks, has_a_list_of_factors,
    ],
)  # fmt: skip
def test_programs(program, mode):
    rng = np.random.default_rng(1)
    dtype = complex if len(mode) % 2 else float

    def updating(update, x):
        def plain_where_it_can(call):  # a checkpoint cannot see NumPy's writes to a constant
            (grouped if isinstance(call.Cs[0], np.ndarray) and len(call.Cs) == 1 else update)(call)

        return program(plain_where_it_can if program is reuses_its_buffers else update, x)

    if program is writes_plain_and_tracked_blocks:

        def updating(update, x):
            if update is grouped:
                return program(update, x)
            plain = np.tri(3)
            return loss([2 * x[0] @ plain @ (plain + 2 * plain @ plain)])

    assert_same_derivatives(updating, [integers(rng, (3, 3), dtype) / 4 for _ in range(4)], mode)


def test_an_inner_function_closes_over_outer_blocks():
    def program(update, x):
        def inner(y):
            Cs = [np.zeros_like(y), x[2]]
            update(Call(Cs, PRODUCT, [y, x[0]], [x[1]], [(0, 0, 0), (0, 1, 0), (1, 1, 0)], 1, 1))
            return loss(Cs[:1])

        return loss([to.grad(inner)(np.tri(3)), x[2]])

    x = list(integers(np.random.default_rng(2), (3, 3, 3)))
    for mode in ("grad", "jvp"):
        assert_same_derivatives(program, x, mode)


def test_many_products_for_the_gradient_of_alpha():
    A, B = np.arange(500.0), np.cos(np.arange(500.0))
    weights = np.add.outer(B, A)

    def f(alpha):
        Cs = [np.empty(weights.shape, like=alpha)]
        to.einsum_blocks_(
            Cs, "i,j->ij", [A, B], [B], [(0, a % 2, 0) for a in range(11)], alpha=alpha
        )
        return np.vdot(Cs[0], weights)

    expected = np.resize([A @ weights @ B, B @ weights @ B], 11)
    np.testing.assert_allclose(to.grad(f)(np.ones(11)), expected)


def test_an_entry_that_nothing_uses_passes_on_zero():
    def f(x, alpha, beta):
        Cs = [np.array([1.0, np.inf], like=x), np.zeros_like(x), np.zeros_like(x)]
        Bs, table = [np.array([2.0, np.inf]), np.full(2, np.nan)], [(0, 0, 0), (1, 0, 1), (2, 0, 0)]
        to.einsum_blocks_(Cs, "i,i->i", [x], Bs, table, alpha=alpha, beta=beta)
        return Cs[0][0] + Cs[2][:0].sum()

    dx, dalpha, dbeta = to.grad(f, (0, 1, 2))(np.full(2, 3.0), np.array([5, 1, np.inf]), 1.0)
    assert (dx.tolist(), dalpha.tolist(), dbeta) == ([10, 0], [6, 0, 0], 1)


def square(x, B, table=((0, 0, 0),)):
    return to.einsum_blocks_([np.empty_like(x), np.empty_like(x)], PRODUCT, [x], B, table)


def test_a_needed_block_that_changes_unseen_is_an_error():
    def f(x, changed):
        Bs = [np.eye(2), np.eye(2)]
        C = square(x, Bs, [(0, 0, 0), (1, 0, 1)])[0]
        Bs[changed] += 1
        return C.sum()

    assert to.grad(f)(np.eye(2), 1).tolist() == [[1, 1], [1, 1]]
    with pytest.raises(RuntimeError, match="einsum_blocks_: an array of shape"):
        to.grad(f)(np.eye(2), 0)


def test_the_table_and_alpha_may_change_afterwards():
    def f(x):
        table, alpha, Bs = np.array([(0, 0, 1)]), np.array([3.0]), [np.eye(2), np.tri(2)]
        (C,) = to.einsum_blocks_([np.empty_like(x)], PRODUCT, [x], Bs, table, alpha=alpha)
        table[0, 2], alpha[0], Bs[1] = 0, 0, None
        return C.sum()

    _, pullback = to.vjp(f, np.eye(2))
    assert [pullback(dy)[0].tolist() for dy in (1.0, 2.0)] == [[[3, 6]] * 2, [[6, 12]] * 2]


def test_a_checkpoint_notices_another_table():
    tables = iter([[(0, 0, 0)], [(1, 0, 0)]])
    f = to.checkpoint(lambda x: sum(square(x, [x], next(tables))).sum())
    with pytest.raises(RuntimeError, match="second run differed"):
        to.grad(f)(np.eye(2))


def test_a_refused_call_leaves_the_tape_whole():
    def f(x):
        plain = np.ones((2, 2))
        with pytest.raises(TypeError, match=r"Cs\[1\]: tracked data cannot be written"):
            to.einsum_blocks_([x, plain], PRODUCT, [x], [plain], [(1, 0, 0)])
        with pytest.raises(ValueError, match="overlap"):
            to.einsum_blocks_([x, x.T], PRODUCT, [x], [x], [(1, 0, 0)])
        with pytest.raises(ValueError, match="row 0"):
            to.einsum_blocks_([x], PRODUCT, [x], [np.ones((3, 2))], [(0, 0, 0)])
        return (x * plain).sum()

    value, gradient = to.value_and_grad(f)(np.eye(2))
    assert (value, gradient.tolist()) == (2, [[1, 1], [1, 1]])


def test_the_pullback_needs_no_plans():
    def f(As):
        Cs = [np.empty_like(A, shape=(len(A), len(A))) for A in As]
        to.einsum_blocks_(Cs, "ik,jk->ij", As, As, [(i, i, i) for i in range(len(As))])
        total = np.empty_like(As[0], shape=())
        return to.einsum_blocks_([total], "ij,ij->", Cs, Cs, [(0, i, i) for i in range(len(As))])[0]

    As = [np.random.default_rng(n).random((n, 41 - n)) for n in range(1, 40)]
    to.grad(f)(As[:1])
    before = cached_plans()
    for A, gradient in zip(As, to.grad(f)(As), strict=True):
        np.testing.assert_allclose(gradient, 4 * A @ A.T @ A)
    assert cached_plans() == before


def test_a_tracked_stack_is_a_sequence_of_blocks():
    def f(X):
        Y = to.einsum_blocks_(np.empty_like(X), "...k,kj->...j", X, X, [(0, 0, 1), (1, 1, 1)])
        return loss([Y])

    X = integers(np.random.default_rng(3), (2, 3, 3))
    np.testing.assert_allclose(to.grad(f)(X), to.grad(lambda X: loss([X @ X[1]]))(X))


def test_blocks_of_a_tape_that_has_ended_are_refused():
    kept = []
    to.grad(lambda x: (kept.append(x), x.sum())[1])(np.eye(2))
    for Cs, As in (([np.eye(2)], kept), (kept, [np.eye(2)])):
        with pytest.raises(RuntimeError, match="after its tape ended"):
            to.einsum_blocks_(Cs, PRODUCT, As, As, [(0, 0, 0)])

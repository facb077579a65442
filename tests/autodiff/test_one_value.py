"""Random programs give the same values, dtypes, layouts and views on plain and tracked arrays."""

import numpy as np
import pytest
from gradient_checks import draw, relaid
from rule_checks import check_same_as_plain

# {a} and {b} are earlier values, {i} and {j} are axes of {a}, {p} is a permutation of them, {s} is
# a shape of its size, and {o} is an order. Each line is tried on plain arrays, and dropped if NumPy
# refuses it.
# fmt: off
VIEWS = [
    "{a}.T", "{a}.transpose({p})", "{a}[::-1]", "{a}[..., ::2]", "{a}[:, 1:]", "{a}[-1]",
    "{a}[..., 0]", "{a}[:, None]", "{a}.real", "{a}.imag", "{a}.conj()",
    "np.moveaxis({a}, {i}, {j})", "np.flip({a}, {i})", "{a}.squeeze()", "{a}.diagonal(0, {i}, {j})",
    "{a}.mT", "np.diag({a})", "np.broadcast_to({a}, (2, *{a}.shape))", "np.split({a}, [1], {i})[1]",
]
RESHAPES = [
    "{a}.reshape(-1)", "{a}.reshape({s})", "{a}.reshape({s}, order='F')", "{a}.ravel('{o}')",
    "{a}.flatten('{o}')", "{a}.T.reshape(-1)",
]
REDUCTIONS = [
    "{a}.sum({i})", "{a}.sum(({i}, {j}), keepdims=True)", "{a}.sum()", "{a}.mean({i})",
    "{a}.real.max({i})", "np.min({a}.real, {i}, keepdims=True)", "np.tanh({a}.real).prod({i})",
    "{a}.cumsum({i})", "np.linalg.norm({a}, axis={i})", "np.linalg.norm({a}, 1, {i})",
    "np.linalg.norm({a}, axis=({i}, {j}))", "np.trace({a}, 0, {i}, {j})",
]
NEW = [
    "{a} + {b}", "{a} * {b}", "{a} - 1", "{a} / 3", "-{a}", "abs({a})", "np.cos({a}.real)",
    "{a} @ {b}", "{a} @ {a}.mT", "{a}.mT[:, None] @ {a}", "np.dot({a}, {b})", "np.inner({a}, {a})",
    "np.kron({a}, {b})", "np.outer({a}, {b})", "np.tensordot({a}, {a}, ({i}, {i}))",
    "np.einsum('...i,...i->...', {a}, {b}, order='C')", "np.linalg.matrix_power({a}, 3)",
    "{a}.copy('{o}')", "np.copy({a})", "{a}.astype('c16', '{o}')", "np.ones_like({a}, order='{o}')",
    "np.zeros_like({a})", "{a}.astype({b}.dtype.type, copy=False)", "np.roll({a}, 1, {i})",
    "np.concatenate([{a}, {a}], {i})", "np.stack([{a}, {b}], {i})", "np.block([{a}, {b}])",
    "np.pad({a}, (0, 1))", "np.triu({a})", "{a}[[0, 0, -1]]", "{a}[..., [-1, 0]]",
    "{a}[0, ..., [0, 0]]", "{a}[checkers({a})]", "{a}.take([0, 0], {i})",
    "np.where(checkers({a}), {a}, {b})", "np.maximum({a}.real, {b}.real)", "{a}.real.clip(-1, 1)",
    "np.array([{a}, {a}], like={a})", "np.add({a}, {b}, order='F')",
]
WRITES = [
    "{a} *= 2", "{a} += {b}", "{a} -= {a}[::-1]", "{a} /= 4", "{a}[...] = {b}", "{a}[0] = 1",
    "{a}[..., -1] *= -1", "{a}[[0, -1]] += 1", "{a}[checkers({a})] = 0.5", "np.copyto({a}, {b})",
    "np.conjugate({a}, out={a})", "{a}[...].fill(3)",
]
# fmt: on
KINDS = [VIEWS, RESHAPES, REDUCTIONS, NEW, NEW, WRITES]


def checkers(a):
    return np.arange(a.size).reshape(a.shape) % 2 == 0


def run(lines, arrays):
    names = {"np": np, "checkers": checkers, **{f"v{i}": x for i, x in enumerate(arrays)}}
    exec("\n".join(lines), names)
    return [value for name, value in names.items() if name[0] == "v"]


def make_inputs(seed):
    rng = np.random.default_rng(seed)
    shape = rng.choice([1, 2, 2, 3, 3], rng.integers(2, 5))
    dtypes = rng.choice(["f8", "f8", "c16", "f4", "c8"], 2)
    return [relaid(rng, draw(rng, shape, dtype)) for dtype in dtypes]


def draw_line(rng, values):
    # Recent values are likelier, so that results are reshaped and written to.
    a, b = (max(len(values) - rng.geometric(0.4), 0) for _ in "ab")
    shape, kind = np.shape(values[a]), KINDS[rng.integers(len(KINDS))]
    i, j, *_ = [*rng.permutation(len(shape)), 0, 0]
    line = kind[rng.integers(len(kind))].format(
        a=f"v{a}",
        b=f"v{b}",
        i=i,
        j=j,
        p=rng.permutation(len(shape)).tolist(),
        s=(-1, *shape[2:]) if rng.random() < 0.5 else shape[::-1],
        o=rng.choice(list("CFAK")),
    )
    return line if kind is WRITES else f"v{len(values)} = {line}"


def make_program(seed, length=14):
    rng, lines, values = np.random.default_rng(seed), [], make_inputs(seed)
    while len(lines) < length:
        line = draw_line(rng, values)
        names = {f"v{i}": x for i, x in enumerate(values)}
        try:
            exec(line, {"np": np, "checkers": checkers}, names)
        except (ValueError, TypeError, IndexError, AttributeError, Warning):
            continue
        if all(
            x.ndim < 7 and x.size < 1000 and abs(x).max(initial=0) < 1e3 for x in names.values()
        ):
            lines, values = [*lines, line], list(names.values())
        elif len(names) == len(values):  # the write has been made
            values = run(lines, make_inputs(seed))
    return lines


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("first", range(0, 300, 30))
def test_a_program_means_the_same_on_tracked_arrays(first):
    for seed in range(first, first + 30):
        lines = make_program(seed)
        try:
            check_same_as_plain(
                lambda *arrays, lines=lines: run(lines, arrays),
                lambda seed=seed: make_inputs(seed),
                tolerance=1e-3,
            )
        except Exception as error:
            error.add_note("\n".join([f"seed {seed}:", *lines]))
            raise

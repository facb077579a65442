"""Random updates C[c] = β·C[c] + α·Σ op(A)[a]·op(B)[b], with an exact oracle and guard bytes.

`rng` is a `random.Random`: seed one, or let Hypothesis make one that it can shrink. The values are
small integers and the factors are dyadic, so a right result is exact in any order of summation.
"""

import contextlib
import math
from dataclasses import dataclass, field

import numpy as np
from numpy.testing import assert_array_equal

import tensorops as to
from tensorops._ext import core
from tensorops._ext.calls import labelled_plan, labelled_update

FAST_TYPES = ("f8", "f4", "c16", "c8")
OTHER_TYPES = ("?", "i1", "i4", "i8", "u1", "u8", "f2", "g", "G", "O", ">f8", ">c8", ">i4")
# Cache sizes at which arrays of a few hundred elements span several tiles. 0 is the real size.
CACHES = (0, 1024, 4096, 16384)
GUARD_ELEMENTS = 32

# The arrays that a label is in, repeated by how often to draw it.
UNARY_ROLES = ("ac", "ac", "ac", "ac", "a", "aa", "c", "acc")
BINARY_ROLES = (*("ab", "ac", "bc") * 5, "abc", "abc", "abc", "a", "b", "c", "aab", "bcc")


@contextlib.contextmanager
def engine_settings(strategy=None, variant=None, cache=0, threads=None):
    """Force a strategy wherever it applies, a SIMD variant, a cache size and a thread count."""
    old_variant, old_threads = core.get_variant(), to.get_num_threads()
    try:
        core.force_strategy(strategy)
        core.set_variant(variant or old_variant)
        core.plan_for_cache(cache or None)
        to.set_num_threads(threads or old_threads)
        yield
    finally:
        core.force_strategy(None)
        core.set_variant(old_variant)
        core.plan_for_cache(None)
        to.set_num_threads(old_threads)


def small_integers(seed, shape, dtype=float):
    dtype, generator = np.dtype(dtype), np.random.default_rng(seed)
    low, high = {"b": (0, 2), "u": (0, 4)}.get(dtype.kind, (-3, 4))
    values = generator.integers(low, high, shape)
    if dtype.kind == "c":
        values = values + 1j * generator.integers(low, high, shape)
    return np.asarray(values).astype(dtype)


def scattered(rng, values, filler, unaligned=False):
    """A copy of `values` in a random layout, and the memory around it, whose bytes are `filler`."""
    axes, dtype = range(values.ndim), values.dtype
    disorder = rng.randrange(4)
    order = rng.sample(axes, len(axes)) if disorder else list(axes)
    padding = [rng.randrange(2) if disorder > 1 else 0 for _ in axes]
    steps = [rng.choice((1, 1, 1, 2, -1)) if disorder > 2 else 1 for _ in axes]
    room = [values.shape[i] * abs(steps[i]) + padding[i] for i in order]
    start = GUARD_ELEMENTS + rng.randrange(4)
    count = start + math.prod(room) + GUARD_ELEMENTS
    if dtype.kind == "O":
        memory = elements = np.full(count, None)
    else:
        memory = np.full(count * dtype.itemsize + unaligned, filler, np.uint8)
        elements = memory[int(unaligned) :].view(dtype)
    block = elements[start:-GUARD_ELEMENTS].reshape(room).transpose(np.argsort(order))
    view = block[(*(slice(None, None, step) for step in steps), ...)]
    view = view[(*map(slice, values.shape), ...)]
    view[...] = values
    return view, memory


@dataclass
class Update:
    C: np.ndarray = field(repr=False)
    c: list
    A: np.ndarray = field(repr=False)
    a: list
    B: np.ndarray | None = field(repr=False)
    b: list
    memory: np.ndarray = field(repr=False)  # C and its surroundings
    extents: list
    alpha: complex
    beta: complex
    conj_a: bool
    conj_b: bool

    def __post_init__(self):
        self.expected = self._oracle()
        if self.beta == 0 and self.C.dtype.kind in "fc":
            self.C[...] = np.nan
        self._initial = self.memory.copy()

    def __str__(self):
        arrays = [X for X in (self.C, self.A, self.B) if X is not None]
        return f"{self!r} on C, A, B of {[(X.dtype.str, X.shape, X.strides) for X in arrays]}"

    def _oracle(self):
        """By numpy.einsum, in a wider type. A real C takes the real part."""
        wide = np.int64 if self.C.dtype.kind in "biu" else np.complex128
        operands = []
        for X, labels, conj in ((self.A, self.a, self.conj_a), (self.B, self.b, self.conj_b)):
            if X is not None:
                operands += [X.astype(wide).conj() if conj else X.astype(wide), labels]
        kept = list(dict.fromkeys(self.c))
        for label in set(kept) - {*self.a, *self.b}:
            operands += [np.ones(self.extents[label], wide), [label]]
        total = self.C.astype(wide)
        total *= self.beta
        diagonal = np.einsum(total, self.c, kept) if kept else total
        diagonal += self.alpha * np.einsum(*operands, kept)
        with np.errstate(over="ignore"):
            return (total if self.C.dtype.kind in "cO" else total.real).astype(self.C.dtype)

    def _call(self, function, *leading, **options):
        operands = self.C, self.c, self.A, self.a, self.B, self.b
        flags = {"conj_a": self.conj_a, "conj_b": self.conj_b}
        return function(*leading, *operands, beta=self.beta, **flags, **options)

    def plan(self, backend=None):
        return self._call(labelled_plan, backend=backend)

    def check(self, backend=None):
        """Run it; compare C with the oracle and all around C with what it was. Can be repeated."""
        raw = self.C if self.C.dtype.kind == "O" else self.C.view(f"V{self.C.itemsize}")
        before = raw.copy()
        self._call(labelled_update, "update", alpha=self.alpha, real_part=True, backend=backend)
        if not np.array_equal(self.C, self.expected):
            assert_array_equal(self.C, self.expected, f"{self}\n{self.plan(backend)}")
        raw[...] = before
        assert np.array_equal(self.memory, self._initial), f"wrote outside C: {self}"


def random_extents(rng, roles, terms):
    """Extents whose product is at most about `terms`; now and then 1, and rarely 0."""
    weights = [rng.randint(1, 5) for _ in roles]
    extents = []
    for role, weight in zip(roles, weights, strict=True):
        extent = max(2, round(terms ** (weight / sum(weights)) * rng.randint(6, 12) / 10))
        if len(set(role)) < len(role):  # a diagonal squares the array's size
            extent = min(extent, 4)
        extents.append({30: 1, 31: 1, 32: 1, 59: 0}.get(rng.randrange(60), extent))
    return extents


def random_types(rng, dtypes, count):
    """The dtypes of `count` inputs and of C, which can hold them or their real part."""
    output = np.dtype(rng.choice(dtypes))
    if rng.randrange(5) < 3:
        return [output] * (count + 1)
    kinds = {"b": "b", "u": "bu", "i": "bui", "O": "biO"}.get(output.kind, "buifc")
    fitting = [dtype for dtype in dtypes if np.dtype(dtype).kind in kinds]
    return [*(np.dtype(rng.choice(fitting)) for _ in range(count)), output]


def random_factor(rng, dtype, usual):
    others = {"b": (), "u": (2, 3), "i": (2, -1), "c": (2, -0.5, 1 - 2j, 0.5j)}
    return rng.choice(usual + others.get(dtype.kind, (2, -0.5)))


def random_input(rng, shape, dtype, unaligned):
    values = small_integers(rng.getrandbits(32), shape, dtype)
    # In floats these bytes are NaN, which shows if anything around the array is used.
    array, _ = scattered(rng, values, 0xFF, unaligned)
    if shape and rng.randrange(10) == 9:
        axis = rng.randrange(len(shape))
        array = np.broadcast_to(array[(slice(None),) * axis + (slice(1),)], shape)
    return array


def random_update(rng, terms=20_000, dtypes=FAST_TYPES, roles=None, unaligned=False):
    """An update of about `terms` products, which should stay under 200,000 in one float32 sum.

    `roles` has a string for each label, naming the arrays that it is in: ("ac", "ab", "bc") is a
    matrix product. With `unaligned`, each array may be so.
    """
    if roles is None:
        pool = rng.choice((BINARY_ROLES, BINARY_ROLES, UNARY_ROLES))
        roles = [rng.choice(pool) for _ in range(rng.randint(0, 6))]
        binary = pool is BINARY_ROLES
    else:
        binary = "b" in "".join(roles)
    extents = random_extents(rng, roles, terms)
    labels, shapes = {}, {}
    for name in "abc":
        held = [label for label, role in enumerate(roles) for _ in range(role.count(name))]
        labels[name] = rng.sample(held, len(held))
        shapes[name] = [extents[label] for label in labels[name]]
    *input_types, output_type = random_types(rng, dtypes, 1 + binary)
    inputs = [
        random_input(rng, shapes[name], dtype, unaligned and rng.randrange(2) == 1)
        for name, dtype in zip("ab", input_types, strict=False)
    ]
    old = small_integers(rng.getrandbits(32), shapes["c"], output_type)
    # As floats these bytes are small, so adding anything to them shows.
    C, memory = scattered(rng, old, 0x3C, unaligned and rng.randrange(2) == 1)
    return Update(
        *(C, labels["c"], inputs[0], labels["a"], inputs[1] if binary else None, labels["b"]),
        memory=memory,
        extents=extents,
        alpha=0 if rng.randrange(30) == 29 else random_factor(rng, output_type, (1, 1)),
        beta=random_factor(rng, output_type, (0, 0, 1)),
        conj_a=rng.randrange(2) == 1,
        conj_b=rng.randrange(2) == 1,
    )

"""Random updates through every strategy, route and SIMD variant."""

import platform
import random

import numpy as np
import pytest
from engine_calls import BLAS_ROUTES, ROWS, matmul
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from random_updates import CACHES, FAST_TYPES, OTHER_TYPES, engine_settings, random_update

import tensorops as to
from tensorops._ext import core
from tensorops._ext.calls import labelled_update
from tensorops._general import tiles as general

seeded = settings(derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
randoms = st.randoms(use_true_random=False)

# Only x86 has stores that bypass the cache.
STREAMS = platform.machine().lower() in ("x86_64", "amd64")
STRATEGIES = [name for name in core.STRATEGIES if STREAMS or "stream" not in name]

# For each route, the labels of an update and a strategy that together lead there.
ROUTES = {
    "gemm": (("ac", "ab", "bc"), "blas"),
    "gemm_loop": (("ac", "ab", "bc", "abc"), "blas"),
    "tiled": (("ac", "ac", "ab", "ab", "bc", "bc"), "blas+pack_abc"),
    "native": (("ac", "ab", "bc", "abc"), "matrix"),
    "permute": (("ac", "ac", "ac"), "copy"),
    "reduce": (("ac", "ac", "a"), "lanes_sum"),
}


def roles_for(rng, strategy):
    """Labels of the kind of update that a strategy is for."""
    method = strategy.split("+")[0]
    if method == "copy":
        return ["ac"] * rng.randint(1, 5)
    if method.endswith("_sum"):
        return ["a", *rng.choices(("ac", "ac", "a", "aa"), k=rng.randint(0, 3))]
    usual = {"lanes": ["abc"], "dot": ["ab"]}.get(method, ["ac", "ab", "bc"])
    return usual + rng.choices(("ac", "ab", "bc", "abc"), k=rng.randint(0, 3))


def check_until(count, wanted, draw):
    """Check `count` updates, out of those that `draw(rng)` gives, whose plan is `wanted`."""
    for seed in range(500 * count):
        update = draw(random.Random(seed))
        if wanted(update.plan()) and update.alpha != 0:
            update.check()
            count -= 1
            if count == 0:
                return
    pytest.fail("too few of the updates were planned as wanted")


@pytest.mark.parametrize("variant", core.variants())
@pytest.mark.parametrize("strategy", STRATEGIES)
@pytest.mark.parametrize("tiled", [False, True], ids=["whole", "tiled"])
def test_each_strategy(strategy, variant, tiled):
    def draw(rng):
        rng.seed(f"{rng.random()} {strategy} {variant}")
        return random_update(rng, rng.choice((300, 8000)), roles=roles_for(rng, strategy))

    def wanted(plan):
        return plan.get("strategy") == strategy and (plan["tiles"] > 1) == tiled

    with engine_settings(strategy, variant, cache=2048 * tiled, threads=1 + 2 * tiled):
        check_until(20, wanted, draw)


@pytest.mark.parametrize("route", ROUTES)
@pytest.mark.parametrize("dtype", FAST_TYPES)
def test_each_route_on_threads_with_the_real_cache(route, dtype):
    roles, strategy = ROUTES[route]
    terms = 400_000 if route in ("permute", "reduce") else 2_000_000
    with engine_settings(strategy, threads=2):
        check_until(
            2,
            lambda plan: plan["route"] == route and plan["tiles"] > 1 and plan["threads"] == 2,
            lambda rng: random_update(rng, terms, [dtype], roles),
        )


@pytest.mark.parametrize(
    "strategy", ["blas", "matrix", "dot", "dot_matrix", "lanes_sum", "dot_sum"]
)
def test_sums_split_between_threads(strategy):
    roles = ["a", "a", "a", "ac"] if strategy.endswith("_sum") else ["ab", "ab", "ab", "ac", "bc"]
    with engine_settings(strategy, cache=16384, threads=3):
        check_until(
            20,
            lambda plan: plan.get("strategy") == strategy and plan["parts"] > 1,
            lambda rng: random_update(rng, 3000, roles=roles),
        )


@settings(seeded, max_examples=1000)
@given(
    randoms,
    st.none() | st.sampled_from(STRATEGIES),
    st.sampled_from(core.variants()),
    st.sampled_from(CACHES),
    st.integers(1, 4),
    st.sampled_from([30, 2000, 40_000]),
)
def test_any_update_under_any_settings(rng, strategy, variant, cache, threads, terms):
    roles = roles_for(rng, strategy) if strategy and rng.randrange(2) else None
    with engine_settings(strategy, variant, cache, threads):
        random_update(rng, terms, roles=roles).check()


@settings(seeded, max_examples=300)
@given(randoms, st.sampled_from([16, 200, general.TILE_ELEMENTS]))
def test_any_dtype_and_alignment(rng, tile):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(general, "TILE_ELEMENTS", tile)
        random_update(rng, 1500, FAST_TYPES + OTHER_TYPES, unaligned=True).check()


@pytest.mark.parametrize("dtype", OTHER_TYPES)
@pytest.mark.parametrize(
    "roles", [("ac", "ac"), ("ac", "a"), ("ac", "ab", "bc"), ("abc", "ab")], ids="-".join
)
def test_the_general_route_above_one_tile(dtype, roles, monkeypatch):
    monkeypatch.setattr(general, "TILE_ELEMENTS", 400)
    check_until(
        4,
        lambda plan: plan["route"] == "general",
        lambda rng: random_update(rng, 20_000 if len(roles) == 3 else 3000, [dtype], roles),
    )


@pytest.mark.parametrize("forced", [None, "blas", "matrix"])
@pytest.mark.parametrize(("backend", "routes"), [("blas", BLAS_ROUTES), ("native", {"native"})])
def test_a_backend_is_honoured_for_any_shape(backend, routes, forced):
    with engine_settings(forced):
        for rng in map(random.Random, range(150)):
            roles = ["ab", *rng.choices(("ac", "ab", "bc", "abc"), k=rng.randint(0, 4))]
            update = random_update(rng, rng.choice((1, 100, 50_000)), roles=roles)
            assert update.plan(backend)["route"] in {*routes, "scale"}
            update.check(backend)


@pytest.mark.parametrize("dtype", ["f8", ">f8"])
def test_the_primitives_pass_the_backend_on(dtype):
    """The backends sum in different orders, so the last bits tell which one ran."""
    rng = np.random.default_rng(0)
    differs = False
    for rows in (1, 3, 12):
        A, B = rng.standard_normal((rows, 2000)), rng.standard_normal((2000, rows))
        results = []
        for backend in ("blas", "native"):
            expected, C = np.empty((2, rows, rows))
            labelled_update("f", expected, (0, 2), A, (0, 1), B, (1, 2), backend=backend)
            left = A.astype(dtype)
            to.tensorcontract_(C, left, ROWS, False, B, ROWS, False, (0, 1), backend=backend)
            assert C.tobytes() == matmul(left, B, backend=backend).tobytes() == expected.tobytes()
            results.append(C)
        differs |= not np.array_equal(*results)
    assert differs

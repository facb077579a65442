"""The searches for a path, their limits, and the choice of slices."""

import functools
import itertools
import math
import random
import re

import numpy as np
import opt_einsum
import pytest
from numpy.testing import assert_allclose

import tensorops as to
from benchmarks import paths as networks
from benchmarks.paths import grid_edges, multiplications, on_vertices, problem
from tensorops._ext import search
from tensorops._notation.network import bind
from tensorops._notation.paths import find_path, left_to_right
from tensorops._notation.paths.searches import SEARCHES


def grid(*sides, bond=2):
    return problem("grid", on_vertices(grid_edges(*sides)), lambda _: bond)


def clique(count):
    return problem("clique", on_vertices([*itertools.combinations(range(count), 2)]), lambda _: 2)


def drawn(seed, count, labels, rank=3):
    """With labels on any number of operands, diagonals, axes of size 1 and an output."""
    rng = random.Random(seed)
    terms = [rng.choices(range(labels), k=rng.randint(0, rank)) for _ in range(count)]
    case = problem("drawn", terms, lambda _: rng.randint(1, 5))
    symbols = sorted(set(case.spec) - set(",->"))
    return case._replace(spec=case.spec + "".join(rng.sample(symbols, min(2, len(symbols)))))


def operands_of(case):
    rng = np.random.default_rng(0)
    return [rng.uniform(0.5, 1, shape) for shape in case.shapes]


def cost(case, optimize="auto"):
    return multiplications(case.network, find_path("test", case.network, optimize)[0])


def report(case, **options):
    lines = to.explain(case.spec, *operands_of(case), **options).splitlines()
    return dict(line.split(": ") for line in lines if ": " in line)


@pytest.mark.parametrize("count", [3, 4, 5])
def test_the_default_is_exact_for_a_few_operands(count):
    choices = [itertools.combinations(range(left), 2) for left in range(count, 1, -1)]
    every_path = list(itertools.product(*choices))
    for seed in range(25):
        case = drawn(seed, count, labels=5)
        least = min(map(functools.partial(multiplications, case.network), every_path))
        assert cost(case) == cost(case, "optimal") == least, case


@pytest.mark.parametrize("optimize", ["auto", "optimal", "dp"])
def test_a_label_on_three_operands(optimize):
    n = 50
    chain = networks.Problem("", "ab,bc,cd,bc->ad", [(n, n)] * 4)
    assert cost(chain, optimize) == 2 * n**3 + n**2
    weighted = networks.Problem("", "bgk,bkd,bk->bgd", [(8, 4, 100), (8, 100, 64), (8, 100)])
    assert find_path("test", weighted.network, optimize)[0][0] == (0, 2)


def test_the_connected_search_is_as_cheap_as_opt_einsums():
    for seed in range(30):
        case = drawn(seed, 9, labels=9 + seed % 5)
        path = search.connected_path(*case.network[:3], math.inf)
        assert search.is_path_of_pairs(path, 9)
        least = cost(case, opt_einsum.DynamicProgramming())
        assert cost(case, "optimal") <= multiplications(case.network, path) <= least, case


def test_dp_on_a_long_chain_finds_the_textbook_order():
    n = np.random.default_rng(0).integers(10, 60, 81).tolist()

    @functools.cache
    def least(i, k):
        splits = (least(i, j) + least(j, k) + n[i] * n[j] * n[k] for j in range(i + 1, k))
        return min(splits, default=0)

    case = problem("chain", [(i, i + 1) for i in range(80)], n.__getitem__)
    case = case._replace(spec=case.spec + case.spec[0] + case.spec[-3])
    assert cost(case, "dp") == least(0, 80)
    assert cost(case) < 1.5 * least(0, 80)


@pytest.mark.parametrize("case", networks.generated(1), ids=lambda case: case.name)
def test_generated_networks_get_a_reproducible_path_as_good_as_greedys(case):
    path = find_path("test", case.network)[0]
    assert search.is_path_of_pairs(path, len(case.shapes))
    assert multiplications(case.network, path) <= 1.2 * cost(case, "greedy")
    if len(case.shapes) < 72:
        assert search.best_path(*case.network[:3]) == path


def test_the_written_order_is_a_candidate():
    rows = [[(r, c, 0), (r + 1, c, 0), (r, c, 1), (r, c + 1, 1)] for r, c in np.ndindex(40, 16)]
    case = problem("strip", rows, lambda _: 2)
    path = search.best_path(*case.network[:3], effort=0)
    assert multiplications(case.network, path) <= cost(case, left_to_right(len(rows)))


def test_a_costlier_contraction_gets_a_longer_search():
    """Both have the same best paths, and the search of the cheap one ends before it finds them."""
    small, large = grid(4, 4, 4).network, grid(4, 4, 4, bond=3).network
    brief, long = (search.best_path(*x[:3], effort=0.002) for x in (small, large))
    assert multiplications(large, long) < multiplications(large, brief)


@pytest.mark.parametrize("optimize", [*SEARCHES, "GREEDY"])
@pytest.mark.parametrize("limit", [None, 6])
def test_every_named_search_gives_the_value(optimize, limit):
    for count in (1, 2, 5) if optimize == "optimal" or "random" in optimize else (1, 2, 5, 21):
        case = drawn(count, count, labels=count + 3)
        operands = operands_of(case)
        found = to.einsum(case.spec, *operands, optimize=optimize, memory_limit=limit)
        assert_allclose(found, opt_einsum.contract(case.spec, *operands, optimize="greedy"))


def test_each_of_opt_einsums_names_has_a_limit():
    functions = opt_einsum.paths._PATH_OPTIONS.items()
    own = {name for name, f in functions if "opt_einsum" in getattr(f, "func", f).__module__}
    assert own == set(SEARCHES)


HUB = problem("hub", [(-1, i) for i in range(900)] + [(i,) for i in range(900)], lambda _: 2)


@pytest.mark.parametrize(
    ("optimize", "case", "words"),
    [
        ("optimal", grid(19), "at most 18 operands, but there are 19"),
        ("branch-1", grid(501), "at most 500 operands, but there are 501"),
        ("dp", grid(10, 10), "100 operands within its limit of 262144 groups"),
        ("branch-2", clique(30), "30 operands within its limit"),
        ("random-greedy", HUB, f"score {32 * (900 * 899 // 2 + 900)} pairs"),
    ],
)
def test_a_search_past_its_limit_is_refused(optimize, case, words):
    with pytest.raises(ValueError, match=f"{words}.*use optimize='auto'"):
        to.einsum_expression(case.spec, *case.shapes, optimize=optimize)


@pytest.mark.parametrize("optimize", ["auto", "greedy"])
def test_a_network_out_of_reach_is_refused_unless_it_is_empty(optimize):
    case = clique(30)
    operands = [np.broadcast_to(1.0, shape) for shape in case.shapes]
    with pytest.raises(MemoryError, match=r"30 operands.* over 2\^\d+ elements"):
        to.einsum_expression(case.spec, *case.shapes, optimize=optimize)
    with pytest.raises(ValueError, match=r"over 2\^\d+ slices"):
        to.einsum(case.spec, *operands, optimize=optimize, memory_limit=100)
    assert to.einsum("一," + case.spec, np.ones(0), *operands, optimize=optimize) == 0


def test_groups_in_a_path_are_split_by_a_search():
    case = drawn(3, 16, labels=12)
    operands, path = operands_of(case), [(3,), (0, 5, 2, 9), (1, 0), range(12)]
    expected = opt_einsum.contract(case.spec, *operands)
    assert_allclose(to.einsum(case.spec, *operands, optimize=path), expected)
    shapes = [(30, 30), (30, 30), (30,)]
    assert find_path("test", bind("test", "ij,jk,k", shapes), [(0, 1, 2)])[0] == ((1, 2), (0, 1))


def test_positions_and_numbers_agree_with_opt_einsum():
    rng = random.Random(0)
    path = tuple(tuple(sorted(rng.sample(range(left), 2))) for left in range(300, 1, -1))
    numbered = search.numbered_pairs(path)
    assert list(numbered) == opt_einsum.paths.linear_to_ssa(list(path))
    assert search.positional_pairs(numbered) == path
    assert search.positional_pairs(numbered[:7], 300) == path[:7]


def test_too_many_slices_are_refused_with_their_count():
    case, out = grid(10, 10), np.full((), 7.0)
    for optimize in ("auto", left_to_right(100)):
        with pytest.raises(ValueError, match=r"=16 needs \d+ slices.*raise memory_limit"):
            to.einsum(
                case.spec, *operands_of(case), out=out, optimize=optimize, memory_limit="max_input"
            )
    assert out == 7


def test_slices_are_as_wide_as_the_limit_allows():
    case = networks.Problem("", "ij,jk,kl->il", [(100, 100)] * 3)
    found = report(case, memory_limit=2600)
    assert found["slices"].startswith("4 (") and found["flops"] == str(4 * 100**3)
    assert found["largest intermediate"] == "19.53 KiB"
    assert "slices" not in report(case, memory_limit=100 * 100)


@pytest.mark.parametrize("seed", range(12))
def test_slices_meet_the_limit_and_give_the_value(seed):
    case, limit = drawn(seed, 4 + seed, labels=6 + seed // 2, rank=4), 3 + 5 * seed
    operands = operands_of(case)
    expected = opt_einsum.contract(case.spec, *operands)
    options = {"optimize": left_to_right(len(operands)), "memory_limit": limit}
    assert_allclose(to.einsum(case.spec, *operands, **options), expected)
    size = re.fullmatch(r"(\d+) bytes", report(case, **options)["largest intermediate"])
    assert int(size[1]) <= 8 * limit


def test_the_default_fits_its_path_to_the_slices():
    case = grid(8, 8)
    whole = find_path("test", case.network)[0]
    fitted, blind = (report(case, optimize=x, memory_limit=32) for x in ("auto", whole))
    assert 10 * int(fitted["flops"]) < int(blind["flops"])
    operands = operands_of(case)
    expected = opt_einsum.contract(case.spec, *operands)
    assert_allclose(to.einsum(case.spec, *operands, memory_limit=32), expected)


def test_the_benchmark_reads_a_file(tmp_path, capsys):
    file = tmp_path / "networks.json"
    file.write_text(
        '[{"name": "chain", "spec": "ij,jk,k->i", "sizes": {"i": 10, "j": 10, "k": 10},'
        ' "path": [[0, 1], [0, 1]]}]'
    )
    networks.main([str(file)])
    assert re.search(r"chain +3 +2.00e\+02.* 0.18×", capsys.readouterr().out)

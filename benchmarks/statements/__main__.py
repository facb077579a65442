"""Statements beside the same terms through einsum_, and a CCSD iteration beside NumPy's."""

import argparse
from collections.abc import Callable, Iterator

import numpy as np
from threadpoolctl import threadpool_limits

import tensorops as to
from benchmarks.harness.measure import allocated_bytes, best_times, seconds_per_call
from benchmarks.harness.options import add_thread_option, positive_int
from benchmarks.harness.tables import duration, mebibytes, table, times
from benchmarks.statements import numpy_ccsd
from examples import ccsd

Call = Callable[[], object]

BUDGET = 1.0  # seconds: long enough for the last library's threads to stop spinning


def small_cases() -> Iterator[tuple[str, Call, Call]]:
    A, B, C, D = np.random.default_rng(0).standard_normal((4, 4, 4))
    one = "C[a,b] = A[a,k]*B[k,b]"
    two = "C[a,b] = 2*A[k,a]*B[k,b] - λ*D[b,a]"
    three = "C[a,b] = A[a,k]*B[k,l]*D[l,b] + A[a,b] + B[b,a]/2"

    def two_terms() -> None:
        to.einsum_(C, "ka,kb->ab", A, B, alpha=2)
        to.einsum_(C, "ba->ab", D, alpha=-0.5, beta=1)

    def three_terms() -> None:
        to.einsum_(C, "ak,kl,lb->ab", A, B, D)
        to.einsum_(C, "ab->ab", A, beta=1)
        to.einsum_(C, "ba->ab", B, alpha=0.5, beta=1)

    yield one, lambda: to.tensor(one, C=C, A=A, B=B), lambda: to.einsum_(C, "ak,kb->ab", A, B)
    yield two, lambda: to.tensor(two, C=C, A=A, B=B, D=D, λ=0.5), two_terms
    yield three, lambda: to.tensor(three, C=C, A=A, B=B, D=D), three_terms


def small_row(text: str, statement: Call, calls: Call) -> dict[str, object]:
    ours, by_calls = best_times(statement, calls)
    return {"on 4 × 4": text, "tensor": duration(ours), "einsum_": duration(by_calls)}


def ccsd_rows(sites: int, electrons: int) -> Iterator[dict[str, object]]:
    blocks = ccsd.spin_blocks(ccsd.hubbard(sites, electrons, U=1))
    ways = {
        "tensor": ccsd.Amplitudes(blocks),
        "NumPy, as published": numpy_ccsd.Amplitudes(blocks, numpy_ccsd.as_published),
        "NumPy, regrouped": numpy_ccsd.Amplitudes(blocks, numpy_ccsd.regrouped),
    }
    ours, seconds = ways["tensor"], {}
    for way in ways.values():
        for _ in range(3):  # it takes two for every amplitude to leave zero
            way.iterate()
        np.testing.assert_allclose(way.t2, ours.t2, atol=1e-13)
    for name, way in ways.items():
        seconds[name] = seconds_per_call(way.iterate, BUDGET)
        kept = ours.r1.nbytes + ours.r2.nbytes if way is ours else 0  # NumPy makes these anew
        yield {
            "CCSD iteration": name,
            "threads": to.get_num_threads(),
            "time": duration(seconds[name]),
            "over ours": times(seconds[name] / seconds["tensor"]),
            "extra memory": mebibytes(allocated_bytes(way.iterate) + kept),
        }


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.statements", description=__doc__)
    parser.add_argument("--sites", type=positive_int, default=24, help="of a Hubbard chain")
    parser.add_argument("--electrons", type=positive_int, default=10)
    add_thread_option(parser)
    options = parser.parse_args(arguments)
    print(table([small_row(*case) for case in small_cases()]), end="\n\n")
    rows: list[dict[str, object]] = []
    for threads in options.threads:
        with threadpool_limits(threads):
            rows += ccsd_rows(options.sites, options.electrons)
    print(table(rows))


if __name__ == "__main__":
    main()

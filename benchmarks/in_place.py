"""Updates whose output is one of their inputs: the time beside NumPy's, and the extra memory."""

import argparse
from collections.abc import Callable, Iterator

import numpy as np

import tensorops as to
from benchmarks.harness.measure import PeakMemory, seconds_per_call
from benchmarks.harness.options import add_thread_option, positive_int
from benchmarks.harness.tables import duration, mebibytes, table, times

Call = Callable[[], object]
Case = tuple[str, np.ndarray, Call, Call]  # a name, the array, our update of it, and NumPy's


def amplitude_cases(occupied: int, virtual: int) -> Iterator[Case]:
    rng = np.random.default_rng(0)
    T = rng.standard_normal((occupied, occupied, virtual, virtual))
    D = rng.choice((-1.0, 1.0), T.shape)

    def product(labels: str, factor: np.ndarray) -> Case:
        subscripts = f"ijab,{labels}->ijab"
        return (
            subscripts,
            T,
            lambda: to.einsum_(T, subscripts, T, factor.squeeze()),
            lambda: np.multiply(T, factor, out=T),
        )

    def antisymmetrisation(labels: str, *axes: int) -> Case:
        subscripts = f"{labels}->ijab"
        return (
            f"(T − {subscripts})/2",
            T,
            lambda: to.einsum_(T, subscripts, T, alpha=-0.5, beta=0.5),
            lambda: np.subtract(T, T.swapaxes(*axes), out=T).__imul__(0.5),
        )

    yield product("ijab", D)
    yield product("ab", D[0, 0])
    yield product("ij", D[:, :, :1, :1].copy())
    yield antisymmetrisation("ijba", 2, 3)
    yield antisymmetrisation("jiab", 0, 1)


def gate_case(state: np.ndarray, axes: list[int]) -> Case:
    count, labels = len(axes), tuple(range(state.ndim))
    U = np.linalg.qr(np.random.default_rng(0).standard_normal((2**count,) * 2) + 1j)[0]
    U = U.reshape((2,) * 2 * count)
    result = tuple(~label if label in axes else label for label in labels)
    subscripts = (((*(~axis for axis in axes), *axes), labels), result)

    def theirs() -> None:
        product = np.tensordot(U, state, (range(count, 2 * count), axes))
        state[...] = np.moveaxis(product, range(count), axes)

    return f"gate on {axes}", state, lambda: to.einsum_(state, subscripts, U, state), theirs


def cases(qubits: int, virtual: int) -> Iterator[Case]:
    yield from amplitude_cases(max(2, virtual // 5), virtual)
    state = np.random.default_rng(0).standard_normal((2,) * qubits) + 0j
    last, middle = qubits - 1, qubits // 2
    for axes in ([0], [middle], [last - 2], [last], [1, middle], [0, last], [last - 1, last]):
        yield gate_case(state, axes)


def compare(name: str, array: np.ndarray, ours: Call, theirs: Call) -> dict[str, object]:
    before = array.copy()
    theirs()
    expected = array.copy()
    array[...] = before
    peak = PeakMemory()
    ours()
    extra = peak.extra_bytes()
    assert np.allclose(array, expected)
    rounds = [[seconds_per_call(call) for call in (ours, theirs)] for _ in range(3)]
    best, numpys = np.min(rounds, axis=0)
    return {
        "update": name,
        "threads": to.get_num_threads(),
        "array": mebibytes(array.nbytes),
        "extra memory": mebibytes(extra),
        "ours": duration(best),
        "NumPy": duration(numpys),
        "ratio": times(numpys / best),
    }


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.in_place", description=__doc__)
    parser.add_argument("--qubits", type=positive_int, default=22)
    parser.add_argument("--virtual", type=positive_int, default=110, help="orbitals in T")
    add_thread_option(parser)
    options = parser.parse_args(arguments)
    rows = []
    for threads in options.threads:
        to.set_num_threads(threads)
        rows += [compare(*case) for case in cases(options.qubits, options.virtual)]
    print(table(rows))


if __name__ == "__main__":
    main()

"""One DMRG step in place: apply an effective Hamiltonian to a site, beside NumPy."""

import timeit
from collections.abc import Callable

import numpy as np

import tensorops
from tensorops import tensorcontract_

BOND, SPIN, MPO = 192, 2, 5


def best_milliseconds(call: Callable[[], object]) -> float:
    return 1e3 * min(timeit.repeat(call, number=1, repeat=10))


def main() -> None:
    rng = np.random.default_rng(0)
    left = rng.standard_normal((BOND, MPO, BOND))  # L[a, w, b]
    site = rng.standard_normal((BOND, SPIN, BOND))  # ψ[b, s, c]
    mpo = rng.standard_normal((MPO, MPO, SPIN, SPIN))  # W[w, v, t, s]
    right = rng.standard_normal((BOND, MPO, BOND))  # R[d, v, c]

    # An eigensolver applies H hundreds of times, so the buffers are made once.
    first = np.empty((BOND, MPO, SPIN, BOND))  # [a, w, s, c]
    second = np.empty((BOND, SPIN, MPO, BOND))  # [a, t, v, c]
    result = np.empty((BOND, SPIN, BOND))  # [a, t, d]

    def with_tensorops() -> np.ndarray:
        # The axes are (free, contracted) of A, (contracted, free) of B, and their order in C.
        tensorcontract_(
            first, left, ((0, 1), (2,)), False, site, ((0,), (1, 2)), False, (0, 1, 2, 3)
        )
        tensorcontract_(
            second, first, ((0, 3), (1, 2)), False, mpo, ((0, 3), (2, 1)), False, (0, 2, 3, 1)
        )
        return tensorcontract_(
            result, second, ((0, 1), (2, 3)), False, right, ((1, 2), (0,)), False, (0, 1, 2)
        )

    def with_numpy() -> np.ndarray:
        partial = np.tensordot(left, site, (2, 0))  # [a, w, s, c]
        partial = np.tensordot(partial, mpo, ((1, 2), (0, 3)))  # [a, c, v, t]
        return np.tensordot(partial, right, ((2, 1), (1, 2)))

    ours = best_milliseconds(with_tensorops)
    numpys = best_milliseconds(with_numpy)
    expected = with_numpy()
    error = np.linalg.norm(result - expected) / np.linalg.norm(expected)

    tensorops.show_config()
    print(f"\nHψ[a,t,d] = Σ L[a,w,b] ψ[b,s,c] W[w,v,t,s] R[d,v,c], bond dimension {BOND}")
    print(f"tensorops, in place  {ours:7.2f} ms")
    print(f"numpy.tensordot      {numpys:7.2f} ms  ({numpys / ours:.2f}× as long)")
    print(f"relative difference  {error:7.0e}")
    if not error < 1e-12:
        raise SystemExit("The results differ.")


if __name__ == "__main__":
    main()

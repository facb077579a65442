"""The right answers, and digests by which processes compare results without sending them."""

from collections.abc import Sequence

import numpy as np
import opt_einsum

from benchmarks.harness.arrays import reused_array
from benchmarks.harness.case import Case

# Short rows, and weights far from zero, let one wrong element show in its row's sum.
WEIGHTS = np.random.default_rng(0).uniform(0.5, 1.5, 251)
TOLERANCE = {32: 5e-4, 64: 1e-10}

Digest = list[tuple[tuple[int, ...], np.ndarray]]


def digest(arrays: Sequence[np.ndarray]) -> Digest:
    return [(array.shape, weighted_sums(array)) for array in arrays]


def weighted_sums(array: np.ndarray) -> np.ndarray:
    """Sums over rows of the flat array, then the elements left over."""
    flat = np.ravel(array).view(array.real.dtype)
    flat = flat.astype(np.result_type(flat, 1.0), copy=False)
    whole = flat.size - flat.size % WEIGHTS.size
    # Not a matrix product: that would set NumPy's BLAS threads spinning beside the contender's.
    sums = np.einsum("ij,j->i", flat[:whole].reshape(-1, WEIGHTS.size), WEIGHTS.astype(flat.dtype))
    return np.concatenate([sums, flat[whole:]])


def agrees(found: Digest, expected: Digest, dtype: str) -> bool:
    if [(shape, sums.size) for shape, sums in found] != [(s, v.size) for s, v in expected]:
        return False
    tolerance = TOLERANCE[np.finfo(np.result_type(dtype, 1.0)).bits]
    # The inputs are of order 1, so a smaller result is cancellation and is not held to its size.
    return all(
        np.abs(sums - right).max() <= tolerance * max(np.sqrt(np.mean(right**2)), 1)
        for (_, sums), (_, right) in zip(found, expected, strict=True)
    )


def right_answer(case: Case) -> list[np.ndarray]:
    """The result in double precision, followed by the gradients in a gradient case."""
    wide = np.promote_types(case.dtype, np.float64)
    operands = [operand.astype(wide, copy=False) for operand in case.operands(reused_array)]
    if case.interface == "gradient":
        return value_and_gradients(case, operands, case.initial_output(reused_array).astype(wide))
    value = np.einsum(case.spec, *operands, optimize=["einsum_path", *case.path])
    if case.beta:
        value = value + case.beta * case.initial_output(reused_array)
    return [np.asarray(value)]


def value_and_gradients(case: Case, operands: list[np.ndarray], dy: np.ndarray) -> list[np.ndarray]:
    """Each gradient is contracted afresh, which shares nothing with reverse mode."""
    results = [np.asarray(opt_einsum.contract(case.spec, *operands, optimize=case.path))]
    for i, term in enumerate(case.inputs):
        distinct = "".join(dict.fromkeys(term))
        terms = [*case.inputs[:i], *case.inputs[i + 1 :], case.output]
        factors = [*(x.conj() for x in operands[:i] + operands[i + 1 :]), dy]
        for label in set(distinct).difference(*terms):
            terms.append(label)
            factors.append(np.ones(case.sizes[label]))
        gradient = np.zeros_like(operands[i])
        diagonal = np.einsum(f"{term}->{distinct}", gradient)
        diagonal[...] = opt_einsum.contract(f"{','.join(terms)}->{distinct}", *factors)
        results.append(gradient)
    return results

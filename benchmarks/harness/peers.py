"""Every way in which each peer can run a case. The race finds the fastest.

A way returns the C-ordered result, or the value and the gradients as a tuple. Each library is
imported only in the process that times it.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
import opt_einsum

from benchmarks.harness.case import Case

Call = Callable[[], Any]
Ways = dict[str, Call]

MATMUL = "matmul"


def plain_loops_may_win(case: Case) -> bool:
    """NumPy's unoptimised loop has no chance, and can take minutes, once arithmetic dominates."""
    return case.products <= max(8 * case.elements, 10**6)


def accumulating(product: Call, C: np.ndarray, beta: float) -> Call:
    """C = β·C + product(), with no temporary of its own."""
    if beta == 1:
        return lambda: np.add(C, product(), out=C)
    return lambda: np.add(np.multiply(C, beta, out=C), product(), out=C)


def with_and_without_out(
    name: str, case: Case, C: np.ndarray, allocating: Call, into: Callable[[np.ndarray], Call]
) -> Ways:
    if case.beta:
        return {
            name: accumulating(allocating, C, case.beta),
            f"{name} out=": accumulating(into(np.ones_like(C)), C, case.beta),
        }
    return {name: lambda: np.asarray(allocating(), order="C"), f"{name} out=": into(C)}


def as_matrices(case: Case, operands: list[Any]) -> list[Any] | None:
    """The operands, transposed as `matmul` needs them, if the case is a plain matrix product."""
    if len(case.sizes) != 3 or [len(term) for term in (*case.inputs, case.output)] != [2, 2, 2]:
        return None
    (i, j), (k,) = tuple(case.output), set(case.sizes) - set(case.output)
    views = dict(zip(case.inputs, operands, strict=True))
    views |= {term[::-1]: operand.T for term, operand in views.items()}
    return [views[i + k], views[k + j]] if {i + k, k + j} <= views.keys() else None


def numpy_ways(case: Case, operands: list[np.ndarray], C: np.ndarray) -> Ways:
    spec, einsum, found = case.spec, np.einsum, {}
    if case.is_permutation:
        A, p = operands[0], case.permutation
        if case.beta:
            return {"add": accumulating(lambda: A.transpose(p), C, case.beta)}

        def copy_into() -> np.ndarray:
            np.copyto(C, A.transpose(p))
            return C

        found["copyto"] = copy_into
    if matrices := as_matrices(case, operands):
        (X, Y), matmul = matrices, np.matmul
        found |= with_and_without_out(
            MATMUL, case, C, lambda: matmul(X, Y), lambda out: lambda: matmul(X, Y, out=out)
        )
    if len(operands) > 1:
        path: Any = ["einsum_path", *case.path]
        found |= with_and_without_out(
            "optimize",
            case,
            C,
            lambda: einsum(spec, *operands, optimize=path),
            lambda out: lambda: einsum(spec, *operands, optimize=path, out=out),
        )
    if plain_loops_may_win(case):
        found |= with_and_without_out(
            "einsum",
            case,
            C,
            lambda: einsum(spec, *operands),
            lambda out: lambda: einsum(spec, *operands, out=out),
        )
    return found


def opt_einsum_ways(case: Case, operands: list[np.ndarray], C: np.ndarray) -> Ways:
    expression = opt_einsum.contract_expression(case.spec, *case.shapes, optimize=case.path)
    uses_blas = any(step[-1] for step in expression.contraction_list)
    if len(operands) <= 2 and not uses_blas and not plain_loops_may_win(case):
        return {}
    found = with_and_without_out(
        "expression",
        case,
        C,
        lambda: expression(*operands),
        lambda out: lambda: expression(*operands, out=out),
    )
    if not case.output:  # opt_einsum cannot write a 0-d array
        del found["expression out="]
    return found


def torch_ways(case: Case, operands: list[np.ndarray], C: np.ndarray) -> Ways:
    import torch

    if case.interface == "gradient":
        return torch_gradient_ways(case, operands, C)
    spec, beta, einsum = case.spec, case.beta, torch.einsum
    tensors, out = [torch.from_numpy(x) for x in operands], torch.from_numpy(C)
    if beta:
        return {"add": lambda: torch.add(einsum(spec, *tensors), out, alpha=beta, out=out)}
    found: Ways = {
        "contiguous": lambda: einsum(spec, *tensors).contiguous(),
        "copy_": lambda: out.copy_(einsum(spec, *tensors)),
    }
    if case.is_permutation:
        A, p = tensors[0], case.permutation
        found["copy_"] = lambda: out.copy_(A.permute(p))
    if matrices := as_matrices(case, tensors):
        (X, Y), mm = matrices, torch.mm
        found["mm"] = lambda: mm(X, Y, out=out)
    return found


def torch_gradient_ways(case: Case, operands: list[np.ndarray], C: np.ndarray) -> Ways:
    import torch

    leaves, dy = [torch.tensor(x, requires_grad=True) for x in operands], torch.tensor(C)
    expression = opt_einsum.contract_expression(case.spec, *case.shapes, optimize=case.path)
    steps = case.steps

    def step_by_step() -> Any:
        pending = list(leaves)
        for positions, spec in steps:
            pending.append(torch.einsum(spec, *[pending.pop(i) for i in positions]))
        return pending[0]

    def with_gradients(y: Any) -> tuple[Any, ...]:
        return y, *torch.autograd.grad(y, leaves, dy)

    return {
        "einsum": lambda: with_gradients(step_by_step()),
        "tensordot": lambda: with_gradients(expression(*leaves, backend="torch")),
    }


def jax_ways(case: Case, operands: list[np.ndarray], C: np.ndarray) -> Ways:
    import jax

    jax.config.update("jax_enable_x64", True)
    jax.config.update("jax_cpu_enable_async_dispatch", False)

    def network(*arrays: Any) -> Any:
        return jax.numpy.einsum(case.spec, *arrays, optimize=case.path)

    def value_and_gradients(dy: Any, *arrays: Any) -> tuple[Any, ...]:
        y, pullback = jax.vjp(network, *arrays)
        # JAX's cotangents are the conjugates of everybody else's.
        return y, *(gradient.conj() for gradient in pullback(dy.conj()))

    arrays = [jax.numpy.array(x) for x in (C, *operands)]
    compiled = jax.jit(value_and_gradients).lower(*arrays).compile()

    def run() -> tuple[Any, ...]:
        results = compiled(*arrays)
        results[0].block_until_ready()  # the outputs of one executable are ready together
        return results

    return {"jit": run}


def pytblis_ways(case: Case, operands: list[np.ndarray], C: np.ndarray) -> Ways:
    """Its `add` and `mult`, which its `einsum` and `contract` reach after parsing in Python."""
    import pytblis

    lone = set(case.inputs[0]).symmetric_difference(case.inputs[-1]).difference(case.output)
    if lone:  # `mult` cannot sum a label of one operand alone
        return {"einsum": accumulating(lambda: pytblis.einsum(case.spec, *operands), C, case.beta)}
    name, function = ("add", pytblis.add) if len(operands) == 1 else ("mult", pytblis.mult)
    arguments = (*operands, C, *case.inputs, case.output, 1.0, float(case.beta))

    def run() -> np.ndarray:
        function(*arguments)
        return C

    return {name: run}


PEERS = {
    "numpy": numpy_ways,
    "opt_einsum": opt_einsum_ways,
    "torch": torch_ways,
    "pytblis": pytblis_ways,
    "jax": jax_ways,
}

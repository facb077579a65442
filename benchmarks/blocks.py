"""Many small products in one call, beside loops, and their gradient beside PyTorch's."""

import argparse
import importlib.util
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

import tensorops as to
from benchmarks.harness.measure import best_times
from benchmarks.harness.options import add_thread_option, positive_int
from benchmarks.harness.tables import duration, table, times

Call = Callable[[], Any]
Race = tuple[str, Call, dict[str, Call]]  # a name, our call, and its rivals by theirs

PRODUCT = "ik,kj->ij"


class Products:
    """C = A·B for matrices whose shapes all differ, as far as there are so many."""

    def __init__(self, count: int, extent: int, dtype: str) -> None:
        rng = np.random.default_rng(0)
        drawn = np.resize(rng.permutation(extent**3), count)
        sizes = (np.transpose(np.unravel_index(drawn, (extent,) * 3)) + 1).tolist()
        self.As = [rng.standard_normal((m, k)).astype(dtype) for m, k, _ in sizes]
        self.Bs = [rng.standard_normal((k, n)).astype(dtype) for _, k, n in sizes]
        self.Cs = [np.zeros((m, n), dtype) for m, _, n in sizes]
        self.table = [(i, i, i) for i in range(count)]

    def grouped(self) -> list[Any]:
        return to.einsum_blocks_(self.Cs, PRODUCT, self.As, self.Bs, self.table)

    def loop(self) -> list[Any]:
        for C, A, B in zip(self.Cs, self.As, self.Bs, strict=True):
            to.einsum_(C, PRODUCT, A, B)
        return self.Cs

    def numpy(self) -> list[Any]:
        for C, A, B in zip(self.Cs, self.As, self.Bs, strict=True):
            np.matmul(A, B, out=C)
        return self.Cs

    def squared_norm(self, As: list[Any], Bs: list[Any]) -> Any:
        Cs = [np.empty_like(As[0], shape=C.shape) for C in self.Cs]
        to.einsum_blocks_(Cs, PRODUCT, As, Bs, self.table)
        total, rows = np.empty_like(As[0], shape=()), [(0, c, c) for c in range(len(Cs))]
        to.einsum_blocks_([total], "ij,ij->", Cs, Cs, rows, conj=(True, False))
        return total.real

    def gradient(self) -> list[Any]:
        dAs, dBs = to.grad(self.squared_norm, (0, 1))(self.As, self.Bs)
        return dAs + dBs

    def torch_gradients(self) -> dict[str, Call]:
        import torch

        torch.set_num_threads(to.get_num_threads())
        As, Bs = ([torch.tensor(X, requires_grad=True) for X in Xs] for Xs in (self.As, self.Bs))

        def gradient(multiply: Callable[[Any, Any], Any]) -> Any:
            C = torch.cat([multiply(A, B).view(-1) for A, B in zip(As, Bs, strict=True)])
            return torch.autograd.grad(torch.vdot(C, C).real, As + Bs)

        return {
            "torch.einsum": lambda: gradient(lambda A, B: torch.einsum(PRODUCT, A, B)),
            "torch.mm": lambda: gradient(torch.mm),
        }

    def races(self, gradients: bool) -> Iterator[Race]:
        yield "products", self.grouped, {"einsum_": self.loop, "np.matmul": self.numpy}
        if gradients and importlib.util.find_spec("torch"):
            yield "gradient", self.gradient, self.torch_gradients()


def compare(name: str, ours: Call, rivals: dict[str, Call], rounds: int) -> list[dict[str, object]]:
    def joined(call: Call) -> np.ndarray:
        return np.concatenate([np.asarray(X).ravel() for X in call()])

    found = joined(ours)
    tolerance = 1000 * np.finfo(found.dtype).eps * abs(found).max()
    for rival in rivals.values():
        np.testing.assert_allclose(found, joined(rival), rtol=0, atol=tolerance)
    best, *theirs = best_times(ours, *rivals.values(), rounds=rounds)
    return [
        {
            "job": name,
            "threads": to.get_num_threads(),
            "ours": duration(best),
            "a loop of": rival,
            "takes": duration(seconds),
            "ratio": times(seconds / best),
        }
        for rival, seconds in zip(rivals, theirs, strict=True)
    ]


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.blocks", description=__doc__)
    add = parser.add_argument
    add("--blocks", nargs="+", type=positive_int, default=[3000])
    add("--extent", type=positive_int, default=24, help="the largest")
    add("--dtype", default="float64", choices=["float32", "float64", "complex64", "complex128"])
    add("--rounds", type=positive_int, default=3)
    add("--no-gradient", action="store_true")
    add_thread_option(parser)
    options = parser.parse_args(arguments)
    rows = []
    for count in options.blocks:
        products = Products(count, options.extent, options.dtype)
        for threads in options.threads:
            to.set_num_threads(threads)
            for race in products.races(not options.no_gradient):
                rows += [{"blocks": count} | row for row in compare(*race, options.rounds)]
    print(table(rows))


if __name__ == "__main__":
    main()

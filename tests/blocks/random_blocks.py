"""Random tables of blocks, and what NumPy makes of them."""

from typing import Any, NamedTuple

import numpy as np

import tensorops as to

SUBSCRIPTS = [
    "ik,kj->ij", "ki,jk->ij", "ik,jk->ji", "lsx,xr->lsr", "lsr,lsq->rq", "bik,bkj->bij",
    "ikb,kjb->ijb", "ij,ij->", "ij,ij->ij", "i,j->ij", "ik,k->i", "k,kj->j", ",->", "ij,->ji",
    "aik,kbj->jbia", "iik,kj->ij", "ikx,kj->ij", "ik,k->ij", "ik,ki->ii",
]  # fmt: skip


class Call(NamedTuple):
    Cs: Any
    subscripts: str
    As: Any
    Bs: Any
    table: Any
    alpha: Any = 1
    beta: Any = 0
    conj: Any = (False, False)

    def run(self):
        return to.einsum_blocks_(*self[:5], alpha=self.alpha, beta=self.beta, conj=self.conj)

    def expected(self):
        """The new values of the Cs. They and the inputs may be tracked."""
        inputs, output = self.subscripts.split("->")
        kept = "".join(dict.fromkeys(x for x in output if x in inputs))
        clears = isinstance(self.beta, int) and self.beta == 0
        results = [np.zeros_like(C) if clears else self.beta * C for C in self.Cs]
        for row, (c, a, b) in enumerate(self.table):
            pair = zip((self.As[a], self.Bs[b]), self.conj, strict=True)
            term = np.einsum(f"{inputs}->{kept}", *[np.conj(X) if flag else X for X, flag in pair])
            if output == "ii":
                term = np.diag(term)
            elif kept != output:
                term = term[..., None]
            alpha = self.alpha[row] if np.ndim(self.alpha) else self.alpha
            results[c] = results[c] + alpha * term
        return results


def integers(rng, shape, dtype=float):
    """Small ones, so that every order of summation is exact."""
    values = rng.integers(0 if np.dtype(dtype).kind in "ub" else -3, 4, shape)
    if np.dtype(dtype).kind == "c":
        values = values + 1j * rng.integers(-3, 4, shape)
    return np.array(values).astype(dtype)


def relaid(rng, array):
    """The same values, half of the time with axes that are permuted, reversed or spaced out."""
    if rng.random() < 0.5:
        return array
    order, steps = rng.permutation(array.ndim), rng.choice([1, 1, 1, -1, 2], array.ndim)
    shape = [array.shape[i] * abs(step) for i, step in zip(order, steps, strict=True)]
    view = np.zeros(shape, array.dtype)[(*[slice(None, None, step) for step in steps], ...)]
    view = view.transpose(np.argsort(order))
    view[...] = array
    return view


def random_call(rng, dtypes=(float,) * 3, extents=(1, 2, 3, 5, 9), rows=12, subscripts=None):
    """Each label has two sectors, so that blocks recur among the rows. `dtypes` are of C, A, B."""
    subscripts = subscripts or str(rng.choice(SUBSCRIPTS))
    inputs, output = subscripts.split("->")
    terms = [output, *inputs.split(",")]
    sectors = {x: rng.choice(extents, 2) for x in sorted(set("".join(terms)))}
    places, lists, table = [{}, {}, {}], [[], [], []], []
    for _ in range(rows):
        chosen = {x: rng.integers(2) for x in sectors}
        table.append([])
        for term, place, blocks, dtype in zip(terms, places, lists, dtypes, strict=True):
            key = tuple(chosen[x] for x in term)
            if key not in place:
                place[key] = len(blocks)
                shape = [sectors[x][chosen[x]] for x in term]
                blocks.append(relaid(rng, integers(rng, shape, dtype)))
            table[-1].append(place[key])
    for blocks, dtype in zip(lists, dtypes, strict=True):  # one that no row names
        blocks.append(integers(rng, (2,) * rng.integers(3), dtype))
    alpha = integers(rng, rows if rng.random() < 0.5 else (), dtypes[0])[()]
    beta = [0, 1, integers(rng, (), dtypes[0])[()]][rng.integers(3)]
    conj = tuple((rng.random(2) < 0.5).tolist())
    return Call(lists[0], subscripts, lists[1], lists[2], table, alpha, beta, conj)


def check(call):
    expected = call.expected()
    if not np.any(call.beta):
        for C in call.Cs:
            C[...] = np.nan if C.dtype.kind in "fc" else 1
    assert call.run() is call.Cs
    for C, wanted in zip(call.Cs, expected, strict=True):
        np.testing.assert_array_equal(C, np.asarray(wanted).astype(C.dtype), call.subscripts)

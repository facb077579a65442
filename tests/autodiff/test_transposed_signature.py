"""The compiled pullback of an update does what `Signature.transposed` defines."""

import random

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from random_updates import random_update, small_integers

import tensorops as to
from tensorops._ext.calls import labelled_update
from tensorops._program import Signature, replaced


@pytest.mark.parametrize("seed", range(150))
def test_the_tape_pulls_back_by_the_transposed_signature(seed):
    u = random_update(random.Random(seed), 300, ("c16",))
    operands = [np.array(X) for X in (u.A, u.B) if X is not None]
    count, dC = len(operands), small_integers(seed, u.C.shape, complex)
    signature = Signature((u.a, u.b)[:count], u.c, (u.conj_a, u.conj_b)[:count])

    def run(signature, C, operands):
        pairs = [item for pair in zip(operands, signature.inputs, strict=True) for item in pair]
        flags = {"conj_a": signature.conj[0], "conj_b": signature.conj[-1]}
        return labelled_update("test", C, signature.output, *pairs, **flags)

    def loss(*tracked):
        return np.vdot(dC, run(signature, np.zeros_like(tracked[0], shape=dC.shape), tracked)).real

    for i, gradient in enumerate(to.grad(loss, range(count))(*operands)):
        expected = run(signature.transposed(i), np.empty_like(gradient), replaced(operands, i, dC))
        assert_array_equal(gradient, expected)

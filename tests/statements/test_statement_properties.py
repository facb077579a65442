"""Random statements agree with numpy.einsum, and spoiled ones are refused cleanly."""

import numpy as np
import pytest
from random_statements import RandomStatement

from tensorops import tensor

NOISE = [*"[](),;+-*/=:'#.0129jeE_ \t\n\r\0\\@\"", "′", "−", "·", "²", "\u0301", "\ud800", "\ufeff"]
NOISE += [":=", "conj(", "C", "v1", "α", "左", "1e999", "［", "\u2028", "😀"]


@pytest.mark.parametrize("dtype", [np.float64, np.complex128, np.complex64, np.longdouble])
def test_values_agree_with_numpy(dtype):
    tolerance = 3e-4 if dtype == np.complex64 else 1e-11
    for seed in range(120):
        case = RandomStatement([seed, np.dtype(dtype).num], dtype)
        expected = case.expected({name: np.array(x) for name, x in case.values.items()})
        before = case.buffer.copy()
        result = tensor(case.text, **case.values)
        assert result.dtype == dtype and result.shape == case.target.shape, case.text
        np.testing.assert_allclose(result, expected, tolerance, tolerance, err_msg=case.text)
        if case.assignment == ":=":
            assert result.flags.c_contiguous and result.flags.owndata
        else:
            assert result is case.target
            result[...] = np.nan
        untouched = ~np.isnan(case.buffer)
        assert np.array_equal(case.buffer[untouched], before[untouched])


def test_spoiled_texts_run_or_are_refused_with_nothing_written():
    rng, refused = np.random.default_rng(0), 0
    for seed in range(100):
        case = RandomStatement(seed)
        for _ in range(20):
            text, before = case.text, case.buffer.copy()
            for _ in range(rng.integers(1, 3)):
                at = rng.integers(len(text) + 1)
                text = text[:at] + case.pick([*NOISE, ""]) + text[at + rng.integers(3) :]
            try:
                tensor(text, **case.values)
            except ValueError as error:
                message, refused = str(error), refused + 1
                assert message.startswith("tensor: "), text
                assert message.endswith("^") or "does not name" in message, text
                assert np.array_equal(case.buffer, before, equal_nan=True), text
    assert 1000 < refused < 2000


def test_noise_is_pointed_at():
    rng = np.random.default_rng(1)
    for _ in range(3000):
        text = "".join(NOISE[i] for i in rng.integers(len(NOISE), size=rng.integers(8)))
        with pytest.raises(ValueError, match=r"(?s)^tensor: .*\^$"):
            tensor("C[i] := " * rng.integers(2) + text)

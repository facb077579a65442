"""Random arrays whose values depend only on their dtype and a seed."""

import math
from collections.abc import Callable
from functools import cache

import numpy as np

Source = Callable[[tuple[int, ...], str, int], np.ndarray]

OUTPUT_SEED = 0

# Arrays repeat one random block, which is far quicker than drawing every element. Its length is a
# prime, so no stride of a case lines up with it.
PERIOD = 100_003


@cache
def random_block(dtype: str, seed: int) -> np.ndarray:
    real, imaginary = np.random.default_rng(seed).uniform(-1, 1, (2, PERIOD))
    if np.dtype(dtype).kind == "i":
        return (10 * real).astype(dtype)
    return (real + 1j * imaginary if np.dtype(dtype).kind == "c" else real).astype(dtype)


def fill_random(array: np.ndarray, seed: int) -> None:
    """Overwrite a C-ordered array with values that depend only on its dtype and the seed."""
    block, flat = random_block(array.dtype.name, seed), array.reshape(-1)
    for start in range(0, flat.size, PERIOD):
        flat[start : start + PERIOD] = block[: flat.size - start]


def random_array(shape: tuple[int, ...], dtype: str, seed: int) -> np.ndarray:
    array = np.empty(shape, dtype)
    fill_random(array, seed)
    return array


buffers: dict[int, np.ndarray] = {}


def reused_array(shape: tuple[int, ...], dtype: str, seed: int) -> np.ndarray:
    """Like `random_array`, in one buffer for each seed: new pages can cost more than a case."""
    size = math.prod(shape)
    if size <= PERIOD:
        return random_array(shape, dtype, seed)
    nbytes = size * np.dtype(dtype).itemsize
    if seed not in buffers or buffers[seed].size < nbytes:
        buffers[seed] = np.empty(2 * nbytes, np.uint8)  # pages that are never touched are free
    array = buffers[seed][:nbytes].view(dtype).reshape(shape)
    fill_random(array, seed)
    return array

"""What the OpenBLAS that SciPy is linked to says of itself. Another BLAS answers nothing."""

import ctypes
import re
from typing import Any

from scipy.linalg import cython_blas

_LIBRARY = ctypes.CDLL(cython_blas.__file__)  # a look-up here searches its dependencies too

# The vector width of OpenBLAS's x86 kernels, by the name that it reports.
_KERNEL_WIDTHS = {
    **dict.fromkeys(("skylakex", "cooperlake", "sapphirerapids"), 64),
    **dict.fromkeys(("haswell", "zen"), 32),
    **dict.fromkeys(("sandybridge", "nehalem", "prescott", "katmai"), 16),
}


def function(name: str, result: Any = ctypes.c_int) -> Any:
    """The function under any of the names that builds give it, or None."""
    for symbol in (f"scipy_{name}", name, f"scipy_{name}64_", f"{name}64_"):
        if hasattr(_LIBRARY, symbol):
            found = _LIBRARY[symbol]
            found.restype = result
            return found
    return None


def address(name: str) -> int:
    """0 if there is no such function."""
    return ctypes.cast(function(name), ctypes.c_void_p).value or 0


def text(name: str) -> str:
    found = function(name, ctypes.c_char_p)
    return "" if found is None else found().decode()


def description() -> str:
    return " ".join(text("openblas_get_config").split()) or "SciPy's (not OpenBLAS)"


def vector_bytes() -> int:
    """The vector width of its kernels, or 0 if that is unknown."""
    return _KERNEL_WIDTHS.get(text("openblas_get_corename").lower(), 0)


def has_own_pool() -> bool:
    """An OpenMP build keeps a count for each thread, which no other thread can set."""
    threading = function("openblas_get_parallel")
    return threading is not None and threading() == 1


def most_callers() -> int | None:
    """How many threads may be inside it at once, or None for any number.

    It has twice MAX_THREADS buffers, and its own threads keep up to half of them. A serial build
    may have no locks at all.
    """
    configuration = text("openblas_get_config")
    if "SINGLE_THREADED" in configuration:
        return 1
    stated = re.search(r"MAX_THREADS=(\d+)", configuration)
    return int(stated[1]) if stated else None

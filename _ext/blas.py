"""What the BLAS that SciPy is linked to says of itself, and how its threads are controlled.

threadpoolctl lists every BLAS in the process, but cannot tell which of them SciPy calls.
"""

import ctypes
import re
from typing import Any, NamedTuple

from scipy.linalg import cython_blas

_LIBRARY = ctypes.CDLL(cython_blas.__file__)  # a look-up here searches its dependencies too

# The vector width of OpenBLAS's x86 kernels, by the name that it reports.
_KERNEL_WIDTHS = {
    **dict.fromkeys(("skylakex", "cooperlake", "sapphirerapids"), 64),
    **dict.fromkeys(("haswell", "zen"), 32),
    **dict.fromkeys(("sandybridge", "nehalem", "prescott", "katmai"), 16),
}


class ThreadControls(NamedTuple):
    """The names of the functions that platform/hold.h describes, or "" for those it lacks."""

    get: str = ""
    set: str = ""
    swap: str = ""
    per_thread: bool = False


def function(name: str, result: Any = ctypes.c_int) -> Any:
    """The function under any of the names that builds give it, or None."""
    for symbol in (f"scipy_{name}", name, f"scipy_{name}64_", f"{name}64_"):
        if name and hasattr(_LIBRARY, symbol):
            found = _LIBRARY[symbol]
            found.restype = result
            return found
    return None


def address(name: str) -> int:
    """0 if there is no such function."""
    return ctypes.cast(function(name), ctypes.c_void_p).value or 0


def number(name: str) -> int:
    found = function(name)
    return 0 if found is None else found()


def text(name: str) -> str:
    found = function(name, ctypes.c_char_p)
    return "" if found is None else found().decode()


def description() -> str:
    if mkl_version := function("MKL_Get_Version_String", None):
        version = ctypes.create_string_buffer(200)
        mkl_version(version, len(version))
        return version.value.decode().strip()
    if blis_version := text("bli_info_get_version_str"):
        return f"BLIS {blis_version}"
    return " ".join(text("openblas_get_config").split()) or "SciPy's (not OpenBLAS, MKL or BLIS)"


def vector_bytes() -> int:
    """The vector width of its kernels, or 0 if that is unknown."""
    return _KERNEL_WIDTHS.get(text("openblas_get_corename").lower(), 0)


def thread_controls() -> ThreadControls:
    if function("MKL_Set_Num_Threads_Local"):
        return ThreadControls(swap="MKL_Set_Num_Threads_Local", per_thread=True)
    if function("bli_thread_set_num_threads"):
        per_thread = bool(number("bli_info_get_enable_tls"))
        return ThreadControls(
            "bli_thread_get_num_threads", "bli_thread_set_num_threads", per_thread=per_thread
        )
    # OpenBLAS says 1 if it has a pool of its own, and 2 if it uses OpenMP's.
    return {
        1: ThreadControls("openblas_get_num_threads", "openblas_set_num_threads"),
        2: ThreadControls("omp_get_max_threads", "omp_set_num_threads", per_thread=True),
    }.get(number("openblas_get_parallel"), ThreadControls())


def most_callers() -> int | None:
    """How many threads may be inside it at once, or None for any number.

    OpenBLAS has twice MAX_THREADS buffers, and its own threads keep up to half of them. A serial
    build may have no locks at all.
    """
    configuration = text("openblas_get_config")
    if "SINGLE_THREADED" in configuration:
        return 1
    stated = re.search(r"MAX_THREADS=(\d+)", configuration)
    return int(stated[1]) if stated else None

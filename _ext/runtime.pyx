"""The settings that plans are made for: the SIMD variant, the thread count, the cache size."""

import os

from tensorops._ext import blas

from tensorops._ext.kernels cimport tensorops_variant

cdef extern from *:
    """
    #include <unistd.h>
    #ifdef _SC_LEVEL2_CACHE_SIZE
    #define second_level_cache() sysconf(_SC_LEVEL2_CACHE_SIZE)
    #else
    #define second_level_cache() 0
    #endif
    """
    long second_level_cache()

THREAD_LIMIT = 256

cdef Machine settings


cdef Machine* machine() noexcept nogil:
    return &settings


def variants() -> list[str]:
    """The SIMD variants that this processor runs, plainest first."""
    names = []
    while tensorops_variant(len(names)) != NULL:
        names.append(tensorops_variant(len(names)).name.decode())
    return names


def get_variant() -> str:
    return settings.variant.name.decode()


def set_variant(name: str) -> None:
    if name not in variants():
        raise ValueError(f"TENSOROPS_SIMD must be one of {variants()} here, not {name!r}")
    settings.variant = tensorops_variant(variants().index(name))
    settings.version += 1


def get_threads() -> int:
    return settings.threads


def set_threads(int count) -> None:
    settings.version += count != settings.threads
    settings.threads = count


def set_miniature(Py_ssize_t cache_bytes=0) -> None:
    """Plan for a tiny cache, so that small tests have many tiles and threads. 0 undoes it."""
    cdef Py_ssize_t reported = second_level_cache()
    settings.cache_bytes = cache_bytes or min(max(reported, 512 << 10), 2 << 20)
    settings.eager = cache_bytes != 0
    settings.version += 1


settings.threads = 1
settings.strategy = -1
settings.blas_callers = blas.caller_limit() if blas.can_hold_threads() else 1
set_miniature(0)
set_variant(variants()[len(variants()) - 1])
settings.blas_vector_bytes = blas.vector_bytes() or settings.variant.vector_bytes
set_variant(os.environ.get("TENSOROPS_SIMD") or get_variant())

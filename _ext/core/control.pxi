# Python's handles on the core's settings, and what sets it up at import.

import os

from tensorops._ext import blas

from cpython.pylifecycle cimport Py_AtExit

THREAD_LIMIT = MOST_THREADS

cdef BlasControls blas_controls


def variants() -> list[str]:
    """The SIMD variants that this processor runs, plainest first."""
    names = []
    while tensorops_variant(len(names)) != NULL:
        names.append(tensorops_variant(len(names)).name.decode())
    return names


def get_variant() -> str:
    return current_machine().variant.name.decode()


def set_variant(name: str) -> None:
    cdef Machine machine = current_machine()
    if name not in variants():
        raise ValueError(f"TENSOROPS_SIMD must be one of {variants()} here, not {name!r}")
    machine.variant = tensorops_variant(variants().index(name))
    machine.processor = &processors[<int>variants().index(name)]
    change_machine(&machine)


def get_threads() -> int:
    return current_machine().threads


def set_threads(int count) -> None:
    cdef Machine machine = current_machine()
    if count != machine.threads:
        machine.threads = count
        change_machine(&machine)


def plan_for_cache(cache_bytes: int | None) -> None:
    """For tests: with a tiny cache, small arrays have many tiles and threads. None undoes it."""
    cdef Machine machine = current_machine()
    machine.cache_bytes = real_cache_bytes() if cache_bytes is None else cache_bytes
    machine.eager = cache_bytes is not None
    change_machine(&machine)


def cache_in_use() -> int:
    """The bytes that the threads' own caches hold together."""
    cdef Machine machine = current_machine()
    return machine.threads * machine.cache_bytes


def cached_plans() -> tuple[int, int]:
    """How many plans the shared cache holds, and their bytes."""
    return cached_count, cached_bytes


def can_hold_blas() -> bool:
    return blas_controls.set_threads != NULL or blas_controls.swap_threads != NULL


def place_helpers(cpus: set[int]) -> None:
    """Let helpers run on these, wherever their caller is bound. Call it before any update."""
    for cpu in cpus:
        tensorops_allow_core(cpu)


cdef Py_ssize_t real_cache_bytes() noexcept:
    return min(max(second_level_cache(), 512 << 10), 2 << 20)


cdef void* address(str name) except? NULL:
    return <void*><size_t>blas.address(name)


cdef int connect_blas() except -1:
    cdef BlasControls* controls = &blas_controls
    controls.most_callers = min(blas.most_callers() or MOST_BLAS_CALLERS, MOST_BLAS_CALLERS)
    controls.take_buffer = <void* (*)(int) noexcept nogil>address("blas_memory_alloc")
    controls.return_buffer = <void (*)(void*) noexcept nogil>address("blas_memory_free")
    names = blas.thread_controls()
    controls.get_threads = <int (*)() noexcept nogil>address(names.get)
    controls.set_threads = <void (*)(Py_ssize_t) noexcept nogil>address(names.set)
    controls.swap_threads = <int (*)(int) noexcept nogil>address(names.swap)
    controls.per_thread = names.per_thread
    if tensorops_hold_install(controls) or install_threads(forget_thread):
        raise MemoryError("tensorops cannot register its fork handlers")
    Py_AtExit(tensorops_gate_shut_for_good)
    # Not in C's own handlers, which also run for the forks that only start another program.
    os.register_at_fork(after_in_child=lambda: tensorops_release_blas(INT_MAX))
    return 0


connect_blas()
settings.threads, settings.strategy, settings.cache_bytes = 1, -1, real_cache_bytes()
settings.variant = tensorops_variant(len(variants()) - 1)
settings.blas_callers = blas_controls.most_callers if can_hold_blas() else 1
settings.blas_vector_bytes = blas.vector_bytes() or settings.variant.vector_bytes
set_variant(os.environ.get("TENSOROPS_SIMD") or get_variant())

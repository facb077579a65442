"""The fast path: find a problem's plan in a bounded cache, or make it, and run it."""

from tensorops._ext.planner import STRATEGIES

cimport cython
cimport numpy as cnp
from cpython.bytes cimport PyBytes_AS_STRING, PyBytes_FromStringAndSize, PyBytes_GET_SIZE
from libc.stdint cimport uint64_t
from libc.string cimport memcmp, memcpy

from tensorops._ext.driver cimport run_plan
from tensorops._ext.kernels cimport CONVERT, SCALAR_SUM, Update
from tensorops._ext.plan cimport Plan, make_plan
from tensorops._ext.problem cimport ACCUMULATES, IMAGINARY, problem_bytes
from tensorops._ext.runtime cimport Machine, machine

cnp.import_array()

cdef enum:
    SLOT_BITS = 12
    MAX_CACHED_BYTES = 8 << 20


@cython.final
cdef class Entry:
    cdef bytes key
    cdef Plan plan


# A problem may sit in either slot of one pair. The GIL guards all of this.
cdef list slots = [None] * (1 << SLOT_BITS)
cdef Py_ssize_t cached_bytes = 0
cdef Py_ssize_t next_victim = 0
cdef long version = -1
cdef const Machine* settings = machine()


cdef inline Py_ssize_t first_slot(const Problem* problem) noexcept:
    cdef uint64_t mixed
    cdef const Py_ssize_t* stride
    cdef int i
    memcpy(&mixed, problem, sizeof(mixed))
    for i in range(problem.rank):
        stride = &problem.axes[i].stride[0]
        mixed = (mixed ^ mixed >> 29) * 0x9E3779B97F4A7C15ULL + (
            <uint64_t>problem.axes[i].extent + 0x10001ULL * <uint64_t>stride[0]
            + 0x100000DULL * <uint64_t>stride[1] + 0x10000000FULL * <uint64_t>stride[2]
        )
    return ((mixed ^ mixed >> 29) * 0x9E3779B97F4A7C15ULL >> (64 - SLOT_BITS)) & ~1


cdef inline Plan plan_for(Problem* problem, const Factor* alpha, const Factor* beta):
    cdef Py_ssize_t slot, size = problem_bytes(problem)
    cdef Entry entry
    problem.factors = (
        ACCUMULATES * (beta.re != 0 or beta.im != 0) | IMAGINARY * (alpha.im != 0 or beta.im != 0)
    )
    if version != settings.version:
        forget_plans()
    cdef Py_ssize_t first = first_slot(problem)
    for slot in range(first, first + 2):
        entry = <Entry>slots[slot]
        if entry is not None and PyBytes_GET_SIZE(entry.key) == size:
            if memcmp(PyBytes_AS_STRING(entry.key), problem, size) == 0:
                return entry.plan
    return remember(problem, first)


cdef Plan remember(const Problem* problem, Py_ssize_t first):
    global cached_bytes, next_victim
    cdef Entry entry = Entry.__new__(Entry)
    entry.key = PyBytes_FromStringAndSize(<const char*>problem, problem_bytes(problem))
    entry.plan = make_plan(settings, problem)
    evict(first + 1)
    while cached_bytes and cached_bytes + entry.plan.size > MAX_CACHED_BYTES:
        next_victim = (next_victim + 1) % len(slots)
        evict(next_victim)
    slots[first + 1], slots[first] = slots[first], entry
    cached_bytes += entry.plan.size
    return entry.plan


cdef void evict(Py_ssize_t slot) noexcept:
    """A call that is running the plan keeps it alive."""
    global cached_bytes
    if slots[slot] is not None:
        cached_bytes -= (<Entry>slots[slot]).plan.size
        slots[slot] = None


cdef void forget_plans() noexcept:
    global version
    cdef Py_ssize_t slot
    for slot in range(1 << SLOT_BITS):
        evict(slot)
    version = settings.version


cdef int run_problem(
    Problem* problem, cnp.ndarray C, cnp.ndarray A, cnp.ndarray B,
    const Factor* alpha, const Factor* beta,
) except -1:
    """The problem has no empty axis, and C overlaps no input in a way that matters."""
    cdef Update update
    update.alpha[0], update.alpha[1] = alpha.re, alpha.im
    update.beta[0], update.beta[1] = beta.re, beta.im
    update.conj_a = update.conj_b = False
    return run_plan(
        plan_for(problem, alpha, beta), cnp.PyArray_BYTES(A),
        cnp.PyArray_BYTES(A if B is None else B), cnp.PyArray_BYTES(C), update,
    )


cdef str route_name(Plan plan):
    if plan.schedule.uses_blas:
        return "tiled" if plan.schedule.packed else "gemm_loop" if plan.loops_over_blas else "gemm"
    return "permute" if plan.kind <= CONVERT else "reduce" if plan.kind <= SCALAR_SUM else "native"


cdef dict describe_route(Problem* problem, const Factor* alpha, const Factor* beta):
    cdef Plan plan = plan_for(problem, alpha, beta)
    roles = "BAC" if plan.schedule.swap else "ABC"
    packed = [roles[which] for which in range(3) if plan.schedule.packed >> which & 1]
    return {
        "route": route_name(plan),
        "strategy": STRATEGIES[plan.strategy],
        "packed": tuple(sorted(packed)),
        "scratch_bytes": plan.scratch_bytes,
        "threads": plan.schedule.threads,
        "tiles": plan.schedule.kept.count * plan.schedule.summed.count,
        "parts": plan.schedule.parts,
        "seconds": 1e-9 * plan.schedule.time,
    }

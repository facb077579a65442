cimport numpy as cnp


cdef enum:
    MAX_DIMS = 64     # NumPy's limit
    MAX_LABELS = 192  # three arrays with no label in common

# The three arrays, as indices.
cdef enum:
    IN_A = 0
    IN_B = 1
    OUT = 2

cdef enum Backend:
    ANY_BACKEND
    BLAS_BACKEND
    NATIVE_BACKEND

# Bit 0 is set for double precision and bit 1 for complex. ABSENT is the type of a missing B.
cdef enum:
    FLOAT32 = 0
    FLOAT64 = 1
    COMPLEX64 = 2
    COMPLEX128 = 3
    ABSENT = 4
    OTHER_TYPE = 5

# What a plan needs to know of α and β, as bits.
cdef enum:
    ACCUMULATES = 1  # β ≠ 0
    IMAGINARY = 2    # one of them has an imaginary part


cdef struct Labels:
    int count
    unsigned char at[MAX_DIMS]  # each below MAX_LABELS


# C[c] = β·C[c] + α·Σ op(A)[a]·op(B)[b], summed over the labels that C lacks.
# A label that repeats in an array takes its diagonal; one in C alone broadcasts.
cdef struct Signature:
    Labels labels[3]
    bint conj[2]
    bint broadcast  # an input axis of size 1 may stand for any size
    bint real_part  # a real C takes the real part of a complex update
    bint private    # no user can see C, so the write observer is not told
    Backend backend


cdef struct Axis:
    Py_ssize_t extent
    Py_ssize_t stride[3]  # in bytes; stride[OUT] is 0 exactly on the summed axes


# All that a plan depends on. It has no padding, so its bytes serve as the plan's key.
cdef struct Problem:
    unsigned char rank
    unsigned char backend
    unsigned char dtype[3]
    unsigned char conj[2]
    unsigned char factors  # ACCUMULATES and IMAGINARY
    Axis axes[MAX_LABELS]  # none has extent 1


cdef inline void clear_signature(Signature* signature) noexcept:
    signature.labels[IN_A].count = signature.labels[IN_B].count = signature.labels[OUT].count = 0
    signature.conj[IN_A] = signature.conj[IN_B] = False
    signature.broadcast = signature.real_part = signature.private = False
    signature.backend = ANY_BACKEND


cdef inline bint is_complex(int dtype) noexcept nogil:
    return dtype == COMPLEX64 or dtype == COMPLEX128


cdef inline Py_ssize_t item_bytes(int dtype) noexcept nogil:
    return 4 << ((dtype & 1) + ((dtype >> 1) & 1))


cdef inline size_t problem_bytes(const Problem* problem) noexcept nogil:
    """The size of the part that is in use."""
    return <const char*>&problem.axes[problem.rank] - <const char*>problem


cdef int read_labels(object labels, Labels* out) except -1
cdef int describe(
    str caller, tuple names, cnp.ndarray C, cnp.ndarray A, cnp.ndarray B,
    const Signature* signature, Problem* problem,
) except -1
cdef void simplify(Problem* problem, Py_ssize_t* shift) noexcept nogil

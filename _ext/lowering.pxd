from tensorops._ext.core cimport Backend, Signature


# Each fills a signature from a primitive's arguments. A rank of -1 is taken from the axis lists.
cdef int lower_add(str caller, int rank, object pA, object conjA, Signature* signature) except -1
cdef int lower_term(
    str caller, tuple names, int rank, object p, object conj, Signature* signature
) except -1
cdef int lower_trace(
    str caller, int rank, object p, object q, object conjA, Signature* signature
) except -1
cdef int lower_contract(
    str caller, int rankA, object pA, object conjA, int rankB, object pB, object conjB,
    object pAB, Signature* signature,
) except -1
cdef int read_backend(str caller, object backend, Backend* out) except -1

from tensorops._ext.core cimport Labels, Signature


cdef class Labelling:
    cdef Signature signature


cdef tuple label_tuple(const Labels* labels)
cdef void label_scaling(int rank, Signature* signature) noexcept
cpdef Labelling add_labelling(str caller, int rank, object pA, object conjA, str name=*)
cpdef Labelling trace_labelling(str caller, int rank, object p, object q, object conjA)
cpdef Labelling contract_labelling(
    str caller, int rankA, object pA, object conjA, int rankB, object pB, object conjB,
    object pAB, object backend,
)

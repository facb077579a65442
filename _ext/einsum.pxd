from tensorops._ext.call_cache cimport CallCache


cdef bint all_plain(tuple operands, out, alpha, beta) noexcept
cpdef tuple read_conj(str caller, conj, Py_ssize_t count)
cpdef object evaluate(
    str caller, subscripts, tuple operands, out, alpha, beta, conj, optimize, memory_limit,
    workspace, tuple numpy_options=*, CallCache cache=*,
)
cpdef object offer_as_einsum(str caller, subscripts, tuple operands, dict options)

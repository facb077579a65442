# The core's errors. Each function writes a message, and returns the status that goes with it.

cdef Names PLAIN_NAMES = Names("A", "B", "C")


# An axis of one of the arrays.
cdef struct Place:
    int array
    int axis
    Py_ssize_t size


cdef inline const char* name_of(const Names* names, int which) noexcept nogil:
    return names.a if which == IN_A else names.b if which == IN_B else names.c


cdef Status refuse_rank(
    const Names* names, int which, int ndim, int needed, Fault* fault
) noexcept nogil:
    snprintf(
        fault.message, sizeof(fault.message), "%s has %d axes, but needs %d", name_of(names, which),
        ndim, needed,
    )
    return BAD_ARGUMENT


cdef Status refuse_sizes(
    const Names* names, Place first, Place second, Fault* fault
) noexcept nogil:
    cdef const char* relation = "is contracted with"
    if second.array == OUT:
        first, second, relation = second, first, "must match"
    elif first.array == second.array:
        relation = "is traced with"
    snprintf(
        fault.message, sizeof(fault.message),
        "%s axis %d has size %zd, but %s %s axis %d of size %zd", name_of(names, first.array),
        first.axis, first.size, relation, name_of(names, second.array), second.axis, second.size,
    )
    return BAD_ARGUMENT


cdef Status refuse_terms(double terms, Fault* fault) noexcept nogil:
    snprintf(
        fault.message, sizeof(fault.message), "the operation has %.3g terms, too many to compute",
        terms,
    )
    return BAD_ARGUMENT


cdef Status lack_memory(double size, const char* purpose, Fault* fault) noexcept nogil:
    snprintf(
        fault.message, sizeof(fault.message), "cannot allocate %.0f bytes for %s", size, purpose
    )
    return OUT_OF_MEMORY


cdef Status report_bug(const char* what, Fault* fault) noexcept nogil:
    snprintf(fault.message, sizeof(fault.message), "tensorops has a bug: it %s", what)
    return INTERNAL_FAULT

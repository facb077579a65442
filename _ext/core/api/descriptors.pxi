# Read and check what a compiled caller passes. Only its promise that memory exists is trusted.

from libc.stddef cimport ptrdiff_t


cdef extern from "tensorops.h" nogil:
    ctypedef struct tensorops_tensor:
        void* data
        int dtype
        int ndim
        const ptrdiff_t* shape
        const ptrdiff_t* strides
        const int* labels
        int conj


cdef extern from "<stdarg.h>" nogil:
    ctypedef struct va_list:
        pass

    void va_start(va_list arguments, const char* last)
    void va_end(va_list arguments)
    int vsnprintf(char* text, size_t size, const char* template, va_list arguments)


cdef double MAX_SPAN = 2.0 ** 60  # bytes; sums of a few offsets then stay within a machine word


# An update's descriptors, but for their addresses, in the core's terms.
cdef struct Layout:
    Signature signature
    Array arrays[3]  # they point at the next two
    Py_ssize_t shapes[3][MAX_DIMS]
    Py_ssize_t strides[3][MAX_DIMS]
    bint is_empty[3]  # or absent


# The caller's labels, in the order of their first use.
cdef struct Numbering:
    int count
    int labels[MAX_LABELS]


cdef Status refuse_argument(Fault* fault, const char* template, ...) noexcept nogil:
    cdef va_list arguments
    va_start(arguments, template)
    vsnprintf(fault.message, sizeof(fault.message), template, arguments)
    va_end(arguments)
    return BAD_ARGUMENT


cdef inline Py_ssize_t alignment_of(int dtype) noexcept nogil:
    return 8 if dtype & FLOAT64 else 4


cdef inline unsigned char number_label(Numbering* seen, int label) noexcept nogil:
    cdef int i
    for i in range(seen.count):
        if seen.labels[i] == label:
            return i
    seen.labels[seen.count] = label
    seen.count += 1
    return seen.count - 1


cdef inline Status check_descriptor(
    const tensorops_tensor* tensor, const char* name, Fault* fault
) noexcept nogil:
    cdef int axis
    if tensor == NULL:
        return refuse_argument(fault, "%s is NULL", name)
    if not FLOAT32 <= tensor.dtype <= COMPLEX128:
        return refuse_argument(
            fault, "%s has dtype %d, which is none of the TENSOROPS_ types", name, tensor.dtype
        )
    if not 0 <= tensor.ndim <= MAX_DIMS:
        return refuse_argument(
            fault, "%s has ndim %d, but it must be from 0 to %d", name, tensor.ndim, <int>MAX_DIMS
        )
    if tensor.ndim and (tensor.shape == NULL or tensor.labels == NULL):
        return refuse_argument(fault, "%s has axes, but its shape or labels are NULL", name)
    for axis in range(tensor.ndim):
        if tensor.shape[axis] < 0:
            return refuse_argument(
                fault, "%s axis %d has the negative size %td", name, axis, tensor.shape[axis]
            )
    return SUCCESS


cdef inline Status read_strides(
    const tensorops_tensor* tensor, const char* name, Py_ssize_t* strides, Fault* fault
) noexcept nogil:
    """Of an array that is not empty. An axis of size 1 may have any stride, as it is unused."""
    cdef Py_ssize_t stride, dense = item_bytes(tensor.dtype), alignment = alignment_of(tensor.dtype)
    cdef double span = 0
    cdef int axis
    for axis in range(tensor.ndim - 1, -1, -1):
        stride = dense if tensor.strides == NULL else tensor.strides[axis]
        strides[axis] = stride = stride if tensor.shape[axis] > 1 else 0
        if stride & (alignment - 1):
            return refuse_argument(
                fault, "%s axis %d has a stride of %zd bytes, which is not a multiple of %zd",
                name, axis, stride, alignment,
            )
        span += abs(<double>stride) * (tensor.shape[axis] - 1)
        if span > MAX_SPAN:
            return refuse_argument(fault, "%s spans more bytes than memory can have", name)
        if tensor.strides == NULL:
            dense *= tensor.shape[axis]
    return SUCCESS


cdef inline Status read_tensor(
    const tensorops_tensor* tensor, int which, Numbering* seen, Layout* layout, Fault* fault
) noexcept nogil:
    cdef const char* name = name_of(&PLAIN_NAMES, which)
    cdef Array* array = &layout.arrays[which]
    cdef Labels* labels = &layout.signature.labels[which]
    cdef int axis
    array.data, array.shape, array.strides = NULL, layout.shapes[which], layout.strides[which]
    if which == IN_B and tensor == NULL:
        array.dtype, array.ndim, array.itemsize, layout.is_empty[which] = ABSENT, 0, 0, True
        return SUCCESS
    if check_descriptor(tensor, name, fault):
        return BAD_ARGUMENT
    array.dtype, array.itemsize = tensor.dtype, item_bytes(tensor.dtype)
    array.ndim = labels.count = tensor.ndim
    for axis in range(tensor.ndim):
        layout.shapes[which][axis], layout.strides[which][axis] = tensor.shape[axis], 0
        labels.at[axis] = number_label(seen, tensor.labels[axis])
    if which != OUT:
        layout.signature.conj[which] = tensor.conj != 0
    layout.is_empty[which] = is_empty(array)
    if layout.is_empty[which]:
        return SUCCESS
    return read_strides(tensor, name, layout.strides[which], fault)


cdef Status read_layout(
    const tensorops_tensor* C, const tensorops_tensor* A, const tensorops_tensor* B,
    Layout* layout, Fault* fault,
) noexcept nogil:
    cdef Numbering seen
    cdef int which
    seen.count = 0
    clear_signature(&layout.signature)
    layout.signature.broadcast = True
    if (
        read_tensor(A, IN_A, &seen, layout, fault) or read_tensor(B, IN_B, &seen, layout, fault)
        or read_tensor(C, OUT, &seen, layout, fault)
    ):
        return BAD_ARGUMENT
    for which in range(OUT):
        if is_complex(layout.arrays[which].dtype) and not is_complex(C.dtype):
            return refuse_complex(name_of(&PLAIN_NAMES, which), fault)
    if C.strides != NULL and array_overlaps_itself(&layout.arrays[OUT]):
        return refuse_argument(fault, "C has strides that make its elements overlap one another")
    return SUCCESS


cdef Status refuse_complex(const char* name, Fault* fault) noexcept nogil:
    return refuse_argument(fault, "%s is complex, which cannot be stored in a real C", name)


cdef inline Status check_values(
    const Layout* layout, char** data, const double* alpha, const double* beta, Fault* fault
) noexcept nogil:
    """The addresses and factors, which each execution of a plan brings anew."""
    cdef Py_ssize_t alignment
    cdef int which
    if alpha == NULL or beta == NULL:
        return refuse_argument(fault, "alpha or beta is NULL")
    if (alpha[1] != 0 or beta[1] != 0) and not is_complex(layout.arrays[OUT].dtype):
        return refuse_complex("alpha" if alpha[1] != 0 else "beta", fault)
    for which in range(3):
        if layout.is_empty[which]:
            continue
        alignment = alignment_of(layout.arrays[which].dtype)
        if data[which] == NULL:
            return refuse_argument(fault, "the data of %s is NULL", name_of(&PLAIN_NAMES, which))
        if <size_t>data[which] & (alignment - 1):
            return refuse_argument(
                fault, "the data of %s is not aligned to %zd bytes", name_of(&PLAIN_NAMES, which),
                alignment,
            )
    return SUCCESS

# The C kernels' interface. c/kernels.h and c/lookahead.h explain it.

cdef extern from "kernels.h" nogil:
    enum: CACHE_LINE, SHORT_DOT

    int LANES_VECTORS(int vector_bytes)
    int SCALAR_TERMS(bint product)

    ctypedef struct Region:
        const char* origin
        const Py_ssize_t* next
        const Py_ssize_t* end

    ctypedef struct Lookahead:
        Region regions[3]
        int pending
        Py_ssize_t budget

    ctypedef struct Offsets:
        Py_ssize_t a
        Py_ssize_t lanes
        Py_ssize_t b
        Py_ssize_t c

    ctypedef struct Loop:
        Py_ssize_t count
        const Offsets* at

    ctypedef struct Loops:
        Loop outer
        Loop rows
        Loop columns
        Loop sums
        Py_ssize_t run
        int source
        bint even_rows
        bint along_a

    ctypedef struct Update:
        double alpha[2]
        double beta[2]
        bint conj_a
        bint conj_b

    enum:
        COPY_RUNS, STREAM_RUNS, TRANSPOSE, GATHER, CONVERT
        LANES_SUM, DOT_SUM, SCALAR_SUM
        LANES, DOT, SCALAR, MATRIX
        KERNEL_KINDS

    ctypedef void (*Kernel)(
        const Loops*, const char*, const char*, char*, const Update*, Lookahead*
    ) noexcept nogil

    ctypedef struct KernelSet:
        Kernel by_kind[KERNEL_KINDS][2]
        Kernel mixed_matrix

    ctypedef struct Variant:
        const char* name
        int vector_bytes
        int block_rows
        bint streams
        const KernelSet* sets[2]

    const Variant* tensorops_variant(int index)

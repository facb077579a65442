# The C code in kernels/ and platform/. Its headers explain it.

cdef extern from "kernels.h" nogil:
    enum: CACHE_LINE, LONGEST_BY_TERM, DOT_ROWS, DOT_COLUMNS

    int BLOCK_ROWS(int vector_bytes, int width)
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
        bint by_term
        bint in_order
        bint triangle

    ctypedef struct Factors:
        double alpha[2]
        double beta[2]
        bint conj_a
        bint conj_b

    enum:
        COPY_RUNS, STREAM_RUNS, TRANSPOSE, GATHER, CONVERT
        LANES_SUM, DOT_SUM, SCALAR_SUM
        LANES, DOT, DOT_MATRIX, SCALAR, MATRIX, BROADCAST
        KERNEL_KINDS, BLAS, COPY, METHODS

    enum: A_BIT, B_BIT, C_BIT, AB_BITS

    ctypedef struct Traits:
        const char* method
        bint multiplies
        bint sums
        int run
        bint rereads
        int most_terms
        int streams
        int long_run
        double overlapped

    const Traits TRAITS[METHODS]

    ctypedef void (*Kernel)(
        const Loops*, const char*, const char*, char*, const Factors*, Lookahead*
    ) noexcept nogil

    enum: GATE_VECTORS, GATE_TERMS, GATE_FIBRES

    ctypedef struct Gate:
        int vectors
        int distances
        Py_ssize_t* at
        Py_ssize_t* fibres
        char* weights

    ctypedef struct KernelSet:
        void (*gate)(const Gate*, char*, Py_ssize_t) noexcept nogil
        Kernel by_kind[KERNEL_KINDS][2]
        Kernel mixed_matrix

    ctypedef struct IntegerRun:
        Py_ssize_t count
        const char* a
        const char* b
        char* c
        Py_ssize_t a_step
        Py_ssize_t b_step
        Py_ssize_t c_step

    ctypedef struct IntegerKernels:
        void (*update)(const IntegerRun*, uint64_t, uint64_t) noexcept nogil
        void (*convert)(int, Py_ssize_t, const char*, Py_ssize_t, void*) noexcept nogil

    ctypedef struct Variant:
        const char* name
        int vector_bytes
        bint streams
        const KernelSet* sets[2]
        const IntegerKernels* integers

    const Variant* tensorops_variant(int index)


cdef extern from "pool.h" nogil:
    enum:
        MOST_THREADS

    ctypedef struct Seat:
        int number

    bint claim_task(Seat* seat, Py_ssize_t* task)
    void tensorops_pool_run(
        int threads, Py_ssize_t tasks, double seconds, void (*work)(void*, Seat*) noexcept nogil,
        void (*waiting)(void*) noexcept nogil, void* job,
    )
    double tensorops_clock()


cdef extern from "cores.h" nogil:
    void tensorops_allow_core(int core)


cdef extern from "sharing.h" nogil:
    int install_threads(void (*forget)(void*) noexcept nogil)
    void lock_shared()
    void unlock_shared()
    void* get_thread_data()
    int set_thread_data(void* data)
    Py_ssize_t shared_add(Py_ssize_t* counter, Py_ssize_t change)
    Py_ssize_t shared_read(const Py_ssize_t* counter)


cdef extern from "gate.h" nogil:
    void tensorops_gate_shut_for_good()


cdef extern from "hold.h" nogil:
    enum: BLAS_BUFFER_MIB, MOST_BLAS_CALLERS

    ctypedef struct BlasControls:
        int (*get_threads)() noexcept nogil
        void (*set_threads)(Py_ssize_t) noexcept nogil
        int (*swap_threads)(int) noexcept nogil
        bint per_thread
        void* (*take_buffer)(int) noexcept nogil
        void (*return_buffer)(void*) noexcept nogil
        int most_callers

    int tensorops_hold_install(const BlasControls* controls)
    bint tensorops_hold_blas(int threads)
    void tensorops_release_blas(int threads)
    int tensorops_enter_blas()
    void tensorops_leave_blas(int own_threads)


cdef extern from "pages.h" nogil:
    const bint SANITIZED
    long second_level_cache()
    int prefer_huge_pages(void* memory, size_t size)

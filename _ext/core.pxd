# What the core offers. Any thread may call these, with or without the GIL.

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
    OTHER_TYPE = 5  # it can be described, but not run

cdef enum Status:
    SUCCESS
    BAD_ARGUMENT
    OUT_OF_MEMORY
    INTERRUPTED
    INTERNAL_FAULT


# Why a function did not return SUCCESS.
cdef struct Fault:
    char message[200]


# What a message calls A, B and C.
cdef struct Names:
    const char* a
    const char* b
    const char* c


cdef struct Array:
    char* data
    const Py_ssize_t* shape
    const Py_ssize_t* strides  # in bytes
    Py_ssize_t itemsize
    int ndim
    int dtype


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
    unsigned char factors  # what matters of α and β; see `factor_bits`
    Axis axes[MAX_LABELS]  # none has extent 1


# One operation. Fill in all but `problem`, which `describe` derives.
cdef struct Update:
    Array arrays[3]
    const Signature* signature
    double alpha[2]  # real and imaginary
    double beta[2]
    bint apart       # C is known to overlap no input
    Problem problem


cdef struct Plan
cdef struct Slabs
cdef struct Batch


# One walk over memory, by a plan or slab by slab. With neither, it sets `cleared` to zero.
cdef struct Pass:
    Plan* plan
    bint is_borrowed  # the job holds no reference to the plan
    Slabs* slabs
    const Array* cleared
    char* data[3]
    double alpha[2]
    double beta[2]


cdef struct Block:
    char* memory
    Py_ssize_t size


# An update with all that it needs to run, so that it can no longer fail for lack of anything.
cdef struct Job:
    int count
    Pass passes[4]  # at most: copy A, copy B, scale C, and the update itself
    int copies      # how many of them are copies
    int copied      # the inputs that the last one reads from those, as bits
    Block block     # the copies, and then the scratch
    Py_ssize_t copied_bytes
    Py_ssize_t scratch_bytes
    double time     # estimated nanoseconds
    int blas_threads
    bint alone       # each pass is to run on one thread


# How a job's last pass runs. If that is in slabs, `parts` are one slab's.
cdef struct Summary:
    const char* route
    int strategy  # an index into STRATEGIES, or -1 for a gate
    int packed    # the arrays that go through a buffer, as bits
    int threads
    Py_ssize_t tiles
    Py_ssize_t parts


# Arrays among which to look for overlap. The first `targets` are to be written.
cdef struct Crowd:
    const Array* arrays  # those of type ABSENT are passed over
    Py_ssize_t count
    Py_ssize_t targets
    char* is_overwritten  # found for each of the others: whether a target overlaps it
    bint has_clash        # found: whether two targets overlap
    Py_ssize_t clash[2]


# How one term of `Blocks` ran.
cdef struct Note:
    const char* route
    double seconds


# C[c] = β·C[c] + Σ α·op(A[a])·op(B[b]), over the rows (c, a, b) of a table.
cdef struct Blocks:
    const Signature* signature  # without `broadcast`; with `real_part`, C's unit axes may be summed
    const Array* arrays[3]      # one that no row names may be ABSENT
    Py_ssize_t outputs
    const Py_ssize_t* table
    Py_ssize_t rows
    const double* alpha
    Py_ssize_t alpha_step       # from one row's to the next
    double beta[2]
    Crowd* crowd                # of the same arrays
    Note* notes                 # NULL, or one for each row and then for the scaling of each output


# One update of a `Chain`, and how the addresses of its arrays move, in bytes.
cdef struct Link:
    Job job
    Py_ssize_t per_slab[3]
    Py_ssize_t per_task[3]  # for a sum over the slabs, of which each task makes its own
    bint is_local[3]        # each thread has its own


# Updates to run in order on each of many slabs. A task is a fixed stretch of slabs.
cdef struct Chain:
    Link* links  # `count` that are planned for the first slab, and as many for the last
    int count
    Py_ssize_t slabs, tasks
    const char* local_start  # where the local arrays lay when the links were planned
    Py_ssize_t local_bytes


# The caller of `run_job` is asked this between tiles, ten times a second.
ctypedef bint (*Interrupted)() noexcept nogil

# Nanoseconds. A job this short is never interrupted, and not worth releasing the GIL for.
cdef enum:
    BRIEF = 4000


cdef inline void clear_signature(Signature* signature) noexcept nogil:
    signature.labels[IN_A].count = signature.labels[IN_B].count = signature.labels[OUT].count = 0
    signature.conj[IN_A] = signature.conj[IN_B] = False
    signature.broadcast = signature.real_part = False
    signature.backend = ANY_BACKEND


cdef inline bint is_complex(int dtype) noexcept nogil:
    return dtype == COMPLEX64 or dtype == COMPLEX128


cdef inline bint has_repeats(const Labels* labels) noexcept nogil:
    cdef int i, j
    for i in range(labels.count):
        for j in range(i):
            if labels.at[i] == labels.at[j]:
                return True
    return False


cdef inline bint has_no_terms(const Problem* problem) noexcept nogil:
    cdef int i
    for i in range(problem.rank):
        if problem.axes[i].extent == 0:
            return True
    return False


cdef bint arrays_overlap(const Array* first, const Array* second) noexcept nogil
cdef bint array_overlaps_itself(const Array* array) noexcept nogil
cdef bint needs_copy(const Update* update, int which) noexcept nogil

# An update goes through these in order. `end_job` follows every `plan_job`, whatever fails.
cdef Status describe(Update* update, const Names* names, Fault* fault) noexcept nogil
cdef Status plan_job(Update* update, Job* job, Fault* fault) noexcept nogil
cdef Status run_job(Job* job, Interrupted interrupted, Fault* fault) noexcept nogil
cdef void end_job(Job* job) noexcept nogil

# `run_job` begins with this. In its place, it leaves the memory at hand for a later job.
cdef Status take_memory(Job* job, Fault* fault) noexcept nogil
cdef Summary summarise_job(const Job* job) noexcept nogil

cdef Status search_crowd(Crowd* crowd, Fault* fault) noexcept nogil
cdef Status check_rows(const Blocks* blocks, Fault* fault) noexcept nogil

# Blocks go through these in order. `end_batch` follows every `plan_batch`, whatever fails.
cdef Status plan_batch(const Blocks* blocks, Batch** made, Fault* fault) noexcept nogil
cdef Status run_batch(Batch* batch, Interrupted interrupted, Fault* fault) noexcept nogil
cdef void end_batch(Batch* batch) noexcept nogil

# `end_job` follows every `plan_link`, whatever fails.
cdef Status plan_link(Update* update, Link* link, Fault* fault) noexcept nogil
cdef bint can_move(const Link* link) noexcept nogil
cdef Status run_chain(const Chain* chain, Interrupted interrupted, Fault* fault) noexcept nogil

# Call `each` for every index below `count`, on any threads. `seconds` estimates the whole, on one.
ctypedef void (*Chore)(void* context, Py_ssize_t index) noexcept nogil
cdef void share_chores(Chore each, void* context, Py_ssize_t count, double seconds) noexcept nogil

cdef void run_integers(
    Update* update, const int* sources, unsigned long long alpha, unsigned long long beta
) noexcept nogil

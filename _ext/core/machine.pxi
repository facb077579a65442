# The settings that plans are made for.

cdef struct BlockSizes:  # planning.py explains them
    double room
    double streamed_room
    double short_run
    double depth
    double breadth
    double blas_depth
    double long_side
    double long_batched_side
    double longest_square


# What the planner knows of one kind of processor. It need not be the kind that is running.
cdef struct Processor:
    int vector_bytes
    bint streams
    BlockSizes sizes
    Weights weights


# All that a plan depends on besides its problem.
cdef struct Machine:
    const Variant* variant
    const Processor* processor
    int threads
    Py_ssize_t cache_bytes  # of one core's second level
    int blas_vector_bytes   # of the kernels that BLAS runs
    int blas_callers        # the threads that may be in BLAS at once; 1 if it cannot be held back
    int strategy            # an index into STRATEGIES to insist on, or -1
    bint autotune           # plans get rivals, and are timed against them
    bint eager              # for tests: use threads, and split sums, however small the work
    Py_ssize_t version      # changes with any of the above


cdef Machine settings  # changed under the shared lock


cdef Machine current_machine() noexcept nogil:
    lock_shared()
    cdef Machine machine = settings
    unlock_shared()
    return machine

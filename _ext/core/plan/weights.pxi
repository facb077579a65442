# The cost model's weights, in nanoseconds unless they are shares. fitted.py has their values.

cdef struct Weights:
    double kernel_call
    double ragged_end  # of a run that is not whole vectors

    # MATRIX, for each block and for each term of its sums.
    double block
    double block_store
    double multiply_add
    double operand_load
    double term_latency
    double unaligned_load
    double scattered_row  # an element of A from a cache line of its own
    double new_page
    double aliased
    double long_sides  # as a share; its small tiles bring large matrices through the cache often

    # The other kernels.
    double run
    double run_vector
    double square
    double square_vector
    double element
    double term  # reading its offsets
    double vector_load
    double dot_result
    double scalar_load
    double lone_element  # on a page of its own
    double scalar_group  # adding a few terms to a row's sum

    double blas_setup  # holding its threads, and releasing the GIL
    double blas_call
    double blas_multiply_add
    double blas_packed_element
    double blas_packed_byte
    double blas_stored_byte
    double blas_small_dot
    double gemv_byte
    double gemv_column

    # Moving data from the shared cache (near), and what memory (far) adds to that.
    double shared_cache  # in units of the private cache
    double near_byte
    double far_byte
    double write  # as a share of the read
    double streamed_byte
    double streamed_ends
    double unfetched_run
    double tiled_memory  # a factor, for tiles that alternate with BLAS and are not fetched ahead

    # The share of the lesser of memory and arithmetic that still shows.
    double matrix_unhidden
    double blas_unhidden

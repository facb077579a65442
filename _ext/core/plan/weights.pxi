# The cost model's weights, in nanoseconds unless they are shares. fitted.py has their values.

cdef struct Weights:
    double kernel_call
    double outer_step

    # MATRIX, for each block and for each term of its sums.
    double block
    double block_store
    double block_load  # when C is read
    double block_unaligned_store
    double multiply_add
    double complex_term  # as a share
    double operand_load
    double term_latency
    double unaligned_load
    double scattered_row  # an element of A from a cache line of its own
    double new_page
    double long_sides  # as a share; its small tiles bring large matrices through the cache often
    double crowded  # as a share of the whole

    # The other kernels.
    double run
    double run_vector
    double run_tail  # a masked load of C waits for the masked store before it
    double streamed_run
    double square
    double square_vector
    double square_shuffle
    double square_edge
    double element
    double lone_element  # from a cache line of its own
    double converted_element
    double converted_run
    double converted_vector
    double lanes_block
    double lanes_store
    double lanes_load
    double lanes_term
    double dot_result
    double dot_term
    double dot_load
    double dot_chains  # adding up the chains of a long one
    double scalar_result
    double scalar_load
    double scalar_group  # adding a few terms to a row's sum
    double scalar_term  # reading its offsets, which the rows share

    double blas_setup  # holding its threads, and releasing the GIL
    double blas_call
    double blas_multiply_add
    double blas_packed_element
    double blas_packed_byte
    double blas_stored_byte
    double blas_stored_complex
    double blas_second_pass  # over a large C, as a share of the first
    double blas_small_dot  # for each element of C, when it then sums along both inputs
    double blas_small_transposed
    double blas_column
    double blas_far_column
    double gemv_byte
    double gemv_column
    double complex_gemv_byte

    # Moving data from the shared cache (near) or from memory (far).
    double shared_cache  # in units of the private cache
    double near_byte
    double far_byte
    double near_write  # as a share of the read
    double far_write
    double near_streamed_byte
    double far_streamed_byte
    double streamed_ends
    double fetched_run
    double fetched_line
    double near_unfetched_run
    double far_unfetched_run
    double overlapped_run  # of a sum, whose loads overlap even when they are not fetched
    double spilled_byte
    double blas_spilled_byte
    double tiled_memory  # a factor, for tiles that alternate with BLAS and are not fetched ahead

    # The share of the lesser of memory and arithmetic that still shows.
    double unhidden
    double matrix_unhidden
    double gemm_unhidden
    double gemv_unhidden

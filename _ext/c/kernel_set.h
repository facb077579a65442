/* All kernels for one REAL_BYTES and VECTOR_BYTES, as the KernelSet named KERNEL_SET.
 *
 * Each file in variants/ defines those three and includes this one. The kernels are inline
 * functions whose leading arguments are constants, so that each use compiles to its own loop.
 */
#if VECTOR_BYTES == 16 || defined(__x86_64__)

#ifdef __x86_64__
#include <immintrin.h>
#endif

#include "kernels.h"

#if VECTOR_BYTES == 64 && defined(__clang__)
#pragma clang attribute push(__attribute__((target("avx512f,fma"))), apply_to = function)
#elif VECTOR_BYTES == 32 && defined(__clang__)
#pragma clang attribute push(__attribute__((target("avx2,fma"))), apply_to = function)
#elif VECTOR_BYTES == 64
#pragma GCC target("avx512f,fma")
#elif VECTOR_BYTES == 32
#pragma GCC target("avx2,fma")
#endif

#define EACH(step, loop) \
    for (const Offsets *step = (loop).at, *step##_end = step + (loop).count; step < step##_end; step++)

#define KERNEL_PARAMETERS \
    const Loops *loops, const char *a, const char *b, char *c, const Update *update, Lookahead *ahead
#define KERNEL_ARGUMENTS loops, a, b, c, update, ahead

#include "vector.h"

/* The last two blocks share what is left evenly, since a thin block cannot hide latency. */
INLINE ptrdiff_t next_block(ptrdiff_t left, ptrdiff_t most)
{
    return left >= 2 * most ? most : left > most ? (left + 1) / 2 : left;
}

#include "scaling.h"
#include "sums.h"

#include "convert_kernel.h"
#include "copy_kernels.h"
#include "dot_kernel.h"
#include "lanes_kernel.h"
#include "matrix_kernel.h"
#include "scalar_kernel.h"

/* Defines name_real and name_complex. */
#define BOTH_DOMAINS(name, kernel, ...)                                          \
    static void name##_real(KERNEL_PARAMETERS) { kernel(1, __VA_ARGS__); }       \
    static void name##_complex(KERNEL_PARAMETERS) { kernel(2, __VA_ARGS__); }

BOTH_DOMAINS(copy_runs, copy_runs, false, KERNEL_ARGUMENTS)
BOTH_DOMAINS(stream_runs, copy_runs, true, KERNEL_ARGUMENTS)
BOTH_DOMAINS(transpose, transpose, KERNEL_ARGUMENTS)
BOTH_DOMAINS(gather, gather, KERNEL_ARGUMENTS)
BOTH_DOMAINS(convert, convert, KERNEL_ARGUMENTS)
BOTH_DOMAINS(lanes_sum, lanes, false, KERNEL_ARGUMENTS)
BOTH_DOMAINS(dot_sum, dot, false, KERNEL_ARGUMENTS)
BOTH_DOMAINS(scalar_sum, scalar, false, KERNEL_ARGUMENTS)
BOTH_DOMAINS(lanes, lanes, true, KERNEL_ARGUMENTS)
BOTH_DOMAINS(dot, dot, true, KERNEL_ARGUMENTS)
BOTH_DOMAINS(scalar, scalar, true, KERNEL_ARGUMENTS)

static void matrix_real(KERNEL_PARAMETERS) { matrix(1, 1, KERNEL_ARGUMENTS); }
static void matrix_mixed(KERNEL_PARAMETERS) { matrix(1, 2, KERNEL_ARGUMENTS); }
static void matrix_complex(KERNEL_PARAMETERS) { matrix(2, 2, KERNEL_ARGUMENTS); }

const KernelSet KERNEL_SET = {
    {
        [COPY_RUNS] = {copy_runs_real, copy_runs_complex},
        [STREAM_RUNS] = {stream_runs_real, stream_runs_complex},
        [TRANSPOSE] = {transpose_real, transpose_complex},
        [GATHER] = {gather_real, gather_complex},
        [CONVERT] = {convert_real, convert_complex},
        [LANES_SUM] = {lanes_sum_real, lanes_sum_complex},
        [DOT_SUM] = {dot_sum_real, dot_sum_complex},
        [SCALAR_SUM] = {scalar_sum_real, scalar_sum_complex},
        [LANES] = {lanes_real, lanes_complex},
        [DOT] = {dot_real, dot_complex},
        [SCALAR] = {scalar_real, scalar_complex},
        [MATRIX] = {matrix_real, matrix_complex},
    },
    matrix_mixed,
};

#if VECTOR_BYTES > 16 && defined(__clang__)
#pragma clang attribute pop
#endif

#endif

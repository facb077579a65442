/* All kernels for one REAL_BYTES and VECTOR_BYTES, as the KernelSet named KERNEL_SET.
 *
 * Each file in variants/ defines those three and includes this one. The kernels are inline
 * functions whose leading arguments are constants, so that each use compiles to its own loop.
 */
#if VECTOR_BYTES == 16 || defined(__x86_64__)

#ifdef __x86_64__
#include <immintrin.h>
#elif defined(__aarch64__)
#include <arm_neon.h>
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
    const Loops *loops, const char *a, const char *b, char *c, const Factors *factors, Lookahead *ahead
#define KERNEL_ARGUMENTS loops, a, b, c, factors, ahead

#include "vector.h"

/* The last two blocks share what is left evenly, since a thin block cannot hide latency. */
INLINE ptrdiff_t next_block(ptrdiff_t left, ptrdiff_t most)
{
    return left >= 2 * most ? most : left > most ? (left + 1) / 2 : left;
}

/* Up to `most` steps of a loop, from the `first`. */
INLINE Loop some_steps(Loop loop, ptrdiff_t first, ptrdiff_t most)
{
    return (Loop){loop.count - first < most ? loop.count - first : most, loop.at + first};
}

#include "scaling.h"
#include "tiles/sums.h"
#include "tiles/short_terms.h"

#include "gate_kernel.h"
#include "tiles/convert_kernel.h"
#include "tiles/copy_kernels.h"
#include "tiles/dot_kernel.h"
#include "tiles/dot_matrix_kernel.h"
#include "tiles/lanes_kernel.h"
#include "tiles/matrix_kernel.h"
#include "tiles/scalar_kernel.h"

#define UNWRAPPED(...) __VA_ARGS__
#define DEFINE_KERNELS(kind, function, arguments, ...)                               \
    static void kind##_real(KERNEL_PARAMETERS) { function(1, UNWRAPPED arguments); } \
    static void kind##_complex(KERNEL_PARAMETERS) { function(2, UNWRAPPED arguments); }
#define LIST_KERNELS(kind, ...) [kind] = {kind##_real, kind##_complex},

EACH_KERNEL(DEFINE_KERNELS)
static void mixed_matrix(KERNEL_PARAMETERS) { matrix(1, 2, KERNEL_ARGUMENTS); }

const KernelSet KERNEL_SET = {{EACH_KERNEL(LIST_KERNELS)}, mixed_matrix, apply_gate};

#if VECTOR_BYTES > 16 && defined(__clang__)
#pragma clang attribute pop
#endif

#endif

/* Every way to compute a tile, with what the planner must know of it. The order means nothing.
 *
 * A row gives the kind, the inline function and its leading arguments, and then the traits.
 * kernel_set.h compiles each row for real and for complex elements.
 */
#ifndef TENSOROPS_CATALOGUE_H
#define TENSOROPS_CATALOGUE_H

#include <math.h>
#include <stdbool.h>

/* Sets of arrays. */
enum { A_BIT = 1, B_BIT = 2, C_BIT = 4, AB_BITS = 3, AC_BITS = 5, BC_BITS = 6, ABC_BITS = 7 };

typedef struct {
    const char *method; /* its name in a strategy; NULL if it only serves another method */
    bool multiplies;    /* it reads b */
    bool sums;          /* over the loop `sums` */
    int run;            /* the arrays in which its vectors must be contiguous */
    bool rereads;       /* it had rather read a small input again than a large one out of order */
    int most_terms;     /* in one tile's sum; 0 for the usual limit */
    int long_run;       /* bytes, from which the hardware prefetches better than we do; 0 for never */
    int streams;        /* terms of that length to read side by side; 0 for any number */
    double overlapped;  /* its misses overlap by themselves, for data up to this many caches */
} Traits;

#define EACH_KERNEL(f)                                                                             \
    /* c from a: a run in both; the same past the cache, with beta = 0; and from another type */   \
    f(COPY_RUNS, copy_runs, (false, KERNEL_ARGUMENTS), .run = AC_BITS)                             \
    f(STREAM_RUNS, copy_runs, (true, KERNEL_ARGUMENTS), .run = AC_BITS)                            \
    f(CONVERT, convert, (KERNEL_ARGUMENTS), .run = AC_BITS)                                        \
    /* `rows` lie side by side in c, and `columns` in a; or single elements */                     \
    f(TRANSPOSE, transpose, (KERNEL_ARGUMENTS), .run = 0)                                          \
    f(GATHER, gather, (KERNEL_ARGUMENTS), .run = 0)                                                \
    /* c from a, summed */                                                                         \
    f(LANES_SUM, lanes, (A_ALONE, KERNEL_ARGUMENTS), "lanes_sum", .sums = true, .run = AC_BITS,    \
      .long_run = 8192, .streams = 4, .overlapped = 16)                                            \
    f(DOT_SUM, dot, (false, KERNEL_ARGUMENTS), "dot_sum", .sums = true, .run = A_BIT,              \
      .most_terms = 32768, .long_run = 8192)                                                       \
    f(SCALAR_SUM, scalar, (false, KERNEL_ARGUMENTS), "scalar_sum", .sums = true,                   \
      .overlapped = INFINITY)                                                                      \
    /* c from a·b. In MATRIX, `rows` move in a and c, and `columns` are vectors of b and c. */     \
    f(MATRIX, matrix_of_one_type, (KERNEL_ARGUMENTS), "matrix", .multiplies = true, .sums = true,  \
      .run = BC_BITS)                                                                              \
    f(LANES, lanes, (A_TIMES_B, KERNEL_ARGUMENTS), "lanes", .multiplies = true, .sums = true,      \
      .run = ABC_BITS, .rereads = true, .long_run = 2048, .streams = 2)                            \
    /* It serves "matrix" where that has one row or one term, and so nothing to keep in a block. */\
    f(BROADCAST, lanes, (ELEMENT_TIMES_B, KERNEL_ARGUMENTS), .multiplies = true, .sums = true,     \
      .run = BC_BITS, .long_run = 2048)                                                            \
    f(DOT, dot, (true, KERNEL_ARGUMENTS), "dot", .multiplies = true, .sums = true, .run = AB_BITS, \
      .most_terms = 32768, .long_run = 8192)                                                       \
    /* Blocks of dots, whose `rows` move in a and c, and whose `columns` move in b and c. */       \
    f(DOT_MATRIX, dot_matrix, (KERNEL_ARGUMENTS), "dot_matrix", .multiplies = true, .sums = true,  \
      .run = AB_BITS, .most_terms = 4096, .long_run = 8192)                                        \
    f(SCALAR, scalar, (true, KERNEL_ARGUMENTS), "scalar", .multiplies = true, .sums = true)

#define KIND_OF(kind, ...) kind,
#define TRAITS_OF(kind, function, arguments, ...) [kind] = {__VA_ARGS__},

typedef enum {
    EACH_KERNEL(KIND_OF)
    KERNEL_KINDS,
    BLAS = KERNEL_KINDS, /* SciPy's GEMM or GEMV */
    COPY,                /* whichever copy kernel suits the tile */
    METHODS
} KernelKind;

__attribute__((unused)) static const Traits TRAITS[METHODS] = {
    EACH_KERNEL(TRAITS_OF)
    [BLAS] = {"blas", .multiplies = true, .sums = true, .most_terms = 2048},
    [COPY] = {"copy"},
};

#endif

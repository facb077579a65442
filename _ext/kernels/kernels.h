/* The interface of the tile kernels. They know nothing of axes: they follow tables of offsets. */
#ifndef TENSOROPS_KERNELS_H
#define TENSOROPS_KERNELS_H

#include <stdbool.h>
#include <stddef.h>

#include "catalogue.h"
#include "lookahead.h"

/* Where one step of a loop lies in each array, in bytes. */
typedef struct {
    union {
        ptrdiff_t a;
        ptrdiff_t lanes; /* the columns of MATRIX do not move in A, and give their width here */
    };
    ptrdiff_t b, c;
} Offsets;

typedef struct {
    ptrdiff_t count;
    const Offsets *at;
} Loop;

/* Every kernel runs `outer` around `rows`. catalogue.h says what happens inside. */
typedef struct {
    Loop outer, rows, columns, sums;
    ptrdiff_t run; /* how many elements lie side by side in each array that has them */
    int source;    /* for CONVERT, the type of A: bit 0 is set for double, bit 1 for complex */
    bool even_rows; /* `rows` has several steps, all of one size */
    bool along_a;  /* TRANSPOSE follows the runs of a, and jumps about in c, not the reverse */
    bool triangle; /* c is a square, and a matrix kernel may leave out what is above its diagonal */
    bool by_term;  /* LANES reads one term after another, not a piece of each in turn */
    bool in_order; /* every sum adds its terms in the same order, however short its run is */
} Loops;

/* c = beta·c + alpha·(the kernel's result). c is not read when beta is 0. */
typedef struct {
    double alpha[2], beta[2];
    bool conj_a, conj_b;
} Factors;

typedef void (*Kernel)(const Loops *, const char *a, const char *b, char *c, const Factors *,
                       Lookahead *);

enum { GATE_VECTORS = 4, GATE_TERMS = 8, GATE_FIBRES = 512, WIDEST_VECTOR = 64 };

/* A matrix that mixes a few vectors, and their lanes. Lanes i and i ^ d meet for each d whose bits
 * are among those of `distances`. `weights` has a vector for each result, d and operand, in turn. */
typedef struct {
    int vectors, distances;
    ptrdiff_t at[GATE_VECTORS];    /* each vector's offset in a fibre */
    ptrdiff_t fibres[GATE_FIBRES]; /* the offsets of those */
    char weights[GATE_VECTORS * GATE_TERMS * WIDEST_VECTOR];
} Gate;

/* The kernels of one precision and instruction set. */
typedef struct {
    Kernel by_kind[KERNEL_KINDS][2]; /* real, complex */
    Kernel mixed_matrix;             /* MATRIX with a real a and complex b and c */
    void (*gate)(const Gate *, char *c, ptrdiff_t fibres);
} KernelSet;

/* `count` steps through arrays of integers. b may be NULL, and a step of 0 in c sums. */
typedef struct {
    ptrdiff_t count;
    const char *a, *b;
    char *c;
    ptrdiff_t a_step, b_step, c_step;
} IntegerRun;

/* The kernels for integers of one size. A source is a size: negative if signed, 0 for booleans. */
typedef struct {
    void (*update)(const IntegerRun *, uint64_t alpha, uint64_t beta);
    void (*convert)(int source, ptrdiff_t count, const char *from, ptrdiff_t step, void *buffer);
} IntegerKernels;

typedef struct {
    const char *name;
    int vector_bytes;
    bool streams;             /* the streaming kernels bypass the cache */
    const KernelSet *sets[2]; /* float, double */
    const IntegerKernels *integers; /* by their size in bytes */
} Variant;

/* MATRIX keeps this many real rows of `width` vectors in registers. */
#define BLOCK_ROWS(vector_bytes, width) ((vector_bytes) == 64 ? 8 : (width) == 3 ? 4 : 6)
/* LANES keeps this many vectors of sums in registers. */
#define LANES_VECTORS(vector_bytes) ((vector_bytes) == 64 ? 12 : 6)
/* It goes term by term through runs of up to this many bytes. */
#define LONGEST_BY_TERM 4096
/* DOT_MATRIX keeps the sums of this many real rows and this many columns in registers. */
enum { DOT_ROWS = 4, DOT_COLUMNS = 3 };
/* Up to this many vectors, DOT sums in one chain: the next results hide its latency. */
#define SHORT_DOT 12
/* SCALAR takes as many terms at a time as there are registers for their pointers. */
#define SCALAR_TERMS(product) ((product) ? 4 : 8)

/* The variants that this processor runs, plainest first; NULL past the last. */
const Variant *tensorops_variant(int index);

#endif

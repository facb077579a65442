/* Runs every kernel of every variant on random tables, and compares it with plain loops.
 *
 * Values are small integers, so results are exact. Each array ends at a page that may not be
 * touched, which catches the masked loads and stores that sanitizers do not see.
 */
#include <complex.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "kernels.h"

enum { TRIALS = 200, MOST_STEPS = 40, MOST_ROWS = 1100, ROOM = 1 << 23, FENCE = 1 << 16 };
enum { DOUBLE = 1, COMPLEX = 2 }; /* the bits of a type */
enum { A, B, C };
enum { IN_A = 1, IN_B = 2, IN_C = 4 };

typedef struct {
    KernelKind kind;
    int type[3];
    ptrdiff_t length[3]; /* in elements */
    int run_in;          /* the arrays that have the run */
    Offsets tables[4][MOST_ROWS];
    Loops loops;
    Factors factors;
} Case;

static char *fences[3];

static int draw(int low, int high) { return low + rand() % (high - low + 1); }
static ptrdiff_t item_bytes(int type) { return (type & DOUBLE ? 8 : 4) * (type & COMPLEX ? 2 : 1); }
static bool has_b(KernelKind kind) { return TRAITS[kind].multiplies; }

static double complex get(const char *p, int type)
{
    int last = type & COMPLEX ? 1 : 0;
    double re = type & DOUBLE ? ((const double *)p)[0] : ((const float *)p)[0];
    double im = type & DOUBLE ? ((const double *)p)[last] : ((const float *)p)[last];
    return re + last * im * I;
}

static void put(char *p, int type, double complex value)
{
    for (int i = 0; i < (type & COMPLEX ? 2 : 1); i++) {
        double part = i ? cimag(value) : creal(value);
        if (type & DOUBLE)
            ((double *)p)[i] = part;
        else
            ((float *)p)[i] = (float)part;
    }
}

/* A loop that moves the given arrays past all that they hold so far, at times leaving a gap. */
static Loop add_loop(Case *t, int table, int count, int moving)
{
    ptrdiff_t step[3];
    for (int which = A; which <= C; which++) {
        ptrdiff_t elements = moving >> which & 1 ? t->length[which] + draw(0, 1) : 0;
        step[which] = elements * item_bytes(t->type[which]);
        t->length[which] += (count - 1) * elements;
    }
    for (int i = 0; i < count; i++)
        t->tables[table][i] = (Offsets){.a = i * step[A], .b = i * step[B], .c = i * step[C]};
    return (Loop){count, t->tables[table]};
}

static void add_run(Case *t, int arrays, int length)
{
    t->run_in = arrays;
    t->loops.run = length;
    for (int which = A; which <= C; which++)
        if (arrays >> which & 1)
            t->length[which] = length;
}

static void lay_out_transpose(Case *t)
{
    int height = draw(1, MOST_STEPS), width = draw(1, MOST_STEPS);
    t->length[A] = width;
    t->length[C] = height;
    t->loops.rows = add_loop(t, 1, height, IN_A);
    t->loops.columns = add_loop(t, 2, width, IN_C);
    for (int i = 0; i < MOST_STEPS; i++)
        t->tables[1][i].c = t->tables[2][i].a = i * item_bytes(t->type[C]);
}

static void lay_out_matrix(Case *t, int vector_bytes)
{
    const ptrdiff_t size = item_bytes(t->type[C]), most = vector_bytes / size;
    const bool ragged = draw(0, 1);
    ptrdiff_t end = 0;
    t->loops.columns = (Loop){draw(1, 14), t->tables[2]};
    for (int j = 0; j < t->loops.columns.count; j++) {
        ptrdiff_t start = end + ragged * draw(0, 1), count = ragged ? draw(1, (int)most) : most;
        t->tables[2][j] = (Offsets){
            .lanes = count * (t->type[C] & COMPLEX ? 2 : 1), .b = start * size, .c = start * size};
        end = start + count;
    }
    t->length[B] = t->length[C] = end;
    t->loops.rows = add_loop(t, 1, draw(1, draw(0, 3) ? 20 : 70), IN_A | IN_C);
}

static void lay_out_dots(Case *t)
{
    t->loops.columns = add_loop(t, 2, draw(1, 8), IN_B | IN_C);
    t->loops.rows = add_loop(t, 1, draw(1, 10), IN_A | IN_C);
}

static int most_terms(const Case *t)
{
    if (t->kind == MATRIX && !draw(0, 9))
        return t->loops.rows.count < 12 ? 450 : 60; /* enough for several passes */
    return !TRAITS[t->kind].sums ? 1 : t->kind != MATRIX && t->loops.run <= 32 ? 20 : 4;
}

static void lay_out(Case *t, int vector_bytes)
{
    static const int runs[KERNEL_KINDS] = {
        [COPY_RUNS] = IN_A | IN_C, [STREAM_RUNS] = IN_A | IN_C,  [CONVERT] = IN_A | IN_C,
        [LANES_SUM] = IN_A | IN_C, [LANES] = IN_A | IN_B | IN_C, [DOT_SUM] = IN_A,
        [DOT] = IN_A | IN_B,       [BROADCAST] = IN_B | IN_C,   [DOT_MATRIX] = IN_A | IN_B,
    };
    const bool is_scalar = t->kind == SCALAR || t->kind == SCALAR_SUM;
    const int most_rows = !is_scalar ? 9 : draw(0, 15) ? 20 : MOST_ROWS;
    t->length[A] = t->length[B] = t->length[C] = 1;
    add_run(t, runs[t->kind], runs[t->kind] ? draw(1, (int[]){8, 80, 80, 600}[draw(0, 3)]) : 1);
    t->loops.columns = add_loop(t, 2, 1, 0);
    if (t->kind == TRANSPOSE)
        lay_out_transpose(t);
    else if (t->kind == MATRIX)
        lay_out_matrix(t, vector_bytes);
    else if (t->kind == DOT_MATRIX)
        lay_out_dots(t);
    else
        t->loops.rows = add_loop(t, 1, draw(1, most_rows), IN_A | IN_B | IN_C);
    t->loops.even_rows = t->loops.rows.count > 1 && draw(0, 1);
    t->loops.by_term = t->loops.run * item_bytes(t->type[C]) <= LONGEST_BY_TERM && draw(0, 1);
    t->loops.sums = add_loop(t, 3, draw(1, most_terms(t)), IN_A | IN_B);
    t->loops.outer = add_loop(t, 0, draw(1, 2), IN_A | IN_B | IN_C);
    t->loops.source = t->type[A];
}

static void draw_factors(Case *t)
{
    const int imaginary = t->type[C] & COMPLEX || t->kind == CONVERT ? draw(0, 1) : 0;
    const int reads = t->kind == STREAM_RUNS ? 0 : draw(0, 1);
    t->factors = (Factors){
        .alpha = {draw(-2, 2), imaginary * draw(-1, 1)},
        .beta = {reads * draw(-1, 2), t->type[C] & COMPLEX ? reads * draw(-1, 1) : 0},
        .conj_a = t->type[A] & COMPLEX && draw(0, 1),
        .conj_b = t->type[B] & COMPLEX && has_b(t->kind) && draw(0, 1),
    };
}

/* The sum for one element of c, whose first terms are at a and b. */
static double complex plain_sum(const Case *t, const char *a, const char *b)
{
    const ptrdiff_t run = t->run_in & IN_C ? 1 : t->loops.run;
    double complex sum = 0;
    for (ptrdiff_t i = 0; i < t->loops.sums.count; i++)
        for (ptrdiff_t j = 0; j < run; j++) {
            const Offsets *term = &t->loops.sums.at[i];
            double complex x = get(a + term->a + j * item_bytes(t->type[A]), t->type[A]), y = 1;
            if (has_b(t->kind))
                y = get(b + term->b + j * item_bytes(t->type[B]), t->type[B]);
            sum += (t->factors.conj_a ? conj(x) : x) * (t->factors.conj_b ? conj(y) : y);
        }
    return sum;
}

static void plain_run(const Case *t, const char *a, const char *b, char *c, ptrdiff_t count)
{
    const double complex alpha = t->factors.alpha[0] + t->factors.alpha[1] * I;
    const double complex beta = t->factors.beta[0] + t->factors.beta[1] * I;
    for (ptrdiff_t i = 0; i < count; i++) {
        put(c, t->type[C], alpha * plain_sum(t, a, b) + (beta ? beta * get(c, t->type[C]) : 0));
        a += t->kind == MATRIX || t->kind == BROADCAST ? 0 : item_bytes(t->type[A]);
        b += item_bytes(t->type[B]);
        c += item_bytes(t->type[C]);
    }
}

static void plain_kernel(const Case *t, const char *a, const char *b, char *c)
{
    const Loops *loops = &t->loops;
    for (const Offsets *o = loops->outer.at; o < loops->outer.at + loops->outer.count; o++)
        for (const Offsets *r = loops->rows.at; r < loops->rows.at + loops->rows.count; r++)
            for (ptrdiff_t j = 0; j < loops->columns.count; j++) {
                Offsets column = loops->columns.at[j];
                ptrdiff_t count = t->run_in & IN_C ? loops->run : 1;
                if (t->kind == MATRIX) {
                    count = column.lanes / (t->type[C] & COMPLEX ? 2 : 1);
                    column.a = 0;
                }
                plain_run(t, a + o->a + r->a + column.a, b + o->b + r->b + column.b,
                          c + o->c + r->c + column.c, count);
            }
}

static char *fill(const Case *t, int which)
{
    const ptrdiff_t size = item_bytes(t->type[which]);
    const bool unread = which == C && !t->factors.beta[0] && !t->factors.beta[1];
    char *array = fences[which] - t->length[which] * size;
    for (char *p = array; p < fences[which]; p += size)
        put(p, t->type[which], unread ? NAN : draw(-3, 3) + draw(-3, 3) * I);
    return array;
}

static bool agrees(Kernel kernel, Case *t, int vector_bytes)
{
    static _Alignas(double) char expected[ROOM];
    Lookahead idle = {0};
    lay_out(t, vector_bytes);
    draw_factors(t);
    char *a = fill(t, A), *b = fill(t, B), *c = fill(t, C);
    const ptrdiff_t bytes = fences[C] - c;
    memcpy(expected, c, (size_t)bytes);
    plain_kernel(t, a, b, expected);
    kernel(&t->loops, a, b, c, &t->factors, &idle);
    for (ptrdiff_t at = 0; at < bytes; at += item_bytes(t->type[C])) {
        double complex got = get(c + at, t->type[C]), wanted = get(expected + at, t->type[C]);
        if (got != wanted && !(isnan(creal(got)) && isnan(creal(wanted))))
            return false;
    }
    return true;
}

static int count_faults(const Variant *variant, KernelKind kind, int type)
{
    const KernelSet *set = variant->sets[type & DOUBLE];
    int faults = 0;
    for (int trial = 0; trial < TRIALS; trial++) {
        Case t = {.kind = kind, .type = {type, type, type}};
        Kernel kernel = set->by_kind[kind][type / COMPLEX];
        if (kind == CONVERT)
            t.type[A] ^= draw(1, 3);
        if (kind == MATRIX && type & COMPLEX && trial % 2) {
            t.type[A] ^= COMPLEX;
            kernel = set->mixed_matrix;
        }
        faults += !agrees(kernel, &t, variant->vector_bytes);
    }
    if (faults)
        printf("%s: kind %d is wrong for type %d in %d cases\n", variant->name, kind, type, faults);
    return faults;
}

int main(void)
{
    int faults = 0;
    for (int which = A; which <= C; which++) {
        char *memory =
            mmap(NULL, ROOM + FENCE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        if (memory == MAP_FAILED || mprotect(memory + ROOM, FENCE, PROT_NONE))
            return perror("check_kernels"), EXIT_FAILURE;
        fences[which] = memory + ROOM;
    }
    for (int index = 0; tensorops_variant(index); index++) {
        const Variant *variant = tensorops_variant(index);
        for (KernelKind kind = 0; kind < KERNEL_KINDS; kind++)
            for (int type = 0; type <= (DOUBLE | COMPLEX); type++)
                faults += count_faults(variant, kind, type);
        printf("%s: ran %d cases\n", variant->name, KERNEL_KINDS * 4 * TRIALS);
    }
    return faults ? EXIT_FAILURE : EXIT_SUCCESS;
}

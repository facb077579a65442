/* Kernels that sum a, or a·b, with nothing to reuse: traces, dots and elementwise products. */

/* Independent sums, to hide the latency of an addition. */
#define CHAINS 4

/* Short dots mostly lie end to end, and their sums leave the hardware no time to run ahead. */
#define SHORT_RUN_LEAD 1024

/* A running sum. Only a complex product uses the second half; see join(). */
typedef struct {
    vec by_real, by_imaginary;
} Sum;

INLINE Sum zero_sum(void) { return (Sum){splat(0), splat(0)}; }

INLINE Scaling sum_scaling(int parts, bool product, const Update *update)
{
    return product ? product_scaling(update, parts) : make_scaling(update, parts, update->conj_a);
}

INLINE void add_term(int parts, bool product, Sum *sum, const char *a, const char *b, Part part)
{
    vec x = load_part(a, part);
    if (!product) {
        sum->by_real += x;
        return;
    }
    vec y = load_part(b, part);
    sum->by_real += (parts == 2 ? real_parts(x) : x) * y;
    if (parts == 2)
        sum->by_imaginary += imaginary_parts(x) * y;
}

INLINE vec total(int parts, bool product, Sum sum, const Scaling *s)
{
    return product && parts == 2 ? join(sum.by_real, sum.by_imaginary, s) : sum.by_real;
}

/* `count` vectors of c, the last of which has `last` lanes. */
INLINE void lanes_block(int parts, bool product, int count, Part last, Loop sums, const char *a,
                        const char *b, char *c, const Scaling *s)
{
    Sum sum[CHAINS];
    UNROLLED for (int v = 0; v < count; v++)
        sum[v] = zero_sum();
    EACH(term, sums) UNROLLED for (int v = 0; v < count; v++)
        add_term(parts, product, &sum[v], a + term->a + v * VECTOR_BYTES,
                 b + term->b + v * VECTOR_BYTES, v == count - 1 ? last : first_lanes(WIDTH));
    UNROLLED for (int v = 0; v < count; v++)
        finish_part(c + v * VECTOR_BYTES, total(parts, product, sum[v], s),
                    v == count - 1 ? last : first_lanes(WIDTH), s);
}

INLINE void lanes(int parts, bool product, KERNEL_PARAMETERS)
{
    const Scaling s = sum_scaling(parts, product, update);
    const ptrdiff_t reals = loops->run * parts, block = CHAINS * WIDTH;
    const Loop sums = loops->sums;
    Pacer pacer = make_pacer(
        ahead, loops->outer.count * loops->rows.count * ((reals + block - 1) / block));
    EACH(outer, loops->outer) EACH(row, loops->rows)
        for (ptrdiff_t done = 0; done < reals; done += block) {
            const char *x = a + outer->a + row->a + done * REAL_BYTES;
            const char *y = product ? b + outer->b + row->b + done * REAL_BYTES : x;
            char *z = c + outer->c + row->c + done * REAL_BYTES;
            const ptrdiff_t left = reals - done;
            pace(&pacer);
            if (left >= block)
                lanes_block(parts, product, 4, first_lanes(WIDTH), sums, x, y, z, &s);
            else if (left > 3 * WIDTH)
                lanes_block(parts, product, 4, first_lanes(left - 3 * WIDTH), sums, x, y, z, &s);
            else if (left > 2 * WIDTH)
                lanes_block(parts, product, 3, first_lanes(left - 2 * WIDTH), sums, x, y, z, &s);
            else if (left > WIDTH)
                lanes_block(parts, product, 2, first_lanes(left - WIDTH), sums, x, y, z, &s);
            else
                lanes_block(parts, product, 1, first_lanes(left), sums, x, y, z, &s);
        }
}

INLINE void dot(int parts, bool product, KERNEL_PARAMETERS)
{
    const Scaling s = sum_scaling(parts, product, update);
    const ptrdiff_t bytes = loops->run * parts * REAL_BYTES, block = CHAINS * VECTOR_BYTES;
    const Part last = first_lanes(loops->run * parts % WIDTH);
    Pacer pacer = make_pacer(ahead, loops->outer.count * loops->rows.count * loops->sums.count *
                                        (bytes / block + 1));
    EACH(outer, loops->outer) EACH(row, loops->rows) {
        Sum sum[CHAINS] = {zero_sum(), zero_sum(), zero_sum(), zero_sum()};
        EACH(term, loops->sums) {
            const char *x = a + outer->a + row->a + term->a;
            const char *y = product ? b + outer->b + row->b + term->b : x;
            ptrdiff_t at = 0;
            for (pace(&pacer); at + block <= bytes; pace(&pacer))
                UNROLLED for (int v = 0; v < CHAINS; v++, at += VECTOR_BYTES)
                    add_term(parts, product, &sum[v], x + at, y + at, first_lanes(WIDTH));
            UNROLLED for (int v = 0; v < CHAINS - 1; v++)
                if (at + VECTOR_BYTES <= bytes) {
                    __builtin_prefetch(x + at + SHORT_RUN_LEAD);
                    __builtin_prefetch(y + at + SHORT_RUN_LEAD);
                    add_term(parts, product, &sum[v], x + at, y + at, first_lanes(WIDTH));
                    at += VECTOR_BYTES;
                }
            if (at < bytes)
                add_term(parts, product, &sum[CHAINS - 1], x + at, y + at, last);
        }
        Sum all = {
            (sum[0].by_real + sum[1].by_real) + (sum[2].by_real + sum[3].by_real),
            (sum[0].by_imaginary + sum[1].by_imaginary) +
                (sum[2].by_imaginary + sum[3].by_imaginary),
        };
        vec value = sum_across(total(parts, product, all, &s), parts);
        finish_one(c + outer->c + row->c, value[0], value[1], parts, &s);
    }
}

typedef real ScalarSum[2][2]; /* [part of a][part of b] */

INLINE void add_scalar(int parts, bool product, ScalarSum sum, const char *a, const char *b,
                       const Offsets *row, const Offsets *term)
{
    const real *x = (const real *)(a + row->a + term->a);
    const real *y = product ? (const real *)(b + row->b + term->b) : x;
    UNROLLED for (int q = 0; q < parts; q++) {
        sum[0][q] += product ? x[0] * y[q] : y[q];
        if (product && parts == 2)
            sum[1][q] += x[1] * y[q];
    }
}

/* `count` elements of c at once. If they are fewer than the chains, each takes several. */
INLINE void scalar_block(int parts, bool product, int count, const Offsets *rows, Loop sums,
                         const char *a, const char *b, char *c, const Scaling *s)
{
    const int stride = CHAINS / count;
    ScalarSum sum[CHAINS] = {{{0}}};
    ptrdiff_t k = 0;
    for (; k + stride <= sums.count; k += stride)
        UNROLLED for (int i = 0; i < CHAINS; i++)
            add_scalar(parts, product, sum[i], a, b, &rows[i % count], &sums.at[k + i / count]);
    for (; k < sums.count; k++)
        UNROLLED for (int i = 0; i < count; i++)
            add_scalar(parts, product, sum[i], a, b, &rows[i], &sums.at[k]);
    UNROLLED for (int i = CHAINS - 1; i >= 0; i--) {
        real re = sum[i][0][0], im = sum[i][0][1];
        if (product && parts == 2) {
            re += s->i[0] * sum[i][1][1];
            im += s->i[1] * sum[i][1][0];
        }
        if (i < count) {
            finish_one(c + rows[i].c, re, im, parts, s);
        } else {
            sum[i % count][0][0] += re;
            sum[i % count][0][1] += im;
        }
    }
}

INLINE void scalar(int parts, bool product, KERNEL_PARAMETERS)
{
    const Scaling s = sum_scaling(parts, product, update);
    const Loop rows = loops->rows, sums = loops->sums;
    Pacer pacer = make_pacer(ahead, loops->outer.count * (rows.count / CHAINS + 1));
    EACH(outer, loops->outer) {
        const char *x = a + outer->a, *y = product ? b + outer->b : x;
        char *z = c + outer->c;
        ptrdiff_t i = 0;
        for (pace(&pacer); i + CHAINS <= rows.count; i += CHAINS, pace(&pacer))
            scalar_block(parts, product, CHAINS, rows.at + i, sums, x, y, z, &s);
        if (rows.count & 2)
            scalar_block(parts, product, 2, rows.at + i, sums, x, y, z, &s);
        if (rows.count & 1)
            scalar_block(parts, product, 1, rows.at + rows.count - 1, sums, x, y, z, &s);
    }
}

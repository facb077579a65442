/* Sums of single elements, for arrays that have no contiguous axis to share.
 *
 * Each element may miss the cache. So a few terms at a time are swept along the rows: every load
 * then moves in even steps, which the hardware's prefetcher follows, and takes few instructions.
 */

#define SWEPT_ROWS 512

INLINE pair real_terms(bool product, int count, const char *const *a, const char *const *b,
                       const Offsets *row)
{
    real sum = 0;
    UNROLLED for (int k = 0; k < count; k++) {
        const real x = *(const real *)(a[k] + row->a);
        sum += product ? x * *(const real *)(b[k] + row->b) : x;
    }
    return (pair){sum, 0};
}

INLINE pair complex_terms(bool product, int count, const char *const *a, const char *const *b,
                          const Offsets *row, const Scaling *s)
{
    pair by_real = {0, 0}, by_imaginary = {0, 0};
    UNROLLED for (int k = 0; k < count; k++) {
        const pair x = load_element(a[k] + row->a, 2);
        if (product) {
            by_real += x[0] * load_element(b[k] + row->b, 2);
            by_imaginary += x[1] * load_element(b[k] + row->b, 2);
        } else {
            by_real += x;
        }
    }
    return product ? by_real + first_pair(s->i) * swap_pair(by_imaginary) : by_real;
}

/* Add `count` terms to each row's sum. The `first` terms start it. */
INLINE void sweep_rows(int parts, bool product, bool even, int count, bool first, pair *sums,
                       Loop rows, const Offsets *terms, const char *a, const char *b,
                       const Scaling *s)
{
    const char *x[SCALAR_TERMS(false)], *y[SCALAR_TERMS(false)];
    UNROLLED for (int k = 0; k < count; k++) {
        x[k] = opaque(a + terms[k].a);
        y[k] = product ? opaque(b + terms[k].b) : x[k];
    }
    const Offsets start = rows.at[0], step = even ? even_step(rows) : start;
    for (ptrdiff_t i = 0; i < rows.count; i++) {
        const Offsets row = even ? advanced(start, step, i) : rows.at[i];
        const pair value = parts == 1 ? real_terms(product, count, x, y, &row)
                                      : complex_terms(product, count, x, y, &row, s);
        sums[i] = first ? value : sums[i] + value;
    }
}

#define SWEEP_ROWS(count)                                                                       \
    case count:                                                                                 \
        if (count <= most)                                                                      \
            sweep_rows(parts, product, even, count, k == 0, sums, rows, terms.at + k, a, b, s); \
        break;

INLINE void scalar_rows(int parts, bool product, bool even, Loop rows, Loop terms, const char *a,
                        const char *b, char *c, const Scaling *s, Pacer *pacer)
{
    const int most = SCALAR_TERMS(product);
    pair sums[SWEPT_ROWS];
    for (ptrdiff_t k = 0, count; k < terms.count; k += count) {
        count = next_block(terms.count - k, most);
        pace(pacer);
        switch (count) {
            SWEEP_ROWS(1) SWEEP_ROWS(2) SWEEP_ROWS(3) SWEEP_ROWS(4)
            SWEEP_ROWS(5) SWEEP_ROWS(6) SWEEP_ROWS(7) SWEEP_ROWS(8)
        }
    }
    ptrdiff_t i = 0;
    for (; i + MOST_ELEMENTS <= rows.count; i += MOST_ELEMENTS)
        finish_elements(parts, MOST_ELEMENTS, sums + i, c, rows.at + i, s);
    for (; i < rows.count; i++)
        finish_elements(parts, 1, sums + i, c, rows.at + i, s);
}

INLINE void scalar(int parts, bool product, KERNEL_PARAMETERS)
{
    const Scaling s = sum_scaling(parts, product, factors);
    const Loop rows = loops->rows, terms = loops->sums;
    Pacer pacer = make_pacer(ahead, loops->outer.count * ((rows.count - 1) / SWEPT_ROWS + 1) *
                                        ((terms.count - 1) / SCALAR_TERMS(product) + 1));
    EACH(outer, loops->outer) for (ptrdiff_t i = 0, count; i < rows.count; i += count) {
        const char *x = a + outer->a, *y = product ? b + outer->b : x;
        count = next_block(rows.count - i, SWEPT_ROWS);
        const Loop swept = {count, rows.at + i};
        if (loops->even_rows)
            scalar_rows(parts, product, true, swept, terms, x, y, c + outer->c, &s, &pacer);
        else
            scalar_rows(parts, product, false, swept, terms, x, y, c + outer->c, &s, &pacer);
    }
}

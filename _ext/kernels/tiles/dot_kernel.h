/* Sums whose vectors lie along a summed axis. Each result ends in a sum across the lanes. */

/* A run of whole `vectors` and a `rest` of reals. */
INLINE void add_run(int parts, bool product, int chains, Sum *sum, const char *a, const char *b,
                    ptrdiff_t vectors, int rest, Pacer *pacer)
{
    ptrdiff_t at = 0;
    pace(pacer);
    for (; chains > 1 && vectors >= chains; vectors -= chains, pace(pacer))
        UNROLLED for (int v = 0; v < chains; v++, at += VECTOR_BYTES)
            add_term(parts, product, &sum[v], a + at, b + at, first_lanes(WIDTH));
    UNROLLED for (int v = 0; v < chains - 1; v++)
        if (v < vectors) {
            add_term(parts, product, &sum[v], a + at, b + at, first_lanes(WIDTH));
            at += VECTOR_BYTES;
        }
    for (; chains == 1 && vectors; vectors--, at += VECTOR_BYTES)
        add_term(parts, product, &sum[0], a + at, b + at, first_lanes(WIDTH));
    if (!rest)
        return;
    if (at) { /* a whole vector that overlaps the one before: masked loads are not fetched ahead */
        at -= (WIDTH - rest) * REAL_BYTES;
        const vec x = last_lanes(load(a + at), rest);
        const vec y = product ? last_lanes(load(b + at), rest) : x;
        add_vectors(parts, product, &sum[chains - 1], x, y);
    } else {
        add_term(parts, product, &sum[chains - 1], a, b, first_lanes(rest));
    }
}

INLINE pair one_dot(int parts, bool product, int chains, Loop sums, const char *a, const char *b,
                    ptrdiff_t vectors, int rest, const Scaling *s, Pacer *pacer)
{
    Sum sum[CHAINS] = {zero_sum(), zero_sum(), zero_sum(), zero_sum()};
    EACH(term, sums)
        add_run(parts, product, chains, sum, a + term->a, b + term->b, vectors, rest, pacer);
    UNROLLED for (int v = chains - 1; v; v--)
        add_sum(&sum[v / 2], sum[v]);
    return first_pair(sum_across(total(parts, product, sum[0], s), parts));
}

/* A `plain` loop has one term and even rows, and so reads no table. */
INLINE void dots(int parts, bool product, int chains, bool plain, KERNEL_PARAMETERS)
{
    static const Offsets origin;
    const Scaling s = sum_scaling(parts, product, factors);
    const Loop rows = loops->rows, sums = plain ? (Loop){1, &origin} : loops->sums;
    const Offsets step = plain ? even_step(rows) : origin;
    const ptrdiff_t vectors = loops->run * parts / WIDTH;
    const int rest = (int)(loops->run * parts % WIDTH);
    const ptrdiff_t paces = chains > 1 ? vectors / chains + 1 : 1;
    Pacer pacer = make_pacer(ahead, loops->outer.count * rows.count * sums.count * paces);
    EACH(outer, loops->outer) for (ptrdiff_t i = 0; i < rows.count; i++) {
        const Offsets row = plain ? advanced(origin, step, i) : rows.at[i];
        const char *x = a + outer->a + row.a, *y = product ? b + outer->b + row.b : x;
        const pair value = one_dot(parts, product, chains, sums, x, y, vectors, rest, &s, &pacer);
        finish_elements(parts, 1, &value, c + outer->c, &row, &s);
    }
}

INLINE void dot(int parts, bool product, KERNEL_PARAMETERS)
{
    if (has_short_terms(parts, loops))
        short_terms(parts, product, false, KERNEL_ARGUMENTS);
    else if (loops->sums.count * loops->run * parts > SHORT_DOT * WIDTH)
        dots(parts, product, CHAINS, false, KERNEL_ARGUMENTS);
    else if (loops->even_rows && loops->sums.count == 1)
        dots(parts, product, 1, true, KERNEL_ARGUMENTS);
    else
        dots(parts, product, 1, false, KERNEL_ARGUMENTS);
}

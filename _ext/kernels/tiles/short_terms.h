/* The lanes and dot kernels, for many terms that each have only one or two vectors. */

/* Terms of `count` vectors, the last of which has `last` lanes. They take turns among several sums,
 * or each would wait for the addition of the one before. */
INLINE void add_short_terms(int parts, bool product, int count, Part last, Sum *sum, Loop terms,
                            const char *a, const char *b, Pacer *pacer)
{
    const int chains = CHAINS / count;
    const Offsets *term = terms.at, *end = term + terms.count;
    Sum chain[CHAINS] = {zero_sum(), zero_sum(), zero_sum(), zero_sum()};
    for (; end - term >= CHAINS; term += CHAINS, pace(pacer))
        UNROLLED for (int k = 0; k < CHAINS; k++) UNROLLED for (int v = 0; v < count; v++)
            add_term(parts, product, &chain[k % chains * count + v],
                     a + term[k].a + v * VECTOR_BYTES, b + term[k].b + v * VECTOR_BYTES,
                     v == count - 1 ? last : first_lanes(WIDTH));
    for (; term < end; term++)
        UNROLLED for (int v = 0; v < count; v++)
            add_term(parts, product, &chain[v], a + term->a + v * VECTOR_BYTES,
                     b + term->b + v * VECTOR_BYTES, v == count - 1 ? last : first_lanes(WIDTH));
    UNROLLED for (int v = 0; v < CHAINS; v++)
        add_sum(&sum[v % count], chain[v]);
}

INLINE bool has_short_terms(int parts, const Loops *loops)
{
    return loops->run * parts <= 2 * WIDTH && loops->sums.count >= 2 * CHAINS && !loops->in_order;
}

/* The vectors of each sum lie along c, or else are added up. */
INLINE void each_short_sum(int parts, bool product, bool along_c, int count, KERNEL_PARAMETERS)
{
    const Scaling s = sum_scaling(parts, product, factors);
    const Loop rows = loops->rows, terms = loops->sums;
    const Part last = first_lanes(loops->run * parts - (count - 1) * WIDTH);
    Pacer pacer = make_pacer(ahead, loops->outer.count * rows.count * (terms.count / CHAINS));
    EACH(outer, loops->outer) EACH(row, rows) {
        const char *x = a + outer->a + row->a, *y = product ? b + outer->b + row->b : x;
        char *z = c + outer->c + row->c;
        Sum sum[2] = {zero_sum(), zero_sum()};
        add_short_terms(parts, product, count, last, sum, terms, x, y, &pacer);
        const vec first = total(parts, product, sum[0], &s);
        const vec second = total(parts, product, sum[count - 1], &s);
        if (along_c) {
            if (count == 2)
                finish(z, first, &s);
            finish_part(z + (count - 1) * VECTOR_BYTES, second, last, &s);
        } else {
            const pair value = first_pair(sum_across(count == 2 ? first + second : first, parts));
            finish_elements(parts, 1, &value, c + outer->c, row, &s);
        }
    }
}

INLINE void short_terms(int parts, bool product, bool along_c, KERNEL_PARAMETERS)
{
    if (loops->run * parts > WIDTH)
        each_short_sum(parts, product, along_c, 2, KERNEL_ARGUMENTS);
    else
        each_short_sum(parts, product, along_c, 1, KERNEL_ARGUMENTS);
}

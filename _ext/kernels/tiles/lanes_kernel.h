/* Sums whose vectors lie along c: elementwise products, and traces that keep the fastest axis. */

/* Each term is a stream of its own, and memory serves long pieces of a stream best. */
#define WIDEST LANES_VECTORS(VECTOR_BYTES)

/* What the lanes hold. A product's a either lies along them, or is one element for them all. */
typedef enum { A_ALONE, A_TIMES_B, ELEMENT_TIMES_B } LanesTerm;

/* Add to one sum the term's vector that is `at` bytes along the run. */
INLINE void add_lanes(int parts, LanesTerm form, Sum *sum, const char *a, const char *b,
                      ptrdiff_t at, Part part)
{
    if (form == ELEMENT_TIMES_B)
        add_multiple(parts, sum, a, load_part(b + at, part));
    else
        add_term(parts, form == A_TIMES_B, sum, a + at, b + at, part);
}

/* `count` vectors of c, the last of which has `last` lanes. */
INLINE void lanes_block(int parts, LanesTerm form, int count, Part last, Loop sums, const char *a,
                        const char *b, char *c, const Scaling *s, Pacer *pacer)
{
    const bool product = form != A_ALONE;
    Sum sum[WIDEST];
    vec value[WIDEST];
    UNROLLED for (int v = 0; v < count; v++)
        sum[v] = zero_sum();
    EACH(term, sums) {
        const char *x = opaque(a + term->a), *y = product ? opaque(b + term->b) : x;
        if (pacer)
            pace(pacer);
        UNROLLED for (int v = 0; v < count; v++)
            add_lanes(parts, form, &sum[v], x, y, v * VECTOR_BYTES,
                      v == count - 1 ? last : first_lanes(WIDTH));
    }
    UNROLLED for (int v = 0; v < count; v++)
        value[v] = times_alpha(total(parts, product, sum[v], s), s);
    if (s->reads)
        UNROLLED for (int v = 0; v < count; v++) {
            vec old = load_part(c + v * VECTOR_BYTES, v == count - 1 ? last : first_lanes(WIDTH));
            value[v] = plus_old(value[v], old, s);
        }
    UNROLLED for (int v = 0; v < count; v++)
        store_part(c + v * VECTOR_BYTES, value[v], v == count - 1 ? last : first_lanes(WIDTH));
}

#define LAST_BLOCK(count)                                                    \
    case count:                                                              \
        if (count <= WIDEST)                                                 \
            lanes_block(parts, form, count, last, sums, a, b, c, s, pacer);  \
        break;

/* One run of c. A long one starts with a part of a vector, so that no store splits a line. */
INLINE void lanes_run(int parts, LanesTerm form, size_t reals, Loop sums, const char *a,
                      const char *b, char *c, const Scaling *s, Pacer *pacer)
{
    const size_t block = WIDEST * WIDTH, a_step = form == ELEMENT_TIMES_B ? 0 : REAL_BYTES;
    const size_t head = -(uintptr_t)c % VECTOR_BYTES / REAL_BYTES;
    if (reals > 4 * block && head && head % parts == 0) {
        lanes_block(parts, form, 1, first_lanes(head), sums, a, b, c, s, pacer);
        reals -= head, a += head * a_step, b += head * REAL_BYTES, c += head * REAL_BYTES;
    }
    while (reals > block) {
        lanes_block(parts, form, WIDEST, first_lanes(WIDTH), sums, a, b, c, s, pacer);
        reals -= block, a += block * a_step, b += block * REAL_BYTES, c += block * REAL_BYTES;
    }
    const Part last = first_lanes((reals - 1) % WIDTH + 1);
    switch ((reals - 1) / WIDTH + 1) {
        LAST_BLOCK(1) LAST_BLOCK(2) LAST_BLOCK(3) LAST_BLOCK(4) LAST_BLOCK(5) LAST_BLOCK(6)
        LAST_BLOCK(7) LAST_BLOCK(8) LAST_BLOCK(9) LAST_BLOCK(10) LAST_BLOCK(11) LAST_BLOCK(12)
    }
}

/* The same with the sums in memory, so that each term is read from end to end. */
INLINE void lanes_by_term(int parts, LanesTerm form, size_t reals, Loop sums, const char *a,
                          const char *b, char *c, const Scaling *s, Pacer *pacer)
{
    const bool product = form != A_ALONE;
    const size_t last = (reals - 1) / WIDTH;
    const Part end = first_lanes((reals - 1) % WIDTH + 1);
    Sum sum[LONGEST_BY_TERM / VECTOR_BYTES];
    for (size_t v = 0; v <= last; v++)
        sum[v] = zero_sum();
    EACH(term, sums) {
        const char *x = a + term->a, *y = product ? b + term->b : x;
        pace(pacer);
        _Pragma("GCC unroll 4") for (size_t v = 0; v < last; v++)
            add_lanes(parts, form, &sum[v], x, y, v * VECTOR_BYTES, first_lanes(WIDTH));
        add_lanes(parts, form, &sum[last], x, y, last * VECTOR_BYTES, end);
    }
    for (size_t v = 0; v < last; v++)
        finish(c + v * VECTOR_BYTES, total(parts, product, sum[v], s), s);
    finish_part(c + last * VECTOR_BYTES, total(parts, product, sum[last], s), end, s);
}

INLINE void lanes(int parts, LanesTerm form, KERNEL_PARAMETERS)
{
    static const Offsets origin;
    const bool product = form != A_ALONE;
    if (form != ELEMENT_TIMES_B && has_short_terms(parts, loops))
        return short_terms(parts, product, true, KERNEL_ARGUMENTS);
    const Scaling s = sum_scaling(parts, product, factors), plain = with_real_factors(&s, false);
    const Loop rows = loops->rows, sums = loops->sums;
    const ptrdiff_t reals = loops->run * parts;
    const ptrdiff_t blocks = loops->by_term ? 1 : (reals - 1) / (WIDEST * WIDTH) + 1;
    /* The commonest case gets a copy with no inner loop, no flags and nothing to fetch. */
    const bool bare = product && sums.count == 1 && !(s.reads || s.crosses_alpha || ahead->budget);
    Pacer pacer = make_pacer(ahead, loops->outer.count * rows.count * blocks * sums.count);
    EACH(outer, loops->outer) EACH(row, rows) {
        const char *x = a + outer->a + row->a, *y = product ? b + outer->b + row->b : x;
        char *z = c + outer->c + row->c;
        if (bare)
            lanes_run(parts, form, reals, (Loop){1, &origin}, x, y, z, &plain, NULL);
        else if (loops->by_term)
            lanes_by_term(parts, form, reals, sums, x, y, z, &s, &pacer);
        else
            lanes_run(parts, form, reals, sums, x, y, z, &s, &pacer);
    }
}

/* Sums whose vectors lie along c: elementwise products, and traces that keep the fastest axis. */

/* Each term is a stream of its own, and memory serves long pieces of a stream best. */
#define WIDEST LANES_VECTORS(VECTOR_BYTES)

/* What the lanes hold. A product's a either lies along them, or is one element for them all. */
typedef enum { A_ALONE, A_TIMES_B, ELEMENT_TIMES_B } LanesTerm;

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
        pace(pacer);
        UNROLLED for (int v = 0; v < count; v++) {
            const Part part = v == count - 1 ? last : first_lanes(WIDTH);
            if (form == ELEMENT_TIMES_B)
                add_multiple(parts, &sum[v], x, load_part(y + v * VECTOR_BYTES, part));
            else
                add_term(parts, product, &sum[v], x + v * VECTOR_BYTES, y + v * VECTOR_BYTES, part);
        }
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

#define LAST_BLOCK(count)                                                         \
    case count:                                                                   \
        if (count <= WIDEST)                                                      \
            lanes_block(parts, form, count, last, sums, x, y, z, &s, &pacer);     \
        break;

INLINE void lanes(int parts, LanesTerm form, KERNEL_PARAMETERS)
{
    const bool product = form != A_ALONE;
    const Scaling s = sum_scaling(parts, product, factors);
    const Loop rows = loops->rows, sums = loops->sums;
    const ptrdiff_t reals = loops->run * parts, block = WIDEST * VECTOR_BYTES;
    const ptrdiff_t whole_blocks = (reals - 1) / (WIDEST * WIDTH);
    const ptrdiff_t last_vectors = (reals - 1) / WIDTH % WIDEST + 1;
    const ptrdiff_t a_block = form == ELEMENT_TIMES_B ? 0 : block;
    const Part last = first_lanes((reals - 1) % WIDTH + 1);
    Pacer pacer =
        make_pacer(ahead, loops->outer.count * rows.count * (whole_blocks + 1) * sums.count);
    EACH(outer, loops->outer) EACH(row, rows) {
        const char *x = a + outer->a + row->a, *y = product ? b + outer->b + row->b : x;
        char *z = c + outer->c + row->c;
        for (ptrdiff_t i = 0; i < whole_blocks; i++, x += a_block, y += block, z += block)
            lanes_block(parts, form, WIDEST, first_lanes(WIDTH), sums, x, y, z, &s, &pacer);
        switch (last_vectors) {
            LAST_BLOCK(1) LAST_BLOCK(2) LAST_BLOCK(3) LAST_BLOCK(4) LAST_BLOCK(5) LAST_BLOCK(6)
            LAST_BLOCK(7) LAST_BLOCK(8) LAST_BLOCK(9) LAST_BLOCK(10) LAST_BLOCK(11) LAST_BLOCK(12)
        }
    }
}

/* Kernels that move elements of one type: permutation, packing and scattering. */

/* Reals between two steps of the lookahead, within a long run. */
#define PACED_REALS (1024 / REAL_BYTES)

INLINE void copy_run(const char *a, char *c, ptrdiff_t reals, const Scaling *s)
{
    for (; reals >= WIDTH; reals -= WIDTH, a += VECTOR_BYTES, c += VECTOR_BYTES)
        finish(c, load(a), s);
    if (reals)
        finish_part(c, load_part(a, first_lanes(reals)), first_lanes(reals), s);
}

/* The reals before c reaches a cache line; all of them, if that would split an element. */
INLINE ptrdiff_t reals_before_line(const char *c, ptrdiff_t reals, int parts)
{
    ptrdiff_t head = (ptrdiff_t)(-(uintptr_t)c % CACHE_LINE / REAL_BYTES);
    return head % parts || head > reals ? reals : head;
}

INLINE void copy_runs(int parts, bool streaming, KERNEL_PARAMETERS)
{
    const Scaling s = make_scaling(factors, parts, factors->conj_a);
    const ptrdiff_t reals = loops->run * parts, line = CACHE_LINE / REAL_BYTES;
    Pacer pacer = make_pacer(
        ahead, loops->outer.count * loops->rows.count * (reals / PACED_REALS + 1));
    EACH(outer, loops->outer) EACH(row, loops->rows) {
        const char *from = a + outer->a + row->a;
        char *to = c + outer->c + row->c;
        ptrdiff_t done = streaming ? reals_before_line(to, reals, parts) : 0;
        copy_run(from, to, done, &s);
        while (done < reals) {
            ptrdiff_t end = reals - done > PACED_REALS ? done + PACED_REALS : reals;
            pace(&pacer);
            /* Only whole lines are streamed: a partial one would be slower than reading it. */
            for (; streaming && done + line <= end; done += line)
                UNROLLED for (ptrdiff_t at = 0; at < CACHE_LINE; at += VECTOR_BYTES) {
                    ptrdiff_t offset = done * REAL_BYTES + at;
                    stream(to + offset, times_alpha(load(from + offset), &s));
                }
            copy_run(from + done * REAL_BYTES, to + done * REAL_BYTES, end - done, &s);
            done = end;
        }
    }
    if (streaming)
        end_streaming();
}

INLINE void gather_block(int parts, int count, const char *a, char *c, const Offsets *rows,
                         const Scaling *s)
{
    pair values[MOST_ELEMENTS];
    UNROLLED for (int i = 0; i < count; i++)
        values[i] = load_element(a + rows[i].a, parts);
    finish_elements(parts, count, values, c, rows, s);
}

INLINE void gather(int parts, KERNEL_PARAMETERS)
{
    const Scaling s = make_scaling(factors, parts, factors->conj_a);
    const Loop rows = loops->rows;
    const int count = 4;
    Pacer pacer = make_pacer(ahead, loops->outer.count * (rows.count / count + 1));
    EACH(outer, loops->outer) {
        const char *from = a + outer->a;
        char *to = c + outer->c;
        const Offsets *row = rows.at, *end = row + rows.count;
        for (pace(&pacer); end - row >= count; row += count, pace(&pacer))
            gather_block(parts, count, from, to, row, &s);
        for (; row < end; row++)
            gather_block(parts, 1, from, to, row, &s);
    }
}

/* One square, of which `height` rows and `width` columns exist. */
INLINE void transpose_block(int parts, const char *a, const Offsets *rows, ptrdiff_t height,
                            char *c, const Offsets *columns, ptrdiff_t width, const Scaling *s)
{
    const int side = WIDTH / parts;
    const Part across = first_lanes(width * parts), down = first_lanes(height * parts);
    vec v[WIDTH];
    UNROLLED for (int i = 0; i < side; i++)
        v[i] = i < height ? load_part(a + rows[i].a, across) : splat(0);
    transpose_square(v, parts);
    UNROLLED for (int j = 0; j < side; j++)
        v[j] = times_alpha(v[j], s);
    /* All loads come first: one that follows a masked store nearby would wait for it. */
    if (s->reads)
        UNROLLED for (int j = 0; j < side; j++)
            if (j < width)
                v[j] = plus_old(v[j], load_part(c + columns[j].c, down), s);
    UNROLLED for (int j = 0; j < side; j++)
        if (j < width)
            store_part(c + columns[j].c, v[j], down);
}

INLINE void transpose(int parts, KERNEL_PARAMETERS)
{
    const Scaling s = make_scaling(factors, parts, factors->conj_a);
    const ptrdiff_t side = WIDTH / parts, size = parts * REAL_BYTES;
    const ptrdiff_t height = loops->rows.count, width = loops->columns.count;
    const ptrdiff_t down = (height + side - 1) / side, across = (width + side - 1) / side;
    const bool along_a = loops->along_a;
    Pacer pacer = make_pacer(ahead, loops->outer.count * down * across);
    EACH(outer, loops->outer) for (ptrdiff_t strip = 0; strip < (along_a ? down : across); strip++)
        for (ptrdiff_t step = 0; step < (along_a ? across : down); step++) {
            const ptrdiff_t i = side * (along_a ? strip : step), j = side * (along_a ? step : strip);
            const Offsets *rows = loops->rows.at + i, *columns = loops->columns.at + j;
            const char *from = a + outer->a + j * size;
            char *to = c + outer->c + i * size;
            pace(&pacer);
            if (i + side <= height && j + side <= width)
                transpose_block(parts, from, rows, side, to, columns, side, &s);
            else
                transpose_block(parts, from, rows, height - i < side ? height - i : side, to,
                                columns, width - j < side ? width - j : side, &s);
        }
}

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

/* Only whole lines are streamed: a partial one would be slower than reading it. */
INLINE void paced_run(int parts, bool streaming, const char *a, char *c, ptrdiff_t reals,
                      const Scaling *s, Pacer *pacer)
{
    const ptrdiff_t line = CACHE_LINE / REAL_BYTES;
    ptrdiff_t done = streaming ? reals_before_line(c, reals, parts) : 0;
    copy_run(a, c, done, s);
    while (done < reals) {
        ptrdiff_t end = reals - done > PACED_REALS ? done + PACED_REALS : reals;
        pace(pacer);
        for (; streaming && done + line <= end; done += line)
            UNROLLED for (ptrdiff_t at = 0; at < CACHE_LINE; at += VECTOR_BYTES) {
                ptrdiff_t offset = done * REAL_BYTES + at;
                stream(c + offset, times_alpha(load(a + offset), s));
            }
        copy_run(a + done * REAL_BYTES, c + done * REAL_BYTES, end - done, s);
        done = end;
    }
}

INLINE void copy_rows(int parts, bool streaming, const Loops *loops, const char *a, char *c,
                      const Scaling *s, Lookahead *ahead)
{
    const ptrdiff_t reals = loops->run * parts;
    const Loop rows = loops->rows;
    Pacer pacer = make_pacer(ahead, loops->outer.count * rows.count * (reals / PACED_REALS + 1));
    EACH(outer, loops->outer) EACH(row, rows)
        paced_run(parts, streaming, a + outer->a + row->a, c + outer->c + row->c, reals, s, &pacer);
    if (streaming)
        end_streaming();
}

INLINE void copy_runs(int parts, bool streaming, KERNEL_PARAMETERS)
{
    const Scaling s = make_scaling(factors, parts, factors->conj_a);
    const Scaling plain = with_real_factors(&s, false);
    if (s.reads || s.crosses_alpha)
        copy_rows(parts, streaming, loops, a, c, &s, ahead);
    else
        copy_rows(parts, streaming, loops, a, c, &plain, ahead);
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

/* One strip of squares: along a's runs for some rows, or along c's for some columns. */
INLINE void transpose_strip(int parts, bool along_a, const char *a, Loop rows, char *c,
                            Loop columns, const Scaling *s, Pacer *pacer)
{
    const ptrdiff_t side = WIDTH / parts, length = along_a ? columns.count : rows.count;
    const ptrdiff_t breadth = along_a ? rows.count : columns.count;
    const Offsets *row = rows.at, *column = columns.at;
    for (ptrdiff_t left = length; left > 0; left -= side) {
        const ptrdiff_t step = left < side ? left : side;
        pace(pacer);
        if (__builtin_expect(step == side && breadth == side, true))
            transpose_block(parts, a, row, side, c, column, side, s);
        else
            transpose_block(parts, a, row, along_a ? breadth : step, c, column,
                            along_a ? step : breadth, s);
        if (along_a)
            a += VECTOR_BYTES, column += side;
        else
            c += VECTOR_BYTES, row += side;
    }
}

INLINE void transpose_strips(int parts, bool along_a, const Loops *loops, const char *a, char *c,
                             const Scaling *s, Lookahead *ahead)
{
    const ptrdiff_t side = WIDTH / parts, size = parts * REAL_BYTES;
    const Loop rows = loops->rows, columns = loops->columns;
    const ptrdiff_t squares = ((rows.count - 1) / side + 1) * ((columns.count - 1) / side + 1);
    Pacer pacer = make_pacer(ahead, loops->outer.count * squares);
    EACH(outer, loops->outer) for (ptrdiff_t i = 0; i < (along_a ? rows : columns).count; i += side)
        if (along_a)
            transpose_strip(parts, true, a + outer->a, some_steps(rows, i, side),
                            c + outer->c + i * size, columns, s, &pacer);
        else
            transpose_strip(parts, false, a + outer->a + i * size, rows, c + outer->c,
                            some_steps(columns, i, side), s, &pacer);
}

INLINE void transpose(int parts, KERNEL_PARAMETERS)
{
    const Scaling s = make_scaling(factors, parts, factors->conj_a);
    const Scaling plain = with_real_factors(&s, false);
    if (s.reads || s.crosses_alpha)
        transpose_strips(parts, false, loops, a, c, &s, ahead);
    else if (loops->along_a)
        transpose_strips(parts, true, loops, a, c, &plain, ahead);
    else
        transpose_strips(parts, false, loops, a, c, &plain, ahead);
}

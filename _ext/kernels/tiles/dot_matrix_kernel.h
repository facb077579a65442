/* The register-blocked product of two inputs that both lie along the sum, so neither is packed.
 *
 * As in the matrix kernel, a complex a counts as two real rows.
 */

typedef struct {
    const char *a, *b;
    char *c;
    Loop sums;
    ptrdiff_t whole_bytes; /* of the run's whole vectors */
    int rest;              /* the reals after those */
    Pacer pacer;
    Scaling scaling;
} Dots;

typedef vec DotBlock[DOT_ROWS][DOT_COLUMNS];

INLINE void add_to_dots(int parts, int height, int width, DotBlock sum, const char *const *x,
                        ptrdiff_t at_x, const char *const *y, ptrdiff_t at_y, Part part)
{
    vec right[DOT_COLUMNS];
    UNROLLED for (int j = 0; j < width; j++)
        right[j] = load_part(y[j] + at_y, part);
    UNROLLED for (int i = 0; i < height * parts; i++) {
        vec left = load_part(x[i / parts] + at_x, part);
        if (i % parts)
            left = swap_parts(left);
        UNROLLED for (int j = 0; j < width; j++)
            sum[i][j] += left * right[j];
    }
}

/* a·b or conj(a)·b, from a times b lane by lane, and the same with the parts of a swapped. */
INLINE vec join_dots(vec straight, vec crossed, const Scaling *s)
{
    const vec mirrored = swap_parts(crossed); /* Re(a)·Im(b), Im(a)·Re(b) */
    return SHUFFLE(straight, mirrored, LOW_BLOCKS, 1) +
           s->i * SHUFFLE(straight, mirrored, HIGH_BLOCKS, 1);
}

INLINE void dot_block(int parts, int height, int width, Dots *p, const Offsets *rows,
                      const Offsets *columns)
{
    const char *x[DOT_ROWS], *y[DOT_COLUMNS];
    DotBlock sum;
    UNROLLED for (int i = 0; i < height; i++)
        x[i] = opaque(p->a + rows[i].a);
    UNROLLED for (int j = 0; j < width; j++)
        y[j] = opaque(p->b + columns[j].b);
    UNROLLED for (int i = 0; i < height * parts; i++) UNROLLED for (int j = 0; j < width; j++)
        sum[i][j] = splat(0);
    Pacer pacer = p->pacer;
    EACH(term, p->sums) {
        ptrdiff_t at_x = term->a, at_y = term->b;
        const ptrdiff_t end = at_x + p->whole_bytes;
        for (; at_x < end; at_x += VECTOR_BYTES, at_y += VECTOR_BYTES) {
            pace(&pacer);
            add_to_dots(parts, height, width, sum, x, at_x, y, at_y, first_lanes(WIDTH));
        }
        if (p->rest)
            add_to_dots(parts, height, width, sum, x, at_x, y, at_y, first_lanes(p->rest));
    }
    p->pacer.wait = pacer.wait;
    UNROLLED for (int j = 0; j < width; j++) {
        pair values[DOT_ROWS];
        UNROLLED for (int i = 0; i < height; i++) {
            const vec lanes =
                parts == 2 ? join_dots(sum[2 * i][j], sum[2 * i + 1][j], &p->scaling) : sum[i][j];
            values[i] = first_pair(sum_across(lanes, parts));
        }
        finish_elements(parts, height, values, p->c + columns[j].c, rows, &p->scaling);
    }
}

typedef void (*DotBlockFunction)(Dots *, const Offsets *rows, const Offsets *columns);

#define EACH_WIDTH(f, parts, height) f(parts, height, 1) f(parts, height, 2) f(parts, height, 3)
#define EACH_DOT_BLOCK(f)                                                           \
    EACH_WIDTH(f, 1, 1) EACH_WIDTH(f, 1, 2) EACH_WIDTH(f, 1, 3) EACH_WIDTH(f, 1, 4) \
    EACH_WIDTH(f, 2, 1) EACH_WIDTH(f, 2, 2)
#define DEFINE_DOT_BLOCK(parts, height, width)                                   \
    static void dots_##parts##_##height##_##width(Dots *p, const Offsets *rows,  \
                                                  const Offsets *columns)        \
    {                                                                            \
        dot_block(parts, height, width, p, rows, columns);                       \
    }
#define LIST_DOT_BLOCK(p, h, w) [p - 1][h - 1][w - 1] = dots_##p##_##h##_##w,

EACH_DOT_BLOCK(DEFINE_DOT_BLOCK)
static const DotBlockFunction dot_blocks[2][DOT_ROWS][DOT_COLUMNS] = {
    EACH_DOT_BLOCK(LIST_DOT_BLOCK)};

/* A few rows stay in the first-level cache while the columns pass by. */
INLINE void sweep_dots(int parts, bool triangle, Dots *p, Loop rows, Loop columns)
{
    for (ptrdiff_t i = 0, height; i < rows.count; i += height) {
        height = next_block(rows.count - i, DOT_ROWS / parts);
        const ptrdiff_t end = triangle ? i + height : columns.count;
        for (ptrdiff_t j = 0, width; j < end; j += width) {
            width = next_block(end - j, DOT_COLUMNS);
            dot_blocks[parts - 1][height - 1][width - 1](p, rows.at + i, columns.at + j);
        }
    }
}

INLINE void dot_matrix(int parts, KERNEL_PARAMETERS)
{
    const Loop rows = loops->rows, columns = loops->columns;
    const ptrdiff_t vectors = loops->run * parts / WIDTH;
    const ptrdiff_t blocks = ((rows.count * parts - 1) / DOT_ROWS + 1) *
                             ((columns.count - 1) / DOT_COLUMNS + 1) / (1 + loops->triangle);
    Dots p;
    p.sums = loops->sums;
    p.whole_bytes = vectors * VECTOR_BYTES;
    p.rest = (int)(loops->run * parts % WIDTH);
    p.scaling = product_scaling(factors, parts);
    p.pacer = make_pacer(ahead, loops->outer.count * blocks * p.sums.count * vectors + 1);
    EACH(outer, loops->outer) {
        p.a = a + outer->a;
        p.b = b + outer->b;
        p.c = c + outer->c;
        sweep_dots(parts, loops->triangle, &p, rows, columns);
    }
}

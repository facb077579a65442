/* The register-blocked matrix product, which reads and writes the tensors where they lie.
 *
 * Elements of a are broadcast one by one, so a may have any layout. Vectors of b and c come from
 * the table of columns. A complex a counts as two real rows, which are joined at the end.
 *
 * Where several blocks read one strip of b, the first also copies it, and the rest read the copy.
 * That costs no pass of its own, and the copy stays in the first-level cache whatever b's strides.
 */

#define MAX_ROWS BLOCK_ROWS(VECTOR_BYTES, 1)
#define MAX_VECTORS 3
/* Real rows that use one strip of b in turn. */
#define BAND_ROWS 128
/* The copy holds a strip of this many terms. A longer sum takes several passes over c. */
#define STRIP_TERMS (VECTOR_BYTES == 64 ? 128 : 192)
/* Or it holds all of a b of this many vectors. */
#define SMALL_B (16384 / VECTOR_BYTES)
#define COPY_VECTORS (STRIP_TERMS * MAX_VECTORS > SMALL_B ? STRIP_TERMS * MAX_VECTORS : SMALL_B)

typedef enum { IN_PLACE, COPYING, FROM_COPY } Reading;

typedef struct {
    const char *a, *b;
    char *c;
    Loop sums;
    Pacer pacer;
    ptrdiff_t terms_per_fetch;
    bool across;     /* one block follows another along the columns, not down the rows */
    Reading reading; /* of b, by the next block */
    vec *copy;       /* of that block's part of b */
    Scaling scaling;
} Product;

typedef vec Block[MAX_ROWS][MAX_VECTORS];

INLINE void multiply_block(int parts, int height, int width, Reading reading, bool one_run,
                           Block sum, Product *p, const Offsets *rows, const Offsets *columns)
{
    const char *x[MAX_ROWS], *y[MAX_VECTORS];
    Part part[MAX_VECTORS];
    UNROLLED for (int i = 0; i < height; i++)
        x[i] = opaque(p->a + rows[i].a);
    UNROLLED for (int j = 0; j < width; j++) {
        y[j] = opaque(p->b + columns[j].b);
        part[j] = first_lanes(columns[j].lanes);
    }
    Region lines = lines_due(&p->pacer);
    ptrdiff_t wait = lines.next != lines.end; /* from 0, it never comes to 0 again */
    vec *copy = p->copy;
    EACH(term, p->sums) {
        vec right[MAX_VECTORS];
        if (__builtin_expect(!--wait, false)) {
            fetch_two(&lines);
            wait = lines.next != lines.end ? p->terms_per_fetch : 0;
        }
        UNROLLED for (int j = 0; j < width; j++)
            right[j] = reading == FROM_COPY ? copy[j]
                       : one_run            ? load(y[0] + term->b + j * VECTOR_BYTES)
                                            : load_part(y[j] + term->b, part[j]);
        UNROLLED for (int j = 0; reading == COPYING && j < width; j++)
            copy[j] = right[j];
        copy += reading == IN_PLACE ? 0 : width;
        UNROLLED for (int i = 0; i < height * parts; i++) {
            vec left = splat(((const real *)(x[i / parts] + term->a))[i % parts]);
            UNROLLED for (int j = 0; j < width; j++)
                sum[i][j] += left * right[j];
        }
    }
    fetch_all(lines);
    if (reading != IN_PLACE && p->across)
        p->copy = copy;
    else if (reading == COPYING)
        p->reading = FROM_COPY;
}

INLINE void multiply_from_b(int parts, int height, int width, bool one_run, Block sum, Product *p,
                            const Offsets *rows, const Offsets *columns)
{
    if (p->reading == COPYING)
        multiply_block(parts, height, width, COPYING, one_run, sum, p, rows, columns);
    else
        multiply_block(parts, height, width, IN_PLACE, one_run, sum, p, rows, columns);
}

INLINE void write_block(int parts, int height, int width, bool whole, Block sum, char *c,
                        const Offsets *rows, const Offsets *columns, const Scaling *s)
{
    ptrdiff_t at[MAX_VECTORS];
    Part part[MAX_VECTORS];
    UNROLLED for (int j = 0; j < width; j++) {
        at[j] = columns[j].c;
        part[j] = first_lanes(whole ? WIDTH : columns[j].lanes);
    }
    /* All loads come first: one that follows a masked store nearby would wait for it. */
    UNROLLED for (int i = 0; i < height; i++) UNROLLED for (int j = 0; j < width; j++) {
        vec value = parts == 2 ? join(sum[2 * i][j], sum[2 * i + 1][j], s) : sum[i][j];
        value = times_alpha(value, s);
        sum[i][j] = s->reads ? plus_old(value, load_part(c + rows[i].c + at[j], part[j]), s) : value;
    }
    UNROLLED for (int i = 0; i < height; i++) {
        char *row = c + rows[i].c;
        UNROLLED for (int j = 0; j < width; j++)
            store_part(row + at[j], sum[i][j], part[j]);
    }
}

INLINE bool lie_side_by_side(int width, const Offsets *columns)
{
    bool adjacent = true;
    UNROLLED for (int j = 1; j < width; j++)
        adjacent &= columns[j].b == columns[0].b + j * VECTOR_BYTES;
    return adjacent;
}

/* `count` blocks of `height` rows and `width` vectors. An element of a takes `parts` reals. */
INLINE void matrix_blocks(int parts, int height, int width, Product *p, const Offsets *rows,
                          ptrdiff_t count, const Offsets *columns)
{
    const Scaling *s = &p->scaling;
    const ptrdiff_t down = p->across ? 0 : height, across = p->across ? width : 0;
    for (; count; count--, rows += down, columns += across) {
        Block sum;
        bool whole = true;
        UNROLLED for (int j = 0; j < width; j++)
            whole &= columns[j].lanes == WIDTH;
        UNROLLED for (int i = 0; i < height * parts; i++) UNROLLED for (int j = 0; j < width; j++)
            sum[i][j] = splat(0);
        if (p->reading == FROM_COPY)
            multiply_block(parts, height, width, FROM_COPY, true, sum, p, rows, columns);
        else if (whole && lie_side_by_side(width, columns))
            multiply_from_b(parts, height, width, true, sum, p, rows, columns);
        else
            multiply_from_b(parts, height, width, false, sum, p, rows, columns);

        /* The common cases get copies in which the flags are constants. */
        const Scaling plain = with_real_factors(s, false), adding = with_real_factors(s, true);
        if (s->crosses_alpha || s->crosses_beta || (s->reads && !whole))
            write_block(parts, height, width, false, sum, p->c, rows, columns, s);
        else if (!whole)
            write_block(parts, height, width, false, sum, p->c, rows, columns, &plain);
        else if (s->reads)
            write_block(parts, height, width, true, sum, p->c, rows, columns, &adding);
        else
            write_block(parts, height, width, true, sum, p->c, rows, columns, &plain);
    }
}

typedef void (*BlockFunction)(Product *, const Offsets *rows, ptrdiff_t, const Offsets *columns);

/* f(parts, height, width) for every block that fits in the registers. */
#define NARROW(f, parts, height) f(parts, height, 1) f(parts, height, 2)
#define WIDE(f, parts, height) NARROW(f, parts, height) f(parts, height, 3)
#define LOW_ONES(f) WIDE(f, 1, 1) WIDE(f, 1, 2) WIDE(f, 1, 3) WIDE(f, 1, 4) WIDE(f, 2, 1) WIDE(f, 2, 2)
#if MAX_ROWS == 8
#define EACH_BLOCK(f) \
    LOW_ONES(f) WIDE(f, 1, 5) WIDE(f, 1, 6) WIDE(f, 1, 7) WIDE(f, 1, 8) WIDE(f, 2, 3) WIDE(f, 2, 4)
#else
#define EACH_BLOCK(f) LOW_ONES(f) NARROW(f, 1, 5) NARROW(f, 1, 6) NARROW(f, 2, 3)
#endif

#define DEFINE_BLOCK(parts, height, width)                                                   \
    static void block_##parts##_##height##_##width(Product *p, const Offsets *rows,          \
                                                   ptrdiff_t count, const Offsets *columns) \
    {                                                                                        \
        matrix_blocks(parts, height, width, p, rows, count, columns);                        \
    }
#define LIST_BLOCK(p, h, w) [p - 1][h - 1][w - 1] = block_##p##_##h##_##w,

EACH_BLOCK(DEFINE_BLOCK)
static const BlockFunction block_functions[2][MAX_ROWS][MAX_VECTORS] = {EACH_BLOCK(LIST_BLOCK)};

/* Some rows of one strip of columns. As in next_block(), the last two blocks share what is left. */
INLINE void matrix_strip(int parts, int width, Product *p, const Offsets *rows, size_t count,
                         const Offsets *columns)
{
    const size_t most = BLOCK_ROWS(VECTOR_BYTES, width) / parts;
    const size_t rest = count % most, shared = rest && count > most ? most + rest : rest;
    const size_t first = rest < shared ? (shared + 1) / 2 : 0;
    p->reading = count > most ? COPYING : IN_PLACE;
    if (count > shared)
        block_functions[parts - 1][most - 1][width - 1](p, rows, count / most - !!first, columns);
    rows += count - shared;
    if (first)
        block_functions[parts - 1][first - 1][width - 1](p, rows, 1, columns);
    if (shared)
        block_functions[parts - 1][shared - first - 1][width - 1](p, rows + first, 1, columns);
}

/* Band after band of rows, and in each strip after strip of columns. For a `triangle`, a strip
 * starts at the diagonal. Its columns are then elements that lie side by side in c. */
INLINE void sweep_down(int parts, int c_parts, bool triangle, Product *p, Loop rows, Loop columns)
{
    const ptrdiff_t band = BAND_ROWS / parts;
    for (ptrdiff_t i = 0, end; i < rows.count; i = end) {
        end = rows.count - i < band + MAX_ROWS ? rows.count : i + band;
        for (ptrdiff_t j = 0, width; j < columns.count; j += width) {
            const ptrdiff_t diagonal = triangle ? columns.at[j].c / (c_parts * REAL_BYTES) : 0;
            const ptrdiff_t first = diagonal > i ? diagonal : i;
            if (first >= end)
                break;
            width = next_block(columns.count - j, MAX_VECTORS);
            if (width == 3)
                matrix_strip(parts, 3, p, rows.at + first, end - first, columns.at + j);
            else if (width == 2)
                matrix_strip(parts, 2, p, rows.at + first, end - first, columns.at + j);
            else
                matrix_strip(parts, 1, p, rows.at + first, end - first, columns.at + j);
        }
    }
}

/* A few rows at a time through all the columns, which are `wide` blocks and then `narrow` ones. */
INLINE void sweep_across(int parts, Product *p, Loop rows, const Offsets *columns, ptrdiff_t wide,
                         ptrdiff_t narrow)
{
    vec *const copy = p->copy;
    for (ptrdiff_t i = 0, height; i < rows.count; i += height, p->copy = copy) {
        height = next_block(rows.count - i, BLOCK_ROWS(VECTOR_BYTES, 3) / parts);
        p->reading = height == rows.count ? IN_PLACE : i ? FROM_COPY : COPYING;
        const BlockFunction *by_width = block_functions[parts - 1][height - 1];
        if (wide)
            by_width[2](p, rows.at + i, wide, columns);
        if (narrow)
            by_width[1](p, rows.at + i, narrow, columns + 3 * wide);
    }
}

/* Fetches are spread over the blocks, and within a block over its terms. */
INLINE void pace_blocks(Product *p, Lookahead *ahead, ptrdiff_t blocks, ptrdiff_t terms)
{
    p->pacer = make_pacer(ahead, blocks);
    p->terms_per_fetch = p->pacer.lines && p->pacer.lines < terms ? 2 * terms / p->pacer.lines : 1;
}

INLINE void matrix(int a_parts, int c_parts, KERNEL_PARAMETERS)
{
    const Loop rows = loops->rows, columns = loops->columns, sums = loops->sums;
    const ptrdiff_t narrow = columns.count == 1 ? 1 : (3 - columns.count % 3) % 3;
    const ptrdiff_t wide = (columns.count + 2) / 3 - narrow;
    const ptrdiff_t down = (rows.count - 1) / (BLOCK_ROWS(VECTOR_BYTES, 3) / a_parts) + 1;
    const ptrdiff_t narrow_down = (rows.count - 1) / (MAX_ROWS / a_parts) + 1;
    const ptrdiff_t passes = down == 1 ? 1 : (sums.count - 1) / STRIP_TERMS + 1;
    const ptrdiff_t terms = passes == 1 ? sums.count : (sums.count - 1) / passes + 1;
    vec copy[COPY_VECTORS];
    Product p;
    p.copy = copy;
    p.scaling = product_scaling(factors, c_parts);
    p.across = wide >= 2 && !loops->triangle && (terms * columns.count <= SMALL_B || down == 1);
    const ptrdiff_t blocks = wide * down + narrow * (p.across ? down : narrow_down);
    const ptrdiff_t computed = loops->triangle ? blocks / 2 + 1 : blocks;
    pace_blocks(&p, ahead, passes * loops->outer.count * computed, terms);
    for (ptrdiff_t first = 0; first < sums.count; first += terms, go_on_adding(&p.scaling)) {
        p.sums = some_steps(sums, first, terms);
        EACH(outer, loops->outer) {
            p.a = a + outer->a;
            p.b = b + outer->b;
            p.c = c + outer->c;
            if (p.across)
                sweep_across(a_parts, &p, rows, columns.at, wide, narrow);
            else
                sweep_down(a_parts, c_parts, loops->triangle, &p, rows, columns);
        }
    }
}

INLINE void matrix_of_one_type(int parts, KERNEL_PARAMETERS)
{
    matrix(parts, parts, KERNEL_ARGUMENTS);
}

/* The register-blocked matrix product, which reads and writes the tensors where they lie.
 *
 * Elements of a are broadcast one by one, so a may have any layout. Vectors of b and c come from
 * the table of columns. A complex a counts as two real rows, which are joined at the end.
 */

#define MAX_ROWS BLOCK_ROWS(VECTOR_BYTES, 1)
#define MAX_VECTORS 3
/* Real rows that use one strip of b in turn, while it is in the first-level cache. */
#define BAND_ROWS 24
/* A b of this many bytes stays there whole. */
#define SMALL_B 16384

typedef struct {
    const char *a, *b;
    char *c;
    Loop sums;
    Pacer pacer;
    bool across; /* one block follows another along the columns, not down the rows */
    Scaling scaling;
} Product;

typedef vec Block[MAX_ROWS][MAX_VECTORS];

INLINE void multiply_block(int parts, int height, int width, bool one_run, Block sum,
                           Product *p, const Offsets *rows, const Offsets *columns)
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
    EACH(term, p->sums) {
        vec right[MAX_VECTORS];
        if (lines.next != lines.end)
            fetch_two(&lines);
        UNROLLED for (int j = 0; j < width; j++)
            right[j] = one_run ? load(y[0] + term->b + j * VECTOR_BYTES)
                               : load_part(y[j] + term->b, part[j]);
        UNROLLED for (int i = 0; i < height * parts; i++) {
            vec left = splat(((const real *)(x[i / parts] + term->a))[i % parts]);
            UNROLLED for (int j = 0; j < width; j++)
                sum[i][j] += left * right[j];
        }
    }
    fetch_all(lines);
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

/* `count` blocks of `height` rows and `width` vectors. An element of a takes `parts` reals. */
INLINE void matrix_blocks(int parts, int height, int width, Product *p, const Offsets *rows,
                          ptrdiff_t count, const Offsets *columns)
{
    const Scaling *s = &p->scaling;
    const ptrdiff_t down = p->across ? 0 : height, across = p->across ? width : 0;
    for (; count; count--, rows += down, columns += across) {
        Block sum;
        bool whole = true, adjacent = true;
        UNROLLED for (int j = 0; j < width; j++) {
            whole &= columns[j].lanes == WIDTH;
            adjacent &= columns[j].b == columns[0].b + j * VECTOR_BYTES;
        }
        UNROLLED for (int i = 0; i < height * parts; i++) UNROLLED for (int j = 0; j < width; j++)
            sum[i][j] = splat(0);
        if (whole && adjacent)
            multiply_block(parts, height, width, true, sum, p, rows, columns);
        else
            multiply_block(parts, height, width, false, sum, p, rows, columns);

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
    if (count > shared)
        block_functions[parts - 1][most - 1][width - 1](p, rows, count / most - !!first, columns);
    rows += count - shared;
    if (first)
        block_functions[parts - 1][first - 1][width - 1](p, rows, 1, columns);
    if (shared)
        block_functions[parts - 1][shared - first - 1][width - 1](p, rows + first, 1, columns);
}

/* Band after band of rows, and in each strip after strip of columns. */
INLINE void sweep_down(int parts, Product *p, Loop rows, Loop columns)
{
    const ptrdiff_t band = BAND_ROWS / parts;
    for (ptrdiff_t i = 0, height; i < rows.count; i += height) {
        height = rows.count - i < band + MAX_ROWS ? rows.count - i : band;
        for (ptrdiff_t j = 0, width; j < columns.count; j += width) {
            width = next_block(columns.count - j, MAX_VECTORS);
            if (width == 3)
                matrix_strip(parts, 3, p, rows.at + i, height, columns.at + j);
            else if (width == 2)
                matrix_strip(parts, 2, p, rows.at + i, height, columns.at + j);
            else
                matrix_strip(parts, 1, p, rows.at + i, height, columns.at + j);
        }
    }
}

/* A few rows at a time through all the columns, which are `wide` blocks and then `narrow` ones. */
INLINE void sweep_across(int parts, Product *p, Loop rows, const Offsets *columns, ptrdiff_t wide,
                         ptrdiff_t narrow)
{
    for (ptrdiff_t i = 0, height; i < rows.count; i += height) {
        height = next_block(rows.count - i, BLOCK_ROWS(VECTOR_BYTES, 3) / parts);
        const BlockFunction *by_width = block_functions[parts - 1][height - 1];
        by_width[2](p, rows.at + i, wide, columns);
        if (narrow)
            by_width[1](p, rows.at + i, narrow, columns + 3 * wide);
    }
}

INLINE void matrix(int a_parts, int c_parts, KERNEL_PARAMETERS)
{
    const Loop rows = loops->rows, columns = loops->columns;
    const ptrdiff_t narrow = columns.count == 1 ? 1 : (3 - columns.count % 3) % 3;
    const ptrdiff_t wide = (columns.count + 2) / 3 - narrow;
    const ptrdiff_t down = (rows.count - 1) / (BLOCK_ROWS(VECTOR_BYTES, 3) / a_parts) + 1;
    const ptrdiff_t narrow_down = (rows.count - 1) / (MAX_ROWS / a_parts) + 1;
    const bool small_b = loops->sums.count * columns.count * VECTOR_BYTES <= SMALL_B;
    Product p;
    p.sums = loops->sums;
    p.scaling = product_scaling(factors, c_parts);
    p.across = wide >= 2 && (small_b || down == 1);
    p.pacer = make_pacer(
        ahead, loops->outer.count * (wide * down + narrow * (p.across ? down : narrow_down)));
    EACH(outer, loops->outer) {
        p.a = a + outer->a;
        p.b = b + outer->b;
        p.c = c + outer->c;
        if (p.across)
            sweep_across(a_parts, &p, rows, columns.at, wide, narrow);
        else
            sweep_down(a_parts, &p, rows, columns);
    }
}

INLINE void matrix_of_one_type(int parts, KERNEL_PARAMETERS)
{
    matrix(parts, parts, KERNEL_ARGUMENTS);
}

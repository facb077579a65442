/* The register-blocked matrix product, which reads and writes the tensors where they lie.
 *
 * Elements of a are broadcast one by one, so a may have any layout. Vectors of b and c come from
 * the table of columns. A complex a counts as two real rows, which are joined at the end.
 */

#define MAX_ROWS BLOCK_ROWS(VECTOR_BYTES)
#define MAX_VECTORS 3

typedef struct {
    const char *a, *b;
    char *c;
    Loop sums;
    Region lines; /* to fetch during this block */
    Scaling scaling;
} Product;

typedef vec Block[MAX_ROWS][MAX_VECTORS];

INLINE void multiply_block(int parts, int height, int width, bool one_run, Block sum,
                           const Product *p, const Offsets *rows, const Offsets *columns)
{
    const char *x[MAX_ROWS], *y[MAX_VECTORS];
    Part part[MAX_VECTORS];
    UNROLLED for (int i = 0; i < height; i++)
        x[i] = opaque(p->a + rows[i].a);
    UNROLLED for (int j = 0; j < width; j++) {
        y[j] = opaque(p->b + columns[j].b);
        part[j] = first_lanes(columns[j].lanes);
    }
    Region lines = {p->lines.origin, p->lines.next, p->lines.end};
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

/* `height` rows of `width` vectors. An element of a takes `parts` reals. */
INLINE void matrix_block(int parts, int height, int width, const Product *p, const Offsets *rows,
                         const Offsets *columns)
{
    Block sum;
    bool whole = true, adjacent = true;
    UNROLLED for (int j = 0; j < width; j++) {
        whole &= columns[j].lanes == WIDTH;
        adjacent &= columns[j].b == columns[0].b + j * VECTOR_BYTES;
        UNROLLED for (int i = 0; i < height * parts; i++)
            sum[i][j] = splat(0);
    }
    if (whole && adjacent)
        multiply_block(parts, height, width, true, sum, p, rows, columns);
    else
        multiply_block(parts, height, width, false, sum, p, rows, columns);

    /* The common cases get copies without masks, in which the flags are constants. */
    Scaling s = p->scaling;
    if (!whole || s.crosses_alpha || s.crosses_beta) {
        write_block(parts, height, width, false, sum, p->c, rows, columns, &s);
    } else if (s.reads) {
        s.reads = true, s.crosses_alpha = s.crosses_beta = false;
        write_block(parts, height, width, true, sum, p->c, rows, columns, &s);
    } else {
        s.reads = s.crosses_alpha = false;
        write_block(parts, height, width, true, sum, p->c, rows, columns, &s);
    }
}

typedef void (*BlockFunction)(const Product *, const Offsets *rows, const Offsets *columns);

/* f(parts, height) for every block that fits in the registers. */
#define FEW_ROWS(f) f(1, 1) f(1, 2) f(1, 3) f(1, 4) f(2, 1) f(2, 2)
#if MAX_ROWS == 8
#define EACH_HEIGHT(f) FEW_ROWS(f) f(1, 5) f(1, 6) f(1, 7) f(1, 8) f(2, 3) f(2, 4)
#else
#define EACH_HEIGHT(f) FEW_ROWS(f)
#endif

#define DEFINE_BLOCK(parts, height, width)                                              \
    static void block_##parts##_##height##_##width(const Product *p, const Offsets *rows, \
                                                   const Offsets *columns)              \
    {                                                                                   \
        matrix_block(parts, height, width, p, rows, columns);                           \
    }
#define DEFINE_BLOCKS(p, h) DEFINE_BLOCK(p, h, 1) DEFINE_BLOCK(p, h, 2) DEFINE_BLOCK(p, h, 3)
#define LIST_BLOCKS(p, h) \
    [p - 1][h - 1] = {block_##p##_##h##_1, block_##p##_##h##_2, block_##p##_##h##_3},

EACH_HEIGHT(DEFINE_BLOCKS)
static const BlockFunction block_functions[2][MAX_ROWS][MAX_VECTORS] = {EACH_HEIGHT(LIST_BLOCKS)};

INLINE void matrix(int a_parts, int c_parts, KERNEL_PARAMETERS)
{
    const Loop rows = loops->rows, columns = loops->columns;
    const ptrdiff_t most_rows = MAX_ROWS / a_parts;
    Product p;
    p.sums = loops->sums;
    p.scaling = product_scaling(factors, c_parts);
    Pacer pacer = make_pacer(ahead, loops->outer.count * ((rows.count - 1) / most_rows + 1) *
                                        ((columns.count - 1) / MAX_VECTORS + 1));
    EACH(outer, loops->outer) {
        p.a = a + outer->a;
        p.b = b + outer->b;
        p.c = c + outer->c;
        for (ptrdiff_t i = 0, height; i < rows.count; i += height) {
            height = next_block(rows.count - i, most_rows);
            for (ptrdiff_t j = 0, width; j < columns.count; j += width) {
                width = next_block(columns.count - j, MAX_VECTORS);
                p.lines = lines_due(&pacer);
                block_functions[a_parts - 1][height - 1][width - 1](&p, rows.at + i, columns.at + j);
            }
        }
    }
}

INLINE void matrix_of_one_type(int parts, KERNEL_PARAMETERS)
{
    matrix(parts, parts, KERNEL_ARGUMENTS);
}

/* What the kernels share that sum a, or a·b, with nothing to reuse: lanes, dot and scalar. */

/* The processor runs further ahead of loads whose addresses were not loaded themselves. So where
 * rows are evenly spaced, their offsets are computed. Such a loop has at least two steps. */
INLINE Offsets even_step(Loop rows)
{
    const Offsets *at = rows.at;
    return (Offsets){.a = at[1].a - at[0].a, .b = at[1].b - at[0].b, .c = at[1].c - at[0].c};
}

INLINE Offsets advanced(Offsets from, Offsets step, ptrdiff_t i)
{
    return (Offsets){.a = from.a + i * step.a, .b = from.b + i * step.b, .c = from.c + i * step.c};
}

/* Independent sums, to hide the latency of an addition. */
#define CHAINS 4

/* A running sum. Only a complex product uses the second half; see join(). */
typedef struct {
    vec by_real, by_imaginary;
} Sum;

INLINE Sum zero_sum(void) { return (Sum){splat(0), splat(0)}; }

INLINE Scaling sum_scaling(int parts, bool product, const Factors *factors)
{
    return product ? product_scaling(factors, parts) : make_scaling(factors, parts, factors->conj_a);
}

INLINE void add_vectors(int parts, bool product, Sum *sum, vec x, vec y)
{
    if (!product) {
        sum->by_real += x;
        return;
    }
    sum->by_real = multiply_add(parts == 2 ? real_parts(x) : x, y, sum->by_real);
    if (parts == 2)
        sum->by_imaginary = multiply_add(imaginary_parts(x), y, sum->by_imaginary);
}

INLINE void add_term(int parts, bool product, Sum *sum, const char *a, const char *b, Part part)
{
    const vec x = load_part(a, part);
    add_vectors(parts, product, sum, x, product ? load_part(b, part) : x);
}

/* The one element at a, times y. */
INLINE void add_multiple(int parts, Sum *sum, const char *a, vec y)
{
    sum->by_real = multiply_add(splat(((const real *)a)[0]), y, sum->by_real);
    if (parts == 2)
        sum->by_imaginary = multiply_add(splat(((const real *)a)[1]), y, sum->by_imaginary);
}

INLINE void add_sum(Sum *sum, Sum other)
{
    sum->by_real += other.by_real;
    sum->by_imaginary += other.by_imaginary;
}

INLINE vec total(int parts, bool product, Sum sum, const Scaling *s)
{
    return product && parts == 2 ? join(sum.by_real, sum.by_imaginary, s) : sum.by_real;
}

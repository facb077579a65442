/* What the kernels share that sum a, or a·b, with nothing to reuse: lanes, dot and scalar. */

/* A running sum. Only a complex product uses the second half; see join(). */
typedef struct {
    vec by_real, by_imaginary;
} Sum;

INLINE Sum zero_sum(void) { return (Sum){splat(0), splat(0)}; }

INLINE Scaling sum_scaling(int parts, bool product, const Update *update)
{
    return product ? product_scaling(update, parts) : make_scaling(update, parts, update->conj_a);
}

INLINE void add_term(int parts, bool product, Sum *sum, const char *a, const char *b, Part part)
{
    vec x = load_part(a, part);
    if (!product) {
        sum->by_real += x;
        return;
    }
    vec y = load_part(b, part);
    sum->by_real += (parts == 2 ? real_parts(x) : x) * y;
    if (parts == 2)
        sum->by_imaginary += imaginary_parts(x) * y;
}

INLINE vec total(int parts, bool product, Sum sum, const Scaling *s)
{
    return product && parts == 2 ? join(sum.by_real, sum.by_imaginary, s) : sum.by_real;
}

/* The last step of every kernel: c = beta·c + alpha·value.
 *
 * A complex factor is applied as straight·v + crossed·swap_parts(v). The crossed term is left
 * out for a real factor, where it would turn an infinity into a NaN.
 */

#define MOST_ELEMENTS 8

typedef struct {
    vec alpha, alpha_crossed, beta, beta_crossed;
    vec i; /* ±i as a crossed factor, which joins the two halves of a complex product */
    bool crosses_alpha, crosses_beta, reads;
} Scaling;

/* `parts` is 2 for complex values. `conj` conjugates the value. */
INLINE Scaling make_scaling(const Factors *u, int parts, bool conj)
{
    Scaling s;
    conj = conj && parts == 2;
    s.alpha = conj ? plus_minus((real)u->alpha[0]) : splat((real)u->alpha[0]);
    s.alpha_crossed = conj ? splat((real)u->alpha[1]) : plus_minus((real)-u->alpha[1]);
    s.beta = splat((real)u->beta[0]);
    s.beta_crossed = plus_minus((real)-u->beta[1]);
    s.i = plus_minus(u->conj_a == u->conj_b ? -1 : 1);
    s.crosses_alpha = parts == 2 && u->alpha[1] != 0;
    s.crosses_beta = parts == 2 && u->beta[1] != 0;
    s.reads = u->beta[0] != 0 || s.crosses_beta;
    return s;
}

/* The same for factors that are known to be real, so that a loop need test no flag. */
INLINE Scaling with_real_factors(const Scaling *s, bool reads)
{
    return (Scaling){.alpha = s->alpha, .beta = s->beta, .i = s->i, .reads = reads};
}

/* Make beta 1, for the later parts of a sum. */
INLINE void go_on_adding(Scaling *s)
{
    s->beta = splat(1);
    s->crosses_beta = false;
    s->reads = true;
}

/* For a product, where a·conj(b) is computed as conj(conj(a)·b). */
INLINE Scaling product_scaling(const Factors *u, int parts)
{
    return make_scaling(u, parts, u->conj_b);
}

/* a·b or conj(a)·b, from the sums of Re(a)·b and of Im(a)·b. */
INLINE vec join(vec by_real, vec by_imaginary, const Scaling *s)
{
    return by_real + s->i * swap_parts(by_imaginary);
}

/* Which loop streams an element depends on c's address, and its bits must not. */
INLINE vec times_alpha(vec v, const Scaling *s)
{
    vec result = s->alpha * v;
    return s->crosses_alpha ? multiply_add(s->alpha_crossed, swap_parts(v), result) : result;
}

INLINE vec plus_old(vec v, vec old, const Scaling *s)
{
    v = multiply_add(s->beta, old, v);
    return s->crosses_beta ? multiply_add(s->beta_crossed, swap_parts(old), v) : v;
}

INLINE void finish(char *c, vec v, const Scaling *s)
{
    v = times_alpha(v, s);
    store(c, s->reads ? plus_old(v, load(c), s) : v);
}

INLINE void finish_part(char *c, vec v, Part part, const Scaling *s)
{
    v = times_alpha(v, s);
    store_part(c, s->reads ? plus_old(v, load_part(c, part), s) : v, part);
}

/* The same for `count` single elements, at c + rows[i].c. Each flag is tested once for them all. */
INLINE void finish_elements(int parts, int count, const pair *sums, char *c, const Offsets *rows,
                            const Scaling *s)
{
    pair value[MOST_ELEMENTS], old[MOST_ELEMENTS];
    char *to[MOST_ELEMENTS];
    UNROLLED for (int i = 0; i < count; i++) {
        to[i] = c + rows[i].c;
        value[i] = first_pair(s->alpha) * sums[i];
    }
    if (s->crosses_alpha)
        UNROLLED for (int i = 0; i < count; i++)
            value[i] += first_pair(s->alpha_crossed) * swap_pair(sums[i]);
    if (s->reads) {
        UNROLLED for (int i = 0; i < count; i++) {
            old[i] = load_element(to[i], parts);
            value[i] += first_pair(s->beta) * old[i];
        }
        if (s->crosses_beta)
            UNROLLED for (int i = 0; i < count; i++)
                value[i] += first_pair(s->beta_crossed) * swap_pair(old[i]);
    }
    UNROLLED for (int i = 0; i < count; i++)
        store_element(to[i], value[i], parts);
}

/* The kernels for one unsigned INTEGER type and VECTOR_BYTES. variants/integers.c includes this
 * once for each, with NAMED() to tell them apart. Sums and products wrap, so sign does not matter. */

#define WIDTH ((ptrdiff_t)(VECTOR_BYTES / sizeof(INTEGER)))
#define VECTOR NAMED(vector)
#define AT(type, p, offset) (*(type *)((p) + (offset)))

typedef INTEGER VECTOR __attribute__((vector_size(VECTOR_BYTES), aligned(1), may_alias));

/* Σ a·b, or Σ a. The factor 1u keeps short types from being multiplied as signed. */
TARGET static inline INTEGER NAMED(sum)(bool product, IntegerRun r)
{
    const ptrdiff_t size = sizeof(INTEGER);
    INTEGER total = 0;
    ptrdiff_t i = 0;
    if (r.count >= 2 * WIDTH && r.a_step == size && (!product || r.b_step == size)) {
        VECTOR sums[2] = {{0}, {0}};
        for (; i + 2 * WIDTH <= r.count; i += 2 * WIDTH)
            for (int k = 0; k < 2; k++) {
                VECTOR x = AT(const VECTOR, r.a, (i + k * WIDTH) * size);
                if (product)
                    x *= AT(const VECTOR, r.b, (i + k * WIDTH) * size);
                sums[k] += x;
            }
        sums[0] += sums[1];
        for (int lane = 0; lane < WIDTH; lane++)
            total += sums[0][lane];
    }
    for (; i < r.count; i++)
        total += 1u * AT(const INTEGER, r.a, i * r.a_step) *
                 (product ? AT(const INTEGER, r.b, i * r.b_step) : 1u);
    return total;
}

/* c = beta·c + alpha·a·b, or the same without b. */
TARGET static inline void NAMED(map)(bool product, IntegerRun r, INTEGER alpha, INTEGER beta)
{
    const ptrdiff_t size = sizeof(INTEGER);
    ptrdiff_t i = 0;
    const bool contiguous = r.a_step == size && r.c_step == size && (!product || r.b_step == size);
    if (contiguous && !product && alpha == 1 && beta == 1) /* a step of a sum over rows */
        _Pragma("GCC unroll 4") for (; i + WIDTH <= r.count; i += WIDTH)
            AT(VECTOR, r.c, i * size) += AT(const VECTOR, r.a, i * size);
    else if (contiguous)
        for (; i + WIDTH <= r.count; i += WIDTH) {
            VECTOR x = AT(const VECTOR, r.a, i * size);
            if (product)
                x *= AT(const VECTOR, r.b, i * size);
            if (alpha != 1)
                x *= alpha;
            if (beta == 1)
                x += AT(VECTOR, r.c, i * size);
            else if (beta)
                x += beta * AT(VECTOR, r.c, i * size);
            AT(VECTOR, r.c, i * size) = x;
        }
    for (; i < r.count; i++) {
        INTEGER x = 1u * alpha * AT(const INTEGER, r.a, i * r.a_step);
        if (product)
            x = 1u * x * AT(const INTEGER, r.b, i * r.b_step);
        if (beta)
            x += 1u * beta * AT(INTEGER, r.c, i * r.c_step);
        AT(INTEGER, r.c, i * r.c_step) = x;
    }
}

TARGET static void NAMED(update)(const IntegerRun *run, uint64_t wide_alpha, uint64_t wide_beta)
{
    IntegerRun r = *run;
    INTEGER alpha = (INTEGER)wide_alpha, beta = (INTEGER)wide_beta;
    if (r.b && !r.a_step)
        r.a = run->b, r.a_step = run->b_step, r.b = run->a, r.b_step = 0;
    if (r.b && !r.b_step) /* a constant joins alpha */
        alpha = 1u * alpha * AT(const INTEGER, r.b, 0), r.b = NULL;
    if (!r.c_step) {
        const INTEGER total = r.b ? NAMED(sum)(true, r) : NAMED(sum)(false, r);
        AT(INTEGER, r.c, 0) = 1u * alpha * total + (beta ? 1u * beta * AT(INTEGER, r.c, 0) : 0);
    } else if (r.b) {
        NAMED(map)(true, r, alpha, beta);
    } else {
        NAMED(map)(false, r, alpha, beta);
    }
}

#define CONVERT_FROM(source, type, reading)                             \
    case source:                                                        \
        if (step == sizeof(type))                                       \
            for (ptrdiff_t i = 0; i < count; i++)                       \
                to[i] = (INTEGER)(reading((const type *)from)[i]);      \
        else                                                            \
            for (ptrdiff_t i = 0; i < count; i++)                       \
                to[i] = (INTEGER)(reading AT(const type, from, i * step)); \
        break;

TARGET static void NAMED(convert)(int source, ptrdiff_t count, const char *restrict from,
                                  ptrdiff_t step, void *buffer)
{
    INTEGER *restrict to = buffer;
    switch (source) {
        CONVERT_FROM(0, uint8_t, !!)
        CONVERT_FROM(1, uint8_t, ) CONVERT_FROM(-1, int8_t, )
        CONVERT_FROM(2, uint16_t, ) CONVERT_FROM(-2, int16_t, )
        CONVERT_FROM(4, uint32_t, ) CONVERT_FROM(-4, int32_t, )
        CONVERT_FROM(8, uint64_t, ) CONVERT_FROM(-8, int64_t, )
    }
}

#undef INTEGER

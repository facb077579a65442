/* A small matrix times each fibre of c, in place. A fibre is read whole before it is written. */

/* Append to x a copy of its vectors, in which lanes that are `distance` apart have changed places. */
#define ADD_PARTNERS(distance)                                   \
    if (distances & (distance)) {                                \
        UNROLLED for (int t = 0; t < have; t++)                  \
            x[have + t] = SHUFFLE(x[t], x[t], PARTNER, distance); \
        have *= 2;                                               \
    }

INLINE void mix_fibres(int vectors, int distances, const Gate *gate, char *c, ptrdiff_t count)
{
    const int terms = vectors << __builtin_popcount(distances);
    if (distances >= WIDTH || terms > GATE_TERMS)
        return;
    vec weights[GATE_VECTORS * GATE_TERMS];
    ptrdiff_t at[GATE_VECTORS];
    UNROLLED for (int i = 0; i < vectors; i++) {
        at[i] = gate->at[i];
        UNROLLED for (int t = i * terms; t < (i + 1) * terms; t++)
            weights[t] = load(gate->weights + t * VECTOR_BYTES);
    }
    for (const ptrdiff_t *offset = gate->fibres, *end = offset + count; offset < end; offset++) {
        char *fibre = c + *offset;
        vec x[GATE_TERMS];
        int have = vectors;
        UNROLLED for (int j = 0; j < vectors; j++)
            x[j] = load(fibre + at[j]);
        ADD_PARTNERS(1) ADD_PARTNERS(2) ADD_PARTNERS(4) ADD_PARTNERS(8)
        UNROLLED for (int i = 0; i < vectors; i++) {
            vec sum = weights[i * terms] * x[0];
            UNROLLED for (int t = 1; t < terms; t++)
                sum = multiply_add(weights[i * terms + t], x[t], sum);
            store(fibre + at[i], sum);
        }
    }
}

#define MIX_CASE(distances, vectors) \
    case GATE_VECTORS * (distances) + (vectors): mix_fibres(vectors, distances, gate, c, count); break;
#define MIX_CASES(d) MIX_CASE(d, 1) MIX_CASE(d, 2) MIX_CASE(d, 3) MIX_CASE(d, 4)
#define FOUR_MIX_CASES(d) MIX_CASES(d) MIX_CASES(d + 1) MIX_CASES(d + 2) MIX_CASES(d + 3)

static void apply_gate(const Gate *gate, char *c, ptrdiff_t count)
{
    switch (GATE_VECTORS * gate->distances + gate->vectors) {
        FOUR_MIX_CASES(0) FOUR_MIX_CASES(4) FOUR_MIX_CASES(8) FOUR_MIX_CASES(12)
    }
}

/* Vectors of `real`, VECTOR_BYTES wide. All that differs between instruction sets is here. */

#define INLINE static inline __attribute__((always_inline))
#define UNROLLED _Pragma("GCC unroll 16")

#if REAL_BYTES == 8
typedef double real;
typedef int64_t lane_index;
#define INTRINSIC(name) name##_pd
#else
typedef float real;
typedef int32_t lane_index;
#define INTRINSIC(name) name##_ps
#endif

#define WIDTH (VECTOR_BYTES / REAL_BYTES)

typedef real vec __attribute__((vector_size(VECTOR_BYTES)));
typedef real loose_vec __attribute__((vector_size(VECTOR_BYTES), aligned(REAL_BYTES), may_alias));
typedef lane_index index_vec __attribute__((vector_size(VECTOR_BYTES)));

/* f(0, x), f(1, x), ... for each lane. Shuffles need their indices as constant expressions. */
#define LANES_2(f, x, i) f(i, x), f(i + 1, x)
#define LANES_4(f, x, i) LANES_2(f, x, i), LANES_2(f, x, i + 2)
#define LANES_8(f, x, i) LANES_4(f, x, i), LANES_4(f, x, i + 4)
#if WIDTH == 2
#define EACH_LANE(f, x) LANES_2(f, x, 0)
#elif WIDTH == 4
#define EACH_LANE(f, x) LANES_4(f, x, 0)
#elif WIDTH == 8
#define EACH_LANE(f, x) LANES_8(f, x, 0)
#else
#define EACH_LANE(f, x) LANES_8(f, x, 0), LANES_8(f, x, 8)
#endif

#ifdef __clang__
#define SHUFFLE(u, v, f, x) __builtin_shufflevector(u, v, EACH_LANE(f, x))
#else
#define SHUFFLE(u, v, f, x) __builtin_shuffle(u, v, (index_vec){EACH_LANE(f, x)})
#endif

#define SAME(i, x) (x)
#define LANE(i, x) (i)
#define NEGATE_ODD(i, x) ((i) & 1 ? -(x) : (x))
#define PARTNER(i, distance) (((i) ^ (distance)) % WIDTH)
#define PAIR_MEMBER(i, member) (((i) & ~1) + (member))
#define LOW_BLOCKS(i, size) ((i) & (size) ? WIDTH + (i) - (size) : (i))
#define ZIPPED(i, half) (((i) & 1) * WIDTH + ((i) & ~3) + (half) * 2 + ((i) >> 1 & 1))
#define HIGH_BLOCKS(i, size) ((i) & (size) ? WIDTH + (i) : (i) + (size) % WIDTH)

/* Keeps the compiler from taking a pointer apart again, for which a loop has no registers. */
INLINE const char *opaque(const char *pointer)
{
    __asm__("" : "+r"(pointer));
    return pointer;
}

INLINE vec splat(real x) { return (vec){EACH_LANE(SAME, x)}; }
INLINE vec load(const char *p) { return *(const loose_vec *)p; }
INLINE void store(char *p, vec v) { *(loose_vec *)p = v; }

/* The last `count` lanes, with 0 in the others. */
INLINE vec last_lanes(vec v, int count)
{
    const index_vec kept = (index_vec){EACH_LANE(LANE, 0)} >= (lane_index)(WIDTH - count);
    return (vec)((index_vec)v & kept);
}

/* For complex numbers, which take two neighbouring lanes. */
INLINE vec plus_minus(real x) { return splat(x) * (vec){EACH_LANE(NEGATE_ODD, (real)1)}; }
INLINE vec swap_parts(vec v) { return SHUFFLE(v, v, PARTNER, 1); }
INLINE vec real_parts(vec v) { return SHUFFLE(v, v, PAIR_MEMBER, 0); }
INLINE vec imaginary_parts(vec v) { return SHUFFLE(v, v, PAIR_MEMBER, 1); }

/* A single element. The second lane of a real one is idle. */
typedef real pair __attribute__((vector_size(2 * REAL_BYTES)));
typedef real loose_pair __attribute__((vector_size(2 * REAL_BYTES), aligned(REAL_BYTES), may_alias));

INLINE pair first_pair(vec v) { return (pair){v[0], v[1]}; }
INLINE pair swap_pair(pair x) { return (pair){x[1], x[0]}; }

INLINE pair load_element(const char *p, int parts)
{
    if (parts == 2)
        return *(const loose_pair *)p;
    return (pair){*(const real *)p, 0};
}

INLINE void store_element(char *p, pair x, int parts)
{
    if (parts == 2)
        *(loose_pair *)p = x;
    else
        *(real *)p = x[0];
}

/* A Part is the first lanes of a vector. Memory beyond them is never touched, and loads as 0. */
#if VECTOR_BYTES == 64

#if WIDTH == 8
typedef __mmask8 Part;
#else
typedef __mmask16 Part;
#endif
INLINE Part first_lanes(ptrdiff_t count) { return (Part)((1u << count) - 1); }
INLINE vec load_part(const char *p, Part part) { return INTRINSIC(_mm512_maskz_loadu)(part, p); }
INLINE void store_part(char *p, vec v, Part part) { INTRINSIC(_mm512_mask_storeu)(p, part, v); }

#else

typedef int Part;
INLINE Part first_lanes(ptrdiff_t count) { return (Part)count; }

INLINE vec load_part(const char *p, Part part)
{
    if (part == WIDTH && (VECTOR_BYTES == 16 || __builtin_constant_p(part)))
        return load(p);
#if VECTOR_BYTES == 32
    index_vec mask = (index_vec){EACH_LANE(LANE, 0)} < (index_vec){EACH_LANE(SAME, part)};
    return INTRINSIC(_mm256_maskload)((const real *)p, (__m256i)mask);
#else
    vec v = splat(0);
    UNROLLED for (int i = 0; i < WIDTH - 1; i++)
        if (i < part)
            v[i] = ((const real *)p)[i];
    return v;
#endif
}

/* AVX2's masked store is slower than this on AMD processors. */
INLINE void store_part(char *p, vec v, Part part)
{
    if (part == WIDTH) {
        store(p, v);
        return;
    }
    typedef real piece __attribute__((vector_size(16)));
    piece rest;
    __builtin_memcpy(&rest, &v, 16);
#if VECTOR_BYTES == 32
    if (part & WIDTH / 2) {
        __builtin_memcpy(p, &rest, 16);
        p += 16;
        rest = INTRINSIC(_mm256_extractf128)(v, 1);
    }
#endif
#if REAL_BYTES == 4
    if (part & 2) {
        __builtin_memcpy(p, &rest, 8);
        p += 8;
        rest[0] = rest[2];
    }
#endif
    if (part & 1)
        *(real *)p = rest[0];
}

#endif

/* x·y + z, rounded the same way at every use. A compiler may fuse one loop and not the next. */
INLINE vec multiply_add(vec x, vec y, vec z)
{
#if VECTOR_BYTES == 64
    return INTRINSIC(_mm512_fmadd)(x, y, z);
#elif VECTOR_BYTES == 32
    return INTRINSIC(_mm256_fmadd)(x, y, z);
#elif defined(__aarch64__) && REAL_BYTES == 8
    return (vec)vfmaq_f64((float64x2_t)z, (float64x2_t)x, (float64x2_t)y);
#elif defined(__aarch64__)
    return (vec)vfmaq_f32((float32x4_t)z, (float32x4_t)x, (float32x4_t)y);
#else
    return x * y + z;
#endif
}

/* Write an aligned vector without reading its cache line. Call end_streaming() afterwards. */
INLINE void stream(char *p, vec v)
{
#if VECTOR_BYTES == 64
    INTRINSIC(_mm512_stream)((real *)p, v);
#elif VECTOR_BYTES == 32
    INTRINSIC(_mm256_stream)((real *)p, v);
#elif defined(__x86_64__)
    INTRINSIC(_mm_stream)((real *)p, v);
#else
    store(p, v);
#endif
}

INLINE void end_streaming(void)
{
#ifdef __x86_64__
    _mm_sfence();
#endif
}

/* The sum of all elements, in the first. An element takes `parts` lanes. */
INLINE vec sum_across(vec v, int parts)
{
    if (WIDTH > 8)
        v += SHUFFLE(v, v, PARTNER, 8);
    if (WIDTH > 4)
        v += SHUFFLE(v, v, PARTNER, 4);
    if (WIDTH > 2)
        v += SHUFFLE(v, v, PARTNER, 2);
    return parts == 2 ? v : v + swap_parts(v);
}

/* Swap the off-diagonal blocks of `size` lanes between vectors that many lanes' rows apart. */
#define EXCHANGE_BLOCKS(v, parts, size)                                           \
    if ((size) >= (parts) && (size) < WIDTH)                                      \
        UNROLLED for (int i = 0; i < WIDTH / (parts); i++)                        \
            if (!(i & (size) / (parts))) {                                        \
                vec upper = v[i], lower = v[i + (size) / (parts)];                \
                v[i] = SHUFFLE(upper, lower, LOW_BLOCKS, size);                   \
                v[i + (size) / (parts)] = SHUFFLE(upper, lower, HIGH_BLOCKS, size); \
            }

/* Transpose a square of WIDTH / parts vectors, whose elements take `parts` lanes. */
INLINE void transpose_square(vec *v, int parts)
{
#if REAL_BYTES == 4
    /* Exchanging single floats takes several instructions, and interleaving them only one. */
    UNROLLED for (int i = 0; parts == 1 && i < WIDTH; i += 4) {
        const vec first = v[i], second = v[i + 1], third = v[i + 2], fourth = v[i + 3];
        const vec low[2] = {SHUFFLE(first, second, ZIPPED, 0), SHUFFLE(third, fourth, ZIPPED, 0)};
        const vec high[2] = {SHUFFLE(first, second, ZIPPED, 1), SHUFFLE(third, fourth, ZIPPED, 1)};
        v[i] = SHUFFLE(low[0], low[1], LOW_BLOCKS, 2);
        v[i + 1] = SHUFFLE(low[0], low[1], HIGH_BLOCKS, 2);
        v[i + 2] = SHUFFLE(high[0], high[1], LOW_BLOCKS, 2);
        v[i + 3] = SHUFFLE(high[0], high[1], HIGH_BLOCKS, 2);
    }
    if (parts == 2)
        EXCHANGE_BLOCKS(v, parts, 2)
#else
    EXCHANGE_BLOCKS(v, parts, 1)
    EXCHANGE_BLOCKS(v, parts, 2)
#endif
    EXCHANGE_BLOCKS(v, parts, 4)
    EXCHANGE_BLOCKS(v, parts, 8)
}

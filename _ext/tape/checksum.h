/* Sums over a run of `count` words of `width` (8, 4 or 1) bytes, `stride` bytes apart.
 *
 * The checksum adds up, modulo 2^64, a hash of each word together with its address. Being a sum,
 * it does not depend on the order of traversal, and that of a part can be subtracted from the
 * whole. The hash multiplies 32-bit halves, which every kind of vector does at full speed. It takes
 * two rounds, as one alone lets regular patterns of changes cancel. */
#ifndef TENSOROPS_CHECKSUM_H
#define TENSOROPS_CHECKSUM_H

#include <stddef.h>
#include <stdint.h>
#include <string.h>

#define CHECKSUM_INLINE static inline __attribute__((always_inline))

typedef uint64_t (*RunSum)(const char *, ptrdiff_t, ptrdiff_t, int, size_t);

static const uint64_t CHECKSUM_SPREAD = 0x9e3779b97f4a7c15u; /* 2^64 over the golden ratio */

/* Never 0 at the origin, where a word of small halves would otherwise hardly be mixed. */
CHECKSUM_INLINE uint64_t checksum_key(const char *at, size_t origin) {
    return ((uintptr_t)at - origin + 1) * CHECKSUM_SPREAD;
}

CHECKSUM_INLINE uint64_t checksum_word(const char *at, int width) {
    uint64_t whole;
    uint32_t half;
    if (width == 1) return (unsigned char)*at;
    if (width == 4) return memcpy(&half, at, 4), half;
    return memcpy(&whole, at, 8), whole;
}

CHECKSUM_INLINE uint64_t checksum_product(uint64_t x) { return (x & 0xffffffffu) * (x >> 32); }

CHECKSUM_INLINE uint64_t checksum_hash(uint64_t x) {
    return checksum_product(checksum_product(x) ^ (x << 32 | x >> 32));
}

CHECKSUM_INLINE uint64_t checksum_strided(
    const char *at, ptrdiff_t count, ptrdiff_t stride, int width, size_t origin
) {
    uint64_t sum = 0, key = checksum_key(at, origin);
    for (ptrdiff_t i = 0; i < count; i++, key += (uint64_t)stride * CHECKSUM_SPREAD)
        sum += checksum_hash(checksum_word(at + i * stride, width) + key);
    return sum;
}

#if defined(__x86_64__)
#include <immintrin.h>

enum { CHECKSUM_AHEAD = 1024 }; /* bytes */

/* Compilers do not find the multiplication of halves by themselves. */
#define CHECKSUM_VECTORS(name, features, bits, half_bits) \
    __attribute__((target(features))) \
    CHECKSUM_INLINE uint64_t name##_of(const char *at, ptrdiff_t count, int width, size_t origin) { \
        enum { LANES = bits / 64 }; \
        typedef uint64_t Words __attribute__((vector_size(bits / 8))); \
        Words sums = {0}, keys; \
        uint64_t sum = 0; \
        for (int lane = 0; lane < LANES; lane++) \
            keys[lane] = checksum_key(at + lane * width, origin); \
        _Pragma("GCC unroll 4") \
        for (; count >= LANES; count -= LANES, at += LANES * width) { \
            __m##half_bits##i halves; \
            Words x; \
            if (width == 8) { \
                memcpy(&x, at, sizeof x); \
            } else { \
                memcpy(&halves, at, sizeof halves); \
                x = (Words)_mm##bits##_cvtepu32_epi64(halves); \
            } \
            __builtin_prefetch((const void *)((uintptr_t)at + CHECKSUM_AHEAD)); \
            x += keys; \
            __m##bits##i turned = _mm##bits##_shuffle_epi32((__m##bits##i)x, 0xb1); \
            __m##bits##i mixed = _mm##bits##_mul_epu32((__m##bits##i)x, turned) ^ turned; \
            sums += (Words)_mm##bits##_mul_epu32(mixed, _mm##bits##_shuffle_epi32(mixed, 0xb1)); \
            keys += LANES * width * CHECKSUM_SPREAD; \
        } \
        for (int lane = 0; lane < LANES; lane++) sum += sums[lane]; \
        return sum + checksum_strided(at, count, width, width, origin); \
    } \
    __attribute__((target(features))) \
    static uint64_t name(const char *at, ptrdiff_t count, int width, size_t origin) { \
        return width == 8 ? name##_of(at, count, 8, origin) : name##_of(at, count, 4, origin); \
    }

CHECKSUM_VECTORS(checksum_avx512, "avx512f", 512, 256)
CHECKSUM_VECTORS(checksum_avx2, "avx2", 256, 128)
#endif

static uint64_t checksum_run(
    const char *at, ptrdiff_t count, ptrdiff_t stride, int width, size_t origin
) {
#if defined(__x86_64__)
    if (stride == width && width > 1 && count >= 32) {
        if (__builtin_cpu_supports("avx512f")) return checksum_avx512(at, count, width, origin);
        if (__builtin_cpu_supports("avx2")) return checksum_avx2(at, count, width, origin);
    }
#endif
    if (width == 8) return checksum_strided(at, count, stride, 8, origin);
    if (width == 4) return checksum_strided(at, count, stride, 4, origin);
    return checksum_strided(at, count, stride, 1, origin);
}

/* Adding one to an exponent of all ones carries into the sign's bit. */
CHECKSUM_INLINE uint64_t any_nonfinite(const char *at, ptrdiff_t count, ptrdiff_t stride, int width) {
    uint64_t exponent = width == 8 ? 0x7ff0000000000000u : 0x7f800000u, carries = 0;
    for (ptrdiff_t i = 0; i < count; i++)
        carries |= (checksum_word(at + i * stride, width) & exponent) + (exponent & -exponent);
    return carries >> (8 * width - 1);
}

/* 1 if a run of floats or doubles has an infinity or a NaN. */
static uint64_t count_nonfinite(
    const char *at, ptrdiff_t count, ptrdiff_t stride, int width, size_t origin
) {
    if (stride != width) return any_nonfinite(at, count, stride, width);
    return width == 8 ? any_nonfinite(at, count, 8, 8) : any_nonfinite(at, count, 4, 4);
}

#endif

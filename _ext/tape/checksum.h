/* Sums over a run of `count` words of `width` (8, 4 or 1) bytes, `stride` bytes apart.
 *
 * The checksum adds up, modulo 2^64, a hash of each word together with its address. Being a sum,
 * it does not depend on the order of traversal, and that of a part can be subtracted from the
 * whole. The hash multiplies a word's 32-bit halves, which every kind of vector does at full speed,
 * and adds them in, so that a half of 0 hides nothing. With keys that have no pattern, a change to
 * the words goes unseen about once in 2^32 times at worst, as in the hash NH of UMAC.
 *
 * Memory is cut into blocks. A word's place in its block gives a key, which is added to it before
 * the hash, and the block gives an odd weight for the result. So adjacent words need
 * arithmetic on their addresses only once for each block. */
#ifndef TENSOROPS_CHECKSUM_H
#define TENSOROPS_CHECKSUM_H

#include <stddef.h>
#include <stdint.h>
#include <string.h>

#define CHECKSUM_INLINE static inline __attribute__((always_inline))

typedef uint64_t (*RunSum)(const char *, ptrdiff_t, ptrdiff_t, int, size_t);

#define CHECKSUM_SPREAD UINT64_C(0x9e3779b97f4a7c15) /* 2^64 over the golden ratio */

/* Keys or weights in even steps would let regular patterns of changes cancel. */
#define CHECKSUM_FOLD(x) ((x) ^ (x) >> 32)
#define CHECKSUM_STIR(x) CHECKSUM_FOLD((x) * CHECKSUM_SPREAD)
#define CHECKSUM_SCRAMBLE(i) CHECKSUM_STIR(CHECKSUM_STIR(CHECKSUM_STIR((i) + 1)))

#define KEYS_1(i) CHECKSUM_SCRAMBLE(i),
#define KEYS_8(i) KEYS_1(i) KEYS_1(i + 1) KEYS_1(i + 2) KEYS_1(i + 3) \
    KEYS_1(i + 4) KEYS_1(i + 5) KEYS_1(i + 6) KEYS_1(i + 7)
#define KEYS_32(i) KEYS_8(i) KEYS_8(i + 8) KEYS_8(i + 16) KEYS_8(i + 24)
#define KEYS_128(i) KEYS_32(i) KEYS_32(i + 32) KEYS_32(i + 64) KEYS_32(i + 96)

enum { CHECKSUM_BLOCK = 512 }; /* words */
static _Alignas(64) const uint64_t CHECKSUM_KEYS[CHECKSUM_BLOCK] = {
    KEYS_128(0) KEYS_128(128) KEYS_128(256) KEYS_128(384)};

CHECKSUM_INLINE uint64_t checksum_weight(size_t index) {
    return CHECKSUM_SCRAMBLE(index / CHECKSUM_BLOCK + CHECKSUM_BLOCK) | 1;
}

CHECKSUM_INLINE size_t checksum_index(const char *at, int width, size_t origin) {
    return ((uintptr_t)at - origin) / width;
}

CHECKSUM_INLINE uint64_t checksum_word(const char *at, int width) {
    uint64_t whole;
    uint32_t half;
    if (width == 1) return (unsigned char)*at;
    if (width == 4) return memcpy(&half, at, 4), half;
    return memcpy(&whole, at, 8), whole;
}

CHECKSUM_INLINE uint64_t checksum_hash(uint64_t x) {
    return (x & 0xffffffffu) * (x >> 32) + (x << 32 | x >> 32);
}

CHECKSUM_INLINE uint64_t checksum_strided(
    const char *at, ptrdiff_t count, ptrdiff_t stride, int width, size_t origin
) {
    uint64_t sum = 0;
    for (; count; count--, at += stride) {
        const size_t index = checksum_index(at, width, origin);
        const uint64_t key = CHECKSUM_KEYS[index % CHECKSUM_BLOCK];
        sum += checksum_weight(index) * checksum_hash(checksum_word(at, width) + key);
    }
    return sum;
}

/* Adjacent words of one block, before its weight. */
typedef uint64_t (*BlockSum)(const char *at, ptrdiff_t count, int width, const uint64_t *keys);

static inline uint64_t checksum_block(
    const char *at, ptrdiff_t count, int width, const uint64_t *keys
) {
    uint64_t sum = 0;
    for (ptrdiff_t i = 0; i < count; i++)
        sum += checksum_hash(checksum_word(at + i * width, width) + keys[i]);
    return sum;
}

CHECKSUM_INLINE uint64_t checksum_adjacent(
    BlockSum block, const char *at, ptrdiff_t count, int width, size_t origin
) {
    uint64_t sum = 0;
    for (ptrdiff_t taken; count; count -= taken, at += taken * width) {
        const size_t index = checksum_index(at, width, origin);
        const ptrdiff_t place = index % CHECKSUM_BLOCK;
        taken = count < CHECKSUM_BLOCK - place ? count : CHECKSUM_BLOCK - place;
        sum += checksum_weight(index) * block(at, taken, width, CHECKSUM_KEYS + place);
    }
    return sum;
}

CHECKSUM_INLINE uint64_t checksum_any(
    const char *at, ptrdiff_t count, ptrdiff_t stride, int width, size_t origin
) {
    if (stride == width) return checksum_adjacent(checksum_block, at, count, width, origin);
    return checksum_strided(at, count, stride, width, origin);
}

#if defined(__x86_64__)
#include <immintrin.h>

enum { CHECKSUM_AHEAD = 2048, CHECKSUM_STEP = 8 }; /* bytes, and words for each prefetch */

/* Compilers do not find the multiplication of halves by themselves. */
#define CHECKSUM_VECTORS(name, features, bits, half_bits) \
    __attribute__((target(features))) \
    static inline uint64_t name##_block( \
        const char *at, ptrdiff_t count, int width, const uint64_t *keys \
    ) { \
        enum { LANES = bits / 64 }; \
        typedef uint64_t Words __attribute__((vector_size(bits / 8))); \
        Words sums = {0}; \
        uint64_t sum = 0; \
        _Pragma("GCC unroll 4") \
        for (; count >= CHECKSUM_STEP; count -= CHECKSUM_STEP) { \
            __builtin_prefetch((const void *)((uintptr_t)at + CHECKSUM_AHEAD)); \
            _Pragma("GCC unroll 2") \
            for (int i = 0; i < CHECKSUM_STEP; i += LANES, at += LANES * width, keys += LANES) { \
                __m##half_bits##i halves; \
                Words x, key; \
                if (width == 8) { \
                    memcpy(&x, at, sizeof x); \
                } else { \
                    memcpy(&halves, at, sizeof halves); \
                    x = (Words)_mm##bits##_cvtepu32_epi64(halves); \
                } \
                memcpy(&key, keys, sizeof key); \
                x += key; \
                __m##bits##i turned = _mm##bits##_shuffle_epi32((__m##bits##i)x, 0xb1); \
                sums += (Words)_mm##bits##_mul_epu32((__m##bits##i)x, turned) + (Words)turned; \
            } \
        } \
        for (int lane = 0; lane < LANES; lane++) sum += sums[lane]; \
        return sum + checksum_block(at, count, width, keys); \
    } \
    __attribute__((target(features), flatten)) \
    static uint64_t name(const char *at, ptrdiff_t count, int width, size_t origin) { \
        return width == 8 ? checksum_adjacent(name##_block, at, count, 8, origin) \
                          : checksum_adjacent(name##_block, at, count, 4, origin); \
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
    if (width == 8) return checksum_any(at, count, stride, 8, origin);
    if (width == 4) return checksum_any(at, count, stride, 4, origin);
    return checksum_any(at, count, stride, 1, origin);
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

/* The sum, modulo 2^64, of a hash of each word together with its address.
 *
 * For a given address the hash is a bijection, so a change to one word always shows. Moving words
 * or changing several shows unless 64-bit hashes cancel by chance. Being a sum, the result does
 * not depend on the order of traversal, and that of a part can be subtracted from the whole. */
#ifndef TENSOROPS_CHECKSUM_H
#define TENSOROPS_CHECKSUM_H

#include <stddef.h>
#include <stdint.h>
#include <string.h>

#define CHECKSUM_INLINE static inline __attribute__((always_inline))
#define CHECKSUM_LANES 16

static const uint64_t CHECKSUM_SPREAD = 0x9e3779b97f4a7c15u; /* 2^64 over the golden ratio */

/* The multipliers are those of the public-domain SplitMix64. */
CHECKSUM_INLINE uint64_t checksum_hash(const char *at, uint64_t key, int width) {
    uint64_t x;
    uint32_t half;
    if (width == 8) {
        memcpy(&x, at, 8);
    } else if (width == 4) {
        memcpy(&half, at, 4);
        x = half;
    } else {
        x = (unsigned char)*at;
    }
    x += key;
    x = (x ^ (x >> 30)) * 0xbf58476d1ce4e5b9u;
    x = (x ^ (x >> 27)) * 0x94d049bb133111ebu;
    return x ^ (x >> 31);
}

CHECKSUM_INLINE uint64_t checksum_strided(
    const char *at, ptrdiff_t count, ptrdiff_t stride, int width
) {
    uint64_t sum = 0, key = (uintptr_t)at * CHECKSUM_SPREAD;
    for (ptrdiff_t i = 0; i < count; i++, key += (uint64_t)stride * CHECKSUM_SPREAD)
        sum += checksum_hash(at + i * stride, key, width);
    return sum;
}

#if defined(__x86_64__)
/* Only AVX-512 multiplies 64-bit lanes; narrower vectors are no faster than scalar code. */
CHECKSUM_INLINE uint64_t checksum_lanes(const char *at, ptrdiff_t count, int width) {
    uint64_t sums[CHECKSUM_LANES] = {0}, keys[CHECKSUM_LANES], sum = 0;
    for (int lane = 0; lane < CHECKSUM_LANES; lane++)
        keys[lane] = ((uintptr_t)at + lane * width) * CHECKSUM_SPREAD;
    for (; count >= CHECKSUM_LANES; count -= CHECKSUM_LANES, at += CHECKSUM_LANES * width) {
        for (int lane = 0; lane < CHECKSUM_LANES; lane++) {
            sums[lane] += checksum_hash(at + lane * width, keys[lane], width);
            keys[lane] += CHECKSUM_LANES * width * CHECKSUM_SPREAD;
        }
    }
    for (int lane = 0; lane < CHECKSUM_LANES; lane++) sum += sums[lane];
    return sum + checksum_strided(at, count, width, width);
}

__attribute__((target("avx512f,avx512dq")))
static uint64_t checksum_avx512(const char *at, ptrdiff_t count, int width) {
    return width == 8 ? checksum_lanes(at, count, 8) : checksum_lanes(at, count, 4);
}
#endif

/* `count` words of `width` (8, 4 or 1) bytes, `stride` bytes apart. */
static uint64_t checksum_run(const char *at, ptrdiff_t count, ptrdiff_t stride, int width) {
#if defined(__x86_64__)
    if (stride == width && width > 1 && count >= 4 * CHECKSUM_LANES
        && __builtin_cpu_supports("avx512dq"))
        return checksum_avx512(at, count, width);
#endif
    if (width == 8) return checksum_strided(at, count, stride, 8);
    if (width == 4) return checksum_strided(at, count, stride, 4);
    return checksum_strided(at, count, stride, 1);
}

#endif

/* Fetches the next tile into cache while the present one is computed.
 *
 * Tiles are made of short runs, which hardware prefetchers do not follow. Each kernel spreads
 * its budget of cache lines evenly over its work, so that memory and arithmetic overlap.
 */
#ifndef TENSOROPS_LOOKAHEAD_H
#define TENSOROPS_LOOKAHEAD_H

#include <stddef.h>
#include <stdint.h>

#define CACHE_LINE 64

/* The memory of one array's tile: `count` runs of equal length. */
typedef struct {
    const char *origin;
    const ptrdiff_t *starts;
    ptrdiff_t count;
    ptrdiff_t bytes;
    ptrdiff_t step; /* between the addresses fetched; the last byte of a run always is */
} Region;

typedef struct {
    Region regions[3];
    int pending;        /* regions[pending - 1] is being fetched */
    uintptr_t at, last; /* the rest of the present run; `at` is 0 between runs */
    ptrdiff_t budget;   /* lines for the present kernel to fetch */
} Lookahead;

static inline void fetch_ahead(Lookahead *ahead, ptrdiff_t lines)
{
    if (!lines || !ahead->pending)
        return;
    Region *region = &ahead->regions[ahead->pending - 1];
    uintptr_t at = ahead->at, last = ahead->last;
    do {
        if (!at) {
            if (!region->count) {
                if (!--ahead->pending)
                    break;
                region--;
            }
            region->count--;
            at = (uintptr_t)region->origin + (uintptr_t)*region->starts++;
            last = at + (uintptr_t)region->bytes - 1;
        }
        const uintptr_t step = (uintptr_t)region->step;
        for (; at < last && lines; at += step, lines--)
            __builtin_prefetch((const void *)at, 0, 2);
        if (at >= last) {
            __builtin_prefetch((const void *)last, 0, 2);
            at = 0;
            lines--;
        }
    } while (lines > 0);
    ahead->at = at;
    ahead->last = last;
}

/* Spreads a kernel's budget over its steps, in bursts that are worth their overhead. */
typedef struct {
    Lookahead *ahead;
    ptrdiff_t lines, period, wait;
} Pacer;

static inline Pacer make_pacer(Lookahead *ahead, ptrdiff_t steps)
{
    const ptrdiff_t burst = 16;
    if (!ahead->budget)
        return (Pacer){ahead, 0, 0, PTRDIFF_MAX};
    ptrdiff_t period = steps * burst / ahead->budget + 1;
    return (Pacer){ahead, ahead->budget * period / steps + 1, period, 1};
}

static inline void pace(Pacer *pacer)
{
    if (__builtin_expect(!--pacer->wait, 0)) {
        fetch_ahead(pacer->ahead, pacer->lines);
        pacer->wait = pacer->period;
    }
}

#endif

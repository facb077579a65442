/* Fetches the next tile into cache while the present one is computed.
 *
 * Tiles are made of short runs, which hardware prefetchers do not follow. Each kernel spreads
 * its budget of cache lines evenly over its work: a burst would fill the core's few slots for
 * misses and stall it, so that memory and arithmetic would no longer overlap.
 */
#ifndef TENSOROPS_LOOKAHEAD_H
#define TENSOROPS_LOOKAHEAD_H

#include <stddef.h>
#include <stdint.h>

#define CACHE_LINE 64

/* Cache lines of one array's tile, as an even number of offsets from its origin. */
typedef struct {
    const char *origin;
    const ptrdiff_t *next, *end;
} Region;

typedef struct {
    Region regions[3];
    int pending;      /* regions[pending - 1] is being fetched */
    ptrdiff_t budget; /* lines for the present kernel to fetch */
} Lookahead;

/* Take up to `lines` lines, an even number, off the lookahead. */
static inline Region take_lines(Lookahead *ahead, ptrdiff_t lines)
{
    if (!ahead->pending)
        return (Region){NULL, NULL, NULL};
    /* Field by field: a wide load cannot be forwarded from the last step's narrow store. */
    Region *region = &ahead->regions[ahead->pending - 1];
    const ptrdiff_t *first = region->next;
    if (region->end - first > lines)
        return (Region){region->origin, first, region->next = first + lines};
    ahead->pending--;
    return (Region){region->origin, first, region->end};
}

static inline void fetch_two(Region *lines)
{
    __builtin_prefetch(lines->origin + lines->next[0], 0, 2);
    __builtin_prefetch(lines->origin + lines->next[1], 0, 2);
    lines->next += 2;
}

static inline void fetch_all(Region lines)
{
    while (lines.next != lines.end)
        fetch_two(&lines);
}

/* Hands out `lines` lines at every `period`-th step of a kernel. */
typedef struct {
    Lookahead *ahead;
    ptrdiff_t lines, period, wait;
} Pacer;

static inline Pacer make_pacer(Lookahead *ahead, ptrdiff_t steps)
{
    const ptrdiff_t fewest = 8; /* that are worth the overhead */
    if (!ahead->budget)
        return (Pacer){ahead, 0, 0, PTRDIFF_MAX};
    ptrdiff_t period = steps * fewest / ahead->budget + 1;
    return (Pacer){ahead, (ahead->budget * period / steps + 2) & ~1, period, 1};
}

/* The lines that are due at this step. */
static inline Region lines_due(Pacer *pacer)
{
    if (--pacer->wait)
        return (Region){NULL, NULL, NULL};
    pacer->wait = pacer->period;
    return take_lines(pacer->ahead, pacer->lines);
}

static inline void pace(Pacer *pacer) { fetch_all(lines_due(pacer)); }

#endif

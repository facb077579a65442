/* How the threads of a job divide its tasks.
 *
 * Each seat owns a stretch of them, which it works through from the front. So a thread meets the
 * same part of an array in one call after another, and finds it in its own cache. One that runs
 * out takes from the back of the others' stretches. */
#ifndef TENSOROPS_TASKS_H
#define TENSOROPS_TASKS_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>

typedef struct {
    _Alignas(64) atomic_ptrdiff_t unclaimed; /* counted down first, so the two ends never cross */
    ptrdiff_t front;                         /* its owner's alone */
    atomic_ptrdiff_t back;
} Stretch;

/* One thread's place in a job. */
typedef struct {
    int number; /* 0 is the caller's */
    int threads, emptied;
    Stretch *stretches;
} Seat;

static inline void deal_tasks(Stretch *stretches, int threads, ptrdiff_t tasks)
{
    ptrdiff_t front = 0;
    for (int i = 0; i < threads; i++) {
        const ptrdiff_t count = tasks / threads + (i < tasks % threads);
        stretches[i].front = front;
        atomic_store_explicit(&stretches[i].back, front += count, memory_order_relaxed);
        atomic_store_explicit(&stretches[i].unclaimed, count, memory_order_relaxed);
    }
}

/* False when none is left. */
static inline bool claim_task(Seat *seat, ptrdiff_t *task)
{
    for (; seat->emptied < seat->threads; seat->emptied++) {
        Stretch *from = &seat->stretches[(seat->number + seat->emptied) % seat->threads];
        if (from->unclaimed > 0 && from->unclaimed-- > 0) {
            *task = seat->emptied ? --from->back : from->front++;
            return true;
        }
    }
    return false;
}

#endif

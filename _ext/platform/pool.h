/* A small pool of threads that help one caller at a time. */
#ifndef TENSOROPS_POOL_H
#define TENSOROPS_POOL_H

#include <stddef.h>

#include "tasks.h"

enum { MOST_THREADS = 256 };

/* Call work(job, seat) here and on helpers, on up to `threads` (at most MOST_THREADS) in all.
 *
 * A helper that is late, or serving another caller, takes no part: so `work` must call claim_task
 * until none of the `tasks` is left, and can never count on company. Returns when all who took part
 * are done, and calls waiting(job) every few milliseconds until then. `seconds` estimates the job
 * on one thread. */
void tensorops_pool_run(int threads, ptrdiff_t tasks, double seconds,
                        void (*work)(void *job, Seat *seat), void (*waiting)(void *job), void *job);

/* Seconds on a clock that never goes back. */
double tensorops_clock(void);

#endif

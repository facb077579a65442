/* Which cores the pool's helpers run on. Outside Linux, that is left to the system. */
#ifndef TENSOROPS_CORES_H
#define TENSOROPS_CORES_H

#include <pthread.h>

/* Helpers run where the thread that starts them may, unless this has named their cores. Call it
 * for each of those, before the first job. */
void tensorops_allow_core(int core);
void tensorops_move_to_allowed_cores(void);

/* Of the calling thread, or -1. */
int tensorops_current_core(void);

/* These two move a thread once, among the cores that it may use, and do not bind it. No two calls
 * may move the same thread at once. */
void tensorops_leave_core(int core);
void tensorops_fetch_thread(pthread_t thread);

/* How long a thread has run, which stands still while it waits for a core. 0 outside Linux. */
double tensorops_running_time(pthread_t thread);

#endif

#define _GNU_SOURCE /* for sets of cores */
#include "cores.h"

#ifdef __linux__
#include <sched.h>
#include <time.h>

enum { MOST_CORES = 8192 };
typedef cpu_set_t Cores[MOST_CORES / CPU_SETSIZE];

static Cores allowed;

void tensorops_allow_core(int core) { CPU_SET_S(core, sizeof allowed, allowed); }

/* The system refuses an empty set, and the thread then keeps the one that it had. */
void tensorops_move_to_allowed_cores(void) { sched_setaffinity(0, sizeof allowed, allowed); }

int tensorops_current_core(void) { return sched_getcpu(); }

/* Linux moves a thread as soon as its set excludes its core, and has no reason to move it back. */
static void move(pthread_t thread, const Cores to, const Cores usual)
{
    Cores now;
    if (pthread_setaffinity_np(thread, sizeof now, to) || pthread_getaffinity_np(thread, sizeof now, now))
        return;
    if (CPU_EQUAL_S(sizeof now, now, to)) /* or else someone has bound it meanwhile */
        pthread_setaffinity_np(thread, sizeof now, usual);
}

void tensorops_leave_core(int core)
{
    Cores usual, others;
    if (core < 0 || core != sched_getcpu() || sched_getaffinity(0, sizeof usual, usual))
        return;
    CPU_OR_S(sizeof others, others, usual, usual);
    CPU_CLR_S(core, sizeof others, others);
    move(pthread_self(), others, usual);
}

void tensorops_fetch_thread(pthread_t thread)
{
    const int core = sched_getcpu();
    Cores usual, here = {0};
    if (pthread_getaffinity_np(thread, sizeof usual, usual))
        return;
    CPU_SET_S(core, sizeof here, here);
    CPU_AND_S(sizeof here, here, here, usual);
    move(thread, here, usual);
}

double tensorops_running_time(pthread_t thread)
{
    clockid_t clock;
    struct timespec time = {0};
    if (pthread_getcpuclockid(thread, &clock) == 0)
        clock_gettime(clock, &time);
    return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}
#else
void tensorops_allow_core(int core) {}
void tensorops_move_to_allowed_cores(void) {}
int tensorops_current_core(void) { return -1; }
void tensorops_leave_core(int core) {}
void tensorops_fetch_thread(pthread_t thread) {}
double tensorops_running_time(pthread_t thread) { return 0; }
#endif

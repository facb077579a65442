/* A thread that is moved arrives, keeps its set of cores, and never leaves that set. */
#define _GNU_SOURCE
#undef NDEBUG
#include <assert.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <unistd.h>

#include "cores.h"

/* The system may move a thread again at any time, so a move need not be seen in all of these. */
enum { TRIES = 50 };

static cpu_set_t granted;
static atomic_int seen_on = -1;
static atomic_bool finished;

static cpu_set_t only(int core)
{
    cpu_set_t cores = {0};
    CPU_SET(core, &cores);
    return cores;
}

static void bind_to(pthread_t thread, cpu_set_t cores)
{
    assert(pthread_setaffinity_np(thread, sizeof cores, &cores) == 0);
}

static bool is_bound_to(pthread_t thread, cpu_set_t expected)
{
    cpu_set_t cores;
    assert(pthread_getaffinity_np(thread, sizeof cores, &cores) == 0);
    return CPU_EQUAL(&cores, &expected);
}

static void *report_core(void *unused)
{
    while (!finished)
        seen_on = sched_getcpu();
    pause();
    return unused;
}

static int core_of_reporter(void)
{
    for (int i = 0; i < 2; i++) /* the first report may have been under way */
        for (seen_on = -1; seen_on < 0;)
            usleep(1);
    return seen_on;
}

static void check_leaving(void)
{
    int moves = 0;
    for (int i = 0; i < TRIES; i++) {
        const int core = tensorops_current_core();
        tensorops_leave_core(core);
        moves += sched_getcpu() != core;
        assert(is_bound_to(pthread_self(), granted));
    }
    assert(CPU_COUNT(&granted) == 1 || moves > TRIES / 2);
}

static void check_fetching(pthread_t thread, int here, int there)
{
    int moves = 0;
    for (int i = 0; i < TRIES; i++) {
        bind_to(thread, only(there));
        tensorops_fetch_thread(thread);
        assert(is_bound_to(thread, only(there)) && core_of_reporter() == there);
        bind_to(thread, granted);
        tensorops_fetch_thread(thread);
        moves += core_of_reporter() == here;
        assert(is_bound_to(thread, granted));
    }
    assert(moves > TRIES / 4);
}

int main(void)
{
    pthread_t thread;
    alarm(120);
    assert(sched_getaffinity(0, sizeof granted, &granted) == 0);
    check_leaving();

    const int here = sched_getcpu();
    int there = (here + 1) % CPU_SETSIZE;
    while (!CPU_ISSET(there, &granted))
        there = (there + 1) % CPU_SETSIZE;
    bind_to(pthread_self(), only(here));
    tensorops_leave_core(here);
    assert(sched_getcpu() == here && is_bound_to(pthread_self(), only(here)));

    assert(pthread_create(&thread, NULL, report_core, NULL) == 0);
    const double ran = tensorops_running_time(thread);
    check_fetching(thread, here, there);
    assert(tensorops_running_time(thread) > ran);
    finished = true;
    for (double before = -1; before != tensorops_running_time(thread); usleep(1000))
        before = tensorops_running_time(thread); /* only a clock that stands still ends this */
    printf("moved among %d cores\n", CPU_COUNT(&granted));
}

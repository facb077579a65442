#define _GNU_SOURCE /* for processor sets */
#include "pool.h"

#include <fenv.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <time.h>

/* Long enough to bridge the gap between calls in a loop, short enough not to hinder other pools. */
#define SPIN_SECONDS 150e-6
#define BURST_GAP_SECONDS 50e-6
#define WAKING_SECONDS 250e-6
#define WAIT_NANOSECONDS 10000000L
#define STACK_BYTES (4 << 20)

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t job_posted = PTHREAD_COND_INITIALIZER;
static pthread_cond_t job_done = PTHREAD_COND_INITIALIZER;
static pthread_once_t fork_handler_set = PTHREAD_ONCE_INIT;

static atomic_bool taken;   /* by a caller, who alone writes what is not atomic here */
static atomic_int seats;    /* still open in the posted job */
static atomic_int working;  /* helpers that hold a seat, or are reaching for one */
static atomic_int sleeping; /* helpers that wait for job_posted */
static atomic_bool caller_sleeps;
static int started;
static double burst_seconds, last_end;

static struct {
    void (*work)(void *, int);
    void *job;
    fenv_t rounding; /* a result must not depend on which thread computed it */
} posted;

double tensorops_clock(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

static bool seat_is_open(void) { return seats > 0; }
static bool helpers_are_done(void) { return working == 0; }

/* Yielding lets the awaited thread run when it shares this core. */
static bool spin_until(bool (*condition)(void))
{
    if (condition())
        return true;
    for (double deadline = tensorops_clock() + SPIN_SECONDS; tensorops_clock() < deadline;) {
        sched_yield();
        if (condition())
            return true;
    }
    return false;
}

static void wake(pthread_cond_t *condition, int count)
{
    pthread_mutex_lock(&mutex);
    pthread_mutex_unlock(&mutex); /* whoever was about to wait now does */
    while (count--)
        pthread_cond_signal(condition);
}

static void await_open_seat(void)
{
    while (!spin_until(seat_is_open)) {
        pthread_mutex_lock(&mutex);
        sleeping++;
        if (!seat_is_open())
            pthread_cond_wait(&job_posted, &mutex);
        sleeping--;
        pthread_mutex_unlock(&mutex);
    }
}

#ifdef __linux__
enum { MOST_CPUS = 8192 };
static cpu_set_t allowed[MOST_CPUS / CPU_SETSIZE];

void tensorops_pool_allow(int cpu) { CPU_SET_S(cpu, sizeof allowed, allowed); }

/* The system refuses an empty set, and the thread then keeps the one that it inherited. */
static void move_to_allowed_cpus(void) { sched_setaffinity(0, sizeof allowed, allowed); }
#else
void tensorops_pool_allow(int cpu) {}
static void move_to_allowed_cpus(void) {}
#endif

static void *help(void *unused)
{
    move_to_allowed_cpus();
    for (;;) {
        await_open_seat();
        working++; /* first, so that a caller who closes the seats sees everyone who took one */
        int seat = seats;
        while (seat > 0 && !atomic_compare_exchange_weak(&seats, &seat, seat - 1))
            ;
        if (seat > 0) {
            fesetenv(&posted.rounding);
            posted.work(posted.job, seat);
        }
        if (--working == 0 && caller_sleeps)
            wake(&job_done, 1);
    }
    return unused;
}

static void await_helpers(void (*waiting)(void *), void *job)
{
    if (spin_until(helpers_are_done))
        return;
    caller_sleeps = true;
    while (!helpers_are_done()) {
        struct timespec until;
        clock_gettime(CLOCK_REALTIME, &until);
        until.tv_nsec += WAIT_NANOSECONDS;
        until.tv_sec += until.tv_nsec / 1000000000L;
        until.tv_nsec %= 1000000000L;
        pthread_mutex_lock(&mutex);
        if (!helpers_are_done())
            pthread_cond_timedwait(&job_done, &mutex, &until);
        pthread_mutex_unlock(&mutex);
        waiting(job);
    }
    caller_sleeps = false;
}

/* Only the forking thread lives on in the child, and another may have held the mutex. */
static void forget_threads(void)
{
    pthread_mutex_init(&mutex, NULL);
    pthread_cond_init(&job_posted, NULL);
    pthread_cond_init(&job_done, NULL);
    taken = caller_sleeps = false;
    seats = working = sleeping = started = 0;
}

static void set_fork_handler(void) { pthread_atfork(NULL, NULL, forget_threads); }

/* If the system refuses a thread, the job runs with fewer. */
static void start_helpers(int count)
{
    pthread_attr_t attributes;
    pthread_t thread;
    sigset_t all, before;
    if (pthread_attr_init(&attributes))
        return;
    pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
    pthread_attr_setstacksize(&attributes, STACK_BYTES);
    sigfillset(&all);
    sigdelset(&all, SIGSEGV); /* faults stay visible to the handlers that report them */
    sigdelset(&all, SIGBUS);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    while (started < count && pthread_create(&thread, &attributes, help, NULL) == 0)
        started++;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    pthread_attr_destroy(&attributes);
}

/* Waking a helper costs the caller time, and may take a core from another library's pool. That
 * pays for a long job, or for a short one that continues a burst of them. */
static bool is_worth_waking(double seconds)
{
    burst_seconds = seconds + (tensorops_clock() - last_end < BURST_GAP_SECONDS ? burst_seconds : 0);
    return burst_seconds >= WAKING_SECONDS;
}

void tensorops_pool_run(int helpers, double seconds, void (*work)(void *, int),
                        void (*waiting)(void *), void *job)
{
    pthread_once(&fork_handler_set, set_fork_handler);
    if (helpers < 1 || atomic_exchange(&taken, true)) {
        work(job, 0);
        return;
    }
    const bool waking = is_worth_waking(seconds);
    if (waking && started < helpers)
        start_helpers(helpers);
    posted.work = work;
    posted.job = job;
    fegetenv(&posted.rounding);
    seats = helpers;
    if (waking && sleeping)
        wake(&job_posted, helpers);
    work(job, 0);
    seats = 0;
    await_helpers(waiting, job);
    last_end = tensorops_clock();
    taken = false;
}

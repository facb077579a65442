#include "pool.h"

#include <fenv.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <time.h>

#include "cores.h"

/* Long enough to bridge the gap between calls in a loop, short enough not to hinder other pools. */
#define SPIN_SECONDS 150e-6
#define CROWDED_SPIN_SECONDS 50e-6
#define CROWDED_SECONDS 0.1 /* as long as OpenBLAS's threads spin */
#define LOOK_SECONDS 30e-6
#define LOOKS 10
#define BURST_GAP_SECONDS 50e-6
#define WAKING_SECONDS 250e-6
#define WAIT_NANOSECONDS 10000000L
#define STACK_BYTES (4 << 20)

enum { IDLE, INVITED, WORKING };

/* A helper always has the same seat, and with it the same stretch of a repeated job. */
typedef struct {
    _Alignas(64) atomic_int state;
    atomic_bool sleeps;
    pthread_cond_t invited;
    pthread_t thread;
    double crowded_until; /* its own to read and write */
} Helper;

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t helper_done = PTHREAD_COND_INITIALIZER;
static pthread_once_t fork_handler_set = PTHREAD_ONCE_INIT;

static _Atomic pthread_t caller; /* or 0; it alone writes what is not atomic here */
static const Helper *_Atomic awaited;
static atomic_int caller_core;
static Helper helpers[MOST_THREADS - 1];
static Stretch stretches[MOST_THREADS];
static int started;
static double burst_seconds, last_end;

static struct {
    void (*work)(void *, Seat *);
    void *job;
    int threads;
    fenv_t rounding; /* a result must not depend on which thread computed it */
} posted;

double tensorops_clock(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

/* Yielding lets the caller run when it shares this core. But a thread that yields to a stranger may
 * wait long for its next turn, whereas one that sleeps runs as soon as it is woken. */
static bool spin_until_invited(Helper *self)
{
    double now = tensorops_clock();
    const bool crowded = now < self->crowded_until;
    const double deadline = now + (crowded ? CROWDED_SPIN_SECONDS : SPIN_SECONDS);
    while (self->state != INVITED && now < deadline) {
        const double before = now;
        if (!crowded)
            sched_yield();
        now = tensorops_clock();
        if (now - before > SPIN_SECONDS)
            self->crowded_until = now + CROWDED_SECONDS;
    }
    return self->state == INVITED;
}

/* Whoever was about to wait on a condition does so before this returns. */
static void let_sleepers_settle(void)
{
    pthread_mutex_lock(&mutex);
    pthread_mutex_unlock(&mutex);
}

/* False if the other side answered the invitation first. */
static bool answer_invitation(Helper *helper, int state)
{
    return atomic_compare_exchange_strong(&helper->state, &(int){INVITED}, state);
}

static void await_invitation(Helper *helper)
{
    while (!spin_until_invited(helper)) {
        pthread_mutex_lock(&mutex);
        helper->sleeps = true;
        if (helper->state != INVITED)
            pthread_cond_wait(&helper->invited, &mutex);
        helper->sleeps = false;
        pthread_mutex_unlock(&mutex);
    }
}

static void *help(void *argument)
{
    Helper *self = argument;
    tensorops_move_to_allowed_cores();
    for (;;) {
        await_invitation(self);
        tensorops_leave_core(caller_core); /* it is often woken there when no core is idle */
        if (!answer_invitation(self, WORKING))
            continue;
        fesetenv(&posted.rounding);
        posted.work(posted.job, &(Seat){1 + (int)(self - helpers), posted.threads, 0, stretches});
        self->state = IDLE;
        if (awaited == self) {
            let_sleepers_settle();
            pthread_cond_signal(&helper_done);
        }
    }
    return NULL;
}

static void sleep_until_idle(const Helper *helper, long most_nanoseconds)
{
    struct timespec until;
    clock_gettime(CLOCK_REALTIME, &until);
    until.tv_nsec += most_nanoseconds;
    until.tv_sec += until.tv_nsec / 1000000000L;
    until.tv_nsec %= 1000000000L;
    pthread_mutex_lock(&mutex);
    awaited = helper;
    if (helper->state != IDLE)
        pthread_cond_timedwait(&helper_done, &mutex, &until);
    awaited = NULL;
    pthread_mutex_unlock(&mutex);
}

static bool has_lost_its_core(const Helper *helper)
{
    const double ran = tensorops_running_time(helper->thread), start = tensorops_clock();
    while (helper->state != IDLE)
        if (tensorops_clock() > start + LOOK_SECONDS)
            return tensorops_running_time(helper->thread) - ran < LOOK_SECONDS / 4;
    return false;
}

/* Spins for a while. A helper that waits for a core in the middle of a task gets the caller's. */
static void watch(const Helper *helper)
{
    for (int look = 0; look < LOOKS && helper->state != IDLE; look++)
        if (has_lost_its_core(helper)) {
            tensorops_fetch_thread(helper->thread);
            return;
        }
}

static void dismiss(Helper *helper, void (*waiting)(void *), void *job)
{
    if (answer_invitation(helper, IDLE))
        return;
    watch(helper);
    while (helper->state != IDLE) {
        sleep_until_idle(helper, WAIT_NANOSECONDS);
        waiting(job);
    }
}

/* Only the forking thread lives on in the child, and another may have held the mutex. */
static void forget_threads(void)
{
    pthread_mutex_init(&mutex, NULL);
    pthread_cond_init(&helper_done, NULL);
    awaited = NULL;
    /* If a signal handler forked, its thread's job keeps the pool, and ends without helpers. */
    if (caller != pthread_self())
        caller = 0;
    for (; started; started--)
        helpers[started - 1].state = IDLE;
}

static void set_fork_handler(void) { pthread_atfork(NULL, NULL, forget_threads); }

static bool start_helper(Helper *helper, const pthread_attr_t *attributes)
{
    *helper = (Helper){.state = IDLE, .invited = PTHREAD_COND_INITIALIZER};
    return pthread_create(&helper->thread, attributes, help, helper) == 0;
}

/* If the system refuses a thread, the job runs with fewer. */
static void start_helpers(int count)
{
    pthread_attr_t attributes;
    sigset_t all, before;
    if (pthread_attr_init(&attributes))
        return;
    pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
    pthread_attr_setstacksize(&attributes, STACK_BYTES);
    sigfillset(&all);
    sigdelset(&all, SIGSEGV); /* faults stay visible to the handlers that report them */
    sigdelset(&all, SIGBUS);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    while (started < count && start_helper(&helpers[started], &attributes))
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

static void invite(int count, bool waking)
{
    for (int i = 0; i < count; i++)
        helpers[i].state = INVITED;
    if (!waking)
        return;
    let_sleepers_settle();
    for (int i = 0; i < count; i++)
        if (helpers[i].sleeps)
            pthread_cond_signal(&helpers[i].invited);
}

void tensorops_pool_run(int threads, ptrdiff_t tasks, double seconds, void (*work)(void *, Seat *),
                        void (*waiting)(void *), void *job)
{
    pthread_once(&fork_handler_set, set_fork_handler);
    if (threads < 2 || !atomic_compare_exchange_strong(&caller, &(pthread_t){0}, pthread_self())) {
        Stretch all;
        deal_tasks(&all, 1, tasks);
        work(job, &(Seat){0, 1, 0, &all});
        return;
    }
    const bool waking = is_worth_waking(seconds);
    if (waking && started < threads - 1)
        start_helpers(threads - 1);
    posted.work = work;
    posted.job = job;
    posted.threads = threads = started < threads ? started + 1 : threads;
    fegetenv(&posted.rounding);
    caller_core = tensorops_current_core();
    deal_tasks(stretches, threads, tasks);
    invite(threads - 1, waking);
    work(job, &(Seat){0, threads, 0, stretches});
    for (int i = 0; i < threads - 1; i++)
        dismiss(&helpers[i], waiting, job);
    last_end = tensorops_clock();
    caller = 0;
}

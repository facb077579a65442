/* Drives the pool and the gate from several callers at once, for ThreadSanitizer to watch.
 *
 * A job's data is plain memory, so any ordering that the pool fails to give is reported as a race.
 */
#undef NDEBUG
#include <assert.h>
#include <fenv.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "gate.h"
#include "pool.h"

enum { CALLERS = 3, ROUNDS = 1500, TASKS = 23, MOST_HELPERS = 4, WIDEST = 3 };

typedef struct {
    pthread_t caller;
    int helpers, tasks, rounding;
    bool slow_helpers;
    int runs[TASKS];
    int by_seat[MOST_HELPERS + 1];
} Job;

static atomic_int inside, helped, waits;
static int width = 1; /* changes only while the gate is shut */

static void work(void *argument, Seat *place)
{
    Job *job = argument;
    const int seat = place->number;
    assert(seat <= job->helpers && (seat == 0) == !!pthread_equal(job->caller, pthread_self()));
    assert(fegetround() == job->rounding);
    for (ptrdiff_t task; claim_task(place, &task);) {
        tensorops_gate_enter();
        assert(++inside <= width);
        if (task % 8 == 0)
            usleep(1); /* lets the others in, however few cores there are */
        inside--;
        tensorops_gate_leave();
        if (seat && job->slow_helpers)
            usleep(3000); /* outlasts the caller's spinning */
        job->runs[task]++;
        job->by_seat[seat]++;
    }
}

static void waiting(void *argument)
{
    assert(pthread_equal(((Job *)argument)->caller, pthread_self()));
    waits++;
}

static void *call(void *argument)
{
    unsigned seed = (unsigned)(size_t)argument;
    for (int round = 0; round < ROUNDS; round++) {
        Job job = {
            .caller = pthread_self(),
            .helpers = rand_r(&seed) % (MOST_HELPERS + 1),
            .tasks = rand_r(&seed) % 4 ? TASKS : rand_r(&seed) % (MOST_HELPERS + 1),
            .rounding = rand_r(&seed) % 2 ? FE_TONEAREST : FE_UPWARD,
            .slow_helpers = rand_r(&seed) % 20 == 0,
        };
        fesetround(job.rounding);
        tensorops_pool_run(job.helpers + 1, job.tasks, job.helpers % 2 ? 1.0 : 1e-5, work, waiting, &job);
        for (int task = 0; task < TASKS; task++)
            assert(job.runs[task] == (task < job.tasks));
        helped += job.by_seat[0] < job.tasks;
        if (rand_r(&seed) % 20 == 0)
            usleep(1000); /* lets the helpers fall asleep */
        if (rand_r(&seed) % 20 == 0) {
            tensorops_gate_shut();
            width = 1 + rand_r(&seed) % WIDEST;
            tensorops_gate_open(width);
        }
    }
    return NULL;
}

static void check_order_of_claims(void)
{
    Stretch stretches[3];
    Seat seat = {.number = 1, .threads = 3, .stretches = stretches};
    const ptrdiff_t expected[] = {3, 4, 5, 7, 6, 2, 1, 0};
    ptrdiff_t task;
    deal_tasks(stretches, 3, 8);
    for (int i = 0; i < 8; i++)
        assert(claim_task(&seat, &task) && task == expected[i]);
    assert(!claim_task(&seat, &task));
}

static void count_runs(void *runs, Seat *seat)
{
    for (ptrdiff_t task; claim_task(seat, &task); usleep(100))
        ((int *)runs)[task]++;
}

static void wait_idly(void *job) {}

static void check_most_threads(void)
{
    enum { MANY = 5 * MOST_THREADS + 1 };
    int runs[MANY] = {0};
    tensorops_pool_run(MOST_THREADS, MANY, 1.0, count_runs, wait_idly, runs);
    for (int task = 0; task < MANY; task++)
        assert(runs[task] == 1);
}

int main(void)
{
    pthread_t callers[CALLERS];
    alarm(120); /* a deadlock fails, rather than hangs */
    tensorops_gate_shut();
    tensorops_gate_open(width);
    for (size_t i = 0; i < CALLERS; i++)
        assert(pthread_create(&callers[i], NULL, call, (void *)i) == 0);
    for (size_t i = 0; i < CALLERS; i++)
        pthread_join(callers[i], NULL);
    check_order_of_claims();
    check_most_threads();
    printf("%d jobs, %d with help, %d waits\n", CALLERS * ROUNDS, helped, waits);
    return helped && waits ? EXIT_SUCCESS : EXIT_FAILURE;
}

#include "gate.h"

#include <pthread.h>
#include <stdatomic.h>
#include <time.h>

static pthread_mutex_t keeper = PTHREAD_MUTEX_INITIALIZER; /* held while the gate is shut */
static int full_width;                                     /* guarded by `keeper` */
static atomic_int vacancies;

/* Waits are rare and last as long as a tile, so polling keeps the usual path free of locks. */
static void nap(void) { nanosleep(&(struct timespec){0, 100000}, NULL); }

void tensorops_gate_enter(void)
{
    for (;;) {
        int seen = vacancies;
        if (seen <= 0)
            nap();
        else if (atomic_compare_exchange_weak(&vacancies, &seen, seen - 1))
            return;
    }
}

void tensorops_gate_leave(void) { vacancies++; }

void tensorops_gate_shut(void)
{
    pthread_mutex_lock(&keeper);
    vacancies -= full_width; /* leaves minus the number inside */
    while (vacancies < 0)
        nap();
}

void tensorops_gate_open(int width)
{
    vacancies = full_width = width;
    pthread_mutex_unlock(&keeper);
}

static void reopen(void) { tensorops_gate_open(full_width); }

void tensorops_gate_shut_for_good(void)
{
    tensorops_gate_shut();
    tensorops_gate_open(0); /* lets go of the keeper, since an exit handler may yet fork */
}

int tensorops_gate_install(void) { return pthread_atfork(tensorops_gate_shut, reopen, reopen); }

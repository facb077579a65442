#include "hold.h"

#include <pthread.h>
#include <sys/mman.h>

#include "gate.h"

static BlasControls blas;
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER; /* guards the three counts */
static int holders;                                       /* the threads of all calls under way */
static int gate_width;
static int threads_before = 1;

static void lock(void) { pthread_mutex_lock(&mutex); }
static void unlock(void) { pthread_mutex_unlock(&mutex); }

static bool can_map_buffer(void)
{
    const size_t bytes = (size_t)BLAS_BUFFER_MIB << 20;
    void *memory = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    return memory != MAP_FAILED && munmap(memory, bytes) == 0;
}

/* Admit as many threads as OpenBLAS has buffers for, after mapping more if there is room. Left to
 * itself it maps one on first use, and exits the process or spins if that fails. */
static void widen_gate(int wanted)
{
    static void *taken[MOST_BLAS_CALLERS];
    int count = 0;
    tensorops_gate_shut();
    if (blas.take_buffer && blas.return_buffer) {
        while (count < wanted && (count < gate_width || can_map_buffer()))
            taken[count++] = blas.take_buffer(0);
        for (int i = 0; i < count; i++)
            blas.return_buffer(taken[i]);
    } else {
        count = blas.most_callers;
    }
    tensorops_gate_open(gate_width = count);
}

int tensorops_hold_install(const BlasControls *controls)
{
    blas = *controls;
    /* A fork prepares in the reverse order, so it takes our lock before the gate, as we do. */
    if (tensorops_gate_install() || pthread_atfork(lock, unlock, unlock))
        return 1;
    widen_gate(1); /* while there is room: with one buffer, every later call can finish */
    return 0;
}

static void stop_blas_threads(void)
{
    const int count = blas.get_threads();
    if (holders == 0 || count > 1)
        threads_before = count;
    if (count > 1)
        blas.set_threads(1);
}

bool tensorops_hold_blas(int threads)
{
    lock();
    const int wanted = holders + threads < blas.most_callers ? holders + threads : blas.most_callers;
    if (gate_width < wanted)
        widen_gate(wanted);
    const bool ready = gate_width > 0;
    if (ready && blas.set_threads && !blas.per_thread)
        stop_blas_threads();
    holders += ready ? threads : 0;
    unlock();
    return ready;
}

void tensorops_release_blas(int threads)
{
    lock();
    if (holders) { /* none are left in a forked child */
        holders = threads < holders ? holders - threads : 0;
        /* Any other count was set by the user meanwhile. */
        if (holders == 0 && threads_before > 1 && blas.get_threads() == 1)
            blas.set_threads(threads_before);
    }
    unlock();
}

int tensorops_enter_blas(void)
{
    tensorops_gate_enter();
    if (blas.swap_threads)
        return blas.swap_threads(1);
    const int own_threads = blas.per_thread ? blas.get_threads() : 1;
    if (own_threads > 1)
        blas.set_threads(1);
    return own_threads;
}

void tensorops_leave_blas(int own_threads)
{
    if (blas.swap_threads)
        blas.swap_threads(own_threads);
    else if (own_threads > 1)
        blas.set_threads(own_threads);
    tensorops_gate_leave();
}

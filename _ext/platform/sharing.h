/* What lets any thread into the core: one lock, counters, and a pointer of each thread's own. */
#ifndef TENSOROPS_SHARING_H
#define TENSOROPS_SHARING_H

#include <pthread.h>
#include <stddef.h>

/* Guards the settings, the plan cache and the spare scratch. It is never held for long. */
static pthread_mutex_t shared_mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_key_t thread_key;

static void lock_shared(void) { pthread_mutex_lock(&shared_mutex); }
static void unlock_shared(void) { pthread_mutex_unlock(&shared_mutex); }

static inline void *get_thread_data(void) { return pthread_getspecific(thread_key); }
static inline int set_thread_data(void *data) { return pthread_setspecific(thread_key, data); }

/* Call once. `forget` gets a thread's data when that thread ends. Returns 0 on success. */
static int install_threads(void (*forget)(void *))
{
    return pthread_key_create(&thread_key, forget) ||
           pthread_atfork(lock_shared, unlock_shared, unlock_shared);
}

/* Returns the new count. Whoever brings it to 0 sees all that the others wrote before. */
static inline ptrdiff_t shared_add(ptrdiff_t *counter, ptrdiff_t change)
{
    return __atomic_add_fetch(counter, change, __ATOMIC_ACQ_REL);
}

static inline ptrdiff_t shared_read(const ptrdiff_t *counter)
{
    return __atomic_load_n(counter, __ATOMIC_RELAXED);
}

#endif

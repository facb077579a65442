/* The hold on BLAS: while our threads call it, it has buffers for them and no threads of its own. */
#ifndef TENSOROPS_HOLD_H
#define TENSOROPS_HOLD_H

#include <stdbool.h>
#include <stddef.h>

/* A buffer of OpenBLAS takes 32 MiB in SciPy's wheels and 128 MiB by default, and a page more. */
enum { BLAS_BUFFER_MIB = 129, MOST_BLAS_CALLERS = 1024 };

/* A function is NULL if this BLAS lacks it. */
typedef struct {
    int (*get_threads)(void);
    void (*set_threads)(ptrdiff_t); /* BLIS reads the whole word, and the others an int */
    int (*swap_threads)(int);       /* in place of those two: sets it, and returns the old setting */
    bool per_thread;                /* each thread has a count of its own, not the process */
    void *(*take_buffer)(int);
    void (*return_buffer)(void *);
    int most_callers; /* that may be inside it at once */
} BlasControls;

/* Call once; it installs and opens the gate too. Returns 0, or nonzero for lack of memory. */
int tensorops_hold_install(const BlasControls *controls);

/* Make BLAS ready for that many more of our threads. False if it has no buffer at all. */
bool tensorops_hold_blas(int threads);
void tensorops_release_blas(int threads);

/* Each thread puts these around its calls, under a hold. The second takes what the first returns. */
int tensorops_enter_blas(void);
void tensorops_leave_blas(int own_threads);

#endif

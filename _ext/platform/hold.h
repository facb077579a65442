/* The hold on BLAS: while our threads call it, it has buffers for them and no threads of its own. */
#ifndef TENSOROPS_HOLD_H
#define TENSOROPS_HOLD_H

#include <stdbool.h>

/* A buffer of OpenBLAS takes 32 MiB in SciPy's wheels and 128 MiB by default, and a page more. */
enum { BLAS_BUFFER_MIB = 129, MOST_BLAS_CALLERS = 1024 };

/* A pair of functions is NULL if this BLAS lacks it. */
typedef struct {
    int (*get_threads)(void);
    void (*set_threads)(int);
    void *(*take_buffer)(int);
    void (*return_buffer)(void *);
    int most_callers; /* that may be inside it at once */
} BlasControls;

/* Call once; it installs and opens the gate too. Returns 0, or nonzero for lack of memory. */
int tensorops_hold_install(const BlasControls *controls);

/* Make BLAS ready for that many more of our threads. False if it has no buffer at all. */
bool tensorops_hold_blas(int threads);
void tensorops_release_blas(int threads);

#endif

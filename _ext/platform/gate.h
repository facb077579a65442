/* The way into BLAS, which admits a limited number of threads at a time.
 *
 * OpenBLAS has a fixed table of buffers, one for each thread inside it. It guards the table with
 * a lock that a forked child would inherit, and unmaps the buffers at exit. So the gate is also
 * shut, and emptied, around a fork and at exit.
 */
#ifndef TENSOROPS_GATE_H
#define TENSOROPS_GATE_H

/* Call once. Returns 0, or nonzero for lack of memory. It admits nobody until it is opened. */
int tensorops_gate_install(void);

/* Nothing between these two may wait for the GIL. */
void tensorops_gate_enter(void);
void tensorops_gate_leave(void);

/* Wait until nobody is inside; then admit up to `width` threads. Call them in pairs. */
void tensorops_gate_shut(void);
void tensorops_gate_open(int width);

/* For the end of the process. */
void tensorops_gate_shut_for_good(void);

#endif

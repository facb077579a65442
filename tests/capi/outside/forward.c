/* The header's inline functions as symbols, for the tests to call through ctypes. */
#include <tensorops.h>

typedef const tensorops_tensor *Tensor;

int update(Tensor C, Tensor A, Tensor B, const double *alpha, const double *beta)
{
    return tensorops_update(C, A, B, alpha, beta);
}

int plan_create(tensorops_plan **plan, Tensor C, Tensor A, Tensor B)
{
    return tensorops_plan_create(plan, C, A, B);
}

int plan_execute(const tensorops_plan *plan, void *c, const void *a, const void *b,
                 const double *alpha, const double *beta)
{
    return tensorops_plan_execute(plan, c, a, b, alpha, beta);
}

void plan_destroy(tensorops_plan *plan) { tensorops_plan_destroy(plan); }

const char *last_error(void) { return tensorops_error(); }

/* The loops that compiled_calls.py times. Each does `count` products c = a·b of square matrices. */
#include <tensorops.h>

typedef void Dgemm(const char *, const char *, const int *, const int *, const int *, const double *,
                   const double *, const int *, const double *, const int *, const double *,
                   double *, const int *);

static const int ij[] = {0, 1}, ik[] = {0, 2}, kj[] = {2, 1};
static const double one[] = {1, 0}, zero[] = {0, 0};
static Dgemm *dgemm;

int connect_to(Dgemm *function)
{
    dgemm = function;
    return tensorops_import();
}

int by_dgemm(int side, double *c, double *a, double *b, int count)
{
    while (count--)
        dgemm("N", "N", &side, &side, &side, one, b, &side, a, &side, zero, c, &side);
    return 0;
}

static tensorops_tensor matrix(double *data, const ptrdiff_t *shape, const int *labels)
{
    return (tensorops_tensor){data, TENSOROPS_FLOAT64, 2, shape, NULL, labels, 0};
}

int by_update(int side, double *c, double *a, double *b, int count)
{
    const ptrdiff_t shape[] = {side, side};
    const tensorops_tensor C = matrix(c, shape, ij), A = matrix(a, shape, ik),
                           B = matrix(b, shape, kj);
    int code = 0;
    while (count-- && !code)
        code = tensorops_update(&C, &A, &B, one, zero);
    return code;
}

int by_plan(int side, double *c, double *a, double *b, int count)
{
    const ptrdiff_t shape[] = {side, side};
    const tensorops_tensor C = matrix(NULL, shape, ij), A = matrix(NULL, shape, ik),
                           B = matrix(NULL, shape, kj);
    tensorops_plan *plan;
    int code = tensorops_plan_create(&plan, &C, &A, &B);
    while (count-- && !code)
        code = tensorops_plan_execute(plan, c, a, b, one, zero);
    tensorops_plan_destroy(plan);
    return code;
}

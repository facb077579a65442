/* A module that imports the API here, and uses it both here and in forward.c. */
#include <tensorops.h>

#include <pthread.h>

/* c[n] += a[n] times b, for `count` pairs of 8 x 8 matrices. */
int add_products(double *c, const double *a, const double *b, ptrdiff_t count)
{
    static const ptrdiff_t shape[] = {8, 8};
    static const int ij[] = {'i', 'j'}, ik[] = {'i', 'k'}, kj[] = {'k', 'j'};
    static const double one[] = {1, 0};
    const tensorops_tensor C = {NULL, TENSOROPS_FLOAT64, 2, shape, NULL, ij, 0};
    const tensorops_tensor A = {NULL, TENSOROPS_FLOAT64, 2, shape, NULL, ik, 0};
    const tensorops_tensor B = {NULL, TENSOROPS_FLOAT64, 2, shape, NULL, kj, 0};
    tensorops_plan *plan;
    int code = tensorops_plan_create(&plan, &C, &A, &B);
    for (ptrdiff_t n = 0; n < count && !code; n++)
        code = tensorops_plan_execute(plan, c + 64 * n, a + 64 * n, b, one, one);
    tensorops_plan_destroy(plan);
    return code; /* if it is not 0, tensorops_error() says why */
}

enum { THREADS = 4 };

typedef struct {
    const tensorops_plan *plan;
    char *c;
    const void *a, *b;
    int rounds, code;
} Share;

static void *accumulate(void *argument)
{
    static const double one[] = {1, 0};
    Share *share = argument;
    for (int i = 0; i < share->rounds && !share->code; i++)
        share->code = tensorops_plan_execute(share->plan, share->c, share->a, share->b, one, one);
    return NULL;
}

/* Threads that Python does not know execute one plan, each into a C of its own, `step` apart. */
int accumulate_in_threads(const tensorops_plan *plan, char *c, ptrdiff_t step, const void *a,
                          const void *b, int rounds)
{
    pthread_t threads[THREADS];
    Share shares[THREADS];
    int started = 0, code = 0;
    for (; started < THREADS; started++) {
        shares[started] = (Share){plan, c + started * step, a, b, rounds, 0};
        if (pthread_create(&threads[started], NULL, accumulate, &shares[started]))
            break;
    }
    for (int i = 0; i < started; i++)
        code |= pthread_join(threads[i], NULL) | shares[i].code;
    return started == THREADS ? code : -1;
}

PyMODINIT_FUNC PyInit_from_c(void)
{
    static PyModuleDef_Slot slots[] = {
#ifdef Py_mod_gil
        {Py_mod_gil, Py_MOD_GIL_NOT_USED},
#endif
        {0, NULL},
    };
    static PyModuleDef module = {PyModuleDef_HEAD_INIT, .m_name = "from_c", .m_slots = slots};
    return tensorops_import() < 0 ? NULL : PyModuleDef_Init(&module);
}

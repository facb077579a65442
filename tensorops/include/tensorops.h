/* The C API of tensorops: C = beta*C + alpha*sum(op(A)*op(B)), on labelled, strided arrays.
 *
 * Compile with -I and the folder that tensorops.get_include() gives. Nothing is linked.
 * docs/libraries.md has the rules, and says what stays stable.
 */
#ifndef TENSOROPS_H
#define TENSOROPS_H

#include <Python.h>
#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

/* It rises when functions are added. Nothing that is here changes or goes. */
#define TENSOROPS_API_VERSION 1

enum { TENSOROPS_FLOAT32, TENSOROPS_FLOAT64, TENSOROPS_COMPLEX64, TENSOROPS_COMPLEX128 };

/* What a function returns in place of 0. It has then written nothing. */
enum { TENSOROPS_BAD_ARGUMENT = 1, TENSOROPS_OUT_OF_MEMORY = 2, TENSOROPS_INTERNAL_ERROR = 3 };

typedef struct {
    void *data;
    int dtype, ndim;
    const ptrdiff_t *shape;
    const ptrdiff_t *strides; /* in bytes; NULL for C order */
    const int *labels;        /* any integers, with the meaning that they have in einsum_ */
    int conj;                 /* ignored for C */
} tensorops_tensor;

typedef struct tensorops_plan tensorops_plan;

/* Private: call the functions below. A later version may only append to it. */
typedef struct {
    int version;
    int (*update)(const tensorops_tensor *, const tensorops_tensor *, const tensorops_tensor *,
                  const double *, const double *);
    int (*plan_create)(tensorops_plan **, const tensorops_tensor *, const tensorops_tensor *,
                       const tensorops_tensor *);
    int (*plan_execute)(const tensorops_plan *, void *, const void *, const void *, const double *,
                        const double *);
    void (*plan_destroy)(tensorops_plan *);
    const char *(*error)(void);
} tensorops_table;

/* Weak and hidden, so that all the files of one extension module share one, and no other does. */
extern const tensorops_table *tensorops_imported;
__attribute__((weak, visibility("hidden"))) const tensorops_table *tensorops_imported = NULL;

/* Call once in each extension module, with the GIL. Returns 0, or -1 with a Python exception. */
static inline int tensorops_import(void)
{
    const tensorops_table *table = NULL;
    PyObject *module = PyImport_ImportModule("tensorops.capi");
    PyObject *capsule = module ? PyObject_GetAttrString(module, "_table") : NULL;
    if (capsule)
        table = (const tensorops_table *)PyCapsule_GetPointer(capsule, "tensorops.capi._table");
    Py_XDECREF(capsule);
    Py_XDECREF(module);
    if (!table)
        return -1;
    if (table->version < TENSOROPS_API_VERSION) {
        PyErr_Format(PyExc_ImportError,
                     "this module was compiled for version %d of the C API of tensorops, but the "
                     "installed release has version %d: upgrade tensorops",
                     TENSOROPS_API_VERSION, table->version);
        return -1;
    }
    tensorops_imported = table;
    return 0;
}

/* The rest never take the GIL, and any thread may call them, one that Python does not know too.
 * B may be NULL. alpha and beta are {real, imaginary}. */

static inline int tensorops_update(const tensorops_tensor *C, const tensorops_tensor *A,
                                   const tensorops_tensor *B, const double alpha[2],
                                   const double beta[2])
{
    return tensorops_imported ? tensorops_imported->update(C, A, B, alpha, beta)
                              : TENSOROPS_BAD_ARGUMENT;
}

/* Copies what it needs of the descriptors, and ignores their `data`. On failure *plan is NULL. */
static inline int tensorops_plan_create(tensorops_plan **plan, const tensorops_tensor *C,
                                        const tensorops_tensor *A, const tensorops_tensor *B)
{
    if (tensorops_imported)
        return tensorops_imported->plan_create(plan, C, A, B);
    if (plan)
        *plan = NULL;
    return TENSOROPS_BAD_ARGUMENT;
}

/* Many threads may execute one plan at once. c may overlap a and b. */
static inline int tensorops_plan_execute(const tensorops_plan *plan, void *c, const void *a,
                                         const void *b, const double alpha[2], const double beta[2])
{
    return tensorops_imported ? tensorops_imported->plan_execute(plan, c, a, b, alpha, beta)
                              : TENSOROPS_BAD_ARGUMENT;
}

/* The plan may be NULL. No thread may be executing it. */
static inline void tensorops_plan_destroy(tensorops_plan *plan)
{
    if (tensorops_imported)
        tensorops_imported->plan_destroy(plan);
}

/* Why this thread's last failed call failed. The text lasts until its next failure, or its end. */
static inline const char *tensorops_error(void)
{
    return tensorops_imported ? tensorops_imported->error()
                              : "call tensorops_import() first, when the module is initialised";
}

#ifdef __cplusplus
}
#endif

#endif

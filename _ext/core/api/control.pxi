# Publish the table of functions that `tensorops_import` finds.

from cpython.pycapsule cimport PyCapsule_New


cdef extern from "tensorops.h":
    """
    _Static_assert(TENSOROPS_FLOAT64 == 1 && TENSOROPS_COMPLEX64 == 2, "the core's dtype bits");

    /* Visible, since threadpoolctl tells this module from others named core by a symbol. */
    __attribute__((visibility("default"))) tensorops_table tensorops_api_table;
    """
    enum: TENSOROPS_API_VERSION

    ctypedef struct tensorops_table:
        int version
        int (*update)(
            const tensorops_tensor*, const tensorops_tensor*, const tensorops_tensor*,
            const double*, const double*,
        ) noexcept nogil
        int (*plan_create)(
            tensorops_plan**, const tensorops_tensor*, const tensorops_tensor*,
            const tensorops_tensor*,
        ) noexcept nogil
        int (*plan_execute)(
            const tensorops_plan*, void*, const void*, const void*, const double*, const double*
        ) noexcept nogil
        void (*plan_destroy)(tensorops_plan*) noexcept nogil
        const char* (*error)() noexcept nogil

    tensorops_table tensorops_api_table


tensorops_api_table = tensorops_table(
    TENSOROPS_API_VERSION, api_update, api_plan_create, api_plan_execute, api_plan_destroy,
    api_error,
)
API_TABLE = PyCapsule_New(&tensorops_api_table, "tensorops.capi._table", NULL)

# Run Python's signal handlers from within a long update.


cdef extern from *:
    """
    #include <unistd.h>

    static int run_handlers(void)
    {
        PyGILState_STATE state = PyGILState_Ensure();
        pid_t process = getpid();
        int raised = PyErr_CheckSignals();
        if (!raised && getpid() != process) {
            /* The tiles that other threads had claimed would never be computed. */
            PyErr_SetString(PyExc_RuntimeError,
                            "tensorops cannot finish an update in a child that a signal handler "
                            "forked in the middle of it");
            raised = -1;
        }
        PyGILState_Release(state);
        return raised;
    }
    """
    bint run_handlers() nogil
    int Py_AddPendingCall(int (*function)(void*) noexcept, void* argument)
    unsigned long PyThread_get_thread_ident()

cdef unsigned long main_thread = 0


cdef bint handles_signals() noexcept:
    """No other thread may reach for the GIL: at exit it would die, with helpers on its stack."""
    return PyThread_get_thread_ident() == main_thread


cdef bint handler_raised() noexcept nogil:
    """The exception stays set in this thread, for when it has the GIL again."""
    return run_handlers()


cdef int note_main_thread(void* _unused) noexcept:
    global main_thread
    main_thread = PyThread_get_thread_ident()
    return 0


def note_forking_thread() -> None:
    note_main_thread(NULL)


# Pending calls run in the thread that handles signals, whichever thread imports this module.
if Py_AddPendingCall(note_main_thread, NULL):
    note_main_thread(NULL)
os.register_at_fork(after_in_child=note_forking_thread)

# Lend the pool to work that is not an update.


cdef struct Chores:
    Chore each
    void* context


cdef void do_chores(void* job, Seat* seat) noexcept nogil:
    cdef Chores* chores = <Chores*>job
    cdef Py_ssize_t index
    while claim_task(seat, &index):
        chores.each(chores.context, index)


cdef void wait_idly(void* job) noexcept nogil:
    pass


cdef void share_chores(Chore each, void* context, Py_ssize_t count, double seconds) noexcept nogil:
    cdef Chores chores = Chores(each, context)
    cdef int threads = current_machine().threads
    tensorops_pool_run(min(count, threads), count, seconds, do_chores, wait_idly, &chores)

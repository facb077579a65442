# Lend the pool to work that is not an update.


cdef struct Chores:
    Chore each
    void* context
    Py_ssize_t count, next


cdef void do_chores(void* job, int seat) noexcept nogil:
    cdef Chores* chores = <Chores*>job
    cdef Py_ssize_t index = shared_increment(&chores.next)
    while index < chores.count:
        chores.each(chores.context, index)
        index = shared_increment(&chores.next)


cdef void wait_idly(void* job) noexcept nogil:
    pass


cdef void share_chores(Chore each, void* context, Py_ssize_t count, double seconds) noexcept nogil:
    cdef Chores chores = Chores(each, context, count, 0)
    cdef int threads = current_machine().threads
    tensorops_pool_run(min(count, threads) - 1, seconds, do_chores, wait_idly, &chores)

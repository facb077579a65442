cdef struct Block:
    char* memory
    Py_ssize_t size


cdef int acquire(Py_ssize_t size, Block* block) except -1
cdef void release(Block* block) noexcept

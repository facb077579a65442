# Arrays that live as long as one search.

cdef enum:
    MAX_BLOCKS = 24


@cython.final
cdef class Memory:
    cdef void* blocks[MAX_BLOCKS]
    cdef int count

    cdef void* zeros(self, size_t count, size_t itemsize) except NULL:
        assert self.count < MAX_BLOCKS
        cdef void* block = PyMem_Calloc(count + 1, itemsize)
        if block == NULL:
            raise MemoryError(f"the search for a path cannot get {count * itemsize} bytes")
        self.blocks[self.count] = block
        self.count += 1
        return block

    def __dealloc__(self):
        for i in range(self.count):
            PyMem_Free(self.blocks[i])

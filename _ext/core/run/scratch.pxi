# Scratch memory. Fresh pages cost more than the work done in them, so the last blocks are kept.

cdef enum:
    HUGE_PAGE = 2097152
    MAX_SPARES = 4

cdef Block spares[MAX_SPARES]  # under the shared lock
cdef int spare_count = 0


cdef Block take_spare() noexcept nogil:
    global spare_count
    cdef Block block = Block(NULL, 0)
    lock_shared()
    if spare_count:
        spare_count -= 1
        block = spares[spare_count]
    unlock_shared()
    return block


cdef Status acquire_block(Py_ssize_t size, Block* block, Fault* fault) noexcept nogil:
    cdef Block spare = take_spare()
    if spare.size >= size:
        block[0] = spare
        return SUCCESS
    free(spare.memory)
    # Within one huge page, a buffer spreads evenly over the cache's sets.
    cdef Py_ssize_t unit = HUGE_PAGE if size > HUGE_PAGE // 16 else PAGE
    cdef void* memory
    if SANITIZED:  # blocks then have their exact size and one use, so that misuse shows
        unit = CACHE_LINE
    else:
        size = ceil_div(size, unit) * unit
    while posix_memalign(&memory, unit, size):
        spare = take_spare()
        if spare.memory == NULL:
            return lack_memory(size, "scratch and copies", fault)
        free(spare.memory)
    if unit == HUGE_PAGE:
        prefer_huge_pages(memory, size)
    block[0] = Block(<char*>memory, size)
    return SUCCESS


cdef void release_block(Block block) noexcept nogil:
    global spare_count
    lock_shared()
    if not SANITIZED and spare_count < MAX_SPARES:
        spares[spare_count] = block
        spare_count += 1
        block.memory = NULL
    unlock_shared()
    free(block.memory)

"""Scratch memory. A call checks a block out, so threads that end leave nothing behind."""

from libc.stdlib cimport free
from posix.stdlib cimport posix_memalign

from tensorops._ext.kernels cimport CACHE_LINE

cdef extern from *:
    """
    #include <sys/mman.h>
    #ifdef MADV_HUGEPAGE
    #define prefer_huge_pages(memory, size) madvise(memory, size, MADV_HUGEPAGE)
    #else
    #define prefer_huge_pages(memory, size) 0
    #endif
    #ifdef __SANITIZE_ADDRESS__
    #define SANITIZED 1
    #else
    #define SANITIZED 0
    #endif
    """
    const bint SANITIZED  # blocks then have their exact size and one use, so that misuse shows
    int prefer_huge_pages(void* memory, size_t size)

cdef enum:
    PAGE = 4096
    HUGE_PAGE = 2097152
    MAX_SPARES = 4

# Fresh pages cost more than the work done in them, so the last blocks are kept, under the GIL.
cdef Block spares[MAX_SPARES]
cdef int spare_count = 0


cdef int acquire(Py_ssize_t size, Block* block) except -1:
    global spare_count
    if spare_count:
        spare_count -= 1
        block[0] = spares[spare_count]
        if block.size >= size:
            return 0
        free(block.memory)
    # Within one huge page, a buffer spreads evenly over the cache's sets.
    cdef Py_ssize_t unit = HUGE_PAGE if size > HUGE_PAGE // 16 else PAGE
    block.size = (size + unit - 1) // unit * unit
    if SANITIZED:
        unit, block.size = CACHE_LINE, size
    while posix_memalign(<void**>&block.memory, unit, block.size):
        if not spare_count:
            raise MemoryError(f"tensorops cannot allocate {block.size} bytes of scratch memory")
        spare_count -= 1
        free(spares[spare_count].memory)
    if unit == HUGE_PAGE:
        prefer_huge_pages(block.memory, block.size)
    return 0


cdef void release(Block* block) noexcept:
    global spare_count
    if SANITIZED or spare_count == MAX_SPARES:
        free(block.memory)
    else:
        spares[spare_count] = block[0]
        spare_count += 1

cdef bint are_handled_here() noexcept
cdef bint handler_raised() noexcept nogil

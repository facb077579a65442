from tensorops._ext.keeper cimport Keeper, Saved
from tensorops._ext.labelling cimport Labelling
from tensorops._ext.shadows cimport Slot


cdef class Record:
    cdef str caller

    cdef bint spread_life(self) except -1
    cdef int verify(self, bint again) except -1
    cdef bint pull(self, bint distrust) except -1


# A slot is None where no gradient is needed, and a value where no pullback reads it.
cdef class Update(Record):
    cdef Labelling labelling
    cdef Slot out, a, b, alpha_slot, beta_slot
    cdef Saved C, A, B
    cdef object alpha, beta
    cdef bint is_first  # no gradient passes to what the buffer held before


cdef class Callback(Record):
    cdef list outputs, inputs, values
    cdef object function
    cdef bint is_foreign  # `function` runs the user's code


cdef int verify_all(list log, Keeper keeper) except -1
cdef int pull_all(list log, Keeper keeper) except -1

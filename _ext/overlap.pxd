cimport numpy as cnp


cpdef bint overlaps(cnp.ndarray first, cnp.ndarray second) except -1
cpdef bint overlaps_itself(cnp.ndarray array) except -1
cpdef cnp.ndarray private_copy(cnp.ndarray array)

from tensorops._ext.draft cimport Draft, Strategy, Survey
from tensorops._ext.stages cimport Stages


cdef double stage_time(const Draft* draft, const Stages* stages, int stage) noexcept nogil
cdef double total_time(const Draft* draft, const Stages* stages) noexcept nogil
cdef double least_time(const Survey* survey, Strategy strategy) noexcept nogil

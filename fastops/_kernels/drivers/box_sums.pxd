from fastops._kernels.drivers.strips cimport Strip
from fastops._kernels.micro.box cimport AddFour, Divisor


cdef enum:
    SUM_POINTERS = 64  # that a window can take: three per level, and the last level's

cdef Py_ssize_t levels_of(Py_ssize_t size) noexcept nogil
cdef Py_ssize_t sum_windows(
    Strip* strip, AddFour add, char* first, Py_ssize_t element, Py_ssize_t size, char* levels
) noexcept nogil
cdef Py_ssize_t level_rows(Py_ssize_t size) noexcept nogil
cdef void box_columns(
    Strip* strip, Py_ssize_t size, Divisor* by, void** rows, void** out, Py_ssize_t count, char* rings
) noexcept nogil

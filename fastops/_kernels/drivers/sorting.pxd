from libc.stdint cimport uint32_t, uint64_t

from fastops._kernels.drivers.tasks cimport Pieces
from fastops._kernels.micro.convert cimport Type


cdef bint make_keys(char* values, Type kind, Py_ssize_t count, uint64_t* keys) noexcept nogil
cdef void sort_keys(uint64_t* keys, Pieces whole, uint32_t* order, uint64_t* room) noexcept nogil

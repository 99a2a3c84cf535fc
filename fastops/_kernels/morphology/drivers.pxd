# What native code outside `morphology` may call.

from libc.stdint cimport uint64_t

from fastops._kernels.core.micro.convert cimport Type


# radix_sort.pxi
cdef bint make_keys(char* values, Type kind, Py_ssize_t count, uint64_t* keys) noexcept nogil

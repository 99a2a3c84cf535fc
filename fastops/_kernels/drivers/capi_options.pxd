cimport fastops.capi as c
from fastops._kernels.drivers.context cimport Context


cdef int python_options(c.fastops_options* options) except -1
cdef int open_call(const c.fastops_options* options, Context* context) noexcept nogil

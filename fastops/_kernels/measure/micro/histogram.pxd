from libc.stdint cimport uint8_t


ctypedef void (*LookUpBytes)(uint8_t* source, uint8_t* entries, uint8_t* out, Py_ssize_t count) noexcept nogil

cdef struct HistogramKernels:
    LookUpBytes look_up

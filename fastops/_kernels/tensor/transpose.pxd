from fastops._kernels.core.schedule cimport Schedule


cdef struct TransposePlan:
    Py_ssize_t size, rows, columns  # the bytes of an element, and the shape of one of the source's matrices
    Py_ssize_t height, width  # of a block
    Py_ssize_t down, across  # blocks in one matrix
    bint staged  # whether a block is first copied to rows that do not alias in the cache
    bint prefetched
    Schedule schedule
    double workspace  # always 0

from fastops._kernels.core.schedule cimport Schedule


cdef struct GlobalPoolPlan:
    Py_ssize_t channels, pixels  # of an image
    bint channels_last  # the method: sums down columns, or else along planes
    Schedule schedule
    double workspace  # always 0

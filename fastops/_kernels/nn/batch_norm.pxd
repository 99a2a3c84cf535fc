from fastops._kernels.core.schedule cimport Schedule


cdef struct BatchNormPlan:
    Py_ssize_t channels, pixels  # of an image
    double epsilon
    bint by_pixel  # the method: vectors of one pixel's channels, or else of one channel's plane
    Schedule schedule
    double workspace

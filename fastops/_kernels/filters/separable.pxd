from fastops._kernels.core.axes cimport Window
from fastops._kernels.filters.correlate1d cimport Filter


cdef struct Pass:
    Filter filter
    Window window
    int axis

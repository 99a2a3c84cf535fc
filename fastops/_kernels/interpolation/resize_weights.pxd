from fastops._kernels.interpolation.micro.resize cimport ResizeWindow


cdef enum ResampleFilter:  # the last three have one, two and three lobes on either side
    NEAREST_PIXEL, AREA, LINEAR, CUBIC, LANCZOS

cdef struct ResizeAxis:
    Py_ssize_t sources, outputs
    ResampleFilter filter
    bint antialias
    Py_ssize_t widest  # of the windows; this and they are set by `make_windows`
    ResizeWindow* windows  # to be released
